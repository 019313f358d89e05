package collective

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/binding/nccl"
	"github.com/matmul/matmul/internal/binding/poll"
	"github.com/matmul/matmul/internal/launch/env"
	"github.com/matmul/matmul/internal/padded"
)

// JoinNCCL joins ranks by NCCL, or by RCCL on AMD GPUs. Each rank of a process needs a GPU of its own.
//
// While a collective is in flight no rank may allocate, free or pin memory, or
// run a kernel or a kind of product for the first time. Those wait for the GPU
// under a lock that other ranks need to start their side of the collective.
//
// Unless the variable is set, JoinNCCL sets NCCL_RUNTIME_CONNECT=0, so that no collective spends time or
// memory on connecting. Two ranks still connect for their first message in each direction.
//
// With NCCL_COMM_BLOCKING=1 a call costs a fraction of the time. But then no context ends
// the wait for other ranks in JoinNCCL, in [Comm.Split] or in a first message.
func (g *Group) JoinNCCL(ctx context.Context, rank int, device *gpu.Device) (*Comm, error) {
	// A trial call would not do: each algorithm has its own connections, and NCCL chooses one by the size.
	env.Default("NCCL_RUNTIME_CONNECT", "0")
	library, err := nccl.Load(device.Backend().Name())
	if err != nil {
		return nil, err
	}
	return g.joinNCCL(ctx, rank, device, library, func() (nccl.Comm, error) {
		id, err := agreeOnID(library, device, rank, 0, func(id []byte) ([][]byte, error) { return g.exchange(ctx, rank, id) })
		if err != nil {
			return nil, err
		}
		return library.Join(ctx, device, id, rank, g.size())
	})
}

// NCCL returns the communicator beneath c, or nil on other transports. Its methods are only for this module, and may change.
func (c *Comm) NCCL() nccl.Comm {
	if t, isNCCL := c.transport.(*ncclTransport); isNCCL {
		return t.comm
	}
	return nil
}

// joinNCCL builds a transport around the communicator that connect makes.
func (g *Group) joinNCCL(ctx context.Context, rank int, device *gpu.Device, library nccl.Library, connect func() (nccl.Comm, error)) (*Comm, error) {
	t := &ncclTransport{rank: rank, group: g, nccl: library, description: library.Describe()}
	err := t.prepare(ctx, device)
	if err == nil {
		t.comm, err = connect()
	}
	if err != nil {
		return nil, errors.Join(err, t.free())
	}
	t.owner.transport = t
	return t.owner, nil
}

type ncclTransport struct {
	rank        int
	group       *Group
	owner       *Comm
	nccl        nccl.Library
	description gpu.Library
	comm        nccl.Comm
	// tokens has a byte for each rank; gathering them is the barrier.
	tokens gpu.Buffer
	// buffer is set where NCCL is the only link between processes.
	buffer *exchangeBuffer
}

// prepare gets all but NCCL's communicator.
func (t *ncclTransport) prepare(ctx context.Context, device *gpu.Device) (err error) {
	g := t.group
	if t.tokens, err = device.Alloc(g.size()); err != nil {
		return err
	}
	if g.spans() && g.mpi == nil {
		t.buffer = new(exchangeBuffer)
		if err := t.buffer.open(device, g.size()); err != nil {
			return err
		}
	}
	var devices []*gpu.Device
	if t.owner, devices, err = g.join(ctx, t.rank, device); err != nil {
		return err
	}
	for seat, peer := range devices {
		if rank := g.ranksOf[g.process][seat]; rank != t.rank && peer.Index() == device.Index() {
			return fmt.Errorf("%s can't join ranks %d and %d, which share a GPU", t.description.Name, t.rank, rank)
		}
	}
	return nil
}

// agreeOnID has the leader make an ID, and passes it to the others by an exchange.
func agreeOnID(library nccl.Library, device *gpu.Device, rank, leader int, exchange func([]byte) ([][]byte, error)) (nccl.ID, error) {
	var message []byte
	if rank == leader {
		id, err := library.NewID(device)
		if err != nil {
			return nccl.ID{}, err
		}
		message = id[:]
	}
	messages, err := exchange(message)
	if err != nil {
		return nccl.ID{}, err
	}
	if len(messages) <= leader || len(messages[leader]) != len(nccl.ID{}) {
		return nccl.ID{}, fmt.Errorf("the first rank sent no ID for %s", library.Describe().Name)
	}
	return nccl.ID(messages[leader]), nil
}

