package cpugemm

import (
	"math"
	"testing"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/matrix"
)

func TestRaggedShapes(t *testing.T) {
	eachKernel(t, func(t *testing.T, set instructionSet, typ matrix.Type) {
		set, random := set.shrunk(), seeded()
		b := set.blockingFor(typ)
		scalars := []float64{1, 0, -1, 0.5, 3}
		for trial := range 100 {
			size := func(limit int) int { return 1 + random.IntN(1+random.IntN(2*limit+2)) }
			p := Product{
				Type: typ, M: size(b.tile), N: size(b.tile), K: size(2 * b.depth),
				TransA: trial&1 != 0, TransB: trial&2 != 0, TF32: random.IntN(2) == 0,
				Alpha: scalars[trial/4%5], Beta: scalars[trial/20],
			}
			newFixture(t, p, random.IntN(3), integers(random)).checkExact(t, set, 3)
		}
	})
}

func TestRealBlockBoundaries(t *testing.T) {
	eachKernel(t, func(t *testing.T, set instructionSet, typ matrix.Type) {
		b, random := set.blockingFor(typ), seeded()
		rows, cols := intmath.RoundUp(b.tile, b.rows), intmath.RoundUp(b.tile, b.cols)
		for _, shape := range [][3]int{
			{1, 1, 1}, {b.rows, b.cols, b.depth}, {b.rows + 1, b.cols + 1, 2*b.depth + 1},
			{rows, 1, b.depth}, {rows + 1, b.cols - 1, 5}, {1, b.width, b.depth}, {2, b.width + 1, 3},
			{b.rows - 1, cols, 1}, {b.rows + 1, cols + 1, 7},
		} {
			for _, transposed := range []bool{false, true} {
				p := Product{
					Type: typ, M: shape[0], N: shape[1], K: shape[2],
					TransA: transposed, TransB: transposed, Alpha: 2, Beta: -1,
				}
				newFixture(t, p, 1, integers(random)).checkExact(t, set, 1)
			}
		}
	})
}

func TestRoundingErrorIsThatOfTheType(t *testing.T) {
	eachKernel(t, func(t *testing.T, set instructionSet, typ matrix.Type) {
		f := newFixture(t, Product{Type: typ, M: 13, N: 53, K: 1100, Alpha: 0.3, Beta: 0.7}, 0, uniform(seeded()))
		reference := f.reference()
		set.multiply(f.Product, 1, always)
		accumulation := float64(f.K) * dtype.Of(typ).Accumulator().UnitRoundoff()
		for at, want := range reference {
			tolerance := accumulation + math.Ldexp(math.Abs(want), -typ.Precision())
			if got := f.c.at(at/f.N, at%f.N); !(math.Abs(got-want) <= tolerance) {
				t.Fatalf("element %d = %g, want %g ± %g", at, got, want, tolerance)
			}
		}
	})
}

func TestZeroScalarsSkipTheirOperands(t *testing.T) {
	eachKernel(t, func(t *testing.T, set instructionSet, typ matrix.Type) {
		for _, scalars := range [][2]float64{{1, 0}, {2, math.Copysign(0, -1)}, {0, 0}, {0, 1}, {0, 2}} {
			p := Product{Type: typ, M: 19, N: 53, K: 40, Alpha: scalars[0], Beta: scalars[1]}
			f := newFixture(t, p, 1, integers(seeded()))
			if f.Alpha == 0 {
				f.A, f.B = nil, nil
			}
			for at := 0; at < f.M*f.N && f.Beta == 0; at++ {
				f.c.set(at/f.N, at%f.N, math.NaN())
			}
			f.checkExact(t, set.shrunk(), 1)
		}
	})
}

func TestInfAndNaNReachOnlyTheirOwnRowsAndColumns(t *testing.T) {
	eachKernel(t, func(t *testing.T, set instructionSet, typ matrix.Type) {
		for trial := range 8 {
			p := Product{
				Type: typ, M: 19, N: 53, K: 37, Alpha: 1, Beta: 1,
				TransA: trial&1 != 0, TransB: trial&2 != 0, TF32: trial&4 != 0,
			}
			f := newFixture(t, p, 1, integers(seeded()))
			f.a.set(3, 0, math.NaN())
			f.a.set(f.M-1, f.K-1, math.Inf(1))
			f.b.set(20, 7, math.NaN())
			f.b.set(f.K-1, f.N-1, math.Inf(-1))
			f.c.set(9, 9, math.Inf(1))
			f.checkExact(t, set.shrunk(), 1)
		}
	})
}

func TestTF32RoundsBothOperands(t *testing.T) {
	const ulp = 0x1p-10
	lowNaN := math.Float32frombits(0x7f800001)
	for _, c := range []struct{ in, want float32 }{
		{1 + ulp, 1 + ulp}, {1 + ulp/4, 1}, {-1 - 3*ulp/4, -1 - ulp}, {2 - ulp/4, 2},
		{1 + ulp/2, 1}, {1 + 3*ulp/2, 1 + 2*ulp},
		{float32(math.Inf(-1)), float32(math.Inf(-1))},
		{lowNaN, lowNaN}, {math.Float32frombits(0xffffffff), lowNaN},
	} {
		for _, operands := range [][2]float32{{c.in, 1}, {1, c.in}} {
			var got [1]float32
			Multiply(Product{
				Type: matrix.F32, Result: matrix.F32, TF32: true, M: 1, N: 1, K: 1, Alpha: 1, LDA: 1, LDB: 1, LDC: 1,
				A: bytesOf(operands[:1]), B: bytesOf(operands[1:]), C: bytesOf(got[:]),
			}, 1, always)
			if got[0] != c.want && (!math.IsNaN(float64(got[0])) || !math.IsNaN(float64(c.want))) {
				t.Errorf("%g · %g = %g, want %g", operands[0], operands[1], got[0], c.want)
			}
		}
	}
}
