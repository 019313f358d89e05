package split

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

const guardM, guardN, guardK = 19, 22, 600

// entry gives the value at place t of a line.
type entry func(r *rand.Rand, line, t int) float64

func uniform(r *rand.Rand, _, _ int) float64  { return 2*r.Float64() - 1 }
func positive(r *rand.Rand, _, _ int) float64 { return r.Float64() }
func normal(r *rand.Rand, _, _ int) float64   { return r.NormFloat64() }

// times returns uniform entries multiplied by a factor.
func times(factor func(line, t int) float64) entry {
	return func(r *rand.Rand, line, t int) float64 { return uniform(r, line, t) * factor(line, t) }
}

func scaled(factor float64) entry { return times(func(_, _ int) float64 { return factor }) }

// graded falls by so many binades along a line, or rises if that is negative.
func graded(binades float64) entry {
	return times(func(_, t int) float64 { return math.Exp2(-binades * float64(t) / guardK) })
}

// once puts a value at the very end of an operand with that many lines.
func once(lines int, value float64) entry {
	return func(r *rand.Rand, line, t int) float64 {
		if line == lines-1 && t == guardK-1 {
			return value
		}
		return uniform(r, line, t)
	}
}

// within is nonzero at the places [from, to).
func within(from, to int) entry {
	return func(r *rand.Rand, _, t int) float64 {
		if t < from || t >= to {
			return 0
		}
		return math.Copysign(0.5+r.Float64()/2, r.NormFloat64())
	}
}

func repeating(values ...float64) entry {
	return func(_ *rand.Rand, _, t int) float64 { return values[t%len(values)] }
}

func operands(a, b entry, m, n, k int) (left, right *matrix.Dense) {
	r := rand.New(rand.NewPCG(1, 2))
	return gputest.Matrix(matrix.F32, m, k, func(i, t int) float64 { return a(r, i, t) }),
		gputest.Matrix(matrix.F32, k, n, func(t, j int) float64 { return b(r, j, t) })
}

// skipIfFlushing skips a test of outcomes where the guard must be stricter.
func (f fixture) skipIfFlushing() {
	if f.card.Info.FlushesF16 {
		f.t.Skip("the device flushes subnormal halves")
	}
}

func TestTheGuardGivesItsReason(t *testing.T) {
	// Both halves of this are as large as they can be, and the low one is inexact.
	const awkward = 1 + 0x1p-11 - 0x1p-23
	badlyScaled := times(func(line, _ int) float64 { return math.Pow(10, float64(line%19-9)) })
	cases := []struct {
		name string
		a, b entry
		want Outcome
	}{
		{"uniform", uniform, uniform, Done},
		{"normal", normal, normal, Done},
		{"positive", positive, positive, Done},
		{"constant", repeating(awkward), repeating(awkward), Done},
		{"badly scaled lines", badlyScaled, badlyScaled, Done},
		{"huge times tiny", scaled(1e30), scaled(1e-30), Done},
		{"a tiny entry", once(guardM, 1e-30), once(guardN, -1e-20), Done},
		{"an outlier", once(guardM, 500), uniform, Done},
		{"mildly graded", graded(10), graded(-10), Done},
		{"rectified", func(r *rand.Rand, _, _ int) float64 { return max(r.NormFloat64(), -0.5) + 0.5 }, normal, Done},
		{"some zero lines", times(func(line, _ int) float64 { return float64(line % 2) }), uniform, Done},
		{"all zeros", uniform, repeating(0), Done},
		{"just enough terms", within(0, 400), within(400-MinTerms, guardK), Done},
		{"one term too few", within(0, 399), within(400-MinTerms, guardK), Sparse},
		{"triangular", uniform, times(func(line, t int) float64 { return float64(min(max(line+1-t, 0), 1)) }), Sparse},
		{"steeply graded", graded(40), graded(-40), Wide},
		{"a huge outlier in A", once(guardM, 1e9), once(guardN, 0), Wide},
		{"a huge outlier in B", once(guardM, 0), once(guardN, 1e9), Wide},
		{"small meets large", repeating(1, 1.1e-9), repeating(1.3e-9, 1), Wide},
		{"errors that add up as terms cancel", repeating(awkward), repeating(awkward, awkward, -2*awkward-0x1p-21), Biased},
		{"overflowing", scaled(1e19), scaled(1e19), Extreme},
		{"underflowing", scaled(1e-20), scaled(1e-20), Extreme},
		{"too small to scale", within(0, guardK), repeating(1e-36), Extreme},
		{"a subnormal in A", once(guardM, 1e-40), uniform, Done},
		{"a subnormal in B", uniform, once(guardN, -0x1p-149), Done},
		{"Inf", once(guardM, math.Inf(-1)), uniform, NotFinite},
		{"NaN", repeating(0), once(guardN, math.NaN()), NotFinite},
	}
	eachRoute(t, func(t *testing.T, backend *gpu.Backend, route Route) {
		skipOtherOrders(t)
		f := newFixture(t, backend, route, guardM, guardN, guardK)
		f.skipIfFlushing()
		for _, c := range cases {
			left, right := operands(c.a, c.b, guardM, guardN, guardK)
			if got := f.checked(c.name, left, right); got != c.want {
				t.Errorf("%s: got %q, want %q", c.name, got, c.want)
			}
		}
	})
}

