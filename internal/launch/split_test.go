package launch_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/launch/launchtest"
	"github.com/matmul/matmul/internal/testing/gputest"
)

func TestGroupsFollowTheGrid(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		world := launchtest.Open(t, backend, launch.Config{Ranks: 8})
		for _, g := range []grid.Grid{grid.Rows(8), {2, 2, 2}, {1, 2, 4}} {
			gputest.Must(t, world.Split(t.Context(), g))
			first := world.Ranks()[0].Groups(g)
			gputest.Must(t, world.Split(t.Context(), g))
			if world.Ranks()[0].Groups(g) != first {
				t.Errorf("%v was split twice", g)
			}
			gputest.Must(t, world.Run(t.Context(), func(ctx context.Context, r *launch.Rank) (err error) {
				for name, group := range r.Groups(g) {
					err = errors.Join(err, checkGroup(ctx, r, g, grid.Name(name), group))
				}
				return err
			}))
		}
		gputest.Fails(t, world.Split(t.Context(), grid.Rows(7)), "needs 7 ranks, but there are 8")
	})
}

func checkGroup(ctx context.Context, r *launch.Rank, g grid.Grid, name grid.Name, group *collective.Comm) error {
	if (group == nil) != (g.Sharers(name) == 1) || (group == r.Comm()) != (g.Sharers(name) == g.Ranks()) {
		return fmt.Errorf("%v has the wrong kind of group for %v", g, name)
	}
	if group == nil {
		return nil
	}
	var want []byte
	for position := range g.Sharers(name) {
		want = append(want, byte(g.Member(name, r.Number(), position)))
	}
	members, err := group.Exchange(ctx, []byte{byte(r.Number())})
	if got := slices.Concat(members...); err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("the group of %v for %v is %v, not %v", g, name, got, want)
	}
	return err
}

func TestARankThatHoldsUpItsGroupIsBlamed(t *testing.T) {
	world, g := launchtest.Open(t, cpu.Open(), launch.Config{Ranks: 4, Timeout: time.Second}), grid.Grid{2, 1, 2}
	gputest.Must(t, world.Split(t.Context(), g))
	err := world.Run(t.Context(), func(ctx context.Context, r *launch.Rank) error {
		if r.Number() == 3 {
			<-ctx.Done()
		}
		return r.Groups(g)[grid.C].Barrier(ctx, r.Transfer())
	})
	if failure, _ := errors.AsType[*launch.Failure](err); failure == nil || !slices.Equal(failure.Ranks, []int{3}) {
		t.Errorf("got %v, want rank 3 blamed", err)
	}
}
