package launch

import (
	"context"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/groups"
)

// Split gives every rank its [Rank.Groups] for a grid, unless it has them. They last as long as the world.
// NCCL takes device memory for them, so this belongs before a workload reads the free memory.
func (w *World) Split(ctx context.Context, g grid.Grid) error {
	if _, done := w.ranks[0].groups[g]; done || w.ended != nil {
		return w.stopped()
	}
	w.ended = w.supervise(ctx, w.config.joinTimeout, func(ctx context.Context, r *Rank) (err error) {
		r.groups[g], err = groups.Split(ctx, r.Comm(), g)
		return err
	})
	return w.ended
}

// Groups returns what [groups.Split] gave the rank in [World.Split]. It panics if the world was not split for g.
func (r *Rank) Groups(g grid.Grid) [3]*collective.Comm {
	comms, split := r.groups[g]
	if !split {
		panic("launch: the world was not split for the grid " + g.String())
	}
	return comms
}
