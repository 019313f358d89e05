package check

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
	"gonum.org/v1/gonum/floats"

	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/internal/launch/rpc"
)

const (
	// maxSums is the number of checksums of a strip. Errors that are r times too large to pass alone cancel in all of them
	// with a chance that falls as 1/r⁷, or faster.
	maxSums       = 8
	minStripWidth = 128 * maxSums
)

// stripping cuts a block's columns into strips.
type stripping struct {
	cols  grid.Span
	width int // of a strip
	sums  int // checksums of a strip
}

func newStripping(cols grid.Span, strips int) stripping {
	return stripping{cols, max(intmath.CeilDiv(cols.Len(), max(strips, 1)), 1), min(maxSums, cols.Len())}
}

// strippingOf keeps strips as narrow as at n = 8192 while that stays O(n²).
func (a *arithmetic) strippingOf(l grid.Layout, block int) stripping {
	inRow := min(a.strips*max(l.N/max(l.K, 8192), 1), intmath.CeilDiv(l.N, minStripWidth))
	if a.exact {
		inRow = max(inRow, intmath.CeilDiv(l.N, max(maxWeightSum(l.K)/minWholeWeight, 1)))
	}
	cols := l.Part(grid.N, block)
	return newStripping(cols, intmath.CeilDiv(cols.Len(), intmath.CeilDiv(l.N, inRow)))
}

func (s stripping) count() int { return intmath.CeilDiv(s.cols.Len(), s.width) }

func (s stripping) columns(strip int) grid.Span {
	return grid.UpTo(s.width).Plus(s.cols.From + strip*s.width).Within(s.cols)
}

func (s stripping) stripAt(column int) int { return (column - s.cols.From) / s.width }

// stripsIn returns the strips that meet some of the block's columns.
func (s stripping) stripsIn(cols grid.Span) grid.Span {
	return grid.Span{From: s.stripAt(cols.From), To: s.stripAt(cols.To-1) + 1}
}

// probe is the right-hand side of Freivalds' test in one block of columns. For each strip and each of a few random
// vectors x, C·x must be A·(B·x).
type probe struct {
	stripping
	// weights has a row for each checksum, and a column of length 1 for each of a strip's columns. All strips share it.
	weights []float64
	// scales divides each column by its largest entry in B, so that small columns count as much as large ones. It is 0 for a
	// column with Inf or NaN.
	scales []float64
	// norms holds the length of each strip's scales, without the columns that are all 0.
	norms   []float64
	special specials
}

func (x *probe) scalesOf(cols grid.Span) []float64 {
	return x.scales[cols.From-x.cols.From:][:cols.Len()]
}

// maxima has the largest finite magnitude in each of some columns of B, and their other entries.
type maxima struct {
	Largest []float64
	Special specials
}

func (m *maxima) merge(first int, other maxima) {
	for j, largest := range other.Largest {
		m.Largest[first+j] = max(m.Largest[first+j], largest)
	}
	m.Special.merge(other.Special)
}

type probeQueries struct {
	// probeOf returns that of a block of columns.
	probeOf lazy[*probe]
}

func (c *Checker) registerProbes() {
	own := memoize(func(ctx context.Context, _ int) (map[int]*maxima, error) { return c.findMaxima(ctx) })
	held := rpc.Register(c.Peers, "check.heldMaxima", func(ctx context.Context, block int) (*maxima, error) {
		byBlock, err := own(ctx, 0)
		return byBlock[block], err
	})
	home := func(block int) int { return c.host(c.rank([3]int{grid.N: block})) }
	whole := fromHome(c, "check.maxima", home, func(ctx context.Context, block int) (maxima, error) {
		b := grid.Block{Rows: grid.UpTo(c.Layout.K), Cols: c.part(grid.N, block)}
		all := maxima{Largest: make([]float64, b.Cols.Len())}
		err := gather(ctx, held, c.holders(grid.B, b), block, func(part *maxima) {
			if part != nil {
				all.merge(0, *part)
			}
		})
		return all, err
	})
	c.probeOf = memoize(func(ctx context.Context, block int) (*probe, error) {
		all, err := whole(ctx, block)
		if err != nil {
			return nil, err
		}
		return c.newProbe(block, all), nil
	})
}

func (c *Checker) prepareProbes(ctx context.Context) (err error) {
	c.probes = map[int]*probe{}
	for _, rank := range slices.Concat(c.ranksHere(c.host), c.ranksHere(c.Peers.Of)) {
		if block := c.parts.Index(grid.N, rank); c.part(grid.N, block).Len() > 0 {
			if c.probes[block], err = c.probeOf(ctx, block); err != nil {
				return err
			}
		}
	}
	return nil
}

// probeAt returns the probe for a column in which this process has work.
func (c *Checker) probeAt(column int) *probe { return c.probes[c.partAt(grid.N, column)] }

// blocksWithProbes returns the keys of probes, in order.
func (c *Checker) blocksWithProbes() []int { return slices.Sorted(maps.Keys(c.probes)) }

