package modular

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/check"
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

func TestEveryKindPassesTheCheckWithTheCPUsBits(t *testing.T) {
	const m, n, longest = 9, 12, 2100
	eachDevice(t, func(t *testing.T, backend *gpu.Backend) {
		f, reference := newFixture(t, backend, Auto, m, n, longest), onCPU(t, m, n, longest)
		try := func(name string, a, b *matrix.Dense) result {
			got := f.product(a, b)
			verify(t, name, a, b, got.c)
			if !f.Device.Info().Host {
				same(t, name, got, reference.product(a, b))
			}
			return got
		}
		for _, typ := range types {
			for _, k := range []int{3, 300, longest} {
				for _, p := range gputest.Patterns {
					a, b := p.Operands(typ, m, n, k, 1)
					try(fmt.Sprint(p.Name, " in ", typ, ", k = ", k), a, b)
				}
				for _, kind := range held {
					name := fmt.Sprint(kind.name, " in ", typ, ", k = ", k)
					a, b := kind.operands(typ, m, n, k, 1)
					if got := try(name, a, b); got.Native != 0 {
						t.Errorf("%s: the BLAS ran because %s", name, got.Reason)
					}
				}
			}
		}
	})
}

func TestOrdinaryDataLeavesNoNoisyStrips(t *testing.T) {
	const side, k = 64, 2048
	defer func(terms float64) { check.MaxCheapTerms = terms }(check.MaxCheapTerms)
	check.MaxCheapTerms = -1
	f := onCPU(t, side, side, k)
	for _, typ := range types {
		for _, kind := range ordinary {
			a, b := kind.operands(typ, side, side, k, 2)
			if report := verify(t, kind.name, a, b, f.product(a, b).c); report.Noisy > 0 || report.Recomputed {
				t.Errorf("%s in %v: %+v", kind.name, typ, report)
			}
		}
	}
}

func TestRaggedShapesInAnyLayoutGiveTheCPUsBits(t *testing.T) {
	shapes := [][3]int{{1, 1, 1}, {1, 1, 66_001}, {3, 2, 4100}, {70, 261, 5}, {33, 9, 1111}, {7, 35, 2100}}
	eachDevice(t, func(t *testing.T, backend *gpu.Backend) {
		random := rand.New(rand.NewPCG(3, 0))
		for at, s := range shapes {
			f, reference := newFixture(t, backend, Route(at%2), s[0], s[1], s[2]), onCPU(t, s[0], s[1], s[2])
			for _, typ := range types {
				a, b := mixed.operands(typ, s[0], s[1], s[2], 3)
				want := reference.product(a, b)
				for _, transposed := range []bool{false, true} {
					g := f.gemm(a, b, placement{random.IntN(3), random.IntN(3), transposed}, placement{random.IntN(3), random.IntN(3), transposed})
					same(t, fmt.Sprint(s, typ, transposed), f.run(g), want)
				}
			}
		}
	})
}

func TestAlphaAndBetaApplyOnceInTwoPasses(t *testing.T) {
	const m, n, k = 6, 7, 2100
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		f := newFixture(t, backend, Auto, m, n, k)
		a, b := mixed.operands(matrix.F64, m, n, k, 4)
		plain := f.product(a, b)
		if v := f.verdict(matrix.F64); v.usual == 0 || v.exact == 0 {
			t.Fatalf("want elements with each kind of unit, got %+v", v)
		}
		g := f.gemm(a, b, placement{}, placement{})
		g.Alpha, g.Beta, g.C = 3, -1, f.put(plain.c, placement{})
		want := gputest.Matrix(matrix.F64, m, n, func(i, j int) float64 { return float64(3*plain.c.At(i, j)) - plain.c.At(i, j) })
		same(t, "3·A·B − A·B", f.run(g), result{plain.Outcome, want})
	})
}

