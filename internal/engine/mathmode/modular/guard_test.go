package modular

import (
	"bytes"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"gonum.org/v1/gonum/floats"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

func TestLogarithmsAreBoundsThatNeverFall(t *testing.T) {
	for x := int64(1); x < 1<<17; x++ {
		low, truth := logBelow(x), math.Log2(float64(x))*logOne
		if float64(low) > truth || float64(low+logGap) < truth || logBelow(x+1) < low {
			t.Fatalf("log %d is %g, and its bound %d", x, truth, low)
		}
	}
	for y := int64(-5 * logOne); y < 5*logOne; y++ {
		high, truth := logOfSum(0, y), math.Log2(1+math.Exp2(float64(y)/logOne))*logOne
		if float64(high) < truth || logOfSum(0, y+1) < high || logOfSum(y, 0) != high {
			t.Fatalf("log(1 + 2^(%d/%d)) is %g, and its bound %d", y, logOne, truth, high)
		}
	}
}

func tallyOf(typ matrix.Type, entries []float64) tally {
	t := tally{entries: uint64(len(entries))}
	for _, entry := range entries {
		magnitude := math.Float64bits(math.Abs(entry))
		if typ == matrix.F32 {
			magnitude = uint64(math.Float32bits(float32(math.Abs(entry))))
		}
		if magnitude != 0 {
			t.add(magnitude, int(formatOf(typ).fractionBits))
		}
	}
	return t
}

func rowOf(m *matrix.Dense, i int) []float64 {
	_, cols := m.Dims()
	row := make([]float64, cols)
	m.Load(row, i, 0)
	return row
}

// Most errors in a tally would change a result's bits only now and then.
func TestTheSurveyTalliesEveryEntry(t *testing.T) {
	anyBits := kind{"any", func(e entry) float64 {
		spread := []int{1, 20, e.pick(2100, 280)}[e.line%3]
		return where(e.IntN(50) == 0, 0, math.Ldexp(float64(e.Int64()>>e.IntN(63))/0x1p63, e.IntN(spread)-e.line%2*e.pick(1030, 135)))
	}}
	eachDevice(t, func(t *testing.T, backend *gpu.Backend) {
		for _, s := range [][3]int{{300, 5, 3}, {9, 37, 2500}, {1, 2, 80_000}} {
			f := newFixture(t, backend, Auto, s[0], s[1], s[2])
			for _, typ := range types {
				a, b := anyBits.operands(typ, s[0], s[1], s[2], 1)
				var want []tally
				for _, lines := range []*matrix.Dense{a, transpose(b)} {
					count, _ := lines.Dims()
					for line := range count {
						want = append(want, tallyOf(typ, rowOf(lines, line)))
					}
				}
				for _, p := range []placement{{}, {1, 1, true}} {
					findings := f.Alloc(len(want) * tallyBytes)
					f.of[typ].Survey(f.gemm(a, b, p, p), findings)
					if got := f.Get(findings); !slices.Equal(unsafe.Slice((*tally)(unsafe.Pointer(&got[0])), len(want)), want) {
						t.Errorf("%v in %v, placed %v: the tallies differ", s, typ, p)
					}
				}
			}
		}
	})
}

// findings returns all that the guard makes of a product.
func (f fixture) findings(a, b *matrix.Dense) (all [][]byte) {
	x := f.of[a.Type()]
	f.Stream.Fill(x.mask, 0xff)
	ofA, ofB := x.survey(f.gemm(a, b, placement{}, placement{}))
	x.guard(formatOf(a.Type()), ofA, ofB)
	for _, part := range []gpu.Buffer{x.verdict, x.lines, x.units[usualUnits], x.units[exactUnits], x.mask} {
		all = append(all, f.Get(part))
	}
	return all
}

func TestTheGuardDecidesAsOnTheCPU(t *testing.T) {
	eachDevice(t, func(t *testing.T, backend *gpu.Backend) {
		if backend.Name() == "cpu" {
			t.Skip("this is the reference")
		}
		try := func(kinds []kind, m, n, k int) {
			f, reference := newFixture(t, backend, Auto, m, n, k), onCPU(t, m, n, k)
			for _, kind := range kinds {
				for _, typ := range types {
					a, b := kind.operands(typ, m, n, k, 1)
					if !slices.EqualFunc(f.findings(a, b), reference.findings(a, b), bytes.Equal) {
						t.Errorf("%s in %v, k = %d: the findings differ", kind.name, typ, k)
					}
				}
			}
		}
		try(held, 9, 12, 100)
		try(held, 9, 12, 300)
		try(held, 4, 5, 2100)
		try([]kind{normal, mixed}, 2, 3, 40_000)
		try([]kind{mixed}, pairRows+3, pairThreads+5, 300)
		uneven := kind{"uneven", func(e entry) float64 { return e.uniform() * [...]float64{1, 1, 1, 0, 0x1p-100}[e.IntN(5)] }}
		try([]kind{uneven}, maxPairBlocks*pairRows+40, 6, 4)
	})
}

func TestLargeUniformProductsTakeTheUsualModuli(t *testing.T) {
	gputest.Large(t)
	eachDevice(t, func(t *testing.T, backend *gpu.Backend) {
		for _, side := range []int{4096, 8192} {
			f := newFixture(t, backend, Auto, side, side, side)
			for _, typ := range types {
				a, b := uniform.operands(typ, side, side, side, 1)
				x, g, start, end := f.of[typ], f.gemm(a, b, placement{}, placement{}), f.Event(), f.Event()
				for range 3 { // the last is timed
					f.Stream.Record(start)
					ofA, ofB := x.survey(g)
					x.guard(formatOf(typ), ofA, ofB)
					f.Stream.Record(end)
				}
				x.mailbox.Send(x.verdict)
				v := f.verdict(typ)
				took, err := end.Since(start)
				gputest.Must(t, err)
				t.Logf("%v, n = %d: the survey and the guard took %v", typ, side, took)
				if passes, outcome := v.plan(typ); len(passes) != 1 || outcome.Moduli != typ.Size()/4*7 {
					t.Errorf("%v, n = %d: %+v in the passes %+v", typ, side, outcome, passes)
				}
			}
		}
	})
}

// described is a line, with what the guard makes of it.
type described struct {
	line
	entries      []float64
	usual, exact int32
}

// variedLine returns a line with its own spread, zeros and outliers, whose great entries are at one end.
func variedLine(random *rand.Rand, typ matrix.Type, k int) described {
	sometimes := func(x float64) float64 { return x * float64(random.IntN(2)) * math.Pow(random.Float64(), 2) }
	spread, zeros, step, reversed := sometimes(3), sometimes(0.6), math.Exp2(sometimes(12)), random.IntN(2) == 0
	d := described{entries: rowOf(gputest.Matrix(typ, 1, k, func(int, int) float64 {
		return where(random.Float64() < zeros, 0, (1+random.Float64()/64)*math.Exp(spread*random.NormFloat64())*where(random.IntN(2) == 0, step, 1))
	}), 0)}
	slices.Sort(d.entries)
	if reversed {
		slices.Reverse(d.entries)
	}
	d.line, d.usual, d.exact = formatOf(typ).describe(tallyOf(typ, d.entries))
	return d
}

func TestTheGuardsBoundsHold(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	for _, typ := range types {
		passed, refused, closest := 0, 0, 0.0
		for _, k := range []int{2, 100, 300, 2048, 20_000} {
			var lines []described
			for range 40 {
				if d := variedLine(random, typ, k); d.k > 0 {
					lines = append(lines, d)
					checkSizes(t, d)
				}
			}
			for _, a := range lines {
				for _, b := range lines {
					if new(verdict).judge(formatOf(typ), a.line, b.line) == exactUnits {
						refused++
						continue
					}
					passed++
					closest = max(closest, shareOfAllowance(typ, a, b))
				}
			}
		}
		if closest > 1 || closest < 0.6 || passed < 1000 || refused < 100 {
			t.Errorf("%v: %d pairs passed and %d didn't; one took %.2f of its allowance", typ, passed, refused, closest)
		}
	}
}

// checkSizes requires that the sizes bound the rounded line, and that only a line with a loss has one.
func checkSizes(t *testing.T, d described) {
	t.Helper()
	inUnits := func(unit int32) (size float64, loses bool) {
		for _, entry := range d.entries {
			scaled := math.Ldexp(entry, -int(unit))
			whole := math.RoundToEven(scaled)
			size, loses = size+whole*whole, loses || whole != scaled
		}
		return math.Log2(size) / 2 * logOne, loses
	}
	usualSize, usualLoses := inUnits(d.usual)
	exactSize, exactLoses := inUnits(d.exact)
	if usualSize > float64(d.usualSize) || exactSize > float64(d.exactSize) || exactLoses || usualLoses != (d.loss > 0) {
		t.Errorf("%+v has sizes %.0f and %.0f, and loses: %v and %v", d.line, usualSize, exactSize, usualLoses, exactLoses)
	}
}

// shareOfAllowance returns (δa·‖b‖ + δb·‖a‖) / (c·u·Σ|a||b|), for lines with no negative entry.
func shareOfAllowance(typ matrix.Type, a, b described) float64 {
	lost := func(a, b described) float64 {
		return where(a.loss > 0, math.Ldexp(floats.Norm(b.entries, 2), int(a.usual)), 0)
	}
	if a.loss == 0 && b.loss == 0 {
		return 0
	}
	allowed := 0x1p-53 * where(a.k >= 256, 4, 2)
	if typ == matrix.F32 {
		allowed = 0x1p-24 * min(1, 128/math.Sqrt(float64(a.k)))
	}
	return (lost(a, b) + lost(b, a)) / (allowed * floats.Dot(a.entries, b.entries))
}

func TestWhereTheWorstLinesPassEveryPairDoes(t *testing.T) {
	random, f := rand.New(rand.NewPCG(3, 0)), formatOf(matrix.F64)
	var lines []line
	for range 300 {
		lines = append(lines, variedLine(random, matrix.F64, 300).line)
	}
	passed := 0
	for range 200_000 {
		a, b := lines[random.IntN(len(lines))], lines[random.IntN(len(lines))]
		worstA, worstB := a.worst(lines[random.IntN(len(lines))]), b.worst(lines[random.IntN(len(lines))])
		if new(verdict).judge(f, worstA, worstB) == usualUnits {
			passed++
			if new(verdict).judge(f, a, b) != usualUnits {
				t.Fatalf("%+v and %+v pass, but not %+v and %+v", worstA, worstB, a, b)
			}
		}
	}
	if passed < 1000 {
		t.Errorf("only %d pairs passed", passed)
	}
}

func TestOrdinaryDataTakesOnePassOfFewModuli(t *testing.T) {
	const side = 12
	f := onCPU(t, side, side, 16384)
	for _, typ := range types {
		usual := typ.Size() / 4 * 7
		for _, c := range []struct {
			kind
			ks        []int
			maxModuli int
		}{
			{uniform, []int{4096, 8192, 16384}, usual},
			{positive, []int{4096, 8192, 16384}, usual},
			{normal, []int{256, 1000, 2048, 4096, 8192}, usual + 1},
			{normal, []int{1, 2, 3, 5, 10, 30, 255}, usual + 4},
			{kind{"small integers", func(e entry) float64 { return float64(e.IntN(15) - 7) }}, []int{1, 4096}, 3},
		} {
			for _, k := range c.ks {
				got := f.product(c.operands(typ, side, side, k, 4))
				if v := f.verdict(typ); got.Native != 0 || got.Moduli > c.maxModuli || v.judge(formatOf(typ), v.worstOfA, v.worstOfB) != usualUnits {
					t.Errorf("%s in %v, k = %d: %+v after %+v", c.name, typ, k, got.Outcome, v)
				}
			}
		}
	}
}

// In these sums the errors of a few values add up, while the terms cancel in every order that the check knows.
// Stray entries in many binades must not hide that.
func TestShortPeriodsLoseLittle(t *testing.T) {
	const side, k = 4, 16_384
	f := onCPU(t, side, side, k)
	for _, typ := range types {
		for _, period := range []int{5, 7, 51} {
			for _, strays := range []int{0, bins} {
				a, b := kind{"waves", func(e entry) float64 {
					angle := 2 * math.Pi * float64(e.t%period) / float64(period)
					return (0.6 + float64(e.line)/7) * where(e.t < strays, math.Ldexp(0.9, -e.t), math.Cos(float64(e.line)+angle*where(e.inB, 2, 1)))
				}}.operands(typ, side, side, k, 1)
				name, c := fmt.Sprintf("%v, period %d, %d strays", typ, period, strays), f.product(a, b).c
				verify(t, name, a, b, c)
				// The check allows this much however a grid cuts k.
				allowed, columns := where(typ == matrix.F32, 0x1p-24, 0x1p-52), transpose(b)
				for at := range side {
					row, column, absSum := rowOf(a, at), rowOf(columns, at), 0.0
					for term := range row {
						absSum += math.Abs(row[term] * column[term])
					}
					if lost, _ := errorOf(c.At(at, at), row, column); math.Abs(lost) > allowed*absSum {
						t.Errorf("%s: an element loses %.2g of Σ|a||b|", name, lost/absSum)
					}
				}
			}
		}
	}
}

// hostileLoss returns the greatest loss, over u·√t·Σ|a||b|, among lines of about two magnitudes that are made for their own unit:
// each entry loses nearly half of it, with its partner's sign. Large entries meet small ones, and the terms cancel in
// every order that the check knows, which makes its limit least. The first few entries of each line are halved again and again.
func (f fixture) hostileLoss(k, halved int) (worst float64) {
	for small := 0.15; small < 1; small *= 1.3 {
		for scale := 1.0; scale < 2; scale += 0.25 {
			a, b := make([]float64, k), make([]float64, k)
			for t := range k {
				a[t], b[t] = scale, scale*small
				if bits.OnesCount(uint(t))%2 == 1 {
					a[t], b[t] = scale*small, -scale
				}
				a[t], b[t] = a[t]*(1+float64(t)*0x1p-18), b[t]*(1+float64(t)*0x1p-18) // so that no value repeats
				if t < halved {
					a[t], b[t] = math.Ldexp(scale, -t), math.Ldexp(scale, -t)
				}
			}
			_, exponent, _ := formatOf(matrix.F64).describe(tallyOf(matrix.F64, a))
			unit := math.Ldexp(1, int(exponent))
			onGrid := func(x float64) float64 { return math.Round(x/unit) * unit }
			for t := range k {
				a[t], b[t] = onGrid(a[t])+math.Copysign(unit*7/16, b[t]), onGrid(b[t])+unit*7/16
			}
			row := gputest.Matrix(matrix.F64, 1, k, func(_, t int) float64 { return a[t] })
			column := gputest.Matrix(matrix.F64, k, 1, func(t, _ int) float64 { return b[t] })
			lost, _ := errorOf(f.product(row, column).c.At(0, 0), a, b)
			worst = max(worst, math.Abs(lost)/(0x1p-53*math.Pow(float64(k), 1.5)*scale*scale*small))
		}
	}
	return worst
}

// Lines that are made for their unit break the guard's assumption about f64, and may then lose twice what the check allows.
func TestTheWorstRoundingStaysWithinItsBound(t *testing.T) {
	const k = 8192
	f := onCPU(t, 1, 1, k)
	for halved, bound := range map[int]float64{0: 1, manyBins: 2} {
		if worst := f.hostileLoss(k, halved); worst > bound || worst < bound/2 {
			t.Errorf("with %d entries halved, the worst loss is %.2f·u·√t·Σ|a||b|, and its bound %g", halved, worst, bound)
		}
	}
}
