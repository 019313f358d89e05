package collective

import (
	"context"

	"github.com/matmul/matmul/gpu"
)

// NaiveAllReduce combines all ranks' data, in place, in the obvious way: every
// rank sends all of its data to every other, and each adds up what it has. Each
// rank sends p−1 times the data, which is p/2 times what [RingAllReduce] sends.
//
// scratch must hold p times the data.
func NaiveAllReduce(ctx context.Context, c *Comm, s *gpu.Stream, data, scratch gpu.Buffer, r Reduction) error {
	p, me, size := c.Size(), c.Rank(), data.Len()
	if err := r.checkWithScratch(data, scratch, p*size); err != nil {
		return err
	}
	copyOf := func(rank int) gpu.Buffer { return scratch.Slice(rank*size, (rank+1)*size) }

	s.Copy(copyOf(me), data)
	for distance := 1; distance < p; distance++ {
		to, from := (me+distance)%p, (me+p-distance)%p
		if err := c.SendRecv(ctx, s, data, to, copyOf(from), from); err != nil {
			return err
		}
	}

	// Rounding depends on the order, so all ranks add in the same one.
	s.Copy(data, copyOf(0))
	for rank := 1; rank < p; rank++ {
		s.Combine(data, data, copyOf(rank), r.Type, r.Op)
	}
	r.finish(s, data, p)
	return s.Err()
}
