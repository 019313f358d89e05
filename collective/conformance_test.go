package collective_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/gputest"
)

type member struct {
	*gputest.Rig
	*collective.Comm
}

type team []member

// together runs f for every rank at once, and returns the first error.
func (m team) together(ctx context.Context, f func(ctx context.Context, rank int, m member) error) error {
	ranks, ctx := errgroup.WithContext(ctx)
	for rank := range m {
		ranks.Go(func() error { return f(ctx, rank, m[rank]) })
	}
	return ranks.Wait()
}

// run is together with a wait for each rank's stream, and no error allowed.
func (m team) run(t *testing.T, f func(ctx context.Context, rank int, m member) error) {
	t.Helper()
	gputest.Must(t, m.together(t.Context(), func(ctx context.Context, rank int, m member) error {
		if err := f(ctx, rank, m); err != nil {
			return err
		}
		return m.Sync(ctx, m.Stream)
	}))
}

func join(t *testing.T, backend *gpu.Backend, transport string, size int) (team, error) {
	t.Helper()
	group, members := collective.NewGroup(size), make(team, size)
	for rank := range members {
		members[rank].Rig = gputest.NewRig(t, backend, rank)
	}
	joinBy := group.JoinLocal
	if transport == "nccl" {
		joinBy = group.JoinNCCL
	}
	err := members.together(t.Context(), func(ctx context.Context, rank int, m member) (err error) {
		members[rank].Comm, err = joinBy(ctx, rank, m.Device)
		return err
	})
	if err == nil {
		t.Cleanup(func() {
			ctx := context.WithoutCancel(t.Context())
			gputest.Must(t, members.together(ctx, func(ctx context.Context, _ int, m member) error { return m.Close(ctx) }))
		})
	}
	return members, err
}

// eachTeam holds every transport on every back end to the same test.
func eachTeam(t *testing.T, test func(*testing.T, team)) {
	t.Helper()
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		for _, transport := range []string{"local", "nccl"} {
			for _, size := range []int{1, 3, 8} {
				if transport == "nccl" && (backend.Name() == "cpu" || size > backend.Count()) {
					continue
				}
				t.Run(fmt.Sprint(transport, size), func(t *testing.T) {
					members, err := join(t, backend, transport, size)
					gputest.Must(t, err)
					test(t, members)
				})
			}
		}
	})
}

// The root fills its buffer just before and spoils it just after, so only right ordering passes.
func TestBroadcastIsOrderedOnTheStream(t *testing.T) {
	eachTeam(t, func(t *testing.T, members team) {
		for root, size := range []int{1, 0, 70_001, 4096} {
			root %= len(members)
			want := gputest.Noise(size, byte(root))
			source := members[root].Pinned(want)
			var data, kept []gpu.Buffer
			for _, m := range members {
				data, kept = append(data, m.Alloc(size)), append(kept, m.Alloc(size))
			}
			members.run(t, func(ctx context.Context, rank int, m member) error {
				if m.Stream.Fill(data[rank], 1); rank == root {
					m.Stream.Upload(data[rank], source)
				}
				err := m.Broadcast(ctx, m.Stream, data[rank], root)
				m.Stream.Copy(kept[rank], data[rank])
				m.Stream.Fill(data[rank], 2)
				return err
			})
			for rank, m := range members {
				if !bytes.Equal(m.Get(kept[rank]), want) {
					t.Errorf("%d bytes from rank %d are wrong on rank %d", size, root, rank)
				}
			}
		}
	})
}

func TestAllGatherIsOrderedOnTheStream(t *testing.T) {
	eachTeam(t, func(t *testing.T, members team) {
		random := rand.New(rand.NewPCG(1, uint64(len(members))))
		for trial := range 8 {
			sizes, offsets := make([]int, len(members)), []int{0}
			for rank := range sizes {
				sizes[rank] = []int{4096, random.IntN(5000), random.IntN(2), 0}[trial/2]
				offsets = append(offsets, offsets[rank]+sizes[rank])
			}
			want := gputest.Noise(offsets[len(members)], byte(trial))
			source := members[0].Pinned(want)
			var all, kept []gpu.Buffer
			var sides []*gpu.Stream
			var events []*gpu.Event
			for _, m := range members {
				all, kept = append(all, m.Alloc(len(want))), append(kept, m.Alloc(len(want)))
				sides, events = append(sides, m.NewStream()), append(events, m.Event())
			}
			members.run(t, func(ctx context.Context, rank int, m member) error {
				from, to := offsets[rank], offsets[rank+1]
				m.Stream.Fill(all[rank], 1)
				var filled *gpu.Event
				if trial%2 == 0 {
					m.Stream.Upload(all[rank].Slice(from, to), source.Slice(from, to))
				} else {
					filled = events[rank]
					m.Stream.Record(filled)
					sides[rank].Wait(filled)
					sides[rank].Upload(all[rank].Slice(from, to), source.Slice(from, to))
					sides[rank].Record(filled)
				}
				err := m.AllGather(ctx, m.Stream, all[rank], sizes, filled)
				m.Stream.Copy(kept[rank], all[rank])
				m.Stream.Fill(all[rank], 2)
				return err
			})
			for rank, m := range members {
				if !bytes.Equal(m.Get(kept[rank]), want) {
					t.Errorf("trial %d, parts %v: wrong on rank %d", trial, sizes, rank)
				}
			}
		}
	})
}

