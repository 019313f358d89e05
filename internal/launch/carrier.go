package launch

import (
	"context"
	"errors"
	"fmt"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/frame"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/launch/rpc"
)

const (
	// frameSize is the most that a link carries in one round.
	frameSize = 1 << 20
	// frameStart is the part that is always sent. It has the header, and all of a short frame.
	frameStart = 4 << 10
)

// carrier is the memory through which a process's first rank sends remote calls. Each half has room for a frame.
type carrier struct {
	host   gpu.Pinned
	device gpu.Buffer
}

func (c *carrier) open(device *gpu.Device) (err error) {
	if c.device, err = device.Alloc(2 * frameSize); err != nil {
		return err
	}
	c.host, err = device.Pin(mem.Alloc(2 * frameSize))
	return err
}

func (c *carrier) close() error { return errors.Join(c.device.Close(), c.host.Close()) }

// ConnectPeers is [World.Connect] for remote calls. Without it NCCL connects at the first call between processes,
// so a workload that will fill the devices calls this before it reads their free memory.
func (w *World) ConnectPeers(ctx context.Context) error {
	if w.config.Comm != "nccl" || w.process.Count == 1 {
		return nil
	}
	return w.runOnRanks(ctx, w.config.Timeout, func(ctx context.Context, r *Rank) error {
		if r != w.ranks[0] {
			return nil
		}
		idle := w.peers.Route(ctx)
		defer idle.Close()
		return r.carry(ctx, idle, func(int) int { return 0 })
	})
}

// carry sends a frame over each link in turn, so a short message reaches any process in one round.
func (r *Rank) carry(ctx context.Context, router *rpc.Router, firstOpen func(process int) int) error {
	out, in := r.carrier.host.Bytes()[:frameSize], r.carrier.host.Bytes()[frameSize:]
	for link := range router.Links() {
		to, from := router.Neighbours(link)
		sending := frame.Header
		if link >= firstOpen(to) {
			sending += router.Read(link, out[frame.Header:])
		}
		frame.Seal(out[:sending])
		if err := r.swap(ctx, 0, frameStart, to, frameStart, from); err != nil {
			return err
		}
		arriving := frame.Size(in)
		if !frame.Intact(in[:frame.Header]) || arriving > frameSize {
			return r.changedOnTheWay(from)
		}
		if err := r.swap(ctx, frameStart, sending, to, arriving, from); err != nil {
			return err
		}
		if !frame.Intact(in) {
			return r.changedOnTheWay(from)
		}
		router.Write(link, in[frame.Header:arriving])
	}
	return nil
}

func (r *Rank) changedOnTheWay(from int) error {
	return fmt.Errorf("a message from %s arrived changed, so one of their GPUs or the link between them is faulty", r.world.nameOf(from))
}

// swap sends bytes [start, outEnd) of the outgoing frame to one process, and gets [start, inEnd) of the incoming one from another.
func (r *Rank) swap(ctx context.Context, start, outEnd, to, inEnd, from int) error {
	c, each := &r.carrier, len(r.world.ranks)
	outEnd, inStart, inEnd := max(start, outEnd), frameSize+start, frameSize+max(start, inEnd)
	out, in := c.device.Slice(start, outEnd), c.device.Slice(inStart, inEnd)
	if out.Len()+in.Len() == 0 {
		return nil
	}
	r.transfer.Upload(out, c.host.Slice(start, outEnd))
	if err := r.Comm().SendRecv(ctx, r.transfer, out, to*each, in, from*each); err != nil {
		return err
	}
	r.transfer.Download(c.host.Slice(inStart, inEnd), in)
	return r.Comm().Sync(ctx, r.transfer)
}
