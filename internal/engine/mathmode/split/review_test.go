package split

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

func rectified(shift float64) entry {
	return func(r *rand.Rand, _, _ int) float64 { return max(r.NormFloat64()-shift, 0) }
}

// softmax leaves out the division by the line's sum, which changes only its scale.
func softmax(r *rand.Rand, _, _ int) float64 { return math.Exp(6*r.NormFloat64() - 20) }

// student has two degrees of freedom.
func student(r *rand.Rand, _, _ int) float64 { return r.NormFloat64() / math.Sqrt(r.ExpFloat64()) }

// gaussian is a kernel on points along a line. It falls through the subnormal numbers to zero.
func gaussian(_ *rand.Rand, line, t int) float64 {
	return math.Exp(-math.Pow(float64(37*line-t)/30, 2) / 2)
}

func counts(r *rand.Rand, _, _ int) float64 { return math.Floor(r.ExpFloat64() / 3.5) }

// triangular has every 50th line of a triangle.
func triangular(r *rand.Rand, line, t int) float64 { return within(0, 50*line+1)(r, line, t) }

// except gives some lines other entries.
func except(usual, other entry, lines ...int) entry {
	return func(r *rand.Rand, line, t int) float64 {
		if slices.Contains(lines, line) {
			return other(r, line, t)
		}
		return usual(r, line, t)
	}
}

// every is nonzero at each place that is a multiple of step, below limit.
func every(step, limit int, value float64) entry {
	return func(_ *rand.Rand, _, t int) float64 {
		if t%step != 0 || t >= limit {
			return 0
		}
		return value
	}
}

func TestEverydayDataIsSplitAndPassesTheF32Check(t *testing.T) {
	const m, n, k = 24, 24, 2048
	cases := []struct {
		name     string
		a, b     entry
		rejected [2]int
	}{
		{"84% zeros", rectified(1), normal, [2]int{}},
		{"half zeros twice", rectified(0), rectified(0), [2]int{}},
		{"softmax", softmax, normal, [2]int{}},
		{"Student's t twice", student, student, [2]int{}},
		{"a Gaussian kernel", gaussian, positive, [2]int{}},
		{"counts", counts, uniform, [2]int{}},
		{"counts twice", counts, counts, [2]int{}},
		{"triangular", triangular, normal, [2]int{6, 0}},
		{"triangular twice", triangular, triangular, [2]int{6, 6}},
		{"a line of one nonzero", except(normal, within(77, 78), 5), uniform, [2]int{1, 0}},
	}
	eachRoute(t, func(t *testing.T, backend *gpu.Backend, route Route) {
		skipOtherOrders(t)
		f := newFixture(t, backend, route, m, n, k)
		for _, c := range cases {
			want := 1 - (1-float64(c.rejected[0])/m)*(1-float64(c.rejected[1])/n)
			for name, pair := range map[string][2]entry{c.name + " as A": {c.a, c.b}, c.name + " as B": {c.b, c.a}} {
				left, right := operands(pair[0], pair[1], m, n, k)
				if outcome := f.checked(name, left, right); math.Abs(*f.native-want) > 1e-9 && !f.card.Info.FlushesF16 {
					t.Errorf("%s: %.3g ran natively, want %.3g: %v", name, *f.native, want, outcome)
				}
			}
		}
	})
}

