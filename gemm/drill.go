package gemm

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/matmul/matmul/internal/refusal"
	"github.com/matmul/matmul/launch"
	"github.com/matmul/matmul/matrix"
)

// checkDrill refuses a drill that would change nothing, and so seem to be missed.
func (r *run) checkDrill() error {
	if drill, rank := r.world.Drill(); drill != "" && drill != launch.Hang && r.shape.rows[rank] == 0 {
		return refusal.Newf("can't inject %s into rank %d: it gets none of the %d rows", drill, rank, r.shape.m)
	}
	return nil
}

// drill makes the rank's fault, if it has one, between its product and the gather.
func (w *worker) drill(ctx context.Context) error {
	switch w.rank.Drill() {
	case launch.Flip, launch.NaN:
		return w.corrupt(ctx)
	case launch.Slow:
		w.rank.Compute().Gemm(w.product)
		w.rank.Compute().Gemm(w.product)
	case launch.Hang:
		<-ctx.Done()
		return context.Cause(ctx)
	}
	return nil
}

// corrupt changes an element in the middle of the rank's shard, in device memory.
// It takes the largest of those nearby: in one that is nearly 0, even a high bit
// is worth less than the rounding of its sum.
func (w *worker) corrupt(ctx context.Context) error {
	stream, shard, size := w.rank.Compute(), w.product.C.Buffer, w.shape.typ.Size()
	count := min(shard.Len(), 64<<10) / size
	from := (shard.Len()/size - count) / 2 * size
	nearby, staged := shard.Slice(from, from+count*size), w.staging.Slice(0, count*size)
	stream.Download(staged, nearby)
	if err := stream.Sync(ctx); err != nil {
		return err
	}
	values, err := matrix.New(w.shape.typ, 1, count)
	if err != nil {
		return err
	}
	copy(values.Bytes(), staged.Bytes())

	victim, largest := count/2, 0.0
	for j := range count {
		if magnitude := math.Abs(values.At(0, j)); magnitude > largest && !math.IsInf(magnitude, 0) {
			victim, largest = j, magnitude
		}
	}
	if w.rank.Drill() == launch.NaN {
		values.Set(0, victim, math.NaN())
	} else {
		flipBit(values.Bytes()[victim*size:][:size], w.shape.typ.Precision()-2)
	}
	copy(staged.Bytes(), values.Bytes())
	stream.Upload(nearby, staged)
	return nil
}

func flipBit(element []byte, bit int) {
	at := bit / 8
	if binary.NativeEndian.Uint16([]byte{0, 1}) == 1 {
		at = len(element) - 1 - at
	}
	element[at] ^= 1 << (bit % 8)
}
