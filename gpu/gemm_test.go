package gpu_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

// stored is an operand with NaN between its rows, which no product may touch.
type stored struct {
	*matrix.Dense
	transposed bool
}

func store(random *rand.Rand, typ matrix.Type, rows, cols int, transposed bool) stored {
	if transposed {
		rows, cols = cols, rows
	}
	return stored{gputest.Matrix(typ, rows, cols+random.IntN(4), func(_, j int) float64 {
		if j >= cols {
			return math.NaN()
		}
		return float64(random.IntN(5) - 2)
	}), transposed}
}

func (s stored) at(i, j int) float64 {
	if s.transposed {
		return s.At(j, i)
	}
	return s.At(i, j)
}

func (s stored) on(r *gputest.Rig) gpu.Operand {
	_, stride := s.Dims()
	return gpu.Operand{Buffer: r.Put(s.Bytes()), Stride: stride, Transposed: s.transposed}
}

func multiply(r *gputest.Rig, g gpu.Gemm, a, b, c stored) {
	g.Type, g.A, g.B, g.C = a.Type(), a.on(r), b.on(r), c.on(r)
	r.Stream.Gemm(g)
	copy(c.Bytes(), r.Get(g.C.Buffer))
}

func filled(typ matrix.Type, rows, cols int, v float64) stored {
	return stored{Dense: gputest.Matrix(typ, rows, cols, func(int, int) float64 { return v })}
}

// Small integers make every type exact, so any difference is a wrong argument.
func TestGemmIsExactOnSmallIntegers(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		r, random := gputest.NewRig(t, backend, backend.Count()-1), rand.New(rand.NewPCG(1, 1))
		const trialsPerType = 16
		pairs := [][2]matrix.Type{{matrix.F16, matrix.F32}, {matrix.BF16, matrix.F32}} // of WideC
		for _, typ := range gputest.Types {
			pairs = append(pairs, [2]matrix.Type{typ, typ})
		}
		for trial := range trialsPerType * len(pairs) {
			typ, result := pairs[trial/trialsPerType][0], pairs[trial/trialsPerType][1]
			g := gpu.Gemm{
				M: 1 + random.IntN(40), N: 1 + random.IntN(40), K: 1 + random.IntN(30),
				Alpha: float64(1 + random.IntN(2)), Beta: float64(random.IntN(3) - 1), WideC: result != typ,
			}
			a, b := store(random, typ, g.M, g.K, trial&4 != 0), store(random, typ, g.K, g.N, trial&8 != 0)
			c := store(random, result, g.M, g.N, false)
			_, stride := c.Dims()
			want := gputest.Matrix(result, g.M, stride, func(i, j int) float64 {
				sum := g.Beta * c.At(i, j)
				for l := 0; l < g.K && j < g.N; l++ {
					sum += g.Alpha * a.at(i, l) * b.at(l, j)
				}
				return sum
			})
			multiply(r, g, a, b, c)
			for at := range g.M * stride {
				got, want := c.At(at/stride, at%stride), want.At(at/stride, at%stride)
				if got != want && (!math.IsNaN(got) || !math.IsNaN(want)) {
					t.Fatalf("trial %d, %v %+v: element %d is %g, want %g", trial, typ, g, at, got, want)
				}
			}
		}
	})
}

func TestBetaZeroIgnoresNaNInC(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		r := gputest.NewRig(t, backend, 0)
		for _, typ := range gputest.Types {
			c := filled(typ, 9, 9, math.NaN())
			multiply(r, gpu.Gemm{M: 9, N: 9, K: 3, Alpha: 1}, filled(typ, 9, 3, 2), filled(typ, 3, 9, 1), c)
			for at := range 81 {
				if got := c.At(at/9, at%9); got != 6 {
					t.Fatalf("%v: element %d is %g, want 6", typ, at, got)
				}
			}
		}
	})
}

