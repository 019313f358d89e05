package launch

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/matmul/matmul/internal/units"
)

// grace is how long ranks get to stop after a failure or an interrupt.
const grace = 3 * time.Second

// supervise runs program on every rank, and returns the first failure. The
// ranks do their own stopping, since only a communicator's owner may abort it.
func (w *World) supervise(ctx context.Context, timeout time.Duration, program func(context.Context, *Rank) error) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	stopping, giveUp := context.WithCancel(context.Background())
	defer giveUp()

	succeeded := errors.New("every rank succeeded")
	var successes atomic.Int64
	atRest := make(chan bool, len(w.ranks))
	for _, r := range w.ranks {
		r.running.Store(true)
		go func() {
			err := program(ctx, r)
			r.running.Store(false)
			if err != nil {
				end(r.Blame(err))
			} else if int(successes.Add(1)) == len(w.ranks) {
				end(succeeded)
			}
			<-ctx.Done()
			atRest <- errors.Is(context.Cause(ctx), succeeded) || r.stop(stopping)
		}()
	}

	end(w.watch(ctx, timeout))
	var deadline <-chan time.Time
	failure := context.Cause(ctx)
	if errors.Is(failure, succeeded) {
		failure = nil
	} else {
		deadline = time.After(grace)
	}
	for range w.ranks {
		select {
		case rests := <-atRest:
			w.abandoned = w.abandoned || !rests
		case <-deadline:
			w.abandoned = true
			return failure
		}
	}
	return failure
}

// watch returns an error once nothing has advanced for timeout, or nil when ctx ends.
func (w *World) watch(ctx context.Context, timeout time.Duration) error {
	// Counting ticks rather than reading the clock forgives a process that was suspended.
	const ticks = 20
	ticker := time.NewTicker(max(timeout/ticks, time.Microsecond))
	defer ticker.Stop()
	for last, still := w.progress(), 0; still < ticks; still++ {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		if now := w.progress(); now != last {
			last, still = now, -1
		}
	}
	return fmt.Errorf("timeout: %s made no progress for %v; if the work is just slow, raise -timeout", w.culprits(), timeout)
}

func (w *World) progress() (sum uint64) {
	for _, r := range w.ranks {
		if device := r.Device(); device != nil {
			sum += device.Progress()
		}
		calls, _ := r.activity()
		sum += calls
	}
	return sum
}

// culprits names the ranks that hold up the others: those that wait for no
// peer or, if all do, those that have begun the fewest collectives or, if all
// have begun as many, those that have not finished.
func (w *World) culprits() string {
	var stuck, behind, unfinished []int
	fewest := uint64(math.MaxUint64)
	for _, r := range w.ranks {
		calls, waiting := r.activity()
		if r.running.Load() {
			unfinished = append(unfinished, r.number)
			if !waiting {
				stuck = append(stuck, r.number)
			}
		}
		if calls < fewest {
			fewest, behind = calls, nil
		}
		if calls == fewest {
			behind = append(behind, r.number)
		}
	}
	if len(behind) == len(w.ranks) && unfinished != nil {
		behind = unfinished
	}
	if stuck == nil {
		stuck = behind
	}
	if len(stuck) == 1 {
		return w.ranks[stuck[0]].String()
	}
	return units.Ranges("rank", stuck)
}

func (r *Rank) activity() (calls uint64, waiting bool) {
	if comm := r.Comm(); comm != nil {
		return comm.Activity()
	}
	return 0, false
}
