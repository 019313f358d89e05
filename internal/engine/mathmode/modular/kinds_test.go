package modular

import (
	"math"
	"math/rand/v2"

	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

// entry is place t of a line of k, in A or in B.
type entry struct {
	*rand.Rand
	line, t, k int
	inB, isF32 bool
}

func (e entry) uniform() float64 { return 2*e.Float64() - 1 }

// normal has all 53 bits, unlike NormFloat64 near 0.
func (e entry) normal() float64 { return e.NormFloat64() * (1 + 0x1p-20/3) }

// pick returns the value for the type.
func (e entry) pick(f64, f32 int) int {
	if e.isF32 {
		return f32
	}
	return f64
}

func where(condition bool, value, otherwise float64) float64 {
	if condition {
		return value
	}
	return otherwise
}

// kind is a kind of data.
type kind struct {
	name  string
	value func(entry) float64
}

func (kind kind) operands(typ matrix.Type, m, n, k int, seed uint64) (a, b *matrix.Dense) {
	random, isF32 := rand.New(rand.NewPCG(seed, 1)), typ == matrix.F32
	a = gputest.Matrix(typ, m, k, func(i, t int) float64 { return kind.value(entry{random, i, t, k, false, isF32}) })
	return a, gputest.Matrix(typ, k, n, func(t, j int) float64 { return kind.value(entry{random, j, t, k, true, isF32}) })
}

var (
	uniform  = kind{"uniform", entry.uniform}
	positive = kind{"positive", entry.Float64}
	normal   = kind{"normal", entry.normal}
	ordinary = []kind{uniform, positive, normal}

	// mixed has elements of each sort: a third of its lines are dense, a third sparse and a third small integers.
	mixed = kind{"mixed", func(e entry) float64 {
		return [...]float64{e.normal(), where(e.IntN(8) == 0, e.normal(), 0), float64(e.IntN(9))}[e.line%3]
	}}

	// held are kinds that never go to the BLAS.
	held = []kind{
		uniform, positive, normal, mixed,
		{"huge", func(e entry) float64 { return math.Ldexp(e.uniform(), e.pick(500, 55)) }},
		{"tiny", func(e entry) float64 { return math.Ldexp(e.uniform(), -e.pick(500, 55)) }},
		{"graded lines", func(e entry) float64 { return math.Ldexp(e.normal(), (e.line%9-4)*e.pick(100, 12)) }},
		{"graded along k", func(e entry) float64 { return math.Ldexp(e.uniform(), -30*e.t/e.k) }},
		{"graded against each other", func(e entry) float64 { return math.Ldexp(e.uniform(), int(where(e.inB, 30, -30))*e.t/e.k) }},
		{"sparse", func(e entry) float64 { return where(e.IntN(20) == 0, e.normal(), 0) }},
		{"a few zeros", func(e entry) float64 { return where(e.IntN(20) == 0, 0, e.normal()) }},
		{"ReLU", func(e entry) float64 { return max(e.normal(), where(e.inB, math.Inf(-1), 0)) }},
		{"triangular", func(e entry) float64 { return where(e.t*8 <= e.line*e.k, e.uniform(), 0) }},
		{"Cauchy", func(e entry) float64 { return e.normal() / e.normal() }},
		{"softmax", func(e entry) float64 { return where(e.inB, e.normal(), math.Exp(4*e.normal()-16)) }},
		{"small meets large", func(e entry) float64 { return e.uniform() * where(e.t%2 == 0 == e.inB, 1, 0x1p-30) }},
		{"small meets an outlier", func(e entry) float64 {
			return e.uniform() * where(e.t == 0, where(e.inB, float64(int(1)<<(2*(e.line%12))), 0x1p-20), 1)
		}},
		{"one negligible entry", func(e entry) float64 {
			return math.Ldexp(e.uniform(), int(where(e.t == 0 && e.k > 100, -float64(e.pick(400, 100)), 0)))
		}},
		{"two values", func(e entry) float64 { return where(e.IntN(2) == 0, 0.7, -0.1) * float64(e.line+1) }},
		{"repeated values that cancel", func(e entry) float64 { return where(e.inB, 0.3, where(e.IntN(4) == 0, 0.9, -0.3)) }},
		{"subnormal", func(e entry) float64 {
			return math.Ldexp(e.uniform(), int(where(e.inB, 100, -float64(e.pick(1023, 127)))))
		}},
		{"subnormal results", func(e entry) float64 { return math.Ldexp(e.uniform(), -e.pick(525, 70)) }},
		{"zero lines", func(e entry) float64 { return where(e.line%3 == 1, 0, e.uniform()) }},
		{"A is zero", func(e entry) float64 { return where(e.inB, e.uniform(), math.Copysign(0, -1)) }},
	}
)
