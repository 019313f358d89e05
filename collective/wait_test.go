package collective_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/testing/gputest"
)

// A wait that polled would never be blocked, and so would hang this test.
func TestWaitsOnTheCPULeaveTheirCoresToTheWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ranks, err := join(t, cpu.Open(), "local", 1)
		gputest.Must(t, err)
		m, release := ranks[0], make(chan struct{})
		m.Stream.Launch(kernel.Launch{
			Kernel: kernel.Kernel{Source: new(kernel.Source), Name: "held"}, Blocks: 1, Threads: 1, Arguments: []byte{0},
			OnHost: func(func() bool) { <-release },
		})
		held := m.Event()
		m.Stream.Record(held)
		waits := map[string]func(context.Context) error{
			"a stream": m.Stream.Sync, "an event": held.Sync,
			"a collective's stream": func(ctx context.Context) error { return m.Sync(ctx, m.Stream) },
			"a collective's event":  func(ctx context.Context) error { return m.Await(ctx, held) },
		}
		for name, wait := range waits {
			ctx, cancel := context.WithCancel(t.Context())
			ended := make(chan error)
			go func() { ended <- wait(ctx) }()
			synctest.Wait()
			if cancel(); !errors.Is(<-ended, context.Canceled) {
				t.Errorf("the wait for %s ended before the work", name)
			}
		}
		close(release)
		for _, wait := range waits {
			gputest.Must(t, wait(t.Context()))
		}
	})
}
