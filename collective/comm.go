// Package collective moves data among the ranks of a job.
//
// Every rank makes the same calls in the same order, each from its own
// goroutine. A call returns once later work on its stream will see the result;
// [Comm.Sync] waits for it. After any error, end the other ranks' contexts and
// call [Comm.Abort] on every rank.
//
// ring.go and naive.go build collectives from messages alone, and are the place to start reading.
package collective

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/units"
)

// Comm is one rank's end of a communicator. One goroutine at a time may use
// it, but any may call [Comm.Activity].
type Comm struct {
	rank      int
	group     *Group
	device    *gpu.Device
	transport transport
	// scratch has each stream's scratch buffers, the largest last. Queued work may still use the smaller ones.
	scratch map[*gpu.Stream][]gpu.Buffer
	// given is the caller's scratch, during a call that has some.
	given gpu.Buffer

	// parent is what the communicator was split from, or nil. It shares its activity with its children.
	parent          *Comm
	children        []*Comm
	activity        *activity
	aborted, closed bool
}

type activity struct {
	calls atomic.Uint64
	waits atomic.Int64
}

// transport moves the data. Comm has validated its arguments.
type transport interface {
	broadcast(ctx context.Context, s *gpu.Stream, dst, src gpu.Buffer, root int) error
	allGather(ctx context.Context, s *gpu.Stream, all parts, own gpu.Buffer, filled *gpu.Event) error
	allReduce(ctx context.Context, s *gpu.Stream, dst, src gpu.Buffer, r Reduction) error
	reduceScatter(ctx context.Context, s *gpu.Stream, own gpu.Buffer, all parts, r Reduction) error
	allToAll(ctx context.Context, s *gpu.Stream, dst, src parts) error
	// In these three, only the root's dst or all may be used. NCCL is shown the others', since all ranks must agree on whether they are registered.
	reduce(ctx context.Context, s *gpu.Stream, dst, src gpu.Buffer, root int, r Reduction) error
	gather(ctx context.Context, s *gpu.Stream, all parts, own gpu.Buffer, root int) error
	scatter(ctx context.Context, s *gpu.Stream, own gpu.Buffer, all parts, root int) error
	// sendRecv leaves out a direction whose buffer is empty.
	sendRecv(ctx context.Context, s *gpu.Stream, out gpu.Buffer, to int, in gpu.Buffer, from int) error
	barrier(ctx context.Context, s *gpu.Stream) error
	exchange(ctx context.Context, message []byte) ([][]byte, error)
	// split returns this rank's communicator in a new group, in which it has the given number.
	split(ctx context.Context, group *Group, rank int) (*Comm, error)
	// loadReduction loads the kernel that reduceScatter needs.
	loadReduction(s *gpu.Stream, partSize int, r Reduction) error
	library() (gpu.Library, bool)
	abort() error
	close(ctx context.Context) error
}

// Rank returns this rank's number, from 0.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of ranks.
func (c *Comm) Size() int { return c.group.size() }

// Library returns the library that moves the data, if it is not this package.
func (c *Comm) Library() (gpu.Library, bool) { return c.transport.library() }

// Exchange returns every rank's message, in rank order, for all to read. It is
// for small messages in host memory, and returns only once all ranks have called it.
func (c *Comm) Exchange(ctx context.Context, message []byte) (messages [][]byte, err error) {
	c.activity.calls.Add(1)
	err = c.wait("Exchange", func() error {
		messages, err = c.transport.exchange(ctx, slices.Clone(message))
		return err
	})
	return messages, err
}

// Sync is [gpu.Stream.Sync] for a stream that carries collectives: it also
// notices when one of them fails and so will never end. That includes those of
// the communicators that [Comm.Split] relates to this one.
func (c *Comm) Sync(ctx context.Context, s *gpu.Stream) error { return c.await(ctx, s.Sync, s.Idle) }

// Await is [Comm.Sync] for an event that follows a collective. It may run while another goroutine makes collectives.
func (c *Comm) Await(ctx context.Context, e *gpu.Event) error { return c.await(ctx, e.Sync, e.Reached) }