// In 16 bits the first half's sum would overflow f16, or swallow the ones in bf16.
func TestNarrowTypesAccumulateInAWiderOne(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		const k = 1 << 14
		r := gputest.NewRig(t, backend, 0)
		for _, typ := range gputest.Types {
			if !dtype.Of(typ).IsNarrow() {
				continue
			}
			b := stored{Dense: gputest.Matrix(typ, k, 8, func(l, _ int) float64 {
				if l%1024 == 0 {
					return 1
				}
				return math.Copysign(128, float64(k/2-l))
			})}
			c := filled(typ, 8, 8, 0)
			multiply(r, gpu.Gemm{M: 8, N: 8, K: k, Alpha: 1}, filled(typ, 8, k, 1), b, c)
			if got := c.At(7, 7); got != k/1024 {
				t.Errorf("%v: got %g, want %d", typ, got, k/1024)
			}
		}
	})
}

func TestAWideCKeepsWhat16BitsWouldLose(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		const n, k, product = 24, 3, 3 * 255 * 127 // beyond f16's range and its 11 bits
		r := gputest.NewRig(t, backend, 0)
		for _, typ := range []matrix.Type{matrix.F16, matrix.BF16} {
			c := filled(matrix.F32, n, n, math.NaN())
			for _, beta := range []float64{0, 1} {
				multiply(r, gpu.Gemm{WideC: true, M: n, N: n, K: k, Alpha: 1, Beta: beta}, filled(typ, n, k, 255), filled(typ, k, n, 127), c)
				if got, want := c.At(n-1, n-1), (1+beta)*product; got != want {
					t.Errorf("%v, beta %g: got %g, want %g", typ, beta, got, want)
				}
			}
		}
		halves := gpu.Operand{Buffer: r.Alloc(8)}
		g := gpu.Gemm{Type: matrix.F16, WideC: true, M: 2, N: 2, K: 2, A: halves, B: halves, C: halves}
		r.Refuses("operand C: 8 bytes can't hold 2×2 f32", func(s *gpu.Stream) { s.Gemm(g) })
		g.Type = matrix.F32
		r.Refuses("only a product of f16 or bf16", func(s *gpu.Stream) { s.Gemm(g) })
	})
}

func TestTF32RunsOnlyOnRequest(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		const n, needsMoreThan11Bits = 256, 1 + 0x1p-13
		r := gputest.NewRig(t, backend, 0)
		for _, tf32 := range []bool{false, r.Device.Info().TF32, false} {
			c, want := filled(matrix.F32, n, n, 0), n*needsMoreThan11Bits
			if tf32 {
				want = n
			}
			multiply(r, gpu.Gemm{TF32: tf32, M: n, N: n, K: n, Alpha: 1},
				filled(matrix.F32, n, n, needsMoreThan11Bits), filled(matrix.F32, n, n, 1), c)
			if got := c.At(n-1, n-1); got != want {
				t.Errorf("TF32 %v: got %v, want %v", tf32, got, want)
			}
		}
	})
}

func TestSizesBeyond32Bits(t *testing.T) {
	gputest.Large(t)
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		const long = 1<<31 + 64
		for _, g := range []gpu.Gemm{{M: long, N: 1, K: 1}, {M: 1, N: long, K: 1}, {M: 1, N: 1, K: long}} {
			t.Run(fmt.Sprint(g.M, g.N, g.K), func(t *testing.T) {
				r := gputest.NewRig(t, backend, 0)
				endingIn := func(count int, last float64) gpu.Operand {
					buffer := r.Alloc(2 * count)
					r.Stream.Fill(buffer, 0)
					r.Stream.Upload(buffer.Slice(2*count-2, 2*count), r.Pinned(filled(matrix.F16, 1, 1, last).Bytes()))
					return gpu.Operand{Buffer: buffer}
				}
				g.Type, g.Alpha, g.A, g.B, g.C = matrix.F16, 1, endingIn(g.M*g.K, 3), endingIn(g.K*g.N, 5), endingIn(g.M*g.N, 0)
				r.Stream.Gemm(g)
				last, size := filled(matrix.F16, 1, 1, 0), g.C.Buffer.Len()
				copy(last.Bytes(), r.Get(g.C.Buffer.Slice(size-2, size)))
				if last.At(0, 0) != 15 {
					t.Errorf("the last element is %g, want 15", last.At(0, 0))
				}
			})
		}
	})
}
