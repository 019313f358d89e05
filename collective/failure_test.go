package collective_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/padded"
	"github.com/matmul/matmul/internal/testing/gputest"
)

func TestBadArgumentsAreRefused(t *testing.T) {
	eachTransport(t, func(t *testing.T, ranks testRanks) {
		m, ctx := ranks[0], t.Context()
		buffer, foreign := m.Alloc(8), gputest.NewRig(t, m.Device.Backend(), 0).Stream
		doubles := collective.Reduction{Type: gpu.Float64}
		for want, err := range map[string]error{
			"no rank -1":                    m.Broadcast(ctx, m.Stream, buffer, buffer, -1),
			"don't cut 8 bytes":             m.AllGatherParts(ctx, m.Stream, buffer, make([]collective.Range, len(ranks)+1), nil),
			"not on rank 0's":               m.Barrier(ctx, foreign),
			"overlap":                       m.AllReduce(ctx, m.Stream, buffer.Slice(0, 4), buffer.Slice(2, 6), collective.Reduction{}),
			"no whole number":               m.AllReduce(ctx, m.Stream, buffer.Slice(0, 4), buffer.Slice(0, 4), doubles),
			"impossible reduction":          m.AllReduce(ctx, m.Stream, buffer, buffer, collective.Reduction{Op: gpu.Max, Average: true}),
			"no rank 99":                    m.Reduce(ctx, m.Stream, buffer, buffer, 99, collective.Reduction{}),
			"no rank 98":                    m.Gather(ctx, m.Stream, buffer, buffer, 98),
			"parts of 3 bytes":              m.Scatter(ctx, m.Stream, buffer.Slice(0, 3), buffer, 0),
			"8 bytes don't match":           m.Reduce(ctx, m.Stream, buffer.Slice(0, 0), buffer, 0, collective.Reduction{}),
			"AllToAll: the buffers overlap": m.AllToAll(ctx, m.Stream, buffer, buffer),
			"send to itself":                m.Send(ctx, m.Stream, buffer, 0),
			"but 8 are needed":              collective.RingAllReduce(ctx, m.Comm, m.Stream, buffer, gpu.Buffer{}, doubles),
			"scratch buffer has 0":          padded.AllGather(m.Stream, 0, []gpu.Buffer{buffer}, gpu.Buffer{}, nil),
			"scratch buffer has 1":          collective.NaiveAllReduce(ctx, m.Comm, m.Stream, buffer, buffer.Slice(0, 1), doubles),
		} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
		}
	})
}

func TestAMissingRankLeavesNoOneStuck(t *testing.T) {
	eachTransport(t, func(t *testing.T, ranks testRanks) {
		if len(ranks) == 1 {
			t.Skip("needs a peer")
		}
		gone := errors.New("rank 0 is gone")
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		gputest.Must(t, ranks.together(ctx, func(ctx context.Context, rank int, m testRank) error {
			if rank == 0 {
				for _, peer := range ranks[1:] {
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

func callsOf(m testRank) uint64 {
	calls, _ := m.Activity()
	return calls
}

func TestLocalRanksMustAgree(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		ranks, err := join(t, backend, "local", 2)
		gputest.Must(t, err)
		data := []gpu.Buffer{ranks[0].Alloc(8), ranks[1].Alloc(16)}
		err = ranks.together(t.Context(), func(ctx context.Context, rank int, m testRank) error {
			return m.Broadcast(ctx, m.Stream, data[rank], data[rank], 0)
		})
		if err == nil || !strings.Contains(err.Error(), "{0 8}") || !strings.Contains(err.Error(), "{0 16}") {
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
