package spotcheck

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/matmul/matmul/internal/parallel"
)

const (
	minStripWidth = 128
	// grainElements is about how many elements a goroutine takes at a time.
	grainElements = 1 << 16
)

// probe is the right-hand side of Freivalds' test. The columns are cut into
// strips, and for each strip's part x of a random vector, C·x must be A·(B·x).
type probe struct {
	width int // of a strip
	// weights is x. Dividing by each column's largest entry gives small columns
	// the same say as large ones. A column with Inf or NaN has weight 0.
	weights []float64
	// sums holds B·x for each strip.
	sums [][]float64
	// energy is (B∘B)·(x∘x) over all strips, from which the rounding noise follows.
	energy []float64
	// norms holds ‖x‖ for each strip, without the columns that are all 0.
	norms []float64
	// special holds the rows at which columns of B have Inf or NaN.
	special map[int][]int
}

// stripCount keeps strips as narrow as at n = 8192 while that stays O(n²).
func (p *product) stripCount() int {
	return min(p.strips*max(p.n/max(p.k, 8192), 1), (p.n+minStripWidth-1)/minStripWidth)
}

// columns returns the range of a strip.
func (x *probe) columns(strip int) (from, to int) {
	return strip * x.width, min((strip+1)*x.width, len(x.weights))
}

func (p *product) newProbe(ctx context.Context) (*probe, error) {
	x := &probe{
		width: (p.n + p.stripCount() - 1) / p.stripCount(), weights: make([]float64, p.n),
		energy: make([]float64, p.k), special: map[int][]int{},
	}
	for from := 0; from < p.n; from += x.width {
		x.sums, x.norms = append(x.sums, make([]float64, p.k)), append(x.norms, 0)
	}
	if err := p.findColumnMaxima(ctx, x); err != nil {
		return nil, err
	}
	random := rand.New(rand.NewPCG(p.seed, 2))
	for j, largest := range x.weights {
		// Unequal magnitudes keep two equal errors from cancelling.
		weight := math.Copysign(1+random.Float64()/4, random.Float64()-0.5) * inverse(largest)
		if x.special[j] != nil {
			weight = 0
		}
		if x.weights[j] = weight; largest > 0 {
			x.norms[j/x.width] = math.Hypot(x.norms[j/x.width], weight)
		}
	}
	return x, p.multiplyB(ctx, x)
}

// inverse returns the factor that brings a row's or column's largest entry to 1.
// Where all entries are 0 the product must be too, so any trace is magnified.
func inverse(largest float64) float64 {
	if largest == 0 {
		return 0x1p200
	}
	return min(1/largest, 0x1p1000)
}

// findColumnMaxima puts each column's largest finite magnitude in x.weights, and fills x.special.
func (p *product) findColumnMaxima(ctx context.Context, x *probe) error {
	const grain = 512
	var mutex sync.Mutex
	return parallel.For(ctx, p.n, grain, func() func(from, to int) {
		buffer := make([]float64, grain)
		return func(from, to int) {
			row, largest, special := buffer[:to-from], x.weights[from:to], map[int][]int{}
			for t := range p.k {
				p.b.Load(row, t, from)
				for j, v := range row {
					switch {
					case math.Abs(v) <= largest[j]:
					case finite(v):
						largest[j] = math.Abs(v)
					default:
						special[from+j] = noteSpecial(special[from+j], t, v)
					}
				}
			}
			mutex.Lock()
			defer mutex.Unlock()
			for j, rows := range special {
				x.special[j] = rows
			}
		}
	})
}

// noteSpecial adds the position of an Inf or NaN to a short list. A NaN decides
// the result alone, so it replaces the others.
func noteSpecial(positions []int, position int, v float64) []int {
	switch {
	case math.IsNaN(v):
		return append(positions[:0], position)
	case len(positions) < 64:
		return append(positions, position)
	}
	return positions
}

// multiplyB fills x.sums and x.energy.
func (p *product) multiplyB(ctx context.Context, x *probe) error {
	return parallel.For(ctx, p.k, grainElements/p.n, func() func(from, to int) {
		buffer := make([]float64, x.width)
		return func(from, to int) {
			for t := from; t < to; t++ {
				for strip, sums := range x.sums {
					first, end := x.columns(strip)
					values := buffer[:end-first]
					p.b.Load(values, t, first)
					sum, squares := x.weigh(values, first)
					sums[t], x.energy[t] = sum, x.energy[t]+squares
				}
			}
		}
	})
}

// weigh multiplies values, which start at column first, by their weights, and
// returns their sum and sum of squares.
func (x *probe) weigh(values []float64, first int) (sum, squares float64) {
	for j, weight := range x.weights[first : first+len(values)] {
		if values[j] *= weight; weight == 0 {
			values[j] = 0
		}
	}
	return floats.Sum(values), floats.Dot(values, values)
}
