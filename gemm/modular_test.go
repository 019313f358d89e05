package gemm_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/matmul/matmul/gemm"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/testing/gputest"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/mat"
)

func TestModularGivesTheSameBitsOnAnyDevices(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 17))
	tall, wide := randomDense(random, 3000, 9), randomDense(random, 40, 70)
	products := func(t *testing.T, d *gemm.Devices) (all []*mat.Dense) {
		t.Helper()
		for _, x := range []*mat.Dense{tall, wide} {
			_, n := x.Dims()
			gram := mat.NewDense(n, n, nil)
			for _, beta := range []float64{0, 0.3} {
				report, err := gemm.Multiply(t.Context(), d, 0.7, gemm.Dense(x).T(), gemm.Dense(x), beta, gemm.Dense(gram))
				if err != nil || report.Math != gemm.Modular || !report.Reproducible || !mat.Equal(gram, gram.T()) {
					t.Fatalf("got %+v, %v, or XᵀX is not symmetric", report, err)
				}
				all = append(all, mat.DenseCopyOf(gram))
			}
		}
		return all
	}
	want := products(t, open(t, cpu.Open(), gemm.Config{Math: gemm.Modular}))
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		for _, count := range []int{1, 4} {
			if got := products(t, open(t, backend, gemm.Config{Math: gemm.Modular, Devices: some(backend, count)})); !slices.EqualFunc(got, want, func(a, b *mat.Dense) bool { return mat.Equal(a, b) }) {
				t.Errorf("%d devices give other bits", count)
			}
		}
	})
}

func TestTheAdapterMakesEvenSmallProductsModular(t *testing.T) {
	c := make([]float64, 1)
	open(t, cpu.Open(), gemm.Config{Math: gemm.Modular}).BLAS().Dgemm(blas.NoTrans, blas.NoTrans, 1, 1, 3, 1, []float64{1 << 40, 0x1p-20, -(1 << 40)}, 3, []float64{1, 1, 1}, 1, 0, c, 1)
	if c[0] != 0x1p-20 {
		t.Errorf("got %v; a sum in f64 gives 0, and an exact one 2⁻²⁰", c[0])
	}
}
