package collbench

import (
	"testing"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/testing/gputest"
)

// The inputs of the narrow types are small, and an average has some slack. Neither may hide a rank whose input is lost.
func TestALostRankShowsInEveryReduction(t *testing.T) {
	for _, typ := range Types {
		for _, op := range Ops {
			in := inputs{seed: 1, ranks: 8, count: 512, reduces: true, reduction: collective.Reduction{Type: typ.Scalar, Op: op.Op, Average: op.Average}}
			lost, result := 5, make([]float64, in.count)
			combine(result, in, lost)
			if wrong := in.rounded(in.encode(result), in.reduced()); wrong < in.count/32 {
				t.Errorf("%s %s: only %d elements are wrong", typ.Name, op.Name, wrong)
			}
		}
	}
}

// combine reduces what the ranks really send, but for the lost one.
func combine(result []float64, in inputs, lost int) {
	traits, terms := dtype.OfScalar(in.reduction.Type), make([]float64, in.count)
	traits.Decode(result, in.of(0))
	for rank := 1; rank < in.ranks; rank++ {
		traits.Decode(terms, in.of(rank))
		for i := 0; i < in.count && rank != lost; i++ {
			result[i] = gputest.Apply(in.reduction.Op, result[i], terms[i])
		}
	}
	for i := 0; i < in.count && in.reduction.Average; i++ {
		result[i] /= float64(in.ranks)
	}
}
