package mathmode

import (
	"context"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/matrix"
)

// Exact is a mode whose bits depend on the operands alone. Each of its products gets all of a rank's part of k.
// Where the grid cuts k, the ranks that add to a tile survey their parts, swap the findings, and make sums that add up exactly.
type Exact interface {
	Mode
	// SurveyBytes returns the size of the findings for each row of A and each column of B, a multiple of 8. Zeros stand for no terms.
	SurveyBytes() int
	// SumWords returns how many f64 make up a partial sum. They are added word by word, and zeros stand for 0.
	// The first is an ordinary term, which is 0 unless the mode has given way to the BLAS.
	SumWords(t matrix.Type) int
	// SumValue returns a partial sum, to about f64's precision.
	SumValue(words []float64) float64
}

// ExactMultiplier is the [Multiplier] of an [Exact] mode.
type ExactMultiplier interface {
	Multiplier
	// Survey queues the findings about g's M rows of A, followed by those about its N columns of B.
	Survey(g gpu.Gemm, findings gpu.Buffer)
	// GemmPart queues the partial sums of g's A·B, given the findings of all ranks one after another.
	// g.C takes the sums, and its stride counts them. Alpha and Beta don't apply.
	GemmPart(ctx context.Context, g gpu.Gemm, findings gpu.Buffer) (Outcome, error)
	// Round queues, on any stream of the device, alpha times each complete sum as an element of type t.
	Round(s *gpu.Stream, t matrix.Type, dst, sums gpu.Buffer, alpha float64)
}