// In each case one row meets the columns in a way that is just safe, or just not.
func TestTheReviewRejectsOnlyTheLinesAtRisk(t *testing.T) {
	const awkward = 1 + 0x1p-11 - 0x1p-23
	peak := func(height, rest float64) entry {
		return func(r *rand.Rand, _, t int) float64 {
			if t == 333 {
				return height
			}
			return rest * (1 + r.Float64())
		}
	}
	cases := []struct {
		name         string
		row, columns entry
		want         Outcome
	}{
		{"one term", within(9, 10), uniform, Sparse},
		{"one term of one half", every(1, 1, 3), uniform, Sparse},
		{"one term of eight bits", every(1, 1, 255), repeating(255, 1), Done},
		{"one term of nine bits", every(1, 1, 257), repeating(255, 1), Sparse},
		{"enough terms of one half", every(5, 5*minTermsIfExact, 2047), uniform, Done},
		{"too few terms of one half", every(5, 5*minTermsIfExact-5, 2047), uniform, Sparse},
		{"as many terms of two halves", every(5, 5*minTermsIfExact, 2049), uniform, Sparse},
		{"zeros that coincide", every(2, 2*MinTerms, awkward), every(2, guardK, awkward), Done},
		{"zeros that nearly coincide", every(2, 2*MinTerms-2, awkward), every(2, guardK, awkward), Sparse},
		{"zeros that alternate", repeating(0, awkward), every(2, guardK, awkward), Done},
		{"zeros that all but alternate", repeating(0, awkward, 0, awkward, 0, 0, 0, awkward, awkward, awkward), repeating(1.1, 0, 1.2, 0, 1.3, 1.4, 1.5, 0, 1.6, 0), Sparse},
		{"a peak that meets an ordinary entry", peak(1, 1e-12), peak(0.1, 0.5), Done},
		{"a peak that meets a zero", peak(1, 1e-12), peak(0, 0.5), Wide},
		{"a peak that meets a tiny entry", peak(1, 1e-12), peak(1e-9, 0.5), Wide},
		{"a peak whose term covers the loss", peak(1, 1e-9), peak(2e-4, 0.5), Done},
		{"a peak whose term is too small for it", peak(1, 1e-9), peak(5e-5, 0.5), Wide},
		{"a peak among subnormals", peak(1, 1e-42), peak(0.1, 0.5), Done},
		{"a peak among entries that scale to zero", peak(1e30, 1e-30), peak(0, 0.5), Wide},
	}
	const m, n = 64, 3
	eachRoute(t, func(t *testing.T, backend *gpu.Backend, route Route) {
		skipOtherOrders(t)
		f := newFixture(t, backend, route, m, n, guardK)
		f.skipIfFlushing()
		for _, c := range cases {
			left, right := operands(except(repeating(0), c.row, m-2), c.columns, m, n, guardK)
			if got := f.checked(c.name, left, right); got != c.want || *f.native > 1.0/m {
				t.Errorf("%s: got %q for %.3g of it, want %q", c.name, got, *f.native, c.want)
			}
		}
	})
}

func TestRaggedRepairsInAnyPlacement(t *testing.T) {
	shapes := [][3]int{{2, 2, 300}, {35, 259, 300}, {131, 9, 577}, {34, 260, 320}, {1030, 7, 270}}
	eachRoute(t, func(t *testing.T, backend *gpu.Backend, route Route) {
		f, r := newFixture(t, backend, route, 1030, 260, 577), rand.New(rand.NewPCG(9, uint64(route)))
		f.skipIfFlushing()
		for index, shape := range shapes {
			m, n, k := shape[0], shape[1], shape[2]
			rows, columns := slices.Compact([]int{m / 2, m - 1}), slices.Compact([]int{n / 2, n * 2 / 3, n - 1})
			left, right := operands(except(uniform, within(k-1, k), rows...), except(uniform, within(40, 41), columns...), m, n, k)
			places := [3]placement{{r.IntN(3), r.IntN(3), index%2 == 1}, {r.IntN(2), r.IntN(5), index%4 > 1}, {r.IntN(2), r.IntN(3), false}}
			alpha, beta := -0.5, []float64{2, 0, 1}[index%3]
			old := gputest.Matrix(matrix.F32, m, n, func(_, _ int) float64 { return r.NormFloat64() / beta })
			outcome, got := f.run(gpu.Gemm{
				M: m, N: n, K: k, Alpha: alpha, Beta: beta, A: f.put(left, places[0]), B: f.put(right, places[1]), C: f.put(old, places[2]),
			})
			if share := 1 - float64((m-len(rows))*(n-len(columns)))/float64(m*n); outcome != Sparse || math.Abs(*f.native-share) > 1e-9 {
				t.Errorf("%v: got %q for %.3g of it, want %.3g", shape, outcome, *f.native, share)
			}
			for at := range m * n {
				i, j, want, tolerance := at/n, at%n, 0.0, 2e-5
				for term := range k {
					want += alpha * left.At(i, term) * right.At(term, j)
				}
				if beta != 0 {
					want += beta * old.At(i, j)
				} else if slices.Contains(rows, i) || slices.Contains(columns, j) {
					want, tolerance = float64(float32(want)), 0 // only native f32 always rounds one term correctly
				}
				if !(math.Abs(got.At(i, j)-want) <= tolerance) {
					t.Fatalf("%v placed %v, beta %v: C[%d, %d] is %v, want %v", shape, places, beta, i, j, got.At(i, j), want)
				}
			}
		}
	})
}

