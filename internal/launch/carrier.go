package launch

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/launch/rpc"
)

const (
	// A frame is what a link carries in one round. Its header has the length of its data, the checksum of that length, and
	// the checksum of the data. The checksums are needed since it crosses GPUs and links that may be under test.
	frameSize, frameHeader = 2 << 20, 12
	// frameStart is the part that is always sent. It has the header, and all of a short frame.
	frameStart = 4 << 10
)

// carrier is the memory through which a process's first rank sends remote calls. Each half has room for a frame.
type carrier struct {
	// connected is set on every rank.
	connected bool
	host      gpu.Pinned
	device    gpu.Buffer
}

// ConnectPeers gets what remote calls need: 4 MiB on the first device of each process, and NCCL's connections.
// The first call between processes does so too, but a workload that will fill the devices calls this before it reads their free memory.
func (w *World) ConnectPeers(ctx context.Context) error {
	if w.process.Count == 1 || w.ranks[0].carrier.connected {
		return w.stopped()
	}
	return w.runOnRanks(ctx, func(ctx context.Context, r *Rank) error {
		var idle *rpc.Router
		if r == w.ranks[0] {
			idle = w.peers.Route(ctx)
			defer idle.Close()
		}
		return r.carry(ctx, idle, func(int) int { return 0 })
	})
}

// carry sends a frame over each link in turn, so a short message reaches any process in one round.
// All ranks call it, those without a router only to keep still while the first allocates.
func (r *Rank) carry(ctx context.Context, router *rpc.Router, firstOpen func(process int) int) error {
	if err := r.openCarrier(ctx, router != nil); err != nil || router == nil {
		return err
	}
	out, in := r.carrier.host.Bytes()[:frameSize], r.carrier.host.Bytes()[frameSize:]
	for link := range router.Links() {
		to, from := router.Neighbours(link)
		sending := 0
		if link >= firstOpen(to) {
			sending = router.Read(link, out[frameHeader:])
		}
		seal(out, sending)
		if err := r.swap(ctx, 0, frameStart, to, frameStart, from); err != nil {
			return err
		}
		arriving := int(binary.LittleEndian.Uint32(in))
		if !intact(in[:4], in[4:]) || arriving > frameSize-frameHeader {
			return r.changedOnTheWay(from)
		}
		if err := r.swap(ctx, frameStart, frameHeader+sending, to, frameHeader+arriving, from); err != nil {
			return err
		}
		data := in[frameHeader:][:arriving]
		if !intact(data, in[8:]) {
			return r.changedOnTheWay(from)
		}
		router.Write(link, data)
	}
	return nil
}

func seal(frame []byte, length int) {
	binary.LittleEndian.PutUint32(frame, uint32(length))
	binary.LittleEndian.PutUint32(frame[4:], crc32.ChecksumIEEE(frame[:4]))
	binary.LittleEndian.PutUint32(frame[8:], crc32.ChecksumIEEE(frame[frameHeader:][:length]))
}

func intact(data, checksum []byte) bool {
	return crc32.ChecksumIEEE(data) == binary.LittleEndian.Uint32(checksum)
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

// openCarrier allocates between two exchanges, when no rank has a collective in flight.
func (r *Rank) openCarrier(ctx context.Context, first bool) (err error) {
	c := &r.carrier
	if c.connected {
		return nil
	}
	if err := r.Sync(ctx); err != nil {
		return err
	}
	if err := r.Ready(ctx); err != nil {
		return err
	}
	if first {
		if c.device, err = r.Device().Alloc(2 * frameSize); err != nil {
			return err
		}
		if c.host, err = r.Device().Pin(mem.Alloc(2 * frameSize)); err != nil {
			return err
		}
	}
	c.connected = true
	return r.Ready(ctx)
}

func (c *carrier) close() error { return errors.Join(c.device.Close(), c.host.Close()) }
