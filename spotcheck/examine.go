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
	// examinedTerms bounds the multiplications spent on suspects, which keeps the check O(n²).
	examinedTerms = 1 << 30
	minExamined   = 8 // suspects in each shard
	triedPerStrip = 4 // elements, those furthest off
)

// settle examines a shard's suspects, worst first. If the worst prove to be
// rounding the rest pass, and their number is returned; if they prove wrong
// the rest are blamed too. Strips without a finite checksum never pass unexamined.
func (p *product) settle(ctx context.Context, s *shard, x *probe) (noisy int, err error) {
	slices.SortFunc(s.suspects, func(a, b suspect) int {
		return cmp.Or(cmp.Compare(b.excess, a.excess), a.row-b.row, a.strip-b.strip)
	})
	const triedCost = 64 * triedPerStrip // trying an element costs about as much as 64 columns
	batch := max(examinedTerms/len(p.shards)/p.k/(x.width+triedCost), minExamined)
	for rest := s.suspects; len(rest) > 0; {
		now := rest[:min(batch, len(rest))]
		rest = rest[len(now):]
		wrong, err := p.examineAll(ctx, now, x)
		switch {
		case err != nil:
			return 0, err
		case 2*wrong > len(now):
			for _, strip := range rest {
				s.wrongRows = append(s.wrongRows, strip.row)
			}
			return 0, nil
		case finite(now[0].excess):
			return len(rest), nil
		}
	}
	return 0, nil
}

func (p *product) examineAll(ctx context.Context, suspects []suspect, x *probe) (int, error) {
	var wrong atomic.Int64
	err := parallel.For(ctx, len(suspects), p.judgeGrain(len(suspects)), func() func(from, to int) {
		e := examiner{p.newJudge(), x, make([]float64, x.width), make([]float64, x.width)}
		return func(from, to int) {
			for at := from; at < to && ctx.Err() == nil; at++ {
				if e.examine(suspects[at]) {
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
	x             *probe
	exact, values []float64
}

// examine recomputes a strip, tries the elements that stand out, and reports whether one is wrong.
func (e examiner) examine(s suspect) bool {
	first, end := e.x.columns(s.strip)
	exact, values := e.exact[:end-first], e.values[:end-first]
	clear(exact)
	e.a.Load(e.row, s.row, 0)
	for t, a := range e.row {
		if a != 0 {
			e.b.Load(values, t, first)
			floats.AddScaled(exact, a, values)
		}
	}

	e.c.Load(values, s.row, first)
	for j, got := range values {
		weight, distance := math.Abs(e.x.weights[first+j]), math.Abs(got-exact[j])
		values[j] = 0
		switch {
		case weight == 0: // checkSpecials has seen to it
		case finite(distance):
			values[j] = (distance - e.output*math.Abs(exact[j])) * weight
		case math.IsInf(got, 0) && got*exact[j] > 0 && math.Abs(exact[j]) > e.max: // plainly an overflow
		case e.try(s.row, first+j).wrong:
			return true
		}
	}
	for range triedPerStrip {
		j := floats.MaxIdx(values)
		if values[j] <= 0 {
			break
		}
		if values[j] = 0; e.try(s.row, first+j).wrong {
			return true
		}
	}
	return false
}