// findMaxima reads this process's pieces of B once, and returns what it found for each block of columns.
func (c *Checker) findMaxima(ctx context.Context) (map[int]*maxima, error) {
	var mutex sync.Mutex
	byBlock := map[int]*maxima{}
	return byBlock, c.b.eachTile(ctx, c.Layout.Whole(grid.B), func(tile grid.Block, values []float64) {
		buffer := c.scratch.get(tileElements)
		defer c.scratch.put(buffer)
		for block := range indices(c.partsIn(grid.N, tile.Cols)) {
			all := c.part(grid.N, block)
			cols := all.Within(tile.Cols)
			found := maxima{Largest: buffer[:cols.Len()]}
			found.find(grid.Block{Rows: tile.Rows, Cols: cols}, values[cols.From-tile.Cols.From:], tile.Cols.Len())
			mutex.Lock()
			if byBlock[block] == nil {
				byBlock[block] = &maxima{Largest: make([]float64, all.Len())}
			}
			byBlock[block].merge(cols.From-all.From, found)
			mutex.Unlock()
		}
	})
}

// find sets m to the maxima of a block of B.
func (m *maxima) find(b grid.Block, values []float64, stride int) {
	var bits [1024]uint64
	for cols := range chunks(grid.UpTo(b.Cols.Len()), len(bits)) {
		largest := bits[:cols.Len()]
		clear(largest)
		for t := range b.Rows.Len() {
			for j, v := range values[t*stride+cols.From:][:len(largest)] {
				largest[j] = max(largest[j], sizeBits(v))
			}
		}
		for j, size := range largest {
			m.Largest[cols.From+j] = math.Float64frombits(size)
		}
	}
	for j, size := range m.Largest {
		if finite(size) {
			continue
		}
		m.Largest[j] = 0
		for t := range b.Rows.Len() {
			if v := values[t*stride+j]; finite(v) {
				m.Largest[j] = max(m.Largest[j], math.Abs(v))
			} else {
				m.Special.note(b.Cols.From+j, entry{b.Rows.From + t, v})
			}
		}
	}
}

// sizeBits returns the bits of |v|. They are ordered as the magnitudes are, with Inf and NaN last, and compare without a branch.
func sizeBits(v float64) uint64 { return math.Float64bits(v) &^ (1 << 63) }

func (c *Checker) newProbe(block int, m maxima) *probe {
	x := &probe{stripping: c.strippingOf(c.Layout, block), scales: make([]float64, len(m.Largest)), special: m.Special}
	x.norms = make([]float64, x.count())
	for j, largest := range m.Largest {
		x.scales[j] = inverse(largest)
		if x.special[x.cols.From+j] != nil {
			x.scales[j] = 0
		}
		if largest > 0 {
			x.norms[j/x.width] = math.Hypot(x.norms[j/x.width], x.scales[j])
		}
	}
	x.drawWeights(c.random(forWeights, 0))
	if c.exact {
		x.makeWhole(c.random(forWeights, 1), c.Layout.K)
	}
	return x
}

// drawWeights gives each column a random direction. One error then shows at its full size, and several cancel only if
// they do in all checksums at once. Where each column can have a checksum to itself, it does.
func (x *probe) drawWeights(random *rand.Rand) {
	x.weights = make([]float64, x.sums*x.width)
	direction := make([]float64, x.sums)
	for j := range x.width {
		if x.width == x.sums {
			x.weights[j*x.width+j] = 1
			continue
		}
		for s := range direction {
			direction[s] = random.NormFloat64()
		}
		length := floats.Norm(direction, 2)
		for s, v := range direction {
			x.weights[s*x.width+j] = v / length
		}
	}
}

// inverse returns the factor that scales a row's or column's largest entry to 1. Where all entries are 0 the product must be
// 0 too, so the factor is huge, to magnify any error.
func inverse(largest float64) float64 {
	if largest == 0 {
		return 0x1p200
	}
	return min(1/largest, 0x1p1000)
}

// magnitude is how large some scaled values are.
type magnitude struct {
	squares, maxSquare float64
}

// magnitudeWithout sets the values at the given places to 0, and measures the rest.
func magnitudeWithout(values []float64, places ...int) magnitude {
	for _, j := range places {
		values[j] = 0
	}
	largest := floats.Norm(values, math.Inf(1))
	return magnitude{floats.Dot(values, values), largest * largest}
}

// weigh adds to sums the checksums of values, which lie in one strip from column first on, each times scale. It changes values.
func (x *probe) weigh(sums, values []float64, first int, scale float64) magnitude {
	first -= x.cols.From
	scales := x.scales[first:][:len(values)]
	if len(x.special) > 0 {
		for j, columnScale := range scales {
			if columnScale == 0 {
				values[j] = 0
			}
		}
	}
	var bits uint64
	for j, v := range values {
		v = v * scale * scales[j]
		values[j], bits = v, max(bits, sizeBits(v))
	}
	largest := math.Float64frombits(bits)
	// Not through blas64, where a program may have installed the devices that are being checked.
	gonum.Implementation{}.Dgemv(blas.NoTrans, x.sums, len(values), 1, x.weights[first%x.width:], x.width, values, 1, 1, sums, 1)
	return magnitude{floats.Dot(values, values), largest * largest}
}
