package gemm

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/matmul/matmul/gpu"
)

// times is what all ranks measured from their started events. Clocks of
// different GPUs can't be compared, so a barrier makes the start common.
type times struct {
	longest time.Duration   // until the ended event
	middle  []time.Duration // until an event on the way, for each rank
	wall    time.Duration   // on rank 0's host, so that all ranks decide alike by it
}

func (w *worker) shareTimes(ctx context.Context, middle *gpu.Event, wall time.Duration) (times, error) {
	message := binary.LittleEndian.AppendUint64(nil, uint64(wall))
	for _, event := range []*gpu.Event{middle, w.ended} {
		elapsed, err := event.Since(w.started)
		if err != nil {
			return times{}, err
		}
		message = binary.LittleEndian.AppendUint64(message, uint64(elapsed))
	}
	messages, err := w.comm.Exchange(ctx, message)
	if err != nil {
		return times{}, err
	}
	field := func(message []byte, index int) time.Duration {
		return time.Duration(binary.LittleEndian.Uint64(message[8*index:]))
	}
	all := times{wall: field(messages[0], 0)}
	for _, message := range messages {
		all.middle, all.longest = append(all.middle, field(message, 1)), max(all.longest, field(message, 2))
	}
	return all, nil
}

// timeTransfer queues a transfer twice and times the second, from a common
// start until the last rank is done. The first touches pages and connects peers.
func (w *worker) timeTransfer(ctx context.Context, result *Transfer, bytes int, queue func(*gpu.Stream) error) error {
	stream := w.rank.Transfer()
	for _, event := range []*gpu.Event{w.started, w.ended} {
		if err := queue(stream); err != nil {
			return err
		}
		if err := w.comm.Barrier(ctx, stream); err != nil {
			return err
		}
		stream.Record(event)
	}
	if err := w.comm.Sync(ctx, stream); err != nil {
		return err
	}
	times, err := w.shareTimes(ctx, w.ended, 0)
	if err == nil && w.records() && bytes > 0 {
		*result = Transfer{Bytes: int64(bytes), Time: times.longest}
	}
	return err
}