// cutUp returns up to count spans that make up a length.
func cutUp(random *rand.Rand, length, count int) (spans []span) {
	ends := []int{length}
	for range count - 1 {
		ends = append(ends, 1+random.IntN(length))
	}
	slices.Sort(ends)
	from := 0
	for _, to := range slices.Compact(ends) {
		spans, from = append(spans, span{from, to}), to
	}
	return spans
}

// inParts multiplies as ranks do that each have a part of k, beside one that has none.
func (f fixture) inParts(a, b *matrix.Dense, parts []span) result {
	f.t.Helper()
	x := f.of[a.Type()]
	m, _ := a.Dims()
	_, n := b.Dims()
	size, words := (m+n)*Auto.SurveyBytes(), m*n*Auto.SumWords(a.Type())
	findings := f.Alloc((len(parts) + 1) * size)
	f.Stream.Fill(findings, 0)
	var products []gpu.Gemm
	for rank, part := range parts {
		products = append(products, f.gemm(block(a, span{0, m}, part), block(b, part, span{0, n}), placement{}, placement{}))
		x.Survey(products[rank], findings.Slice((rank+1)*size, (rank+2)*size))
	}
	var outcomes []mathmode.Outcome
	total := mem.Alloc(8 * words)
	for _, g := range products {
		g.C.Buffer = f.Alloc(8 * words)
		f.Stream.Fill(g.C.Buffer, 0xff)
		outcome, err := x.GemmPart(f.t.Context(), g, findings)
		gputest.Must(f.t, err)
		outcomes = append(outcomes, outcome)
		for at, word := range mem.View[float64](f.Get(g.C.Buffer)) {
			mem.View[float64](total)[at] += word
		}
	}
	if len(slices.Compact(outcomes)) != 1 {
		f.t.Errorf("the ranks disagree: %+v", outcomes)
	}
	x.Round(f.Stream, a.Type(), products[0].C.Buffer, f.Put(total), 1)
	return result{outcomes[0], f.get(products[0])}
}

func TestTilesAndPartsOfKChangeNoBit(t *testing.T) {
	const m, n, longest = 7, 8, 2100
	eachDevice(t, func(t *testing.T, backend *gpu.Backend) {
		f, reference, random := newFixture(t, backend, Auto, m, n, longest), onCPU(t, m, n, longest), rand.New(rand.NewPCG(5, 0))
		for at, kind := range held {
			for _, typ := range types {
				k := []int{longest, 260, 20}[(at+typ.Size())%3]
				a, b := kind.operands(typ, m, n, k, 5)
				want := reference.product(a, b)
				same(t, fmt.Sprint(kind.name, " in parts of k, in ", typ), f.inParts(a, b, cutUp(random, k, 3)), want)

				tiled := result{c: gputest.Matrix(typ, m, n, func(int, int) float64 { return math.NaN() })}
				for _, rows := range cutUp(random, m, 2) {
					for _, cols := range cutUp(random, n, 2) {
						tile := f.product(block(a, rows, span{0, k}), block(b, span{0, k}, cols))
						tiled.Moduli = max(tiled.Moduli, tile.Moduli)
						for i := rows.from; i < rows.to; i++ {
							for j := cols.from; j < cols.to; j++ {
								tiled.c.Set(i, j, tile.c.At(i-rows.from, j-cols.from))
							}
						}
					}
				}
				same(t, fmt.Sprint(kind.name, " in tiles, in ", typ), tiled, want)
			}
		}
	})
}

func TestScalingALineScalesItsResultsExactly(t *testing.T) {
	const m, n, k = 16, 6, 2100
	f := onCPU(t, m, n, k)
	for _, kind := range []kind{uniform, normal, mixed, {"wide", func(e entry) float64 { return math.Exp(3 * e.NormFloat64()) }}} {
		for _, typ := range types {
			a, b := kind.operands(typ, m, n, k, 6)
			scaled := func(x *matrix.Dense) *matrix.Dense {
				rows, cols := x.Dims()
				return gputest.Matrix(typ, rows, cols, func(i, j int) float64 { return math.Ldexp(x.At(i, j), (i-8)*(typ.Size()*13-47)) })
			}
			want := f.product(a, b)
			same(t, fmt.Sprint(kind.name, typ), f.product(scaled(a), b), result{want.Outcome, scaled(want.c)})
		}
	}
}

