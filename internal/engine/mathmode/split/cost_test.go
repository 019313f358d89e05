package split

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/internal/engine/plan"
)

// cardOf takes the rates of the whole device.
func cardOf(architecture string, cores int, f32, f16, memory float64) mathmode.Card {
	return mathmode.Card{Info: gpu.Info{Architecture: architecture}, Rates: plan.Rates{Cores: cores, Flops: f32, Memory: memory}, PartFlops: f16}
}

var (
	h100  = cardOf("sm_90", 132, 51e12, 660e12, 2.5e12)
	a100  = cardOf("sm_80", 108, 19e12, 250e12, 1.3e12)
	mi250 = cardOf("gfx90a", 110, 37e12, 140e12, 1.3e12)
)

func TestOnlyProductsThatFillTheDevicePay(t *testing.T) {
	for _, c := range []struct {
		card    mathmode.Card
		route   Route
		m, n, k int
		want    bool
	}{
		{h100, Auto, 8192, 8192, 8192, true},
		{h100, Auto, 1024, 8192, 1024, true},
		{h100, Auto, 2048, 2048, 2048, true},
		{h100, Auto, 1024, 1024, 1024, false},
		{h100, Auto, 8192, 128, 4096, false},
		{h100, Auto, 35, 8457, 4096, false},
		{h100, Auto, 512, 512, 500000, false},
		{h100, Auto, 8192, 8192, MinTerms - 1, false},
		{a100, Auto, 8192, 8192, 8192, true},
		{mi250, Auto, 8192, 8192, 8192, false},
		{cardOf("of next year", 200, 60e12, 2000e12, 8e12), Auto, 8192, 8192, 8192, true},
		{cardOf("sm_90", 132, 51e12, 100e12, 2.5e12), Auto, 8192, 8192, 8192, false}, // its matrix units are throttled
		{cardOf("sm_90", 132, 0, 0, 0), Auto, 8192, 8192, 8192, false},
		{mi250, Vendor, 1, 1, 1, true},
		{h100, Always, 1, 1, 1, true},
		{h100, Always, 0, 1, 1, false},
		{h100, Always, 1, 1, maxSize + 1, false},
	} {
		if got := pays(c.card, c.route, c.m, c.n, c.k); got != c.want {
			t.Errorf("%s, %s, %d×%d×%d: got %v", c.card.Info.Architecture, routeNames[c.route], c.m, c.n, c.k, got)
		}
	}
}

// A multiplier made for the largest sizes must serve all smaller ones.
func TestNoPartOfTheWorkspaceShrinksAsASizeGrows(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for range 50000 {
		card, route := []mathmode.Card{h100, a100, {Info: gpu.Info{Host: true}}}[r.IntN(3)], Route(r.IntN(3))
		var size [3]int
		for at := range size {
			size[at] = int(math.Exp2(r.Float64() * []float64{14, 30}[r.IntN(2)]))
		}
		before := sizesFor(card, route, size[0], size[1], size[2])
		size[r.IntN(3)] += 1 + r.IntN(300)
		after := sizesFor(card, route, size[0], size[1], size[2])
		for part := range after {
			if after[part] < before[part] {
				t.Fatalf("%q, %s: %v needs %+v, but something smaller %+v", card.Info.Architecture, routeNames[route], size, after, before)
			}
		}
	}
}

func TestNewAllocatesWhatWorkspaceSays(t *testing.T) {
	for route := range Always + 1 {
		f := newFixture(t, cpu.Open(), route, 33, 17, 300)
		if want := route.Workspace(f.card, plan.Shape{M: 33, N: 17, K: 300}); want == 0 || int64(f.memory.Len()) != want {
			t.Errorf("%s: allocated %d bytes, and announced %d", routeNames[route], f.memory.Len(), want)
		}
	}
}
