package modular

import (
	"math"
	"math/big"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

// errorOf returns how far a value is from the exact Σa·b, and that sum.
func errorOf(got float64, a, b []float64) (lost, sum float64) {
	const precision = 512 // holds the tests' sums exactly
	total, term := new(big.Float).SetPrec(precision), new(big.Float).SetPrec(precision)
	var x, y big.Float
	for t := range a {
		total.Add(total, term.Mul(x.SetFloat64(a[t]), y.SetFloat64(b[t])))
	}
	sum, _ = total.Float64()
	lost, _ = total.Sub(big.NewFloat(got), total).Float64()
	return lost, sum
}

// relativeErrors multiplies in the mode and with the BLAS, and compares a corner of each result with the exact one.
func (f fixture) relativeErrors(a, b *matrix.Dense, corner int) (got result, own, ofBLAS float64) {
	g := f.gemm(a, b, placement{}, placement{})
	got = f.run(g)
	f.Stream.Gemm(g)
	native, columns, norm := f.get(g), transpose(block(b, span{0, g.K}, span{0, corner})), 0.0
	for i := range corner {
		for j := range corner {
			lost, sum := errorOf(got.c.At(i, j), rowOf(a, i), rowOf(columns, j))
			own, ofBLAS, norm = math.Hypot(own, lost), math.Hypot(ofBLAS, native.At(i, j)-got.c.At(i, j)+lost), math.Hypot(norm, sum)
		}
	}
	return got, own / norm, ofBLAS / norm
}

// cuBLAS adds a large product's terms in order, and errs by 0.29·u·√k on uniform data. The CPU's BLAS adds in short runs.
func TestTheErrorIsNoMoreThanThatOfAddingInOrder(t *testing.T) {
	const side, longest = 8, 4096
	f := onCPU(t, side, side, longest)
	for _, typ := range types {
		u := where(typ == matrix.F32, 0x1p-24, 0x1p-53)
		for _, kind := range ordinary {
			for _, k := range []int{1, 16, 500, longest} {
				a, b := kind.operands(typ, side, side, k, 1)
				_, own, ofBLAS := f.relativeErrors(a, b, side)
				if own > 0.29*u*math.Sqrt(float64(k)) && k == longest || own > ofBLAS && k < longest {
					t.Errorf("%s in %v, k = %d: the error is %.2g, and the BLAS's %.2g", kind.name, typ, k, own, ofBLAS)
				}
			}
		}
	}
}

func TestLargeProductsErrNoMoreThanTheBLAS(t *testing.T) {
	gputest.Large(t)
	const side, corner = 2048, 24
	eachDevice(t, func(t *testing.T, backend *gpu.Backend) {
		if gputest.NewRig(t, backend, 0).Device.Info().Host {
			t.Skip("the CPU's BLAS adds in short runs")
		}
		f := newFixture(t, backend, Auto, side, side, 8192)
		for _, typ := range types {
			for _, kind := range ordinary {
				for _, k := range []int{512, 4096, 8192} {
					a, b := kind.operands(typ, side, side, k, 2)
					got, own, ofBLAS := f.relativeErrors(a, b, corner)
					t.Logf("%s in %v, k = %d: %d moduli, error %.2g, the BLAS's %.2g", kind.name, typ, k, got.Moduli, own, ofBLAS)
					if own > ofBLAS || got.Native != 0 {
						t.Errorf("%s in %v, k = %d: the BLAS errs less, or ran: %+v", kind.name, typ, k, got.Outcome)
					}
				}
			}
		}
	})
}
