package gemm_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/matmul/matmul/gemm"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/testing/gputest"
)

// hasKernels reports false for a GPU without NVRTC or hiprtc, on which package fakegpu runs the next test too.
func hasKernels(t *testing.T, backend *gpu.Backend) bool {
	t.Helper()
	r := gputest.NewRig(t, backend, 0)
	s := r.NewStream()
	s.Divide(r.Alloc(4), gpu.Float32, 1)
	return s.Sync(t.Context()) == nil
}

func TestLopsidedProductsGiveEveryDeviceAnEqualPart(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		d, cutsK := open(t, backend, gemm.Config{Devices: some(backend, 8)}), hasKernels(t, backend)
		tall := filled(800, 8, 1)
		resident, err := gemm.Alloc[float32](t.Context(), d, 800, 8)
		gputest.Must(t, errors.Join(err, gemm.Copy(t.Context(), d, resident, tall)))
		for name, c := range map[string]struct {
			a, b         gemm.Matrix[float32]
			best, wholeK grid.Grid
		}{
			"one row":           {filled(1, 8, 1), tall.T(), grid.Grid{1, 8, 1}, grid.Grid{1, 8, 1}},
			"one column":        {tall, filled(8, 1, 1), grid.Rows(8), grid.Rows(8)},
			"a Gram matrix":     {tall.T(), tall, grid.Grid{1, 1, 8}, grid.Grid{4, 2, 1}},
			"a cube":            {filled(32, 32, 1), filled(32, 32, 1), grid.Grid{2, 2, 2}, grid.Grid{4, 2, 1}},
			"resident operands": {resident.T(), resident, grid.Rows(8), grid.Rows(8)},
			"a resident A":      {resident.T(), tall, grid.Grid{1, 8, 1}, grid.Grid{1, 8, 1}},
		} {
			m, k := c.a.Dims()
			_, n := c.b.Dims()
			got, want := filled(m, n, 1), c.wholeK
			if cutsK {
				want = c.best
			}
			if _, err := gemm.Multiply(t.Context(), d, 2, c.a, c.b, 3, got); err != nil || !allAre(got, float32(2*k+3)) {
				t.Fatalf("%s: got %v, %v", name, got.Data(), err)
			}
			if grids, terms := d.Grids(), d.Terms(); !slices.Equal(grids, []grid.Grid{want}) || !slices.Equal(terms, slices.Repeat([]float64{float64(m * n * k / 8)}, 8)) {
				t.Errorf("%s: the devices added %v terms on %v, want equal parts on %v", name, terms, grids, want)
			}
		}
	})
}

func TestEveryKindOfGridGivesTheExactProduct(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		cuts := map[[3]bool]bool{}
		for count, memory := range map[int]int64{2: 0, 3: 8 << 10, 4: 8 << 10, 5: 0, 6: 8 << 10, 7: 0, 8: 0} {
			d := open(t, backend, gemm.Config{Devices: some(backend, count), Memory: memory})
			for trial := range 8 {
				seed := uint64(1000*count + 2*trial)
				if err := errors.Join(randomProduct[float32](t.Context(), d, seed), randomProduct[float64](t.Context(), d, seed+1)); err != nil {
					t.Fatalf("%d devices, %d bytes: %v", count, memory, err)
				}
				for _, g := range d.Grids() {
					cuts[[3]bool{g[grid.M] > 1, g[grid.N] > 1, g[grid.K] > 1}] = true
				}
			}
			gputest.Must(t, d.Close())
		}
		if len(cuts) < 7 && hasKernels(t, backend) {
			t.Errorf("only these sets of axes were cut: %v", cuts)
		}
	})
}

func TestPartialSumsStayWithinRounding(t *testing.T) {
	t.Run("small", func(t *testing.T) { gramWithinRounding(t, 8, 1000) })
	t.Run("large enough for the split mode to pay", func(t *testing.T) {
		gputest.Large(t)
		gramWithinRounding(t, 2048, 40_000)
	})
}

func gramWithinRounding(t *testing.T, n, k int) {
	t.Helper()
	random, x, c := rand.New(rand.NewPCG(1, 2)), make([]float32, k*n), make([]float32, n*n)
	for at := range x {
		x[at] = random.Float32()
	}
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		for _, mode := range []gemm.Math{gemm.IEEE, gemm.Split} {
			d := open(t, backend, gemm.Config{Devices: some(backend, 5), Math: mode})
			clear(c)
			report, err := gemm.Multiply(t.Context(), d, 1, gemm.Slice(k, n, x).T(), gemm.Slice(k, n, x), 0, gemm.Slice(n, n, c))
			gputest.Must(t, errors.Join(err, d.Close()))
			for at := 0; at < len(c); at += len(c)/100 + 1 {
				var want float64
				for row := range k {
					want += float64(x[row*n+at/n]) * float64(x[row*n+at%n])
				}
				if !(math.Abs(float64(c[at])-want) <= math.Sqrt(float64(k))*0x1p-24*want) {
					t.Fatalf("%+v: element %d is %v, want %v", report, at, c[at], want)
				}
			}
		}
	})
}
