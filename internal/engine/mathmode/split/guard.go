package split

import (
	"math"
	"math/bits"

	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/device/onhost"
)

// MinTerms is the fewest nonzero terms that each element of a split product must
// have, unless it has none or its entries have few bits. Halves may be off by 8u a term,
// which f32's own rounding excuses only in a sum this long.
const MinTerms = 256

const (
	// maxDepth is how many binades the terms of an element may lie, on average, below
	// the largest that its lines allow. Small entries then lose at most u·Σ|a||b|.
	maxDepth = 15
	// flushedBinades is what a device that flushes subnormal halves takes from that.
	flushedBinades = 11

	// minExponent keeps a line's scales normal, and minExponentSum their product.
	minExponent    = topExponent + 1 - exponentBias
	minExponentSum = 2*topExponent + 1 - exponentBias

	// probes is the number of elements whose error is worked out beforehand.
	probes = 32
	// maxDrift is how many units of its largest partial sum a probe may lose, beyond half a unit
	// of Σ|a||b|. It is half of what the check allows MinTerms terms. Fewer terms get 2√t.
	maxDrift = 32

	guardThreads = 1024
)

// verdict is what the guard and the review find, and the kernels' struct Verdict.
type verdict struct {
	// outcome is Done if the halves are to be multiplied.
	outcome uint32
	// biased is 1 if a probe failed, which a weightier outcome would hide.
	biased uint32
	// thin counts the probes that the review would reject for too few terms.
	thin uint32
	// reason is the Outcome for which the review rejected lines.
	reason uint32
	// rejects are those of A and of B.
	rejects [2]rejects
}

// needsReview reports whether the guard refused for no reason but those on which the review knows better.
// If most elements are thin, it could only agree.
func (v verdict) needsReview() bool {
	return v.biased == 0 && v.thin <= probes/2 && (v.outcome == uint32(Wide) || v.outcome == uint32(Sparse))
}

// guardArguments is the kernel's struct GuardArguments.
type guardArguments struct {
	a, b    operandArguments
	verdict kernel.Address
	limits
}

// limits is what the guard allows in one product.
type limits struct {
	minTerms, maxDepth                          int32 // the depth in logUnits
	minExponent, minExponentSum, maxExponentSum int32
	maxDrift, minProbedTerms                    float32
}

// guard decides from the tallies, and from a few probes, whether halves will do.
func (p *product) guard() {
	l := limits{
		minTerms: MinTerms, maxDepth: maxDepth * logUnits, minExponent: minExponent, minExponentSum: minExponentSum,
		maxExponentSum: int32(exponentBias - 2 - bits.Len(uint(p.a.k))), maxDrift: maxDrift, minProbedTerms: minTermsIfExact,
	}
	// A product that is added to C may be one of many runs along k. Their losses add up,
	// and so does Σ|a||b|, but the largest partial sum need not.
	if p.c.beta != 0 {
		l.maxDrift = 0
	}
	if p.card.Info.FlushesF16 {
		l.maxDepth -= flushedBinades * logUnits
	}
	p.stream.Launch(kernel.Launch{
		Kernel: guardKernel, Blocks: probes + 1, Threads: guardThreads,
		Arguments: kernel.Bytes(&guardArguments{p.a.arguments(), p.b.arguments(), addressOf(p.verdict), l}),
		OnHost: func(proceed func() bool) {
			outcome := l.judge(l.worstOf(p.a), l.worstOf(p.b), int64(p.a.k))
			v := p.verdictOnHost()
			for probe := 0; probe < probes && proceed(); probe++ {
				switch p.probe(probe, float64(l.maxDrift)) {
				case Biased:
					outcome, v.biased = max(outcome, Biased), 1
				case Sparse:
					v.thin++
				}
			}
			v.outcome = max(v.outcome, uint32(outcome))
		},
	})
}

// worst is the extremes over an operand's lines, but for those that are all zeros.
type worst struct {
	// credit is the depth that a line's nonzeros are allowed, less the depth that they have.
	credit, nonzeros int64
	lowest, highest  int32 // exponents
}

func (l limits) worstOf(o operand) worst {
	w := worst{credit: math.MaxInt64 / 2, nonzeros: math.MaxInt64 / 2, lowest: exponentBias, highest: -exponentBias}
	for _, t := range onhost.View[tally](o.tallies) {
		if t.nonzeros == 0 {
			continue
		}
		nonzeros, exponent := int64(t.nonzeros), int32(t.exponent())
		depth := nonzeros*int64(exponent+exponentBias+1)*logUnits - int64(t.logs)
		w = worst{
			min(w.credit, nonzeros*int64(l.maxDepth)-depth), min(w.nonzeros, nonzeros), min(w.lowest, exponent), max(w.highest, exponent),
		}
	}
	return w
}

// judge speaks for every pair of lines. Two lines meet in at least a.nonzeros +
// b.nonzeros − k terms, and the mean of those terms is at least their geometric mean.
func (l limits) judge(a, b worst, k int64) Outcome {
	switch {
	case max(a.highest, b.highest) > exponentBias:
		return NotFinite
	case min(a.lowest, b.lowest) < l.minExponent || a.lowest+b.lowest < l.minExponentSum || a.highest+b.highest > l.maxExponentSum:
		return Extreme
	case a.nonzeros+b.nonzeros-k < int64(l.minTerms):
		return Sparse
	case a.credit+b.credit < k*int64(l.maxDepth):
		return Wide
	}
	return Done
}

// probe works out what the halves leave out of one element. That averages away
// unless values repeat, and then it matters only if the terms cancel. It returns Biased, Sparse or Done.
func (p *product) probe(probe int, maxDrift float64) Outcome {
	load := func(o operand, multiplier uint32) (entries []float32, scale float32) {
		line := int(uint64(uint32(probe)*multiplier) * uint64(o.lines) >> 32)
		entries = make([]float32, o.k)
		o.load(entries, line)
		return entries, onhost.View[tally](o.tallies)[line].scale()
	}
	// Multiples of 1/ρ and 1/ρ², for the plastic number ρ, spread evenly over a square.
	row, rowScale := load(p.a, 0xc13fa9a9)
	column, columnScale := load(p.b, 0x91e10da5)
	var lost, sum, mass, largest, terms float64
	var lowsInA, lowsInB bool
	for t := range row {
		a, b := row[t]*rowScale, column[t]*columnScale
		highA, lowA := halfValues(a)
		highB, lowB := halfValues(b)
		term := float64(a) * float64(b)
		lost += float64(lowA*lowB + (a-highA-lowA)*b + a*(b-highB-lowB))
		sum, mass, largest = sum+term, mass+math.Abs(term), max(largest, math.Abs(term))
		lowsInA, lowsInB = lowsInA || lowA != 0, lowsInB || lowB != 0
		if term != 0 {
			terms++
		}
	}
	drift := min(maxDrift, 2*math.Sqrt(terms)) * max(math.Abs(sum), largest)
	switch {
	// With fewer terms an element is either exact or rejected.
	case terms >= minTermsIfExact && math.Abs(lost) > 0x1p-24*(mass/2+drift):
		return Biased
	case terms > 0 && terms < MinTerms && lowsInA && lowsInB:
		return Sparse
	}
	return Done
}
