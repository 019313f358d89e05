package gemm_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	gonumblas "gonum.org/v1/gonum/blas/gonum"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/gonum"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/lapack/testlapack"
	"gonum.org/v1/gonum/mat"

	"github.com/matmul/matmul/gemm"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/testing/gputest"
)

// useForProducts lets the tests' own large products run on the CPU back end, which is several times faster than gonum.
func useForProducts(t *testing.T) {
	t.Helper()
	d, err := gemm.Open(t.Context(), gemm.Config{Backend: "cpu"})
	gputest.Must(t, err)
	blas64.Use(d.BLAS())
	t.Cleanup(func() {
		blas64.Use(gonumBLAS{})
		gputest.Must(t, d.Close())
	})
}

func TestLAPACKPassesGonumsOwnTests(t *testing.T) {
	useForProducts(t)
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		d := open(t, backend, gemm.Config{Devices: []int{0}})
		x := d.ForcedLAPACK()
		suites := []struct {
			routine string
			run     func(*testing.T)
		}{
			{"Dpotrf", func(t *testing.T) { testlapack.DpotrfTest(t, x) }},
			{"Dpotrs", func(t *testing.T) { testlapack.DpotrsTest(t, x) }},
			{"Dpotri", func(t *testing.T) { testlapack.DpotriTest(t, x) }},
			{"Dgetrf", func(t *testing.T) { testlapack.DgetrfTest(t, x) }},
			{"Dgetrs", func(t *testing.T) { testlapack.DgetrsTest(t, x) }},
			{"Dgetri", func(t *testing.T) { testlapack.DgetriTest(t, x) }},
			{"Dtrtrs", func(t *testing.T) { testlapack.DtrtrsTest(t, x) }},
			{"Dtrtri", func(t *testing.T) { testlapack.DtrtriTest(t, x) }},
			{"Dgeqrf", func(t *testing.T) { testlapack.DgeqrfTest(t, x) }},
			{"Dormqr", func(t *testing.T) { testlapack.DormqrTest(t, x) }},
			{"Dorgqr", func(t *testing.T) { testlapack.DorgqrTest(t, x) }},
			{"Dgels", func(t *testing.T) { gputest.Large(t); testlapack.DgelsTest(t, x) }},
		}
		for at, suite := range suites {
			if gputest.HasTurn(t, at, len(suites)) {
				t.Run(suite.routine, func(t *testing.T) {
					if suite.run(t); usageOf(d, suite.routine).OnDevices.Calls == 0 {
						t.Errorf("got %v", d.Usage())
					}
				})
			}
		}
	})
}

func TestConditionEstimatesAreGonums(t *testing.T) {
	d, err := gemm.Open(t.Context(), gemm.Config{Backend: "cpu"})
	gputest.Must(t, err)
	defer func() { gputest.Must(t, d.Close()) }()
	ours, theirs, random := d.ForcedLAPACK(), gonum.Implementation{}, rand.New(rand.NewPCG(3, 3))
	testlapack.DgeconTest(t, ours)
	testlapack.DpoconTest(t, ours)
	const n = 600
	for _, pivot := range []float64{1, 1e-8, 1e-140, 1e-300, 1e200, 0, math.NaN()} {
		factors := randomDense(random, n, n)
		factors.Apply(func(i, j int, value float64) float64 { return value/16 + float64(1-min(max(i-j, j-i), 1)) }, factors)
		factors.Set(333, 333, pivot)
		a := factors.RawMatrix().Data
		for name, estimate := range map[string]func(lapack.Float64, []float64, []int) float64{
			"upper": func(x lapack.Float64, w []float64, iw []int) float64 { return x.Dpocon(blas.Upper, n, a, n, 3, w, iw) },
			"lower": func(x lapack.Float64, w []float64, iw []int) float64 { return x.Dpocon(blas.Lower, n, a, n, 3, w, iw) },
			"rows": func(x lapack.Float64, w []float64, iw []int) float64 {
				return x.Dgecon(lapack.MaxRowSum, n, a, n, 3, w, iw)
			},
			"columns": func(x lapack.Float64, w []float64, iw []int) float64 {
				return x.Dgecon(lapack.MaxColumnSum, n, a, n, 3, w, iw)
			},
		} {
			got, want := estimate(ours, make([]float64, 4*n), make([]int, n)), estimate(theirs, make([]float64, 4*n), make([]int, n))
			if math.IsNaN(got) != math.IsNaN(want) || math.Abs(got-want) > 1e-9*want {
				t.Errorf("%s, at %v: got %v, want %v", name, pivot, got, want)
			}
		}
	}
}

