package collective

import (
	"context"
	"errors"
	"slices"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/binding/mpi"
)

// JoinMPI joins ranks by MPI, which only this module can give a group. Ranks may
// share a GPU or have none. A GPU's data passes through pinned host memory in
// overlapped chunks, and each call waits for its stream and its data.
func (g *Group) JoinMPI(ctx context.Context, rank int, device *gpu.Device) (*Comm, error) {
	if g.mpi == nil {
		return nil, errors.New("the group has no MPI")
	}
	staging, err := newStaging(device)
	if err != nil {
		return nil, err
	}
	comm, err := g.joinMPI(ctx, rank, device, staging)
	if err != nil {
		return nil, errors.Join(err, staging.memory.Close())
	}
	return comm, nil
}

func (g *Group) joinMPI(ctx context.Context, rank int, device *gpu.Device, staging staging) (*Comm, error) {
	comm, _, err := g.join(ctx, rank, device)
	if err != nil {
		return nil, err
	}
	base := &mpiMessages{overMessages: overMessages{comm}, staging: staging, world: g.mpi}
	comm.transport = base
	if g.seats == 1 {
		comm.transport = mpiCollectives{base}
	}
	return comm, nil
}

// mpiMessages uses only point-to-point messages, since MPI's collectives can't serve several ranks in one process.
type mpiMessages struct {
	overMessages
	staging
	world mpi.World
}

func (t *mpiMessages) sendRecv(ctx context.Context, s *gpu.Stream, out gpu.Buffer, to int, in gpu.Buffer, from int) error {
	g := t.comm.group
	me, source, target := g.members[t.comm.rank], g.members[from], g.members[to]
	tag := func(sender, receiver member) int { return sender.seat*g.seats + receiver.seat }
	return t.pipe(ctx, s, []gpu.Buffer{out}, []gpu.Buffer{in}, func(_ chunk, out, in []byte) error {
		return t.world.Transfer(ctx, slices.DeleteFunc([]mpi.Message{
			{Data: in, Peer: source.process, Tag: tag(source, me), Receive: true},
			{Data: out, Peer: target.process, Tag: tag(me, target)},
		}, func(m mpi.Message) bool { return len(m.Data) == 0 })...)
	})
}

// minBulk is the mean size of a part from which the CPU's copies cost more than the latency of messages.
const minBulk = 256 << 10

// bulky reports whether parts are large and in host memory. Messages then move them without a copy on either side.
// Since MPI spins while it waits, on a core that a product could use, the ranks first meet at a barrier, which sleeps.
func (t *mpiMessages) bulky(all parts) bool {
	return t.comm.device.Info().Host && all.whole.Len() >= minBulk*all.count
}

func (t *mpiMessages) allGather(ctx context.Context, s *gpu.Stream, all parts, own gpu.Buffer, filled *gpu.Event) error {
	if filled != nil {
		s.Wait(filled)
	}
	if t.bulky(all) {
		if err := t.barrier(ctx, s); err != nil {
			return err
		}
	}
	return t.overMessages.allGather(ctx, s, all, own, nil)
}

func (t *mpiMessages) reduceScatter(ctx context.Context, s *gpu.Stream, own gpu.Buffer, all parts, r Reduction) error {
	if t.bulky(all) {
		if err := t.barrier(ctx, s); err != nil {
			return err
		}
	}
	return t.overMessages.reduceScatter(ctx, s, own, all, r)
}

func (t *mpiMessages) barrier(ctx context.Context, s *gpu.Stream) error {
	if err := s.Sync(ctx); err != nil {
		return err
	}
	_, err := t.exchange(ctx, nil)
	return err
}

func (t *mpiMessages) library() (gpu.Library, bool) { return t.world.Describe(), true }

// split lends the child the staging memory, which is free between calls.
func (t *mpiMessages) split(ctx context.Context, group *Group, rank int) (*Comm, error) {
	return group.joinMPI(ctx, rank, t.comm.device, t.staging)
}

func (t *mpiMessages) close(context.Context) error {
	if t.comm.parent != nil {
		return nil
	}
	return t.memory.Close()
}

// mpiCollectives uses MPI's own collectives, for one rank in each process.
type mpiCollectives struct{ *mpiMessages }

func (t mpiCollectives) broadcast(ctx context.Context, s *gpu.Stream, dst, src gpu.Buffer, root int) error {
	if t.comm.rank == root {
		place(s, dst, src)
		return t.pipe(ctx, s, []gpu.Buffer{src}, nil, func(_ chunk, out, _ []byte) error { return t.world.Bcast(ctx, out, root) })
	}
	return t.pipe(ctx, s, nil, []gpu.Buffer{dst}, func(_ chunk, _, in []byte) error { return t.world.Bcast(ctx, in, root) })
}

func (t mpiCollectives) allGather(ctx context.Context, s *gpu.Stream, all parts, own gpu.Buffer, filled *gpu.Event) error {
	if all.count == 1 || t.bulky(all) { // MPI refuses to gather a buffer into itself
		return t.mpiMessages.allGather(ctx, s, all, own, filled)
	}
	if filled != nil {
		s.Wait(filled)
	}
	return t.pipe(ctx, s, []gpu.Buffer{own}, all.each(), func(c chunk, out, in []byte) error {
		sizes := make([]int, len(c.in))
		for rank, piece := range c.in {
			sizes[rank] = piece.Len()
		}
		return t.world.Allgatherv(ctx, in, out, sizes)
	})
}

func (t mpiCollectives) allReduce(ctx context.Context, s *gpu.Stream, dst, src gpu.Buffer, r Reduction) error {
	if !t.world.Reduces(r.Type, r.Op) {
		return t.overMessages.allReduce(ctx, s, dst, src, r)
	}
	defer r.finish(s, dst, t.comm.Size())
	return t.pipe(ctx, s, []gpu.Buffer{src}, []gpu.Buffer{dst}, func(_ chunk, out, in []byte) error {
		return t.world.Allreduce(ctx, in, out, r.Type, r.Op)
	})
}

func (t mpiCollectives) reduceScatter(ctx context.Context, s *gpu.Stream, own gpu.Buffer, all parts, r Reduction) error {
	if !t.world.Reduces(r.Type, r.Op) || all.count == 1 || t.bulky(all) {
		return t.mpiMessages.reduceScatter(ctx, s, own, all, r)
	}
	defer r.finish(s, own, t.comm.Size())
	return t.pipe(ctx, s, all.each(), []gpu.Buffer{own}, func(_ chunk, out, in []byte) error {
		return t.world.ReduceScatter(ctx, in, out, r.Type, r.Op)
	})
}
