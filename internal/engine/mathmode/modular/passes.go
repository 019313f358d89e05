package modular

import (
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/internal/engine/mathmode/modular/exact"
	"github.com/matmul/matmul/matrix"
)

// The outcomes in which the BLAS runs.
var (
	tooWide   = mathmode.Outcome{Native: 1, Weight: 1, Reason: "a row and a column span a wider range than the moduli hold"}
	notFinite = mathmode.Outcome{Native: 1, Weight: 2, Reason: "an operand holds Inf or NaN"}
)

// pass is an exact product that makes the elements which take one kind of units.
type pass struct {
	units         byte
	moduli, width int
}

// plan returns one pass, or two that need the mask, or none if the BLAS must run.
func (v *verdict) plan(t matrix.Type) ([]pass, mathmode.Outcome) {
	moduli := moduliFor(int64(max(v.usual, v.exact, v.either)))
	usualLine, exactLine := max(v.worstOfA.usualSize, v.worstOfB.usualSize), max(v.worstOfA.exactSize, v.worstOfB.exactSize)
	usual := newPass(usualUnits, max(v.usual, v.either), usualLine)
	outcome := mathmode.Outcome{Moduli: moduli}
	switch {
	case v.notFinite():
		return nil, notFinite
	case moduli > exact.MaxModuli(t):
		return nil, tooWide
	case v.exact == 0:
		return []pass{usual}, outcome
	case v.usual == 0:
		return []pass{newPass(exactUnits, max(v.exact, v.either), exactLine)}, outcome
	}
	return []pass{usual, newPass(exactUnits, v.exact, exactLine)}, outcome
}

// newPass takes the logarithms of the greatest sum, and of the greatest line.
// A line beyond that sum meets only zeros or belongs to the other pass, so it needn't fit.
func newPass(units byte, sum int32, line int64) pass {
	return pass{units, moduliFor(int64(sum)), int(min(line, int64(sum)))/logOne + 1}
}

// moduliFor returns how many moduli hold a sum with the given logarithm.
func moduliFor(size int64) int { return exact.Moduli(int(size) * (exact.Bit / logOne)) }