func use(t *testing.T, x lapack.Float64) {
	t.Helper()
	lapack64.Use(x)
	t.Cleanup(func() { lapack64.Use(gonum.Implementation{}) })
}

func samePivots(t *testing.T, x lapack.Float64, a mat.Matrix) {
	t.Helper()
	m, n := a.Dims()
	got, want, gotPivots, wantPivots := mat.DenseCopyOf(a), mat.DenseCopyOf(a), make([]int, min(m, n)), make([]int, min(m, n))
	ok := x.Dgetrf(m, n, got.RawMatrix().Data, n, gotPivots)
	gonum.Implementation{}.Dgetrf(m, n, want.RawMatrix().Data, n, wantPivots)
	if !ok || !slices.Equal(gotPivots, wantPivots) || !mat.EqualApprox(got, want, 1e-9) {
		t.Errorf("%d×%d: got %v and the pivots %v, want %v", m, n, ok, gotPivots, wantPivots)
	}
}

func TestLUHasGonumsPivots(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		d, random := open(t, backend, gemm.Config{Devices: []int{0}}), rand.New(rand.NewPCG(6, 6))
		for _, size := range [][2]int{{1, 1}, {1, 9}, {9, 1}, {17, 17}, {300, 41}, {41, 300}} {
			samePivots(t, d.ForcedLAPACK(), randomDense(random, size[0], size[1]))
		}
		ties := mat.NewDense(260, 1, nil) // in different blocks of the kernel
		ties.Set(70, 0, -1)
		ties.Set(200, 0, 1)
		samePivots(t, d.ForcedLAPACK(), ties)
		ranOnDevices(t, d, "Dgetrf")
	})
}

func TestLeastSquaresAreGonumsInAllFourCases(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		d, random := open(t, backend, gemm.Config{Devices: []int{0}}), rand.New(rand.NewPCG(9, 9))
		for at := range 12 {
			const long, short, sides = 140, 20, 3
			m, n, trans, given := long, short, blas.NoTrans, []int{long, short, short, long}[at%4]
			if at&1 != 0 {
				m, n = n, m
			}
			if at&2 != 0 {
				trans = blas.Trans
			}
			a, lda := padded[float64](random, m, n, nil)
			b, ldb := padded[float64](random, long, sides, func(i, _ int) bool { return i < given })
			for i := range a { // large, small, or a diagonal that needs no reflectors
				a[i] *= []float64{1e120, 1e-120, float64(1 - min(i%(lda+1), 1))}[at/4]
			}
			solve := func(x lapack.Float64) []float64 {
				factors, solution, work := slices.Clone(a), slices.Clone(b), make([]float64, 2*short)
				if !x.Dgels(trans, m, n, sides, factors, lda, solution, ldb, work, len(work)) {
					t.Fatalf("case %d is singular", at)
				}
				return slices.Concat(factors, solution, work[:1])
			}
			near := func(g, w float64) bool { return math.IsNaN(g) && math.IsNaN(w) || math.Abs(g-w) <= 1e-8*math.Abs(w) }
			if !slices.EqualFunc(solve(d.ForcedLAPACK()), solve(gonum.Implementation{}), near) {
				t.Errorf("case %d differs", at)
			}
		}
		ranOnDevices(t, d, "Dgels")
	})
}

