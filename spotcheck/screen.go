package spotcheck

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/matmul/matmul/internal/parallel"
)

// threshold is how many standard deviations of rounding noise make a checksum suspect.
const threshold = 5

// suspect is a strip of one row whose checksum is off.
type suspect struct {
	row, strip int
	// excess is the residual in standard deviations; Inf if there is no finite checksum.
	excess float64
	// overflowing says that the operands are large enough to explain the strip's Inf or NaN.
	overflowing bool
	// routine says that nothing speaks against the strip, so its trials come out of a budget.
	routine bool
}

// checkWhole screens every element by checksums, then examines the suspects.
func (p *product) checkWhole(ctx context.Context, report *Report) error {
	x, err := p.newProbe(ctx)
	if err != nil {
		return err
	}
	p.trials.Store(examinedTerms / trialCost / int64(p.k))
	if err := parallel.For(ctx, p.m, p.screenGrain(), func() func(from, to int) { return p.newScreen(x).screen }); err != nil {
		return err
	}
	report.Overflowed = int(p.overflowed.Load())
	if report.Recomputed, err = p.examineEverything(ctx, x, int(p.nonzerosInA.Load())); err != nil {
		return err
	}
	for _, s := range p.shards {
		if report.Recomputed {
			break
		}
		if err := p.settle(ctx, s, x, report); err != nil {
			return err
		}
	}
	report.Unchecked += int(p.unchecked.Load())
	return nil
}

func (p *product) screenGrain() int { return min(max(grainElements/max(p.k, p.n), 1), 256) }

// screener compares checksums. Each goroutine needs its own.
type screener struct {
	*product
	x        *probe
	rows     []scaledRow
	strip    []float64
	onDemand *judge
	// scatter and lean are the noise of an element, relative to the root sum of
	// squares of its terms and to its own size; floor is absolute.
	scatter, lean, floor float64
}

// scaledRow is a row of A whose largest entry was brought to 1.
type scaledRow struct {
	values   []float64
	scale    float64
	energy   float64   // Σ (a·b·x)² over a strip, on average
	expected []float64 // each strip's checksum
	special  []int     // where it has Inf or NaN
}

func (p *product) newScreen(x *probe) *screener {
	s := &screener{product: p, x: x, rows: make([]scaledRow, p.screenGrain()), strip: make([]float64, x.width)}
	for r := range s.rows {
		s.rows[r].values, s.rows[r].expected = make([]float64, p.k), make([]float64, len(x.sums))
	}
	// Rounding to nearest errs by about 0.42 units of the running sum, whose
	// mean square is half the final one's. The checksums round too.
	device := 0.3 * p.unit * math.Sqrt(float64(p.k+32))
	checksums := 0.6 * 0x1p-53 * math.Sqrt(float64(p.k+x.width+32))
	s.scatter, s.lean = device+checksums+0.15*p.input, 0.45*p.output
	if p.truncates {
		s.lean = math.Hypot(s.lean, 0.1*p.unit*float64(p.k))
	}
	// An element must not be able to excuse its own error by being large.
	s.scatter, s.lean = min(s.scatter, 0.02), min(s.lean, 0.02)
	s.floor = float64(p.k)*p.termFloor + p.sumFloor
	return s
}

// screen checks rows [from, to).
func (s *screener) screen(from, to int) {
	rows := s.rows[:to-from]
	for r := range rows {
		s.load(&rows[r], from+r)
	}
	const chunk = 512 // of each strip's sums, to stay in the cache for all rows
	for t := 0; t < s.k; t += chunk {
		end := min(t+chunk, s.k)
		for strip, sums := range s.x.sums {
			for r := range rows {
				rows[r].expected[strip] += floats.Dot(rows[r].values[t:end], sums[t:end])
			}
		}
	}
	for r := range rows {
		if s.checkSpecials(from+r, rows[r].special); rows[r].special == nil {
			s.compare(from+r, &rows[r])
		}
	}
}

func (s *screener) load(row *scaledRow, i int) {
	s.a.Load(row.values, i, 0)
	row.special = nil
	largest := 0.0
	nonzeros := len(row.values)
	for t, v := range row.values {
		switch {
		case v == 0:
			nonzeros--
		case math.Abs(v) <= largest:
		case finite(v):
			largest = math.Abs(v)
		default:
			row.special = noteSpecial(row.special, t, v)
		}
	}
	s.nonzerosInA.Add(int64(nonzeros))
	row.scale = inverse(largest)
	floats.Scale(row.scale, row.values)
	energy := 0.0
	for t, v := range row.values {
		energy += v * v * s.x.energy[t]
	}
	row.energy = energy / float64(len(row.expected))
	clear(row.expected)
}

func (s *screener) compare(i int, row *scaledRow) {
	for strip, expected := range row.expected {
		first, end := s.x.columns(strip)
		values := s.strip[:end-first]
		s.c.Load(values, i, first)
		floats.Scale(row.scale, values)
		sum, squares := s.x.weigh(values, first)
		variance := s.scatter*s.scatter*(row.energy+squares) + s.lean*s.lean*squares
		noise := math.Sqrt(variance)
		if row.energy > 0 {
			noise += s.floor * row.scale * s.x.norms[strip]
		}
		switch residual := math.Abs(sum - expected); {
		case !finite(residual + variance):
			explained := s.countOverflows(i, first, row.scale, values)
			s.shardOf(i).suspect(suspect{row: i, strip: strip, excess: math.Inf(1), overflowing: explained})
		case residual > threshold*noise:
			s.shardOf(i).suspect(suspect{row: i, strip: strip, excess: min(residual/noise, math.MaxFloat64)})
		}
	}
}

// countOverflows reports whether the strip has Inf or NaN, and operands large enough for each.
func (s *screener) countOverflows(i, first int, rowScale float64, values []float64) (explained bool) {
	s.c.Load(values, i, first)
	count, explained := 0, true
	for j, v := range values {
		if weight := math.Abs(s.x.weights[first+j]); !finite(v) && weight != 0 {
			needed := s.max
			if math.IsNaN(v) {
				needed = s.accumulatorMax
			}
			count, explained = count+1, explained && 2*float64(s.k)/rowScale/weight >= needed
		}
	}
	s.overflowed.Add(int64(count))
	return explained && count > 0
}

// checkSpecials checks the elements of row i whose operands hold Inf or NaN,
// which no checksum can: each must be the Inf or NaN that those terms add up to.
func (s *screener) checkSpecials(i int, inRow []int) {
	right := func(j int) bool {
		want := 0.0
		for _, positions := range [][]int{inRow, s.x.special[j]} {
			for _, t := range positions {
				want += s.a.At(i, t) * s.b.At(t, j)
			}
		}
		got := s.c.At(i, j)
		if got == want || math.IsNaN(got) && math.IsNaN(want) {
			return true
		}
		// A NaN may come from terms beyond the short lists, and finding them takes a trial.
		if math.IsNaN(got) && s.trials.Add(-1) < 0 {
			s.unchecked.Add(1)
			return true
		}
		if s.onDemand == nil {
			s.onDemand = s.newJudge()
		}
		return !s.onDemand.try(i, j).wrong
	}
	if inRow == nil && len(s.x.special) == 0 {
		return
	}
	for j, weight := range s.x.weights {
		if (inRow != nil || weight == 0) && !right(j) {
			return
		}
	}
}