func TestEveryPatternPassesTheF32Check(t *testing.T) {
	eachRoute(t, func(t *testing.T, backend *gpu.Backend, route Route) {
		skipOtherOrders(t)
		f := newFixture(t, backend, route, guardM, guardN, guardK)
		for seed, k := range []int{3, MinTerms + 1, guardK} {
			for _, pattern := range gputest.Patterns {
				left, right := pattern.Operands(matrix.F32, 9, 10, k, uint64(seed))
				f.checked(fmt.Sprint(pattern.Name, ", k = ", k), left, right)
			}
		}
	})
}

// Values that repeat while their terms cancel are the worst case for the check of the median error.
func TestRepeatingTermsThatCancelPassTheF32Check(t *testing.T) {
	eachRoute(t, func(t *testing.T, backend *gpu.Backend, route Route) {
		skipOtherOrders(t)
		f, r := newFixture(t, backend, route, 2, 2, guardK), rand.New(rand.NewPCG(3, 4))
		f.skipIfFlushing()
		seen := map[Outcome]int{}
		for range 100 {
			x, y, z, p, q := 1+r.Float64(), 1+r.Float64(), 1+r.Float64(), 1+r.Float64(), 1+r.Float64()
			left, right := operands(repeating(x, y, z), repeating(p, q, -(x*p+y*q)/z), 2, 2, guardK)
			seen[f.checked(fmt.Sprint(x, y, z, p, q), left, right)]++
		}
		if seen[Done] == 0 || seen[Biased] == 0 {
			t.Errorf("the cases lie on one side of the guard: %v", seen)
		}
	})
}

// A tiled product adds its runs along k to C, and the guard sees only one at a time.
func TestRunsThatAreAddedToCPassTheF32Check(t *testing.T) {
	const side, k, period = 2, 64 * MinTerms, 65
	// Pairs of large terms cancel, while their low·low are as large as they can be, and of one sign.
	const under, over, small = 1 + 0x1p-11 - 0x1p-22, 1 + 0x1p-11 + 0x1p-22, 0x1p-6
	pairs := func(first, second float64) entry {
		return func(r *rand.Rand, _, t int) float64 {
			return [...]float64{first, second, math.Copysign(small, r.NormFloat64())}[min(t%period, 2)]
		}
	}
	cases := []struct {
		name string
		a, b entry
		want Outcome
	}{
		{"uniform", uniform, uniform, Done},
		{"normal", normal, normal, Done},
		{"positive", positive, positive, Done},
		{"pairs that cancel", pairs(under, under), pairs(under, -over), Biased},
	}
	eachRoute(t, func(t *testing.T, backend *gpu.Backend, route Route) {
		skipOtherOrders(t)
		f := newFixture(t, backend, route, side, side, MinTerms)
		f.skipIfFlushing()
		for _, c := range cases {
			left, right := operands(c.a, c.b, side, side, k)
			g, weightiest := f.plain(left, right), Done
			g.K, g.A.Stride = MinTerms, k
			a, b := g.A.Buffer, g.B.Buffer
			for from := 0; from < k; from += g.K {
				g.A.Buffer, g.B.Buffer, g.Beta = a.Slice(4*from, a.Len()), b.Slice(4*from*side, b.Len()), float64(min(from, 1))
				outcome, _ := f.run(g)
				weightiest = max(weightiest, outcome)
			}
			if f.check(c.name, left, right, f.get(g.C, side, side)); weightiest != c.want {
				t.Errorf("%s: got %q, want %q", c.name, weightiest, c.want)
			}
		}
	})
}

func TestTheGuardAgreesWithItsCPUKernelAcrossItsLimit(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		skipOtherOrders(t)
		device, onCPU := newFixture(t, backend, Always, guardM, guardN, guardK), newFixture(t, cpu.Open(), Always, guardM, guardN, guardK)
		onCPU.card.Info.FlushesF16 = device.card.Info.FlushesF16
		seen := map[Outcome]int{}
		for binades := 0.0; binades < 32; binades++ {
			left, right := operands(graded(binades), graded(-binades), guardM, guardN, guardK)
			seen[device.checked(fmt.Sprint(binades, " binades"), left, right)]++
			onCPU.run(onCPU.plain(left, right))
			// A review that gives up leaves counts that depend on the order of its threads.
			const used = alignment + tallyBytes*(guardM+guardN)
			got, want := device.Get(device.findings)[:used], onCPU.Get(onCPU.findings)[:used]
			if got[0] != want[0] || !slices.Equal(got[alignment:], want[alignment:]) {
				t.Errorf("%v binades: the tallies differ, or the verdicts %q and %q", binades, Outcome(got[0]), Outcome(want[0]))
			}
		}
		if seen[Done] == 0 || seen[Wide] == 0 {
			t.Errorf("the cases lie on one side of the limit: %v", seen)
		}
	})
}

func TestADeviceThatFlushesGetsANarrowerRange(t *testing.T) {
	f := newFixture(t, cpu.Open(), Vendor, guardM, guardN, guardK)
	f.card.Info.FlushesF16 = true
	for binades, want := range map[float64]Outcome{0: Done, 12: Wide} {
		left, right := operands(graded(binades), graded(-binades), guardM, guardN, guardK)
		if got := f.checked("flushing", left, right); got != want {
			t.Errorf("%v binades: got %q, want %q", binades, got, want)
		}
	}
}
