package fakegpu

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/launch/launchtest"
	"github.com/matmul/matmul/internal/testing/gputest"
)

func TestSplittingWithAndWithoutNCCLsHelp(t *testing.T) {
	eachStack(t, newestStacks, func(t *testing.T, s stack) {
		for _, old := range []bool{false, true} {
			variables := []string{"MATMUL_TEST_BACKEND=" + s.backend, "TMPDIR=" + t.TempDir()}
			if old {
				variables = append(variables, "FAKE_OLD_NCCL=1", "NCCL_COMM_ID=127.0.0.1:1") // which the fake library never opens
			}
			calls := execute(t, s.environment(t, variables...), suite(t, "collective"), "-test.run=TestEverySplit//nccl8").exits(0).clean().ledger.of("call")
			splits, joins := calls.named("ncclCommSplit").total(), calls.named("ncclCommInitRankConfig").total()
			equal(t, "communicators", splits+joins, 4*8)
			equal(t, "it joined anew", joins > 8, old)
		}
	})
}

var cube = grid.Grid{2, 2, 2}

func TestSplittingFails(t *testing.T) {
	if restarted() {
		gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
			call := strings.Split(os.Getenv("FAKE_FAULT"), ":")[1]
			err := launchtest.Open(t, backend, launch.Config{}).Split(t.Context(), cube)
			gputest.Fails(t, err, "rank 5 ")
			gputest.Fails(t, err, call+": simulated fault")
		})
		return
	}
	eachStack(t, newestStacks, func(t *testing.T, s stack) {
		s.restart(t, fault("fail", "ncclCommSplit", 5, 1), nonBlocking).exits(0).clean()
		s.restart(t, fault("fail", "ncclCommSplit", 5, 3), nonBlocking).exits(0).clean()
		s.restart(t, fault("fail", "ncclCommInitRankConfig", 5, 3), "FAKE_OLD_NCCL=1", nonBlocking).exits(0).clean()
	})
}

// Ranks 0 and 1 break their group by disagreeing. All of rank 0's other communicators then wait for ranks that never come.
func TestAChildsFailureEndsItsParentsWait(t *testing.T) {
	if !restarted() {
		eachStack(t, newestStacks, func(t *testing.T, s stack) {
			o := s.restart(t).exits(0)
			equal(t, "violations", o.ledger.of("violation").total(), 1)
			equal(t, "leaks", len(o.ledger.of("held")), 0)
		})
		return
	}
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		world, launched := launchtest.Open(t, backend, launch.Config{Timeout: 20 * time.Second}), make(chan struct{})
		must(t, world.Split(t.Context(), cube))
		gputest.Fails(t, world.Run(t.Context(), func(ctx context.Context, r *launch.Rank) error {
			groups, data := r.Groups(cube), r.Alloc(2).Slice(0, 1+r.Number()%2)
			if err := r.Ready(ctx); err != nil || r.Number() > 1 {
				return err
			}
			if r.Number() == 1 {
				<-launched
				_ = groups[grid.C].Broadcast(ctx, r.Transfer(), data, data, 0) // rank 0 is to notice
				<-ctx.Done()
				return nil
			}
			for _, comm := range []*collective.Comm{groups[grid.C], groups[grid.A], r.Comm(), groups[grid.B]} {
				if err := comm.Broadcast(ctx, r.Transfer(), data, data, 0); err != nil {
					t.Error(err)
				}
			}
			close(launched)
			return r.Comm().Sync(ctx, r.Transfer())
		}), "in the group of ranks 0–1: ncclBroadcast")
	})
}
