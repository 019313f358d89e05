package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch/rpc"
	"github.com/matmul/matmul/internal/testing/gputest"
)

// callEveryone has each process send every other one short messages, and the next one a message of several frames.
func callEveryone(ctx context.Context, w *World) error {
	peers := w.Peers()
	stamp := rpc.Register(peers, "stamp", func(_ context.Context, data []byte) ([]byte, error) {
		return append(slices.Clone(data), byte(peers.Index())), nil
	})
	indices, err := Serve(ctx, w, func(ctx context.Context) (int, error) {
		var calls errgroup.Group
		call := func(process, size int) {
			calls.Go(func() error {
				sent := bytes.Repeat([]byte{byte(peers.Index()), byte(process), byte(size)}, size/3)
				got, err := stamp.Call(ctx, process, sent)
				if err == nil && !bytes.Equal(got, append(sent, byte(process))) {
					err = fmt.Errorf("%d bytes came back changed from process %d", size, process)
				}
				return err
			})
		}
		for at := range 20 * peers.Count() {
			call(at%peers.Count(), 100*at)
		}
		call((peers.Index()+1)%peers.Count(), frameSize+frameStart)
		return peers.Index(), calls.Wait()
	})
	if err == nil && (len(indices) != peers.Count() || !slices.IsSorted(indices) || indices[peers.Index()] != peers.Index()) {
		err = fmt.Errorf("the processes' values are %v", indices)
	}
	return err
}

// failInTheLast has the last process's work fail inside a run, while the others' would go on for good.
func failInTheLast(ctx context.Context, w *World) error {
	var cancelled atomic.Bool
	last := w.Peers().Index() == w.Peers().Count()-1
	err := w.Run(ctx, func(ctx context.Context, r *Rank) error {
		return r.Serve(ctx, func(ctx context.Context) error {
			if last {
				return inputerr.Newf("no such file")
			}
			<-ctx.Done()
			cancelled.Store(true)
			return ctx.Err()
		})
	})
	want := "no such file"
	if count := w.Peers().Count(); count > 1 {
		want = w.nameOf(count-1) + ": " + want
	}
	if fmt.Sprint(err) != want || !inputerr.Is(err) || w.Failed() || cancelled.Load() == last {
		return fmt.Errorf("got %w, want %q; failed %v, cancelled %v", err, want, w.Failed(), cancelled.Load())
	}
	return nil
}

func TestCallsTravelByNCCLAlone(t *testing.T) {
	onFakeGPUs(t, func(t *testing.T, backend *gpu.Backend) {
		for _, c := range []struct{ processes, ranks int }{{5, 1}, {3, 2}} {
			errs := asProcesses(t, backend, c.processes, c.processes, func(int) Config { return Config{Ranks: c.ranks} }, func(w *World) error {
				if c.ranks == 1 {
					gputest.Must(t, w.ConnectPeers(t.Context()))
				}
				return errors.Join(failInTheLast(t.Context(), w), callEveryone(t.Context(), w))
			})
			gputest.Must(t, errors.Join(errs...))
		}
	})
}

func TestServingInOneProcessOutlastsTheTimeout(t *testing.T) {
	w, err := OpenOn(t.Context(), cpu.Open(), Config{Ranks: 3, Virtual: true, Timeout: 500 * time.Millisecond})
	gputest.Must(t, err)
	var runs atomic.Int64
	gputest.Must(t, w.Run(t.Context(), func(ctx context.Context, r *Rank) error {
		err := r.Serve(ctx, func(context.Context) error {
			time.Sleep(750 * time.Millisecond)
			runs.Add(1)
			return nil
		})
		if err == nil && runs.Load() != 1 {
			err = fmt.Errorf("the work had run %d times", runs.Load())
		}
		return err
	}))
	gputest.Must(t, errors.Join(failInTheLast(t.Context(), w), callEveryone(t.Context(), w), w.Close()))
}

// Package fakegpu runs this with a link that flips bits.
func TestACallThatChangesOnItsWayIsRefused(t *testing.T) {
	if !strings.HasPrefix(os.Getenv("FAKE_FAULT"), "corrupt:") {
		t.Skip("needs a fake GPU that corrupts messages")
	}
	onFakeGPUs(t, func(t *testing.T, backend *gpu.Backend) {
		config := func(int) Config { return Config{Timeout: time.Second, joinTimeout: time.Minute} }
		errs := asProcesses(t, backend, 2, 2, config, func(w *World) error { return callEveryone(t.Context(), w) })
		expectAll(t, errs[1:], false, "a message from rank 0 arrived changed")
	})
}
