package spotcheck_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
	"github.com/matmul/matmul/spotcheck"
)

func TestNoOrderOfSummingFails(t *testing.T) {
	gputest.CollectRarely(t)
	random := rand.New(rand.NewPCG(1, 1))
	for _, pattern := range gputest.Patterns {
		for _, o := range orders {
			for _, typ := range append([]matrix.Type{matrix.F32, matrix.F32, matrix.F32}, gputest.Types...) {
				m, n, k, seed := 1+random.IntN(3), 1+random.IntN(4), int(math.Pow(20_000, math.Sqrt(random.Float64()))), random.Uint64()
				a, b := pattern.Operands(typ, m, n, k, seed)
				if faults := check(t, a, b, inOrder(a, b, o), spotcheck.Options{Seed: seed}).Faults; faults != nil {
					t.Errorf("%s, %s, %v, %d×%d×%d, seed %d: %s", pattern.Name, o.name, typ, m, n, k, seed, faults[0].Detail)
				}
			}
		}
	}
}

func TestRandomDataRaisesNoNoise(t *testing.T) {
	spotcheck.OnlyChecksums(t)
	for _, pattern := range []gputest.Pattern{gputest.Uniform, gputest.Positive} {
		for _, typ := range gputest.Types {
			a, b := pattern.Operands(typ, 300, 300, 1000, 1)
			report := check(t, a, b, multiply(t, a, b, false), spotcheck.Options{Shards: []int{100, 0, 200}})
			if report.Faults != nil || report.Noisy+report.Overflowed != 0 || report.Spots != 72 ||
				report.Error <= 0 || report.Error > math.Ldexp(32, -typ.Precision()) {
				t.Errorf("%s %v: %+v", pattern.Name, typ, report)
			}
		}
	}
}

func TestOverflowIsRightButCounted(t *testing.T) {
	a := gputest.Matrix(matrix.F16, 3, 2, func(i, _ int) float64 { return float64(100 * i) })
	b := gputest.Matrix(matrix.F16, 2, 200, func(int, int) float64 { return 300 })
	c := multiply(t, a, b, false)
	if report := check(t, a, b, c, spotcheck.Options{}); report.Faults != nil || report.Overflowed != 200 {
		t.Errorf("got %+v, want one row of overflows", report)
	}
	for _, wrong := range []float64{math.Inf(-1), math.NaN(), 65504} {
		if c.Set(2, 77, wrong); check(t, a, b, c, spotcheck.Options{}).Faults == nil {
			t.Errorf("%g passed for +Inf", wrong)
		}
	}
}

func TestFlushedSubnormalsPassOnlyWhereAllowed(t *testing.T) {
	filled := func(v float64) *matrix.Dense {
		return gputest.Matrix(matrix.F16, 1, 1, func(int, int) float64 { return v })
	}
	for _, allowed := range []bool{true, false} {
		report := check(t, filled(3e-5), filled(1000), filled(0), spotcheck.Options{FlushesF16: allowed})
		if passed := report.Faults == nil; passed != allowed {
			t.Errorf("allowed %v, but passed %v", allowed, passed)
		}
	}
}

func TestMismatchedArgumentsAreErrors(t *testing.T) {
	a, b := gputest.Uniform.Operands(matrix.F64, 2, 2, 2, 1)
	single, wide := gputest.Uniform.Operands(matrix.F32, 2, 3, 2, 1)
	for name, c := range map[string]struct {
		c       *matrix.Dense
		options spotcheck.Options
	}{
		"shape":          {wide, spotcheck.Options{}},
		"nil":            {nil, spotcheck.Options{}},
		"type":           {single, spotcheck.Options{}},
		"TF32":           {a, spotcheck.Options{TF32: true}},
		"no shards":      {a, spotcheck.Options{Shards: []int{}}},
		"negative shard": {a, spotcheck.Options{Shards: []int{3, -1}}},
	} {
		if _, err := spotcheck.Check(t.Context(), a, b, c.c, c.options); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
	for name, operands := range map[string][2]*matrix.Dense{"nil A": {nil, b}, "nil B": {a, nil}, "zero values": {{}, {}}} {
		if _, err := spotcheck.Check(t.Context(), operands[0], operands[1], a, spotcheck.Options{}); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}
