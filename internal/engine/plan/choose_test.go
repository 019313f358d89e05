package plan

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/matrix"
)

// hopper is about what an H200 does in f32.
var hopper = Rates{
	Upload: [2]float64{55e9, 25e9}, Download: [2]float64{55e9, 25e9}, Link: 300e9, Memory: 4e12, Flops: 51e12, Latency: 8e-6, Cores: 132,
}

func cube(n int) Product {
	return Product{Type: matrix.F32, Layout: grid.Layout{Grid: grid.Rows(1), M: n, N: n, K: n}, Near: 1}
}

// randomProduct has sizes of any magnitude up to most, on up to 12 ranks.
func randomProduct(random *rand.Rand, most float64) Product {
	size := func(most float64) int { return int(math.Pow(most, random.Float64())) }
	toss := func() bool { return random.IntN(2) == 0 }
	p := Product{Type: matrix.Type(random.IntN(4)), Layout: grid.Layout{Grid: grid.Rows(size(9)), M: size(most), N: size(most), K: size(most)}}
	if toss() {
		p.Grid = grid.Grid{size(3), size(4), size(4)}
	}
	p.Near, p.Sharded = 1+random.IntN(p.Ranks()), toss()
	if p.Sharded {
		p.Near = p.Ranks()
	}
	if !dtype.Of(p.Type).IsNarrow() && random.IntN(4) == 0 {
		p.Exact = Exact{Findings: 56, Sum: 64}
	}
	p.ReadsC = !p.Sharded && !p.Widens() && toss()
	p.Operands[grid.A].Transposed, p.Operands[grid.B].Transposed = toss(), toss()
	return p
}

func mustChoose(t *testing.T, p Product, limits Limits, rates Rates) Tiling {
	t.Helper()
	tiling, err := Choose(p, limits, rates)
	if err != nil {
		t.Fatalf("%+v within %d bytes: %v", p, limits.Bytes, err)
	}
	return tiling
}

func TestTransfersHideBehindTheProduct(t *testing.T) {
	for _, c := range []struct {
		p     Product
		bytes int64
	}{{cube(8192), math.MaxInt64}, {cube(12000), math.MaxInt64}, {cube(32768), 2 << 30}, {cube(100_000), 20 << 30}} {
		tiling := mustChoose(t, c.p, Limits{Bytes: c.bytes}, hopper)
		alone := 2 * math.Pow(float64(c.p.N), 3) / hopper.Flops
		share := alone / Estimate(c.p, tiling, hopper)
		if t.Logf("n = %d: %+v, %.3f", c.p.N, tiling, share); share < 0.8 || share > 1 {
			t.Errorf("n = %d: %+v would multiply for %.2f of the time", c.p.N, tiling, share)
		}
	}
}

func TestSlowerUploadsNeedATallerFirstPanel(t *testing.T) {
	slow := hopper
	slow.Upload[Pinned] /= 4
	limits := Limits{Bytes: math.MaxInt64}
	if fast, slow := mustChoose(t, cube(16384), limits, hopper), mustChoose(t, cube(16384), limits, slow); slow.Head <= fast.Head {
		t.Errorf("%+v on a fast link, %+v on a slow one", fast, slow)
	}
}

func TestPartitionsDoNotCompete(t *testing.T) {
	p, eighth := cube(16384), hopper
	p.Grid, p.Near = grid.Rows(8), 8
	eighth.Flops, eighth.Cores, eighth.Sharers, eighth.Partitioned = hopper.Flops/8, 16, 8, true
	alone := 2 * math.Pow(float64(p.N), 3) / hopper.Flops
	if share := alone / Estimate(p, mustChoose(t, p, Limits{Bytes: math.MaxInt64}, eighth), eighth); share < 0.7 || share > 1 {
		t.Errorf("eight partitions would multiply for %.2f of the time", share)
	}
}

func TestSmallAndSerialProductsAreNotCut(t *testing.T) {
	serial := Whole(cube(8192))
	serial.Serial = true
	if tiling := mustChoose(t, cube(8192), Limits{Bytes: 1 << 30, Serial: true}, hopper); tiling != serial {
		t.Errorf("serial: %+v", tiling)
	}
	if tiling := mustChoose(t, cube(256), Limits{Bytes: 1 << 30}, hopper); tiling != Whole(cube(256)) {
		t.Errorf("small: %+v", tiling)
	}
}

func TestEveryRankKeepsToTheLimit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	size := func(most float64) int { return int(math.Pow(most, random.Float64())) }
	for range 300 {
		p := randomProduct(random, 9000)
		if !p.Sharded && random.IntN(4) == 0 {
			p.Near, p.Gathers, p.Operands[grid.C].Home = p.Ranks(), true, Resident
		}
		workspace := func(s Shape) int64 { return int64(s.M * s.K) }
		limits := Limits{Bytes: int64(size(300)) << 20, Workspace: workspace, Serial: random.IntN(5) == 0}
		if !p.cutsK() {
			limits.Bytes *= 8 // for whole rows and columns
		}
		tiling := mustChoose(t, p, limits, hopper)
		for rank := range p.Ranks() {
			plan := New(p, tiling, rank)
			if took := int64(plan.Bytes) + workspace(plan.Largest); took > limits.Bytes {
				t.Fatalf("%+v, %+v: rank %d takes %d bytes of %d", p, tiling, rank, took, limits.Bytes)
			}
			if !p.cutsK() && plan.Largest.K != max(p.Span(grid.K, rank).Len(), 1) && plan.Largest.M > 0 {
				t.Fatalf("%+v, %+v: a sum is cut, and so rounded twice", p, tiling)
			}
		}
	}
}

func TestATinyLimitIsRefusedWithOneThatWorks(t *testing.T) {
	_, err := Choose(cube(8192), Limits{Bytes: 1 << 10}, hopper)
	if !inputerr.Is(err) || !strings.Contains(err.Error(), "need 4.0 MiB") {
		t.Fatalf("got %v", err)
	}
	mustChoose(t, cube(8192), Limits{Bytes: 4 << 20}, hopper)
}

func BenchmarkChoose(b *testing.B) {
	for _, c := range [][2]int{{8192, math.MaxInt64}, {8192, 32 << 20}, {32768, 2 << 30}} {
		b.Run(fmt.Sprint(c), func(b *testing.B) {
			for b.Loop() {
				_, _ = Choose(cube(c[0]), Limits{Bytes: int64(c[1])}, hopper)
			}
		})
	}
}

func TestCheckAgreesWithChoose(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 500 {
		p := randomProduct(random, 30)
		limits := Limits{Bytes: int64(random.IntN(4000))}
		if _, err := Choose(p, limits, hopper); (err == nil) != (Check(p, limits) == nil) {
			t.Fatalf("%+v within %d bytes: Choose says %v", p, limits.Bytes, err)
		}
	}
}

func TestRank0OfAClusterGetsNoEndlessPlan(t *testing.T) {
	p := cube(65536)
	p.Grid = grid.Rows(512)
	if ops := len(New(p, mustChoose(t, p, Limits{Bytes: 1 << 30}, hopper), 0).Ops); ops > maxOperations {
		t.Errorf("%d operations", ops)
	}
}
