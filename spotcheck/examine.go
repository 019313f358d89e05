package spotcheck

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"github.com/matmul/matmul/internal/parallel"
)

const (
	// examinedTerms bounds the multiplications spent on each kind of suspect, which keeps the check O(n²).
	examinedTerms = 1 << 29
	minExamined   = 8  // suspects in each shard
	triedPerStrip = 4  // elements, those furthest off
	trialCost     = 64 // trying an element costs about as much as recomputing so many
)

// settle examines a shard's worst suspects of each kind. If they prove right
// the rest pass, and are counted; if they prove wrong the rest are blamed too.
func (p *product) settle(ctx context.Context, s *shard, x *probe, report *Report) error {
	slices.SortFunc(s.suspects, func(a, b suspect) int {
		return cmp.Or(cmp.Compare(b.excess, a.excess), a.row-b.row, a.strip-b.strip)
	})
	budget := max(examinedTerms/len(p.shards)/p.k/(x.width+trialCost*triedPerStrip), minExamined)
	for _, overflowing := range []bool{false, true} {
		all := slices.DeleteFunc(slices.Clone(s.suspects), func(strip suspect) bool { return strip.overflowing != overflowing })
		worst, rest := all[:min(budget, len(all))], all[min(budget, len(all)):]
		wrong, err := p.examineAll(ctx, len(worst), func(at int) suspect { return worst[at] }, x)
		if err != nil {
			return err
		}
		for _, strip := range rest {
			switch from, to := x.columns(strip.strip); {
			case 2*wrong > len(worst):
				s.wrongRows = append(s.wrongRows, strip.row)
			case overflowing:
				report.Unchecked += to - from
			default:
				report.Noisy++
			}
		}
	}
	return nil
}

// examineEverything recomputes the whole product where that is cheap, as it is
// for a small or sparse one. A checksum can't see an error in a small element
// beside large ones, and the sparse matrices of real problems are full of those.
func (p *product) examineEverything(ctx context.Context, x *probe, nonzerosInA int) (done bool, err error) {
	if float64(nonzerosInA)*float64(p.n+8) > wholeTerms {
		return false, nil
	}
	whole := &probe{width: min(p.n, grainElements), weights: x.weights}
	strips := (p.n + whole.width - 1) / whole.width
	p.trials.Store(examinedTerms / trialCost / int64(p.k))
	_, err = p.examineAll(ctx, p.m*strips, func(at int) suspect { return suspect{row: at / strips, strip: at % strips, routine: true} }, whole)
	return p.trials.Load() >= 0, err
}

// wholeTerms is the most multiplications for which examineEverything runs. Tests lower it.
var wholeTerms float64 = 1 << 28

func (p *product) examineAll(ctx context.Context, count int, suspectAt func(int) suspect, x *probe) (int, error) {
	var wrong atomic.Int64
	err := parallel.For(ctx, count, p.judgeGrain(count), func() func(from, to int) {
		e := examiner{p.newJudge(), x, make([]float64, x.width), make([]float64, x.width), make([]float64, x.width)}
		return func(from, to int) {
			for at := from; at < to && ctx.Err() == nil; at++ {
				if e.examine(suspectAt(at)) {
					wrong.Add(1)
				}
			}
		}
	})
	return int(wrong.Load()), err
}

// examiner recomputes strips. Each goroutine needs its own.
type examiner struct {
	*judge
	x                   *probe
	exact, mass, values []float64
}

// examine recomputes a strip, tries the elements that stand out, and reports whether one is wrong.
func (e examiner) examine(s suspect) bool {
	first, end := e.x.columns(s.strip)
	exact, mass, values := e.exact[:end-first], e.mass[:end-first], e.values[:end-first]
	terms := e.recompute(s.row, first, exact, mass, values)
	if !finite(terms) {
		return false // checkSpecials has seen to this row
	}
	isWrong := func(j int) bool { return (!s.routine || e.trials.Add(-1) >= 0) && e.try(s.row, first+j).wrong }

	// An error within this share of Σ|a||b| is so plainly rounding that it needs no trial.
	plain := e.perTerm*e.unit*(1+math.Sqrt(terms)/2) + e.input
	e.c.Load(values, s.row, first)
	for j, got := range values {
		distance := math.Abs(got - exact[j])
		values[j] = 0
		switch {
		case e.x.weights[first+j] == 0: // and to this column
		case finite(distance + mass[j]):
			if allowed := plain*mass[j] + e.output*math.Abs(exact[j]); distance > allowed {
				values[j] = distance / (allowed + terms*e.termFloor + e.sumFloor)
			}
		case !finite(got) && mass[j] >= e.accumulatorMax, math.IsInf(got, 0) && got*exact[j] > 0 && math.Abs(exact[j]) > e.max:
		case isWrong(j):
			return true
		}
	}
	for range triedPerStrip {
		j := floats.MaxIdx(values)
		if values[j] == 0 {
			break
		}
		if values[j] = 0; isWrong(j) {
			return true
		}
	}
	return false
}

// recompute fills in Σa·b and Σ|a||b| for the columns from first on. It returns
// the number of nonzero entries in the row, or NaN if one is not finite.
func (e examiner) recompute(row, first int, exact, mass, scratch []float64) (terms float64) {
	clear(exact)
	clear(mass)
	e.a.Load(e.row, row, 0)
	for t, a := range e.row {
		if a == 0 {
			continue
		}
		if terms++; !finite(a) {
			return math.NaN()
		}
		e.b.Load(scratch, t, first)
		for j, b := range scratch {
			exact[j] += a * b
			mass[j] += math.Abs(a * b)
		}
	}
	return terms
}
