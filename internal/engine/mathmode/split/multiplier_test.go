package split

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

func TestRaggedShapesInAnyPlacement(t *testing.T) {
	shapes := [][3]int{
		{1, 1, 256}, {1, 131, 257}, {259, 1, 289}, {3, 4, 4200}, {65, 66, 320}, {257, 12, 333}, {13, 260, 511}, {2, 3, 1025},
	}
	onGPU := [][3]int{{256, 128, 256}, {515, 388, 777}, {2400, 260, 300}}
	// Lines of different scales show a scale that reaches the wrong line.
	lines := times(func(line, _ int) float64 { return float64(int(1) << (line % 3)) })
	eachRoute(t, func(t *testing.T, backend *gpu.Backend, route Route) {
		all, most := shapes, 260
		if backend.Name() != "cpu" {
			all, most = slices.Concat(shapes, onGPU, onGPU), 2400
		}
		f, r := newFixture(t, backend, route, most, most, 4200), rand.New(rand.NewPCG(5, uint64(route)))
		f.skipIfFlushing()
		for index, shape := range all {
			m, n, k := shape[0], shape[1], shape[2]
			var places [3]placement
			if index < len(shapes)+len(onGPU) {
				places = [3]placement{{r.IntN(3), r.IntN(3), index%2 == 1}, {r.IntN(2), r.IntN(5), index%4 > 1}, {r.IntN(2), r.IntN(3), false}}
			}
			alpha, beta := []float64{1, -0.75}[r.IntN(2)], []float64{0, 1, -2.5}[index%3]
			left, right := operands(lines, lines, m, n, k)
			old := gputest.Matrix(matrix.F32, m, n, func(_, _ int) float64 { return 10 * r.NormFloat64() })
			var want mat.Dense
			want.Mul(wide(left), wide(right))
			want.Apply(func(i, j int, v float64) float64 { return alpha*v + beta*old.At(i, j) }, &want)
			if beta == 0 {
				old = gputest.Matrix(matrix.F32, m, n, func(_, _ int) float64 { return math.NaN() })
			}
			outcome, got := f.run(gpu.Gemm{
				M: m, N: n, K: k, Alpha: alpha, Beta: beta, A: f.put(left, places[0]), B: f.put(right, places[1]), C: f.put(old, places[2]),
			})
			// Without the low halves the error would be 3e-4.
			if e := relativeError(got, &want); outcome != Done || !(e < 2e-6) {
				t.Errorf("%v placed %v, alpha %v, beta %v: %v, with error %.2g", shape, places, alpha, beta, outcome, e)
			}
		}
	})
}

func TestARefusedProductAddsToCOnce(t *testing.T) {
	eachRoute(t, func(t *testing.T, backend *gpu.Backend, route Route) {
		f := newFixture(t, backend, route, 2, 2, 8)
		g := f.plain(operands(repeating(2), repeating(4097), 2, 2, 8))
		f.run(g)
		g.Beta = 1
		if outcome, c := f.run(g); outcome != Sparse || c.At(1, 1) != 32*4097 {
			t.Errorf("got %v with %q, want %d with %q", c.At(1, 1), outcome, 32*4097, Sparse)
		}
	})
}

func TestTheErrorIsNoMoreThanNative(t *testing.T) {
	eachRoute(t, func(t *testing.T, backend *gpu.Backend, route Route) {
		// A GPU cuts a narrow product along k, which makes it more exact than usual.
		side, k := 2048, 2048
		if backend.Name() == "cpu" {
			side, k = 24, 512
		}
		compareErrors(t, backend, route, side, k)
	})
}

func TestTheErrorIsNoMoreThanNativeInShortAndLongSums(t *testing.T) {
	gputest.Large(t)
	eachRoute(t, func(t *testing.T, backend *gpu.Backend, route Route) {
		if backend.Name() == "cpu" {
			t.Skip("too slow")
		}
		for _, k := range []int{MinTerms, 8192} {
			compareErrors(t, backend, route, 2048, k)
		}
	})
}

func compareErrors(t *testing.T, backend *gpu.Backend, route Route, side, k int) {
	t.Helper()
	f := newFixture(t, backend, route, side, side, k)
	f.skipIfFlushing()
	for name, data := range map[string]entry{"uniform": uniform, "positive": positive, "normal": normal} {
		split, native := f.errors(operands(data, data, side, side, k))
		if t.Logf("k = %d, %s: %.2g split, %.2g native", k, name, split, native); !(split <= native) {
			t.Fail()
		}
	}
}

