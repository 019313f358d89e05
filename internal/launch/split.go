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
	if _, done := w.ranks[0].groups[g]; done {
		return w.stopped()
	}
	return w.split(ctx, func(ctx context.Context, r *Rank) (err error) {
		r.groups[g], err = groups.Split(ctx, r.Comm(), g)
		return err
	})
}

// SplitBy returns, for each of [World.Ranks], a communicator of the ranks that have its color. Colors is indexed by rank.
func (w *World) SplitBy(ctx context.Context, colors []int) ([]*collective.Comm, error) {
	comms := make([]*collective.Comm, len(w.ranks))
	return comms, w.split(ctx, func(ctx context.Context, r *Rank) (err error) {
		comms[r.number-w.ranks[0].number], err = r.Comm().Split(ctx, colors[r.number], r.number)
		return err
	})
}

// split gives NCCL as long to make communicators as it had for joining.
func (w *World) split(ctx context.Context, program func(context.Context, *Rank) error) error {
	if err := w.stopped(); err != nil {
		return err
	}
	w.ended = w.supervise(ctx, w.config.joinTimeout, program)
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
