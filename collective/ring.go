package collective

import (
	"context"

	"github.com/matmul/matmul/gpu"
)

// The ring algorithms. The p ranks sit in a circle, and each only ever sends to
// its right and receives from its left, so all p links are busy all the time.
// The data is cut into p chunks, and in each step every rank passes one on.

// RingAllGather gives every rank all of data, of which rank r starts with chunk
// r. Each rank sends (p−1)/p of the bytes, in p−1 steps.
func RingAllGather(ctx context.Context, c *Comm, s *gpu.Stream, data gpu.Buffer) error {
	return newRing(c, s, split(data, c.Size(), 1)).gather(ctx)
}

// RingAllReduce combines all ranks' data, in place. First each chunk travels
// once round the ring, collecting every rank's share; then the finished chunks
// travel round again. Each rank sends 2(p−1)/p of the bytes: less than twice
// the data, however many ranks there are.
//
// scratch must hold one chunk: the elements divided by p, rounded up.
func RingAllReduce(ctx context.Context, c *Comm, s *gpu.Stream, data, scratch gpu.Buffer, r Reduction) error {
	chunks, err := r.split(data, c.Size(), scratch)
	if err != nil {
		return err
	}
	ring := newRing(c, s, chunks)
	if err := ring.reduce(ctx, scratch, r); err != nil {
		return err
	}
	return ring.gather(ctx)
}

// RingReduceScatter is the first half of [RingAllReduce]: rank r ends with chunk r
// of the result in its place, and with partial results in the rest of data.
func RingReduceScatter(ctx context.Context, c *Comm, s *gpu.Stream, data, scratch gpu.Buffer, r Reduction) error {
	chunks, err := r.split(data, c.Size(), scratch)
	if err != nil {
		return err
	}
	return newRing(c, s, chunks).reduce(ctx, scratch, r)
}

// ring is one rank's view of the circle.
type ring struct {
	comm               *Comm
	stream             *gpu.Stream
	chunks             parts
	p, me, left, right int
}

func newRing(c *Comm, s *gpu.Stream, chunks parts) ring {
	p, me := c.Size(), c.Rank()
	return ring{comm: c, stream: s, chunks: chunks, p: p, me: me, left: (me + p - 1) % p, right: (me + 1) % p}
}

// chunk counts round the circle, so chunk(−1) is the last.
func (g ring) chunk(index int) gpu.Buffer { return g.chunks.of((index + g.p) % g.p) }

// reduce leaves chunk r finished on rank r. In each step a rank sends on the
// partial result that it made last, and adds its share to the one that arrives.
//
//	with 3 ranks   rank 0       rank 1       rank 2      (chunk: whose shares it holds)
//	step 1         1: 2+0       2: 0+1       0: 1+2
//	step 2         0: 1+2+0     1: 2+0+1     2: 0+1+2
func (g ring) reduce(ctx context.Context, scratch gpu.Buffer, r Reduction) error {
	for step := 1; step < g.p; step++ {
		leaving, growing := g.chunk(g.me-step), g.chunk(g.me-step-1)
		arrived := scratch.Slice(0, growing.Len())
		if err := g.comm.SendRecv(ctx, g.stream, leaving, g.right, arrived, g.left); err != nil {
			return err
		}
		g.stream.Combine(growing, growing, arrived, r.Type, r.Op)
	}
	r.finish(g.stream, g.chunk(g.me), g.p)
	return g.stream.Err()
}

// gather spreads chunk r from rank r to all. A rank sends its own chunk first,
// and from then on the one that it received last.
func (g ring) gather(ctx context.Context) error {
	for step := range g.p - 1 {
		leaving, arriving := g.chunk(g.me-step), g.chunk(g.me-step-1)
		if err := g.comm.SendRecv(ctx, g.stream, leaving, g.right, arriving, g.left); err != nil {
			return err
		}
	}
	return nil
}