func TestSingularAndIndefiniteMatricesGetGonumsAnswers(t *testing.T) {
	const n = 50
	random := rand.New(rand.NewPCG(7, 7))
	changed := func(change func(a *mat.Dense)) []float64 {
		a := conditioned(random, n, 10, true)
		change(a)
		return a.RawMatrix().Data
	}
	matrices := map[string][]float64{
		"zeros":       make([]float64, n*n),
		"ones":        slices.Repeat([]float64{1}, n*n),
		"a NaN":       changed(func(a *mat.Dense) { a.Set(40, 40, math.NaN()) }),
		"an Inf":      changed(func(a *mat.Dense) { a.Set(n-1, n-1, math.Inf(1)) }),
		"tiny":        changed(func(a *mat.Dense) { a.Scale(1e-305, a) }),
		"huge":        changed(func(a *mat.Dense) { a.Scale(1e305, a) }),
		"a zero line": changed(func(a *mat.Dense) { a.SetRow(35, make([]float64, n)); a.SetCol(35, make([]float64, n)) }),
		"a line twice": changed(func(a *mat.Dense) {
			a.SetRow(n-1, mat.Row(nil, 3, a))
			a.SetCol(n-1, mat.Col(nil, 3, a))
		}),
		"indefinite": changed(func(a *mat.Dense) { a.Set(45, 45, -1) }),
	}
	routines := map[string]func(x lapack.Float64, a, other []float64) bool{
		"Dpotrf": func(x lapack.Float64, a, _ []float64) bool { return x.Dpotrf(blas.Upper, n, a, n) },
		"Dgetrf": func(x lapack.Float64, a, _ []float64) bool { return x.Dgetrf(n, n, a, n, make([]int, n)) },
		"Dgels": func(x lapack.Float64, a, b []float64) bool {
			return x.Dgels(blas.NoTrans, n, n, 1, a, n, b, 1, make([]float64, 2*n), 2*n)
		},
	}
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		d := open(t, backend, gemm.Config{Devices: []int{0}})
		for name, a := range matrices {
			for routine, call := range routines {
				if name == "indefinite" && routine != "Dpotrf" {
					continue
				}
				got, want := append(slices.Clone(a), slices.Repeat([]float64{1}, n)...), append(slices.Clone(a), slices.Repeat([]float64{1}, n)...)
				same := call(d.ForcedLAPACK(), got, got[n*n:]) == call(gonum.Implementation{}, want, want[n*n:])
				if u := usageOf(d, routine); !same || fmt.Sprint(got) != fmt.Sprint(want) || !strings.Contains(u.Note, "singular or indefinite") {
					t.Errorf("%s of %s differs; %v", routine, name, u)
				}
			}
		}
		zeroPivot, pivots := matrices["a zero line"], make([]int, n)
		if x := d.ForcedLAPACK(); x.Dpotri(blas.Lower, n, zeroPivot, n) || x.Dtrtri(blas.Upper, blas.NonUnit, n, zeroPivot, n) ||
			x.Dgetri(n, zeroPivot, n, pivots, make([]float64, n), n) || x.Dtrtrs(blas.Upper, blas.Trans, blas.NonUnit, n, 1, zeroPivot, n, make([]float64, n), 1) {
			t.Error("a triangle with a 0 on its diagonal was inverted")
		}
	})
}

// Their last pivot is rounding, which the rows before it have magnified. Its sign decides the answer.
func TestCovariancesOfTooFewSamplesGetGonumsAnswer(t *testing.T) {
	const n = 100
	d := open(t, cpu.Open(), gemm.Config{})
	for seed := range uint64(40) {
		var a mat.Dense
		samples := randomDense(rand.New(rand.NewPCG(1, seed)), n, n-1)
		a.Mul(samples, samples.T())
		d.ForcedLAPACK().Dpotrf(blas.Upper, n, a.RawMatrix().Data, n)
	}
	if u := usageOf(d, "Dpotrf"); u.OnHost.Calls != 40 {
		t.Errorf("got %v", u)
	}
}

// complaint returns what a call panics with.
func complaint(call func()) (text string) {
	defer func() { text, _ = recover().(string) }()
	call()
	return ""
}