func TestAGramMatrixIsSymmetric(t *testing.T) {
	const side, k = 12, 2100
	f := onCPU(t, side, side, k)
	for _, typ := range types {
		a, _ := mixed.operands(typ, side, 1, k, 7)
		got := f.product(a, transpose(a))
		same(t, typ.String(), result{got.Outcome, transpose(got.c)}, got)
	}
}

func TestTheBLASRunsWhereNoModuliWill(t *testing.T) {
	const m, n, k = 3, 4, 40
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		f := newFixture(t, backend, Auto, m, n, k)
		for _, typ := range types {
			for _, c := range []struct {
				kind
				want mathmode.Outcome
			}{
				{kind{"Inf", func(e entry) float64 { return where(e.inB && e.line == 2 && e.t == k-1, math.Inf(-1), e.uniform()) }}, notFinite},
				{kind{"NaN against zeros", func(e entry) float64 { return where(!e.inB && e.line+e.t == 0, math.NaN(), 0) }}, notFinite},
				{kind{"wide", func(e entry) float64 { return e.uniform() * where(e.t%2 == 0 == e.inB, 1, 0x1p-100) }}, tooWide},
			} {
				a, b := c.operands(typ, m, n, k, 8)
				for _, got := range []result{f.product(a, b), f.inParts(a, b, []span{{0, 10}, {10, k}})} {
					same(t, c.name, got, result{Outcome: c.want})
					verify(t, c.name, a, b, got.c)
				}
			}
		}
	})
}

func TestMisuseIsRefused(t *testing.T) {
	f := onCPU(t, 2, 2, 2)
	x := f.of[matrix.F32]
	a, b := uniform.operands(matrix.F32, 2, 2, 2, 9)
	for want, corrupt := range map[string]func(*gpu.Gemm){
		"for plain f32 products": func(g *gpu.Gemm) { g.Type = matrix.F16 },
		"exceed the prepared":    func(g *gpu.Gemm) { g.K++ },
		"operand B":              func(g *gpu.Gemm) { g.B.Stride = 3 },
	} {
		g := f.gemm(a, b, placement{}, placement{})
		corrupt(&g)
		_, err := x.Gemm(t.Context(), g)
		gputest.Fails(t, err, want)
	}
	g, findings := f.gemm(a, b, placement{}, placement{}), f.Alloc(4*tallyBytes)
	_, err := x.GemmPart(t.Context(), g, findings.Slice(0, tallyBytes))
	gputest.Fails(t, err, "bytes of findings")
	x.Survey(g, findings.Slice(0, tallyBytes))
	_, err = x.GemmPart(t.Context(), g, findings)
	gputest.Fails(t, err, "bytes of findings")
}

func TestTheWorkspaceHoldsEverySmallerProduct(t *testing.T) {
	random := rand.New(rand.NewPCG(10, 0))
	size := func(bits int) int { return 1 + random.IntN(1<<random.IntN(bits)) }
	for range 20_000 {
		lines, k := size(17), size(27)
		for _, linesAreRows := range []bool{false, true} {
			o := newOperand(gpu.Operand{}, lines, k, linesAreRows)
			if int64(o.parts.count*lines) > maxTallies(int64(lines), int64(k)) || o.span > o.sharers*maxRun {
				t.Fatalf("%+v", o)
			}
		}
		small := plan.Shape{M: lines, N: size(17), K: k}
		large := plan.Shape{M: small.M + size(9) - 1, N: small.N + size(9) - 1, K: k + size(20) - 1}
		if Auto.Workspace(mathmode.Card{}, large) < Auto.Workspace(mathmode.Card{}, small) {
			t.Fatalf("%v takes less than %v", large, small)
		}
	}
}