func TestTooManyRejectsRefuseTheProduct(t *testing.T) {
	const m, n = 16, 2
	eachRoute(t, func(t *testing.T, backend *gpu.Backend, route Route) {
		f := newFixture(t, backend, route, m, n, guardK)
		for count, want := range map[int]float64{4: 0.25, 5: 1} {
			left, right := operands(except(uniform, within(0, 3), []int{1, 4, 5, 9, 15}[:count]...), uniform, m, n, guardK)
			if outcome := f.checked("thin rows", left, right); outcome != Sparse || *f.native != want {
				t.Errorf("%d thin rows: got %q for %v of it, want %v", count, outcome, *f.native, want)
			}
		}
	})
}

func TestMostlyThinElementsGetNoReview(t *testing.T) {
	eachRoute(t, func(t *testing.T, backend *gpu.Backend, route Route) {
		f := newFixture(t, backend, route, guardM, guardN, guardK)
		f.Stream.Fill(f.profiles, 0xab)
		left, right := operands(rectified(1), rectified(1), guardM, guardN, guardK)
		if outcome := f.checked("thin", left, right); outcome != Sparse || *f.native != 1 || f.Get(f.profiles)[0] != 0xab {
			t.Errorf("got %q for %v of it, or the lines were profiled", outcome, *f.native)
		}
	})
}

func TestTheReviewAgreesWithItsCPUKernels(t *testing.T) {
	const m, n, k = 70, 66, 1100
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		if backend.Name() == "cpu" {
			t.Skip("it has no other kernels")
		}
		device, onCPU := newFixture(t, backend, Vendor, m, n, k), newFixture(t, cpu.Open(), Vendor, m, n, k)
		onCPU.card.Info.FlushesF16 = device.card.Info.FlushesF16
		mixed := func(r *rand.Rand, line, t int) float64 {
			return [...]entry{softmax, rectified(0), normal, counts, student, repeating(0), every(3, k, 2047), triangular}[line%8](r, line, t)
		}
		for at, pair := range [][2]entry{{mixed, normal}, {uniform, mixed}, {except(rectified(-0.1), gaussian, 0, 20), rectified(-0.1)}} {
			left, right := operands(pair[0], pair[1], m, n, k)
			device.checked(fmt.Sprint("pair ", at), left, right)
			if onCPU.run(onCPU.plain(left, right)); *onCPU.native == 1 {
				t.Errorf("pair %d was refused", at)
			}
			same := func(name string, got, want gpu.Buffer, size int) {
				if !slices.Equal(device.Get(got)[:size], onCPU.Get(want)[:size]) {
					t.Errorf("pair %d: the %s differ", at, name)
				}
			}
			same("verdicts", device.verdict, onCPU.verdict, verdictBytes)
			same("profiles", device.profiles, onCPU.profiles, profileBytes*(m+n))
			same("masks", device.masks, onCPU.masks, maskBytes*intmath.CeilDiv(k, tileSide)*(m+n))
		}
	})
}