func TestBadArgumentsGetGonumsWords(t *testing.T) {
	d := open(t, cpu.Open(), gemm.Config{})
	a, b, work := slices.Repeat([]float64{1}, 16), slices.Repeat([]float64{1}, 16), make([]float64, 16)
	for at, call := range []func(x gemm.BLAS, y lapack.Float64){
		func(x gemm.BLAS, _ lapack.Float64) { x.Dgemm('x', blas.NoTrans, 4, 4, 4, 1, a, 4, a, 4, 0, b, 4) },
		func(x gemm.BLAS, _ lapack.Float64) {
			x.Dgemm(blas.NoTrans, blas.NoTrans, -1, 4, 4, 1, a, 4, a, 4, 0, b, 4)
		},
		func(x gemm.BLAS, _ lapack.Float64) {
			x.Dgemm(blas.NoTrans, blas.NoTrans, 4, 4, 4, 1, a, 3, a, 4, 0, b, 4)
		},
		func(x gemm.BLAS, _ lapack.Float64) {
			x.Dgemm(blas.Trans, blas.NoTrans, 4, 4, 4, 1, a, 5, a, 4, 0, b, 4)
		},
		func(x gemm.BLAS, _ lapack.Float64) { x.Dsymm('x', blas.Upper, 4, 4, 1, a, 4, a, 4, 0, b, 4) },
		func(x gemm.BLAS, _ lapack.Float64) { x.Dsyrk(blas.All, blas.Trans, 4, 4, 1, a, 4, 0, b, 4) },
		func(x gemm.BLAS, _ lapack.Float64) {
			x.Dsyr2k(blas.Upper, blas.Trans, 4, 4, 1, a, 4, a[1:], 4, 0, b, 4)
		},
		func(x gemm.BLAS, _ lapack.Float64) {
			x.Dtrsm(blas.Left, blas.Upper, blas.Trans, 'x', 4, 4, 1, a, 4, b, 4)
		},
		func(_ gemm.BLAS, y lapack.Float64) { y.Dpotrf(blas.Upper, -4, a, 4) },
		func(_ gemm.BLAS, y lapack.Float64) { y.Dgetrf(4, 4, a, 4, make([]int, 5)) },
		func(_ gemm.BLAS, y lapack.Float64) { y.Dgetrs(blas.NoTrans, 4, 4, a, 4, []int{0, 1, 2}, b, 4) },
		func(_ gemm.BLAS, y lapack.Float64) { y.Dgetri(4, a, 4, []int{0, 1, 2, 3}, work, 3) },
		func(_ gemm.BLAS, y lapack.Float64) { y.Dtrtri(blas.Upper, blas.NonUnit, 5, a, 5) },
		func(_ gemm.BLAS, y lapack.Float64) { y.Dgeqrf(4, 4, a, 4, b[:4], work, 17) },
		func(_ gemm.BLAS, y lapack.Float64) {
			y.Dormqr(blas.Left, blas.ConjTrans, 4, 4, 4, a, 4, a[:4], b, 4, work, 4)
		},
		func(_ gemm.BLAS, y lapack.Float64) {
			y.Dormqr(blas.Left, blas.Trans, 2, 4, 4, a, 4, a[:4], b, 4, work, 4)
		},
		func(_ gemm.BLAS, y lapack.Float64) { y.Dorgqr(2, 4, 2, a, 4, b[:2], work, 4) },
		func(_ gemm.BLAS, y lapack.Float64) { y.Dgels(blas.NoTrans, 2, 4, 4, a, 4, b[:8], 4, work, 16) },
		func(_ gemm.BLAS, y lapack.Float64) { y.Dgecon(lapack.Frobenius, 4, a, 4, 1, work, make([]int, 4)) },
		func(_ gemm.BLAS, y lapack.Float64) { y.Dpocon(blas.Upper, 4, a, 4, -1, work, make([]int, 4)) },
	} {
		got, want := complaint(func() { call(d.ForcedBLAS(), d.ForcedLAPACK()) }), complaint(func() { call(gonumBLAS{}, gonum.Implementation{}) })
		if got != want || got == "" {
			t.Errorf("case %d: %q, but gonum says %q", at, got, want)
		}
	}
}

type gonumBLAS = gonumblas.Implementation
