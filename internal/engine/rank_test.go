package engine

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/internal/engine/mathmode/split"
	"github.com/matmul/matmul/internal/engine/pipeline"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/launch/launchtest"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

func newRank(owner *launch.Rank) *Rank {
	compute := owner.Compute()
	r := NewRank(owner.Comm(), Streams{Of: [...]*gpu.Stream{compute, compute, compute, owner.Transfer()}}, pipeline.Options{})
	owner.Keep(r)
	return r
}

// A GPU never splits without the rate of f16 products, and ranks with other rates would reserve other workspaces.
func TestEveryRankGetsTheSameRatesForEachModel(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		world := launchtest.Open(t, backend, launch.Config{Ranks: 3})
		infos := slices.Repeat([]gpu.Info{world.Places()[0].Info}, 3)
		infos[2].Name = "another model"
		p, measured := NewPlanner(Config{Type: matrix.F32, Math: split.Auto, Devices: infos}), make([]*Planner, 3)
		gputest.Must(t, world.Run(t.Context(), func(ctx context.Context, owner *launch.Rank) (err error) {
			r := newRank(owner)
			if err = r.Replace(p.ProbeBytes(Request{Product: plan.Product{Layout: grid.Layout{M: 64, N: 64, K: 64}}, Free: math.MaxInt64})); err == nil {
				measured[owner.Number()], err = p.Measure(ctx, r, plan.Upload)
			}
			return err
		}))
		ratesOf := func(c mathmode.Card) []float64 {
			r := c.Rates
			return slices.Concat([]float64{c.PartFlops, r.Flops, r.Memory, r.Latency, float64(r.Cores)}, r.Upload[:], r.Download[:])
		}
		for rank, own := range measured {
			for device := range infos {
				card, want := own.Card(device), ratesOf(measured[0].Card(device))
				if got := ratesOf(card); !slices.Equal(got, want) || slices.Min(got) <= 0 || card.Rates.Link <= 0 {
					t.Errorf("rank %d has %v and a link of %v for device %d; rank 0 has %v", rank, got, card.Rates.Link, device, want)
				}
			}
		}
	})
}

// The limit covers a step's workspace, and whatever the rank has kept from earlier products.
func TestARankKeepsToTheLimitFromProductToProduct(t *testing.T) {
	const limit = 400 << 10
	world, random := launchtest.Open(t, cpu.Open(), launch.Config{Ranks: 1}), rand.New(rand.NewPCG(1, 2))
	card := mathmode.Card{PartFlops: 1e10, Rates: plan.Rates{
		Upload: [2]float64{1e9, 1e9}, Download: [2]float64{1e9, 1e9}, Link: 1e9, Memory: 1e10, Flops: 1e9, Latency: 1e-3, Cores: 1,
	}}
	var planners []*Planner
	for _, mode := range []mathmode.Mode{mathmode.IEEE, split.Vendor} {
		config := Config{Type: matrix.F32, Math: mode, Memory: limit, Devices: []gpu.Info{world.Places()[0].Info}, Shared: func(_, _ int) bool { return true }}
		planners = append(planners, NewPlanner(config).With(card))
	}
	gputest.Must(t, world.Run(t.Context(), func(_ context.Context, owner *launch.Rank) error {
		r, size := newRank(owner), func() int { return 20 + random.IntN(250) }
		for range 200 {
			p, product := planners[random.IntN(2)], plan.Product{Type: matrix.F32, Layout: grid.Layout{Grid: grid.Rows(1), M: size(), N: size(), K: size()}, Near: 1}
			request := Request{Product: product, Free: math.MaxInt64, Steps: random.IntN(2) == 0}
			choice, err := p.Choose(request)
			if err != nil {
				return err
			}
			resident, plans := 0, []*plan.Plan{plan.New(product, choice.Tiling, 0)}
			if request.Steps && !choice.Tiled {
				steps := p.Steps(product, choice, 0)
				resident, plans = StepMemoryOf(0, steps...).Slots.To, append(plans, steps...)
			}
			if err := r.Reserve(p, resident, plans...); err != nil {
				return err
			}
			if r.Bytes() > limit {
				return fmt.Errorf("%s, %+v: the rank has %d bytes of %d", p.Math.Traits().Name, request, r.Bytes(), limit)
			}
		}
		return nil
	}))
}