// split makes a communicator from a new ID if the library is too old to split one.
func (t *ncclTransport) split(ctx context.Context, group *Group, rank int) (*Comm, error) {
	device := t.owner.device
	leader := slices.IndexFunc(t.group.members, func(m member) bool { return m.name == group.name(0) })
	return group.joinNCCL(ctx, rank, device, t.nccl, func() (nccl.Comm, error) {
		if child, err := t.comm.Split(ctx, leader, rank); !errors.Is(err, errors.ErrUnsupported) {
			return child, err
		}
		_ = os.Unsetenv("NCCL_COMM_ID") // it would give every new ID the same address
		id, err := agreeOnID(t.nccl, device, t.rank, leader, func(id []byte) ([][]byte, error) { return t.exchange(ctx, id) })
		if err != nil {
			return nil, err
		}
		return t.nccl.Join(ctx, device, id, rank, group.size())
	})
}

// loadReduction has nothing to get, since NCCL brings its own kernels and memory.
func (*ncclTransport) loadReduction(*gpu.Stream, int, Reduction) error { return nil }

func (t *ncclTransport) queue(ctx context.Context, s *gpu.Stream, call nccl.Call) error {
	if err := s.Err(); err != nil {
		return err
	}
	t.add(call)
	return t.comm.Queue(ctx, s)
}

// add leaves out a call that would move no bytes.
func (t *ncclTransport) add(call nccl.Call) {
	if call.Bytes > 0 {
		t.comm.Add(call)
	}
}

func send(data gpu.Buffer, to int) nccl.Call {
	return nccl.Call{Kind: nccl.Send, Src: data, Bytes: data.Len(), Peer: to}
}

func receive(data gpu.Buffer, from int) nccl.Call {
	return nccl.Call{Kind: nccl.Recv, Dst: data, Bytes: data.Len(), Peer: from}
}

func gatherAll(all, own gpu.Buffer) nccl.Call {
	return nccl.Call{Kind: nccl.AllGather, Dst: all, Src: own, Bytes: own.Len()}
}

func (t *ncclTransport) broadcast(ctx context.Context, s *gpu.Stream, dst, src gpu.Buffer, root int) error {
	return t.queue(ctx, s, nccl.Call{Kind: nccl.Broadcast, Dst: dst, Src: src, Bytes: dst.Len(), Peer: root})
}

func (t *ncclTransport) allGather(ctx context.Context, s *gpu.Stream, all parts, own gpu.Buffer, filled *gpu.Event) (err error) {
	var scratch gpu.Buffer
	if !all.equal() {
		if scratch, err = t.borrow(ctx, s, padded.Scratch(all.count, padded.Largest(all.each()))); err != nil {
			return err
		}
	}
	if filled != nil {
		s.Wait(filled)
	}
	gather := func(all, own gpu.Buffer) error { return t.queue(ctx, s, gatherAll(all, own)) }
	if all.equal() {
		return gather(all.whole, own)
	}
	return padded.AllGather(s, t.rank, all.each(), scratch, gather)
}

// borrow may allocate, which is safe only once all ranks of the process have launched their earlier calls, and until one launches its next.
func (t *ncclTransport) borrow(ctx context.Context, s *gpu.Stream, size int) (gpu.Buffer, error) {
	if _, err := t.group.meet(ctx, t.rank, nil); err != nil {
		return gpu.Buffer{}, err
	}
	scratch, err := t.owner.borrow(s, size)
	if err == nil {
		_, err = t.group.meet(ctx, t.rank, nil)
	}
	return scratch, err
}

func (t *ncclTransport) allReduce(ctx context.Context, s *gpu.Stream, dst, src gpu.Buffer, r Reduction) error {
	return t.queue(ctx, s, nccl.Call{Kind: nccl.AllReduce, Dst: dst, Src: src, Bytes: dst.Len(), Reduction: nccl.Reduction(r)})
}

func (t *ncclTransport) reduceScatter(ctx context.Context, s *gpu.Stream, own gpu.Buffer, all parts, r Reduction) error {
	return t.queue(ctx, s, nccl.Call{Kind: nccl.ReduceScatter, Dst: own, Src: all.whole, Bytes: own.Len(), Reduction: nccl.Reduction(r)})
}

