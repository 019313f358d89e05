package launch

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"
)

// gracePeriod is how long ranks get to stop after a failure or an interrupt.
const gracePeriod = 3 * time.Second

// supervise runs program on this process's ranks, and returns the first failure in the whole job.
func (w *World) supervise(ctx context.Context, timeout time.Duration, program func(context.Context, *Rank) error) error {
	ctx, unlink := w.heartbeat.link(ctx)
	defer unlink(nil)
	return w.superviseLocal(ctx, timeout, program, w.heartbeat.announce)
}

// superviseLocal is supervise for this process alone. It calls failed at the first failure, and returns that
// once the ranks have stopped. Each stops itself, since only a communicator's owner may abort it.
func (w *World) superviseLocal(ctx context.Context, timeout time.Duration, program func(context.Context, *Rank) error, failed func(error)) error {
	if len(w.ranks) == 0 { // the back end failed to open
		return nil
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	stopping, giveUp := context.WithCancel(context.Background())
	defer giveUp()

	succeeded := errors.New("every rank succeeded")
	var successes atomic.Int64
	drained := make(chan bool, len(w.ranks))
	for _, r := range w.ranks {
		r.running.Store(true)
		go func() {
			err := program(ctx, r)
			r.running.Store(false)
			if err != nil {
				end(r.blame(err))
			} else if int(successes.Add(1)) == len(w.ranks) {
				end(succeeded)
			}
			<-ctx.Done()
			drained <- errors.Is(context.Cause(ctx), succeeded) || r.stop(stopping)
		}()
	}

	end(w.watch(ctx, timeout))
	var deadline <-chan time.Time
	failure := context.Cause(ctx)
	if errors.Is(failure, succeeded) {
		failure = nil
	} else {
		failed(failure)
		deadline = time.After(w.grace())
	}
	for range w.ranks {
		select {
		case idle := <-drained:
			w.abandoned = w.abandoned || !idle
		case <-deadline:
			w.abandoned = true
			return failure
		}
	}
	return failure
}

// grace is short while ranks join by NCCL: they have no work to drain, and a call that waits for a lost rank never returns.
func (w *World) grace() time.Duration {
	if w.config.Comm == "nccl" && slices.ContainsFunc(w.ranks, func(r *Rank) bool { return r.joining.Load() }) {
		return gracePeriod / 6
	}
	return gracePeriod
}

// watch returns an error once nothing has advanced for timeout, or nil when ctx ends.
func (w *World) watch(ctx context.Context, timeout time.Duration) error {
	// Count ticks, not clock time, so that a suspended process doesn't time out when it resumes.
	const ticks = 20
	ticker := time.NewTicker(max(timeout/ticks, time.Microsecond))
	defer ticker.Stop()
	progress := func() uint64 { return progressOf(w.ranks) + w.heartbeat.progress() }
	for last, still := progress(), 0; still < ticks; still++ {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		if now := progress(); now != last {
			last, still = now, -1
		}
	}
	return w.timeout(timeout)
}
