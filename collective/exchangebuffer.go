package collective

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/binding/nccl"
	"github.com/matmul/matmul/internal/host/mem"
)

const (
	// The header has a message's length, the checksum of that length, and the checksum of the message. The checksums are
	// needed since it crosses links that may be under test.
	headerSize = 12
	// firstSlot carries the header, and all of a short message.
	firstSlot = 64
	laterSlot = 8 << 10
)

// exchangeBuffer exchanges host messages through the GPUs, with a slot for each rank.
type exchangeBuffer struct {
	stream *gpu.Stream
	device gpu.Buffer
	host   gpu.Pinned
}

func (b *exchangeBuffer) open(device *gpu.Device, ranks int) (err error) {
	if b.stream, err = device.NewStream(); err != nil {
		return err
	}
	if b.device, err = device.Alloc(ranks * laterSlot); err != nil {
		return err
	}
	b.host, err = device.Pin(mem.Alloc(ranks * laterSlot))
	return err
}

func (b *exchangeBuffer) exchange(ctx context.Context, t *ncclTransport, message []byte) ([][]byte, error) {
	unsent := binary.LittleEndian.AppendUint32(nil, uint32(len(message)))
	unsent = binary.LittleEndian.AppendUint32(unsent, crc32.ChecksumIEEE(unsent))
	unsent = append(binary.LittleEndian.AppendUint32(unsent, crc32.ChecksumIEEE(message)), message...)
	received := make([][]byte, t.group.size())
	end := func(received []byte) int { return headerSize + int(binary.LittleEndian.Uint32(received)) }
	for slot := firstSlot; ; slot = laterSlot {
		host, device := b.host.Slice(0, len(received)*slot), b.device.Slice(0, len(received)*slot)
		own := device.Slice(t.rank*slot, (t.rank+1)*slot)
		unsent = unsent[copy(host.Bytes()[:slot], unsent):]
		b.stream.Upload(own, host.Slice(0, slot))
		if err := t.queue(ctx, b.stream, slot, func(calls nccl.Calls) { calls.AllGather(device, own) }); err != nil {
			return nil, err
		}
		b.stream.Download(host, device)
		if err := syncWatching(ctx, b.stream, t.owner); err != nil {
			return nil, err
		}
		for rank := range received {
			received[rank] = append(received[rank], host.Bytes()[rank*slot:][:slot]...)
			if r := received[rank]; !intact(r[:4], r[4:]) || len(r) >= end(r) && !intact(r[headerSize:end(r)], r[8:]) {
				return nil, fmt.Errorf("rank %d's message arrived changed, so a link or a GPU on its way is faulty", t.group.name(rank))
			}
		}
		if !slices.ContainsFunc(received, func(r []byte) bool { return len(r) < end(r) }) {
			break
		}
	}
	for rank, r := range received {
		received[rank] = r[headerSize:end(r)]
	}
	return received, nil
}

func intact(data, checksum []byte) bool {
	return crc32.ChecksumIEEE(data) == binary.LittleEndian.Uint32(checksum)
}

func (b *exchangeBuffer) close() error {
	err := errors.Join(b.device.Close(), b.host.Close())
	if b.stream != nil {
		err = errors.Join(err, b.stream.Close())
	}
	return err
}