func (c *Comm) await(ctx context.Context, wait func(context.Context) error, done func() (bool, error)) error {
	c.activity.waits.Add(1)
	defer c.activity.waits.Add(-1)
	if _, isNCCL := c.transport.(*ncclTransport); !isNCCL { // no other transport's work fails once it is queued
		return wait(ctx)
	}
	return pollWatching(ctx, done, c.joined().family()...)
}

// Activity returns how many collectives the rank has begun, and whether it is
// inside a call that waits for other ranks. It tells who holds up a stalled job.
// Communicators that [Comm.Split] relates are counted together.
func (c *Comm) Activity() (calls uint64, waiting bool) {
	return c.activity.calls.Load(), c.activity.waits.Load() > 0
}

// Abort ends this rank's unfinished collectives, and those of the communicators split from this one, without waiting for other ranks.
func (c *Comm) Abort() error {
	// All at once: NCCL's abort waits for the GPU, which another communicator's collective may hold.
	family := c.family()
	errs := make([]error, len(family))
	var aborts sync.WaitGroup
	for at, member := range family {
		member.aborted = true
		aborts.Go(func() { errs[at] = member.transport.abort() })
	}
	aborts.Wait()
	return errors.Join(errs...)
}

// Close frees the communicator and those split from it. All its ranks call it at the same time, once their
// streams are idle or drained.
func (c *Comm) Close(ctx context.Context) (err error) {
	if c.closed {
		return nil
	}
	c.closed = true
	for len(c.children) > 0 {
		err = cmp.Or(err, c.children[len(c.children)-1].Close(ctx))
	}
	if c.parent != nil {
		c.parent.children = slices.DeleteFunc(c.parent.children, func(child *Comm) bool { return child == c })
	}
	c.activity.calls.Add(1)
	return cmp.Or(err, c.wait("Close", func() error { return c.free(ctx) }))
}

func (c *Comm) free(ctx context.Context) error {
	err := c.transport.close(ctx)
	for _, buffers := range c.scratch {
		for _, buffer := range buffers {
			err = cmp.Or(err, buffer.Close())
		}
	}
	// The last rank of the process frees a child's MPI communicator. After an abort, an abandoned call may still use it.
	if g := c.group; c.parent != nil && g.mpi != nil && !c.aborted && int(g.left.Add(1)) == g.here() {
		err = cmp.Or(err, g.mpi.Close(ctx))
	}
	return err
}

// borrow returns device memory for the work of one call on s. It allocates powers of two, so that growing calls seldom do.
func (c *Comm) borrow(s *gpu.Stream, size int) (gpu.Buffer, error) {
	if c.given.Len() > 0 {
		return c.given.Slice(0, size), nil
	}
	if lent := c.scratch[s]; len(lent) > 0 && lent[len(lent)-1].Len() >= size {
		return lent[len(lent)-1].Slice(0, size), nil
	}
	buffer, err := c.device.Alloc(1 << bits.Len(uint(max(size, 1)-1)))
	if err != nil {
		return gpu.Buffer{}, err
	}
	c.scratch[s] = append(c.scratch[s], buffer)
	return buffer.Slice(0, size), nil
}

// collective makes a call in which all ranks take part.
func (c *Comm) collective(s *gpu.Stream, name string, f func() error) error {
	c.activity.calls.Add(1)
	return c.on(s, name, f)
}

// on makes a call that queues work on s.
func (c *Comm) on(s *gpu.Stream, name string, f func() error) error {
	if err := s.Err(); err != nil {
		return err
	}
	return c.wait(name, func() error {
		if s.Device() != c.device {
			return fmt.Errorf("the stream is not on rank %d's device", c.group.name(c.rank))
		}
		return cmp.Or(f(), s.Err())
	})
}

func (c *Comm) wait(name string, f func() error) error {
	c.activity.waits.Add(1)
	defer c.activity.waits.Add(-1)
	if err := f(); err != nil {
		return c.locate(fmt.Errorf("%s: %w", name, err))
	}
	return nil
}

// locate adds a child's ranks to its error.
func (c *Comm) locate(err error) error {
	if c.parent == nil {
		return err
	}
	names := make([]int, c.Size())
	for rank := range names {
		names[rank] = c.group.name(rank)
	}
	slices.Sort(names)
	return fmt.Errorf("in the group of %s: %w", units.Ranges("rank", names), err)
}