func (t *ncclTransport) reduce(ctx context.Context, s *gpu.Stream, dst, src gpu.Buffer, root int, r Reduction) error {
	return t.queue(ctx, s, nccl.Call{Kind: nccl.Reduce, Dst: dst, Src: src, Bytes: src.Len(), Peer: root, Reduction: nccl.Reduction(r)})
}

func (t *ncclTransport) allToAll(ctx context.Context, s *gpu.Stream, dst, src parts) error {
	if t.nccl.HasPersonalised() && src.count > 1 { // RCCL's own hangs on one GPU in versions 2.27 and 2.28
		return t.queue(ctx, s, nccl.Call{Kind: nccl.AllToAll, Dst: dst.whole, Src: src.whole, Bytes: src.of(0).Len()})
	}
	t.addForEach(send, src, t.rank)
	t.addForEach(receive, dst, t.rank)
	return t.comm.Queue(ctx, s)
}

func (t *ncclTransport) gather(ctx context.Context, s *gpu.Stream, all parts, own gpu.Buffer, root int) error {
	if t.nccl.HasPersonalised() {
		return t.queue(ctx, s, nccl.Call{Kind: nccl.Gather, Dst: all.whole, Src: own, Bytes: own.Len(), Peer: root})
	}
	t.add(send(own, root))
	t.addForEach(receive, all, root)
	return t.comm.Queue(ctx, s)
}

func (t *ncclTransport) scatter(ctx context.Context, s *gpu.Stream, own gpu.Buffer, all parts, root int) error {
	if t.nccl.HasPersonalised() {
		return t.queue(ctx, s, nccl.Call{Kind: nccl.Scatter, Dst: own, Src: all.whole, Bytes: own.Len(), Peer: root})
	}
	t.addForEach(send, all, root)
	t.add(receive(own, root))
	return t.comm.Queue(ctx, s)
}

// addForEach adds a message for each rank's part, if this rank is the root.
func (t *ncclTransport) addForEach(message func(data gpu.Buffer, peer int) nccl.Call, all parts, root int) {
	for rank := 0; rank < all.count && t.rank == root; rank++ {
		t.add(message(all.of(rank), rank))
	}
}

func (t *ncclTransport) sendRecv(ctx context.Context, s *gpu.Stream, out gpu.Buffer, to int, in gpu.Buffer, from int) error {
	t.add(send(out, to))
	t.add(receive(in, from))
	return t.comm.Queue(ctx, s)
}

func (t *ncclTransport) barrier(ctx context.Context, s *gpu.Stream) error {
	return t.queue(ctx, s, gatherAll(t.tokens, t.tokens.Slice(t.rank, t.rank+1)))
}

func (t *ncclTransport) exchange(ctx context.Context, message []byte) ([][]byte, error) {
	if t.buffer == nil {
		return t.group.exchange(ctx, t.rank, message)
	}
	// Ranks use an exchange to say that they have finished allocating. So wait until all ranks of this process have, before
	// launching the exchange's kernel.
	if _, err := t.group.meet(ctx, t.rank, nil); err != nil {
		return nil, err
	}
	return t.buffer.exchange(ctx, t, message)
}

// pollWatching waits for done, or for queued work to fail on one of comms, which use NCCL.
func pollWatching(ctx context.Context, done func() (bool, error), comms ...*Comm) error {
	return poll.Until(ctx, func() (bool, error) {
		idle, err := done()
		if err != nil {
			return false, err
		}
		for _, c := range comms {
			if err := c.transport.(*ncclTransport).comm.Err(); err != nil {
				return false, c.locate(err)
			}
		}
		return idle, nil
	})
}

func (t *ncclTransport) library() (gpu.Library, bool) { return t.description, true }

func (t *ncclTransport) abort() error { return t.comm.Abort() }

func (t *ncclTransport) close(ctx context.Context) error {
	err := t.comm.Close(ctx)
	if t.buffer != nil && t.buffer.stream != nil {
		err = errors.Join(err, gpu.Drain(ctx, t.buffer.stream))
	}
	return errors.Join(err, t.free())
}

func (t *ncclTransport) free() error {
	err := t.tokens.Close()
	if t.buffer != nil {
		err = errors.Join(err, t.buffer.close())
	}
	return err
}
