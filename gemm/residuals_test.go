package gemm_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/matmul/matmul/gemm"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/format/matfile"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

// conditioned returns U·S·Vᵀ, whose singular values fall evenly from 1 to 1/condition. If it is symmetric, V is U.
func conditioned(random *rand.Rand, n int, condition float64, symmetric bool) *mat.Dense {
	orthogonal := func() *mat.Dense {
		var qr mat.QR
		q := new(mat.Dense)
		qr.Factorize(randomDense(random, n, n))
		qr.QTo(q)
		return q
	}
	u, a := orthogonal(), new(mat.Dense)
	a.Apply(func(_, j int, value float64) float64 { return value * math.Pow(condition, -float64(j)/float64(n-1)) }, u)
	if !symmetric {
		u = orthogonal()
	}
	a.Mul(a, u.T())
	return a
}

// within requires that ‖a·b − c‖ is at most 30·n·ε·scale, which is the bound of LAPACK's own tests.
func within(t *testing.T, what string, a, b, c mat.Matrix, scale float64) {
	t.Helper()
	var residual mat.Dense
	residual.Mul(a, b)
	residual.Sub(&residual, c)
	_, n := a.Dims()
	ratio := mat.Norm(&residual, 1) / (float64(n) * 0x1p-53 * scale)
	if t.Logf("%s: %.2g", what, ratio); !(ratio < 30) {
		t.Errorf("%s: the residual is %.3g times n·ε", what, ratio)
	}
}

func identity(n int) mat.Matrix { return mat.NewDiagDense(n, slices.Repeat([]float64{1}, n)) }

// allowed passes over gonum's warning of a large condition number.
func allowed(t *testing.T, err error) {
	t.Helper()
	if condition, is := err.(mat.Condition); err != nil && (!is || math.IsInf(float64(condition), 0)) { //nolint:errorlint // it is never wrapped
		t.Fatal(err)
	}
}

// residualsAreSmall factorises, solves and inverts through package mat. The matrix is positive definite, and general is of its size.
func residualsAreSmall(t *testing.T, random *rand.Rand, definite, general *mat.Dense) {
	t.Helper()
	n, _ := definite.Dims()
	b, norm := randomDense(random, n, 70), func(m mat.Matrix) float64 { return mat.Norm(m, 1) }

	var cholesky mat.Cholesky
	var x, inverse mat.Dense
	var symmetricInverse mat.SymDense
	symmetric := mat.NewSymDense(n, definite.RawMatrix().Data)
	if !cholesky.Factorize(symmetric) {
		t.Fatal("not positive definite")
	}
	allowed(t, cholesky.SolveTo(&x, b))
	allowed(t, cholesky.InverseTo(&symmetricInverse))
	within(t, "Cholesky", cholesky.RawU().T(), mat.DenseCopyOf(cholesky.RawU()), symmetric, norm(symmetric))
	within(t, "its solution", symmetric, &x, b, norm(symmetric)*norm(&x))
	within(t, "its inverse", mat.DenseCopyOf(symmetric), &symmetricInverse, identity(n), norm(symmetric)*norm(&symmetricInverse))

	var lu mat.LU
	lu.Factorize(general)
	allowed(t, lu.SolveTo(&x, false, b))
	within(t, "LU's solution", general, &x, b, norm(general)*norm(&x))
	allowed(t, lu.SolveTo(&x, true, b))
	within(t, "that of the transpose", general.T(), &x, b, norm(general.T())*norm(&x))
	allowed(t, inverse.Inverse(general))
	within(t, "its inverse", &inverse, general, identity(n), norm(general)*norm(&inverse))

	var qr mat.QR
	var q, r, least mat.Dense
	tall := general.Slice(0, n, 0, n-n/8)
	qr.Factorize(tall)
	qr.QTo(&q)
	qr.RTo(&r)
	within(t, "QR", &q, &r, tall, norm(tall))
	within(t, "QᵀQ", q.T(), &q, identity(n), 1)
	b.Mul(tall, randomDense(random, n-n/8, 70))
	allowed(t, qr.SolveTo(&least, false, b))
	within(t, "least squares", tall, &least, b, norm(tall)*norm(&least))
}

var factorisations = []string{"Dpotrf", "Dpotrs", "Dpotri", "Dgetrf", "Dgetrs", "Dgetri", "Dgeqrf", "Dormqr", "Dorgqr", "Dtrtrs"}

func TestResidualsAreWithinLAPACKsBounds(t *testing.T) {
	useForProducts(t)
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		cases := []struct {
			n         int
			condition float64
			config    gemm.Config
		}{
			{299, 1e12, gemm.Config{Devices: []int{0}}},
			{70, 1e10, gemm.Config{Devices: some(backend, 3)}},
			{70, 1e6, gemm.Config{Devices: []int{0}, Check: true}},
			{70, 1e10, gemm.Config{Devices: []int{0}, Math: gemm.Modular}},
		}
		for at, c := range cases {
			if gputest.HasTurn(t, at, len(cases)) {
				t.Run(fmt.Sprint(at), func(t *testing.T) {
					d, random := open(t, backend, c.config), rand.New(rand.NewPCG(4, uint64(at)))
					definite, general := conditioned(random, c.n, c.condition, true), conditioned(random, c.n, c.condition, false)
					use(t, d.ForcedLAPACK())
					residualsAreSmall(t, random, definite, general)
					if ranOnDevices(t, d, factorisations...); slices.Contains(d.Terms(), 0) || d.InMode() == 0 {
						t.Errorf("the devices added %v terms, and the first %v in its mode", d.Terms(), d.InMode())
					}
				})
			}
		}
	})
}

// MATMUL_TEST_MATRIX may name a file with a positive definite matrix, such as SuiteSparse's bcsstk13.mtx.
func TestResidualsOfLargeMatrices(t *testing.T) {
	gputest.Large(t)
	useForProducts(t)
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		for _, mode := range []gemm.Math{gemm.IEEE, gemm.Modular} {
			d, random := open(t, backend, gemm.Config{Math: mode}), rand.New(rand.NewPCG(5, 5))
			use(t, d.LAPACK())
			definite, general := conditioned(random, 1531, 1e11, true), conditioned(random, 1531, 1e11, false)
			if path := os.Getenv("MATMUL_TEST_MATRIX"); path != "" {
				definite = readDense(t, path)
				general = definite
			}
			residualsAreSmall(t, random, definite, general)

			tall, least := randomDense(random, 40_000, 300), new(mat.Dense) // more rows than a panel's kernel has threads
			var b mat.Dense
			b.Mul(tall, randomDense(random, 300, 200))
			gputest.Must(t, least.Solve(tall, &b))
			within(t, "tall least squares", tall, least, &b, mat.Norm(tall, 1)*mat.Norm(least, 1))
			samePivots(t, d.LAPACK(), tall.Slice(0, 40_000, 0, 100))
			ranOnDevices(t, d, factorisations...)
		}
	})
}

func readDense(t *testing.T, path string) *mat.Dense {
	t.Helper()
	file, err := matfile.Open(t.Context(), path)
	gputest.Must(t, err)
	defer func() { gputest.Must(t, file.Close()) }()
	read, err := file.Read(t.Context(), matrix.F64)
	gputest.Must(t, err)
	rows, cols := read.Dims()
	return mat.NewDense(rows, cols, mem.View[float64](read.Bytes()))
}
