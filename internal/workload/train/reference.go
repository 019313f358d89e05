package train

import (
	"math"

	"github.com/matmul/matmul/internal/intmath"
)

// The model in float64, with bounds on how far the kernels' float32 may be from it.
// Nothing here is shared with the GPU or CPU kernels.

const (
	roundoff = 0x1p-24
	// underflow is more than a sample's term can lose below the smallest normal float32.
	underflow = 0x1p-120
)

// bounded is an exact value and the most by which a correct device differs from it.
type bounded struct{ value, tolerance float64 }

func (b bounded) accepts(got float64) bool { return math.Abs(got-b.value) <= b.tolerance }

func (b *bounded) add(other bounded) {
	b.value, b.tolerance = b.value+other.value, b.tolerance+other.tolerance
}

// marginOf takes a dot product and the sum of its terms' magnitudes. The kernels'
// longest chain of additions has one for every 256 features, and up to 160 more.
func marginOf(sum, magnitudes float64, features int) bounded {
	return bounded{sum, (160+float64(features)/256)*roundoff*magnitudes + underflow}
}

func logLoss(agreement float64) float64 {
	return max(-agreement, 0) + math.Log1p(math.Exp(-math.Abs(agreement)))
}

// chanceOfError is the probability that the model gives to the wrong label.
func chanceOfError(agreement float64) float64 { return 1 / (1 + math.Exp(agreement)) }

// boundOf returns f(sign·margin) for a decreasing f. Its tolerance covers the error of the margin,
// and the given relative error of the sum in which it will be a term.
func boundOf(f func(float64) float64, margin bounded, sign, relative float64) bounded {
	high, low := f(sign*margin.value-margin.tolerance), f(sign*margin.value+margin.tolerance)
	return bounded{f(sign * margin.value), high - low + relative*high + underflow}
}

// sumError is the relative error of a sum over a share: along one band, then across groups, bands and pieces.
func (l *layout) sumError() float64 {
	const functions, across = 16, 512
	chain := min(l.pieceRows, intmath.CeilDiv(l.pieceRows, l.bands)+l.bands+across) + intmath.CeilDiv(l.share(0, 0).len(), l.pieceRows)*l.bands
	return float64(functions+chain) * roundoff
}
