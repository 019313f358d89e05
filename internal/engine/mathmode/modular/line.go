package modular

import (
	"slices"
	"unsafe"

	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/matrix"
)

// kernels/guard.cu repeats these, and the functions of this file.
const (
	// In a sum of at least manyTerms, the guard takes the mean rounding error of f64 entries as a quarter of their unit.
	manyTerms = 256
	// A line with entries in fewer than manyBins may repeat a few values, whose rounding errors don't average away.
	manyBins = 7
	// A line does repeat if two of its buckets differ by over √(maxSpread·nonzeros). That is 9 standard deviations for distinct values,
	// and about the usual difference if each value comes 10 times. Its loss then counts √k times, up to the factor whose logarithm is maxRepeat.
	maxSpread, maxRepeat = 10, 7 * logOne
	// Lines shorter than tinyK, or else shortK, get tinyBits or shortBits more: the BLAS is nearly exact on them, and their tallies
	// scatter widely. Those are the bits of three more moduli, and of one.
	tinyK, tinyBits   = 256, 11
	shortK, shortBits = 2048, 3
	// margin is what a line leaves to spare against itself, so that it also passes with others of its kind.
	margin = logOne / 8
	// lossBias keeps every loss positive.
	lossBias = 4 * maxExponent * logOne

	lineBytes = int(unsafe.Sizeof(line{}))
)

// format is what the guard must know of a type, and the kernels' struct Format.
type format struct {
	fractionBits int64
	// bias is the exponent that 1 has in a tally.
	bias int64
	// usualSize is the logarithm of a line's greatest 2-norm, in usual units.
	usualSize int64
	// allowed is the logarithm of c·u (see [format.allowance]), and allowedMany that for manyTerms or more.
	allowed, allowedMany int64
	// Beyond the k whose logarithm is longK, the check's limit no longer grows as √k.
	longK int64
	// maxNarrow replaces maxRepeat for a line that only may repeat.
	maxNarrow int64
}

// formatOf takes f64 or f32. Changing a number here changes the bits of results.
func formatOf(t matrix.Type) format {
	if t == matrix.F32 {
		// Seven moduli hold 54.71 bits and a sign.
		return format{
			fractionBits: 23, bias: 127 + subnormalRoom, usualSize: 28_010,
			allowed: -24 * logOne, allowedMany: -24 * logOne, longK: 14 * logOne, maxNarrow: maxRepeat,
		}
	}
	// Fourteen hold 109.30.
	return format{
		fractionBits: 52, bias: 1023 + subnormalRoom, usualSize: 55_960,
		allowed: -52 * logOne, allowedMany: -51 * logOne, longK: 64 * logOne, maxNarrow: logOne,
	}
}

// line is what the guard needs of a row of A or a column of B, and the kernels' struct Line.
//
// A greater value is worse in every field. So the fields' maxima over many lines make a line that passes
// only where each of those does. The zero value is a line of zeros, and changes no maximum.
type line struct {
	// notFinite is 1 if the line holds Inf or NaN.
	notFinite int64
	k, zeros  int64
	// These are logarithms, of ratios to the geometric mean of the nonzeros: height is that of a bound on the entries, norm that of the
	// 2-norm, and loss that of the usual unit, plus lossBias and more if values may repeat. If the usual unit is the exact one, loss is 0.
	height, norm, loss int64
	// These are logarithms of the 2-norm in usual and in exact units.
	usualSize, exactSize int64
}

func (l line) worst(other line) line {
	return line{
		max(l.notFinite, other.notFinite), max(l.k, other.k), max(l.zeros, other.zeros),
		max(l.height, other.height), max(l.norm, other.norm), max(l.loss, other.loss),
		max(l.usualSize, other.usualSize), max(l.exactSize, other.exactSize),
	}
}

// describe returns a whole line's description, and the exponents of its usual and its exact unit.
func (f format) describe(t tally) (l line, usual, exact int32) {
	if t.nonzeros == 0 {
		return line{}, 0, 0
	}
	top, lowest, nonzeros := int64(t.top), maxExponent-int64(t.fineness), int64(t.nonzeros)
	if top > 2*f.bias-subnormalRoom {
		return line{notFinite: 1}, 0, 0
	}
	squares := 4*headOne*headOne*nonzeros>>(2*bins) + 1 // for the entries below the bins
	var filled uint64
	for depth, sum := range t.squares {
		squares += int64(sum>>(2*depth)) + 1
		filled += min(sum, 1)
	}
	// Of the 2 added, one is for halving and one for rounding the entries, whose unit is below 2⁻¹⁶ of their root mean square.
	norm := (top-headBits)*logOne + (logBelow(squares)+logGap)/2 + 2
	mean := logOfSums(int64(t.logs), int64(t.bows)) / nonzeros
	l = line{k: int64(t.entries), zeros: int64(t.entries) - nonzeros, height: (top+1)*logOne - mean, norm: norm - mean}

	var repeat int64
	switch spread := int64(slices.Max(t.counts[:]) - slices.Min(t.counts[:])); {
	case 2*logBelow(spread+1) > logBelow(maxSpread*nonzeros):
		repeat = maxRepeat
	case filled < manyBins:
		repeat = f.maxNarrow
	}
	repeat = min(repeat, (logBelow(l.k)+logGap+1)/2)
	unit := lowest
	if terms := l.k - 2*l.zeros; terms > 0 {
		fitting := (norm - f.usualSize + logOne - 1) >> logShift
		// This solves passes(l, l) for the unit.
		forZeros := intmath.CeilDiv(2*l.zeros*l.height, terms)
		safe := (f.allowance(terms, l.k) - margin - repeat - logOne - forZeros - l.norm + mean) >> logShift
		unit = max(min(fitting, safe)-extraBits(l.k), lowest)
	}
	if unit > lowest {
		l.loss = unit*logOne - mean + repeat + lossBias
	}
	l.usualSize, l.exactSize = norm-unit*logOne, norm-lowest*logOne
	return l, int32(unit - f.bias), int32(lowest - f.bias)
}

func extraBits(k int64) int64 {
	switch {
	case k < tinyK:
		return tinyBits
	case k < shortK:
		return shortBits
	}
	return 0
}

// allowance returns the logarithm of c·u·terms, where an element's lines must have δa·‖b‖ + δb·‖a‖ ≤ c·u·Σ|a||b|.
// docs/dev/bounds.md derives c from the check's limit.
func (f format) allowance(terms, k int64) int64 {
	allowed := f.allowed
	if terms >= manyTerms {
		allowed = f.allowedMany
	}
	return logBelow(terms) + allowed - max(logBelow(k)+logGap+1-f.longK, 0)/2
}

// passes reports whether the element of two lines can take their usual units. Neither is all zeros, and at least one has a loss.
//
// The lines meet in at least k − a.zeros − b.zeros terms, whose mean is at least their geometric mean.
// That is least if each line's greatest entries meet the other's zeros.
func (f format) passes(a, b line) bool {
	terms := a.k - a.zeros - b.zeros
	if terms <= 0 {
		return false
	}
	var lost int64
	switch {
	case a.loss == 0:
		lost = b.loss + a.norm
	case b.loss == 0:
		lost = a.loss + b.norm
	default:
		lost = logOfSum(a.loss+b.norm, b.loss+a.norm)
	}
	return (f.allowance(terms, a.k)+lossBias-lost)*terms >= a.zeros*b.height+b.zeros*a.height
}