// errors returns those of the split and the native product, against the device's f64.
func (f fixture) errors(left, right *matrix.Dense) (split, native float64) {
	f.t.Helper()
	g := f.plain(left, right)
	inF64 := func(m *matrix.Dense) gpu.Operand {
		rows, cols := m.Dims()
		return gpu.Operand{Buffer: f.Put(gputest.Matrix(matrix.F64, rows, cols, m.At).Bytes())}
	}
	exact, err := matrix.New(matrix.F64, g.M, g.N)
	gputest.Must(f.t, err)
	c := gpu.Operand{Buffer: f.Alloc(len(exact.Bytes()))}
	f.Stream.Gemm(gpu.Gemm{Type: matrix.F64, M: g.M, N: g.N, K: g.K, Alpha: 1, A: inF64(left), B: inF64(right), C: c})
	copy(exact.Bytes(), f.Get(c.Buffer))

	outcome, got := f.run(g)
	if outcome != Done {
		f.t.Fatal(outcome)
	}
	f.Stream.Gemm(g)
	return relativeError(got, wide(exact)), relativeError(f.get(g.C, g.M, g.N), wide(exact))
}

func TestALargeRandomProductIsSplitAndPasses(t *testing.T) {
	gputest.Large(t)
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		const n = 8192
		if backend.Name() == "cpu" {
			t.Skip("too slow")
		}
		f := newFixture(t, backend, Always, n, n, n)
		f.skipIfFlushing()
		left, right := operands(normal, normal, n, n, n)
		if outcome := f.checked("normal", left, right); outcome != Done {
			t.Error(outcome)
		}
	})
}

func TestWhatCannotPayRunsNativelyWithNoWorkspace(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		f := newFixture(t, backend, Auto, 8, 8, 300)
		left, right := operands(uniform, uniform, 8, 8, 300)
		if outcome := f.checked("small", left, right); outcome != Small || f.memory.Len() != 0 {
			t.Errorf("got %q, with %d bytes", outcome, f.memory.Len())
		}
		if outcome, _, err := f.multiply(t.Context(), gpu.Gemm{N: 8, K: 1}); outcome != Small || err != nil {
			t.Errorf("no rows: got %q and %v", outcome, err)
		}
	})
}

func TestTheCPUSplitsUnasked(t *testing.T) {
	f := newFixture(t, cpu.Open(), Auto, 16, 16, MinTerms)
	left, right := operands(uniform, uniform, 16, 16, MinTerms)
	if outcome := f.checked("auto", left, right); outcome != Done {
		t.Error(outcome)
	}
}

func TestBadProductsAreRefused(t *testing.T) {
	f := newFixture(t, cpu.Open(), Always, 4, 4, 300)
	good := f.plain(operands(uniform, uniform, 4, 4, 300))
	for want, corrupt := range map[string]func(*gpu.Gemm){
		"plain f32":           func(g *gpu.Gemm) { g.Type = matrix.F16 },
		"can be split":        func(g *gpu.Gemm) { g.TF32 = true },
		"exceed the prepared": func(g *gpu.Gemm) { g.K++ },
		"operand B":           func(g *gpu.Gemm) { g.B.Stride = 5 },
		"operand C":           func(g *gpu.Gemm) { g.C.Buffer = g.C.Buffer.Slice(0, 60) },
	} {
		g := good
		corrupt(&g)
		_, _, err := f.multiply(t.Context(), g)
		gputest.Fails(t, err, want)
	}
	_, err := newMultiplier(f.Stream, f.card, Always+1, 1, 1, 1)
	gputest.Fails(t, err, "impossible route")
}

func TestGemmEndsWithItsContext(t *testing.T) {
	eachRoute(t, func(t *testing.T, backend *gpu.Backend, route Route) {
		f := newFixture(t, backend, route, 4, 4, 300)
		g := f.plain(operands(uniform, uniform, 4, 4, 300))
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, _, err := f.multiply(ctx, g); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

func TestOutcomesHaveDistinctPhrases(t *testing.T) {
	phrases := map[string]bool{"": true}
	for outcome := range NotFinite + 2 {
		if phrase := fmt.Sprint(outcome); phrases[phrase] {
			t.Errorf("outcome %d is %q", outcome, phrase)
		}
		phrases[outcome.String()] = true
	}
}
