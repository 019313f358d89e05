package collective

import (
	"context"
	"errors"
	"fmt"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/nccl"
)

// JoinNCCL joins ranks by NCCL, or by RCCL on AMD GPUs. Each rank needs a GPU of its own.
//
// While a collective is in flight no rank may allocate, free or pin memory, or
// run a kind of product for the first time. Those wait for the GPU under a lock
// that other ranks need to start their side of the collective.
func (g *Group) JoinNCCL(ctx context.Context, rank int, device *gpu.Device) (*Comm, error) {
	library, err := nccl.Load(device.Backend().Name())
	if err != nil {
		return nil, err
	}
	t := &ncclTransport{rank: rank, description: library.Describe()}
	if t.tokens, err = device.Alloc(g.size); err != nil {
		return nil, err
	}
	comm, err := t.connect(ctx, g, library, device)
	if err != nil {
		return nil, errors.Join(err, t.tokens.Close())
	}
	return comm, nil
}

type ncclTransport struct {
	rank        int
	description gpu.Library
	comm        nccl.Comm
	// tokens has a byte for each rank; gathering them is the barrier.
	tokens gpu.Buffer
}

func (t *ncclTransport) connect(ctx context.Context, g *Group, library nccl.Library, device *gpu.Device) (*Comm, error) {
	comm, devices, err := g.join(ctx, t.rank, device)
	if err != nil {
		return nil, err
	}
	for rank, peer := range devices {
		if rank != t.rank && peer.Index() == device.Index() {
			return nil, fmt.Errorf("%s can't join ranks %d and %d, which share a GPU", t.description.Name, t.rank, rank)
		}
	}
	var id nccl.ID
	if t.rank == 0 {
		if id, err = library.NewID(device); err != nil {
			return nil, err
		}
	}
	ids, err := comm.Exchange(ctx, id[:])
	if err != nil {
		return nil, err
	}
	t.comm, err = library.Join(ctx, device, nccl.ID(ids[0]), t.rank, g.size)
	comm.transport = t
	return comm, err
}

func (t *ncclTransport) broadcast(ctx context.Context, s *gpu.Stream, data gpu.Buffer, root int) error {
	if data.Len() == 0 {
		return nil
	}
	return t.comm.Queue(ctx, s, func(calls nccl.Calls) { calls.Broadcast(data.Address(), data.Len(), root) })
}

// allGather sends unequal parts as a group of broadcasts, since NCCL's own needs equal ones.
func (t *ncclTransport) allGather(ctx context.Context, s *gpu.Stream, all parts, filled *gpu.Event) error {
	if filled != nil {
		s.Wait(filled)
	}
	if err := s.Err(); err != nil || all.whole.Len() == 0 {
		return err
	}
	return t.comm.Queue(ctx, s, func(calls nccl.Calls) {
		if own := all.of(t.rank); all.equal() {
			calls.AllGather(all.whole.Address(), own.Address(), own.Len())
			return
		}
		for root := range all.count() {
			if part := all.of(root); part.Len() > 0 {
				calls.Broadcast(part.Address(), part.Len(), root)
			}
		}
	})
}

func (t *ncclTransport) barrier(ctx context.Context, s *gpu.Stream) error {
	own := t.tokens.Slice(t.rank, t.rank+1)
	return t.comm.Queue(ctx, s, func(calls nccl.Calls) { calls.AllGather(t.tokens.Address(), own.Address(), 1) })
}

func (t *ncclTransport) failure() error { return t.comm.Err() }

func (t *ncclTransport) library() (gpu.Library, bool) { return t.description, true }

func (t *ncclTransport) abort() error { return t.comm.Abort() }

func (t *ncclTransport) close(ctx context.Context) error {
	return errors.Join(t.comm.Close(ctx), t.tokens.Close())
}
