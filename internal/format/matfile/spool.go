package matfile

import (
	"context"

	"github.com/matmul/matmul/internal/format/scratch"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/matrix"
)

// Array returns where the elements lie in [File.Opened], if they can be read there in any order.
func (f *File) Array() (_ Array, direct bool) { return f.array, f.direct }

// Verify is for a caller that reads [File.Array] itself. If the array has a checksum, it reads all of it to compare that.
func (f *File) Verify(ctx context.Context) error { return f.consume(ctx, f.verify) }

// Blocks lets any goroutine read the elements in any order, for rounding to t. Unless there is a [File.Array], the first call
// copies them to scratch space, so they needn't fit in memory.
func (f *File) Blocks(ctx context.Context, t matrix.Type) (Array, BlockReader, error) {
	if f.direct {
		return f.array, f.array.In(f.Opened()), nil
	}
	f.spooling.Do(func() {
		f.roundsTo(t)
		f.spoolErr = f.consume(ctx, func() error { return f.spool(ctx, t) })
	})
	return f.array, f.next, f.spoolErr
}

// spool copies the elements to scratch space, and makes f an unread file of that copy.
func (f *File) spool(ctx context.Context, t matrix.Type) (err error) {
	if f.terms > maxWaiting { // too many to keep in memory, so the copy must hold their sums
		t = matrix.F64
	}
	copied, asStored := Plain(t, f.Rows, f.Cols), f.next != nil && f.array.Transposed == f.Transposed
	if asStored {
		copied = f.array
		copied.Offset = 0
	}
	if f.space, err = scratch.New(copied.Bytes()); err != nil {
		return err
	}
	if asStored {
		err = f.copyTo(ctx, copied)
	} else {
		err = f.space.Edit(func(data []byte) error { return f.fill(ctx, data, t) })
	}
	if err == nil {
		f.array, f.next, f.verify = copied, copied.In(f.space), func() error { return nil }
		f.fill, f.read = f.fillFromArray, false
	}
	return err
}

func (f *File) copyTo(ctx context.Context, copied Array) error {
	var buffer []byte
	return f.readAll(ctx, chunkSize, func(b grid.Block) error {
		raw := resize(&buffer, b.Len()*copied.Size)
		if err := f.next(b, raw); err != nil {
			return err
		}
		return copied.WriteBlock(f.space, b, raw)
	})
}
