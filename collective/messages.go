package collective

import (
	"context"

	"github.com/matmul/matmul/gpu"
)

// overMessages is what the local and MPI transports share. It builds collectives from point-to-point messages.
type overMessages struct{ comm *Comm }

func (m overMessages) exchange(ctx context.Context, message []byte) ([][]byte, error) {
	return m.comm.group.exchange(ctx, m.comm.rank, message)
}

// abort has nothing to end: queued copies wait only for work that is queued too, and no MPI call outlives its context.
func (overMessages) abort() error { return nil }

// broadcast doubles the number of ranks that have the data in each step.
func (m overMessages) broadcast(ctx context.Context, s *gpu.Stream, dst, src gpu.Buffer, root int) (err error) {
	p := m.comm.Size()
	relative := (m.comm.rank - root + p) % p
	if relative == 0 {
		place(s, dst, src)
	}
	for have := 1; have < p && err == nil; have *= 2 {
		switch {
		case relative < have && relative+have < p:
			err = m.comm.Send(ctx, s, dst, (m.comm.rank+have)%p)
		case relative >= have && relative < 2*have:
			err = m.comm.Recv(ctx, s, dst, (m.comm.rank-have+p)%p)
		}
	}
	return err
}

func (m overMessages) allGather(ctx context.Context, s *gpu.Stream, all parts, own gpu.Buffer, filled *gpu.Event) error {
	if filled != nil {
		s.Wait(filled)
	}
	place(s, all.of(m.comm.rank), own)
	return newRing(m.comm, s, all).gather(ctx)
}

// reduceScatter sends each part straight to its owner, and so leaves all as it was.
func (m overMessages) reduceScatter(ctx context.Context, s *gpu.Stream, own gpu.Buffer, all parts, r Reduction) error {
	return m.combineArrivals(s, own, all.of(m.comm.rank), r, func(arrived gpu.Buffer, to, from int) error {
		return m.comm.SendRecv(ctx, s, all.of(to), to, arrived, from)
	})
}

// combineArrivals makes own of this rank's term and those that fetch brings, one at a time.
// While this rank fetches from one neighbour, the one as far away on the other side fetches from it.
func (m overMessages) combineArrivals(s *gpu.Stream, own, term gpu.Buffer, r Reduction, fetch func(arrived gpu.Buffer, to, from int) error) error {
	p, me := m.comm.Size(), m.comm.rank
	arrived, err := m.comm.borrow(s, min(p-1, 1)*own.Len())
	if err != nil {
		return err
	}
	sum := term
	for distance := 1; distance < p; distance++ {
		if err := fetch(arrived, (me+distance)%p, (me+p-distance)%p); err != nil {
			return err
		}
		s.Combine(own, sum, arrived, r.Type, r.Op)
		sum = own
	}
	place(s, own, sum)
	r.finish(s, own, p)
	return nil
}

func (m overMessages) allReduce(ctx context.Context, s *gpu.Stream, dst, src gpu.Buffer, r Reduction) error {
	return m.allReduceBy(ctx, s, dst, src, r, m.comm.Size())
}

// allReduceBy has each of the first so many ranks combine one part.
func (m overMessages) allReduceBy(ctx context.Context, s *gpu.Stream, dst, src gpu.Buffer, r Reduction, owners int) error {
	results, terms := split(dst, m.comm.Size(), r.Type.Size()), split(src, m.comm.Size(), r.Type.Size())
	results.filled, terms.filled = owners, owners
	own := results.of(m.comm.rank)
	if err := m.reduceScatter(ctx, s, own, terms, r); err != nil {
		return err
	}
	return m.comm.transport.allGather(ctx, s, results, own, nil)
}

// reduce has each rank combine one part, and the root gather those.
func (m overMessages) reduce(ctx context.Context, s *gpu.Stream, dst, src gpu.Buffer, root int, r Reduction) error {
	if m.comm.Size() == 1 {
		return m.allReduce(ctx, s, dst, src, r)
	}
	terms := split(src, m.comm.Size(), r.Type.Size())
	size := terms.of(m.comm.rank).Len()
	scratch, err := m.comm.borrow(s, 2*size)
	if err != nil {
		return err
	}
	own := scratch.Slice(0, size)
	if err := m.comm.withScratch(scratch.Slice(size, 2*size), func() error { return m.reduceScatter(ctx, s, own, terms, r) }); err != nil {
		return err
	}
	return m.gather(ctx, s, split(dst, m.comm.Size(), r.Type.Size()), own, root)
}

// allToAll has each rank send to one neighbour while it receives from the one as far away on the other side.
func (m overMessages) allToAll(ctx context.Context, s *gpu.Stream, dst, src parts) (err error) {
	p, me := m.comm.Size(), m.comm.rank
	s.Copy(dst.of(me), src.of(me))
	for distance := 1; distance < p && err == nil; distance++ {
		to, from := (me+distance)%p, (me+p-distance)%p
		err = m.comm.SendRecv(ctx, s, src.of(to), to, dst.of(from), from)
	}
	return err
}

func (m overMessages) gather(ctx context.Context, s *gpu.Stream, all parts, own gpu.Buffer, root int) error {
	if m.comm.rank != root {
		return m.comm.Send(ctx, s, own, root)
	}
	place(s, all.of(root), own)
	return m.withOthers(func(rank int) error { return m.comm.Recv(ctx, s, all.of(rank), rank) })
}

func (m overMessages) scatter(ctx context.Context, s *gpu.Stream, own gpu.Buffer, all parts, root int) error {
	if m.comm.rank != root {
		return m.comm.Recv(ctx, s, own, root)
	}
	place(s, own, all.of(root))
	return m.withOthers(func(rank int) error { return m.comm.Send(ctx, s, all.of(rank), rank) })
}

func (m overMessages) withOthers(talk func(rank int) error) (err error) {
	for distance := 1; distance < m.comm.Size() && err == nil; distance++ {
		err = talk((m.comm.rank + distance) % m.comm.Size())
	}
	return err
}
