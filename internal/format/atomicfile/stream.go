package atomicfile

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"

	"github.com/matmul/matmul/internal/binding/poll"
)

// stream writes straight into a pipe or a device.
func stream(ctx context.Context, path string, write func(io.Writer) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var file *os.File
	// Opening a named pipe waits for a reader, and nothing can interrupt that call.
	err := cmp.Or(poll.Call(ctx, func() (err error) {
		if file, err = os.OpenFile(path, os.O_WRONLY, 0); err == nil {
			context.AfterFunc(ctx, func() { _ = file.Close() }) // which wakes a write that waits for a stalled reader
		}
		return err
	}))
	if err != nil {
		return err
	}
	return cmp.Or(fill(ctx, file, write), file.Close())
}

// fill gives write a buffered writer that fails once ctx ends.
func fill(ctx context.Context, file *os.File, write func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(cancelWriter{ctx, file}, 64<<10)
	if err := write(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}

type cancelWriter struct {
	ctx  context.Context
	file *os.File
}

func (w cancelWriter) Write(data []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.file.Write(data)
}