func TestBarrierHoldsBackEveryStream(t *testing.T) {
	eachTeam(t, func(t *testing.T, members team) {
		board := members[0].Pinned(make([]byte, len(members)))
		var marks, seen []gpu.Buffer
		for _, m := range members {
			marks, seen = append(marks, m.Put([]byte{1})), append(seen, m.Alloc(len(members)))
		}
		members.run(t, func(ctx context.Context, rank int, m member) error {
			m.Stream.Download(board.Slice(rank, rank+1), marks[rank])
			err := m.Barrier(ctx, m.Stream)
			m.Stream.Upload(seen[rank], board)
			return err
		})
		for rank, m := range members {
			if got := m.Get(seen[rank]); slices.Contains(got, 0) {
				t.Errorf("rank %d passed when only %v had come", rank, got)
			}
		}
	})
}

func TestExchangeGivesEveryRankEveryMessage(t *testing.T) {
	eachTeam(t, func(t *testing.T, members team) {
		members.run(t, func(ctx context.Context, rank int, m member) error {
			for round := range byte(20) {
				messages, err := m.Exchange(ctx, gputest.Noise(rank, round))
				if err != nil || len(messages) != m.Size() || m.Rank() != rank {
					return fmt.Errorf("rank %d of %d got %d messages: %w", m.Rank(), m.Size(), len(messages), err)
				}
				for from, message := range messages {
					if !bytes.Equal(message, gputest.Noise(from, round)) {
						return fmt.Errorf("round %d: rank %d got %v from rank %d", round, rank, message, from)
					}
				}
			}
			return nil
		})
	})
}

func TestBadArgumentsAreRefused(t *testing.T) {
	eachTeam(t, func(t *testing.T, members team) {
		m, ctx := members[0], t.Context()
		buffer, foreign := m.Alloc(8), gputest.NewRig(t, m.Device.Backend(), 0).Stream
		for want, err := range map[string]error{
			"no rank -1":        m.Broadcast(ctx, m.Stream, buffer, -1),
			"don't cut 8 bytes": m.AllGather(ctx, m.Stream, buffer, make([]int, len(members)), nil),
			"not on rank 0's":   m.Barrier(ctx, foreign),
		} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
		}
	})
}

func TestAMissingRankLeavesNoOneStuck(t *testing.T) {
	eachTeam(t, func(t *testing.T, members team) {
		if len(members) == 1 {
			t.Skip("needs a peer")
		}
		gone := errors.New("rank 0 is gone")
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		gputest.Must(t, members.together(ctx, func(ctx context.Context, rank int, m member) error {
			if rank == 0 {
				for _, peer := range members[1:] {
					for callsOf(peer) <= callsOf(m) {
						runtime.Gosched()
					}
				}
				cancel(gone)
			} else if err := errors.Join(m.Barrier(ctx, m.Stream), m.Sync(ctx, m.Stream)); !errors.Is(err, gone) {
				return fmt.Errorf("rank %d passed a barrier alone: %w", rank, err)
			}
			return errors.Join(m.Abort(), gpu.Drain(t.Context(), m.Stream))
		}))
	})
}

func callsOf(m member) uint64 {
	calls, _ := m.Activity()
	return calls
}

func TestLocalRanksMustAgree(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		members, err := join(t, backend, "local", 2)
		gputest.Must(t, err)
		data := []gpu.Buffer{members[0].Alloc(8), members[1].Alloc(16)}
		err = members.together(t.Context(), func(ctx context.Context, rank int, m member) error {
			return m.Broadcast(ctx, m.Stream, data[rank], 0)
		})
		if err == nil || !strings.Contains(err.Error(), "[0 8]") || !strings.Contains(err.Error(), "[0 16]") {
			t.Errorf("got %v, want both sizes named", err)
		}
	})
}

func TestNCCLRefusesASharedDevice(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		want := "share a GPU"
		if backend.Name() == "cpu" {
			want = "has no NCCL"
		}
		if _, err := join(t, backend, "nccl", backend.Count()+1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	})
}
