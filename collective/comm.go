// Package collective moves data among the ranks of a job.
//
// Every rank makes the same calls in the same order, each from its own
// goroutine. A call returns once its work is on the stream, so later work on
// that stream sees the result; [Comm.Sync] waits for it. After any error, end
// the other ranks' contexts and call [Comm.Abort] on every rank.
package collective

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/poll"
)

// Comm is one rank's end of a communicator. One goroutine at a time may use
// it, but any may call [Comm.Activity].
type Comm struct {
	rank      int
	group     *Group
	device    *gpu.Device
	transport transport
	calls     atomic.Uint64
	waiting   atomic.Bool
}

// transport is an engine that moves the data. Its arguments are valid.
type transport interface {
	broadcast(ctx context.Context, s *gpu.Stream, data gpu.Buffer, root int) error
	allGather(ctx context.Context, s *gpu.Stream, all parts, filled *gpu.Event) error
	barrier(ctx context.Context, s *gpu.Stream) error
	// failure returns an error of work that was queued earlier.
	failure() error
	library() (gpu.Library, bool)
	abort() error
	close(ctx context.Context) error
}

// Rank returns this rank's number, from 0.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of ranks.
func (c *Comm) Size() int { return c.group.size }

// Library returns the library that moves the data, if it is not this package.
func (c *Comm) Library() (gpu.Library, bool) { return c.transport.library() }

// Broadcast copies root's data into every other rank's.
func (c *Comm) Broadcast(ctx context.Context, s *gpu.Stream, data gpu.Buffer, root int) error {
	return c.on(s, "Broadcast", func() error {
		if root < 0 || root >= c.Size() {
			return fmt.Errorf("there is no rank %d", root)
		}
		return c.transport.broadcast(ctx, s, data, root)
	})
}

// AllGather works in place: all is cut into one part for each rank, of the
// given sizes in bytes, and each rank's own part is copied to all the others.
// Parts may be unequal or empty.
//
// If filled is not nil, the own part is read only once that event is reached.
// Another stream can then compute it while the other parts already arrive.
func (c *Comm) AllGather(ctx context.Context, s *gpu.Stream, all gpu.Buffer, sizes []int, filled *gpu.Event) error {
	return c.on(s, "AllGather", func() error {
		p, err := cut(all, sizes, c.Size())
		if err != nil {
			return err
		}
		return c.transport.allGather(ctx, s, p, filled)
	})
}

// Barrier holds back later work on s until every rank's stream has got this far.
func (c *Comm) Barrier(ctx context.Context, s *gpu.Stream) error {
	return c.on(s, "Barrier", func() error { return c.transport.barrier(ctx, s) })
}

// Exchange returns every rank's message, in rank order, for all to read. It is
// for small messages in host memory, and returns only once all ranks have called it.
func (c *Comm) Exchange(ctx context.Context, message []byte) (messages [][]byte, err error) {
	err = c.call("Exchange", func() error {
		messages, err = c.group.messages.meet(ctx, c.rank, slices.Clone(message))
		return err
	})
	return messages, err
}

// Sync is [gpu.Stream.Sync] for a stream that carries collectives: it also
// notices when one of them fails and so will never end.
func (c *Comm) Sync(ctx context.Context, s *gpu.Stream) error {
	c.waiting.Store(true)
	defer c.waiting.Store(false)
	return poll.Until(ctx, func() (bool, error) {
		idle, err := s.Idle()
		if err != nil {
			return false, err
		}
		return idle, c.transport.failure()
	})
}

// Activity returns how many collectives the rank has begun, and whether it is
// inside a call that waits for other ranks. It tells who holds up a stalled job.
func (c *Comm) Activity() (calls uint64, waiting bool) { return c.calls.Load(), c.waiting.Load() }

// Abort ends this rank's unfinished collectives without waiting for other ranks.
func (c *Comm) Abort() error { return c.transport.abort() }

// Close frees the communicator. All ranks call it at the same time, once their
// streams are idle or drained.
func (c *Comm) Close(ctx context.Context) error {
	return c.call("Close", func() error { return c.transport.close(ctx) })
}

// on makes a call that queues work on s.
func (c *Comm) on(s *gpu.Stream, name string, f func() error) error {
	if err := s.Err(); err != nil {
		return err
	}
	return c.call(name, func() error {
		if s.Device() != c.device {
			return fmt.Errorf("the stream is not on rank %d's device", c.rank)
		}
		if err := f(); err != nil {
			return err
		}
		return s.Err()
	})
}

func (c *Comm) call(name string, f func() error) error {
	c.calls.Add(1)
	c.waiting.Store(true)
	defer c.waiting.Store(false)
	if err := f(); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
