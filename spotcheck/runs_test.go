package spotcheck_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
	"github.com/matmul/matmul/spotcheck"
)

// inRuns multiplies as a tiled product does: k is cut into runs, and from the
// given one on, wrapping around, each run's product is added to C in its own type.
func inRuns(a, b *matrix.Dense, runs, first int, multiply func(a, b *matrix.Dense) *matrix.Dense) *matrix.Dense {
	m, k := a.Dims()
	_, n := b.Dims()
	c := gputest.Matrix(a.Type(), m, n, func(int, int) float64 { return 0 })
	for step := range runs {
		run := (first + step) % runs
		from, to := run*k/runs, (run+1)*k/runs
		part := multiply(
			gputest.Matrix(a.Type(), m, to-from, func(i, t int) float64 { return a.At(i, from+t) }),
			gputest.Matrix(a.Type(), to-from, n, func(t, j int) float64 { return b.At(from+t, j) }))
		c = gputest.Matrix(a.Type(), m, n, func(i, j int) float64 { return c.At(i, j) + part.At(i, j) })
	}
	return c
}

func TestSummingInRunsNeverFails(t *testing.T) {
	gputest.CollectRarely(t)
	random := rand.New(rand.NewPCG(2, 2))
	for _, pattern := range gputest.Patterns {
		for _, o := range slices.Repeat(orders, 2) {
			for _, typ := range []matrix.Type{matrix.F32, matrix.F64} {
				runs, seed := int(2*math.Pow(256, random.Float64())), random.Uint64()
				m, n, k := 1+random.IntN(3), 1+random.IntN(4), int(float64(runs)*math.Pow(32768/float64(runs), random.Float64()))
				a, b := pattern.Operands(typ, m, n, k, seed)
				first := random.IntN(2) * random.IntN(runs)
				c := inRuns(a, b, runs, first, func(a, b *matrix.Dense) *matrix.Dense { return inOrder(a, b, o) })
				if faults := check(t, a, b, c, spotcheck.Options{Seed: seed}).Faults; faults != nil {
					t.Errorf("%s, %s, %v, %d×%d×%d in %d runs from %d, seed %d: %s",
						pattern.Name, o.name, typ, m, n, k, runs, first, seed, faults[0].Detail)
				}
			}
		}
	}
}

func TestSummingInRunsRaisesNoNoiseAndHidesNoError(t *testing.T) {
	gputest.CollectRarely(t)
	spotcheck.OnlyChecksums(t)
	for _, pattern := range []gputest.Pattern{gputest.Uniform, gputest.Positive} {
		for _, c := range []struct {
			typ  matrix.Type
			tf32 bool
		}{{matrix.F32, false}, {matrix.F32, true}, {matrix.F64, false}} {
			a, b := pattern.Operands(c.typ, 40, 256, 2048, 1)
			checker := prepare(t, a, b, spotcheck.Options{TF32: c.tf32})
			for _, runs := range []int{3, 300} {
				product := inRuns(a, b, runs, 0, func(a, b *matrix.Dense) *matrix.Dense { return multiply(t, a, b, c.tf32) })
				product.Set(17, 99, 1.05*product.At(17, 99)+8)
				if report, err := checker.Check(t.Context(), product); err != nil || blamed(report) != "0: row 17" || report.Noisy != 0 {
					t.Errorf("%s, %+v, %d runs: got %+v, %v", pattern.Name, c, runs, report, err)
				}
			}
		}
	}
}
