package gemm

import (
	"context"
	"errors"
	"slices"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/groups"
)

// planOnBestGrid keeps the request's own grid only if that is the best, or if the best has no room.
func (d *Devices) planOnBestGrid(ctx context.Context, planner *engine.Planner, r engine.Request) (_ choice, err error) {
	best := r
	if best.Product.Layout, err = d.ranks.bestLayout(ctx, r.Product); err != nil {
		return choice{}, err
	}
	chosen, err := d.plan(planner, best)
	if errors.Is(err, ErrNoRoom) && best != r {
		return d.plan(planner, r)
	}
	return chosen, err
}

// bestLayout cuts a product among as many ranks as it has, so that the fewest bytes move.
func (all ranks) bestLayout(ctx context.Context, p plan.Product) (grid.Layout, error) {
	cluster := grid.Cluster{Ranks: p.Ranks(), PerHost: p.Ranks(), ElementBytes: p.ElementBytes()}
	cluster.WholeK = p.IsExact() && p.ReadsC // exact sums can't start from C
	for _, name := range []grid.Name{grid.A, grid.B} {
		if p.Operands[name].Home == plan.Resident {
			cluster.ElementBytes[name] = 0
		}
	}
	layout, err := grid.Auto.Layout(p.M, p.N, p.K, cluster)
	if err != nil || layout.Grid[grid.K] == 1 {
		return layout, err
	}
	if err := all.each(ctx, func(ctx context.Context, r *rank) error { return r.trySums(ctx) }); err != nil {
		return layout, err
	}
	cluster.WholeK = slices.ContainsFunc(all, func(r *rank) bool { return !r.addsSums })
	return grid.Auto.Layout(p.M, p.N, p.K, cluster)
}

// trySums loads the kernel that adds up partial sums, which a GPU can't without NVRTC or hiprtc.
func (r *rank) trySums(ctx context.Context) error {
	if r.triedSums {
		return nil
	}
	s, err := r.own(r.device.NewStream()) // a stream keeps its first error
	if err != nil {
		return err
	}
	r.triedSums = true
	if r.addsSums = r.comm.LoadReduction(s, 1, collective.Reduction{Type: gpu.Float32, Op: gpu.Sum}) == nil; r.addsSums {
		return s.Sync(ctx)
	}
	return nil
}

// form gives the ranks of a grid their groups in it.
func (all ranks) form(ctx context.Context, g grid.Grid) error {
	if _, known := all[0].groups[g]; !known {
		err := all.each(ctx, func(ctx context.Context, r *rank) (err error) {
			r.groups[g], err = groups.Split(ctx, r.comm, g)
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, r := range all {
		r.engine.Groups = r.groups[g]
	}
	return nil
}
