package atomicfile

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"
)

// stream writes straight into a pipe or a device.
func stream(ctx context.Context, path string, write func(io.Writer) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var file *os.File
	opened := make(chan error, 1)
	go func() { // opening a named pipe waits for a reader, and nothing can interrupt that call
		var err error
		if file, err = os.OpenFile(path, os.O_WRONLY, 0); err == nil {
			context.AfterFunc(ctx, func() { _ = file.Close() }) // which wakes a write that waits for a stalled reader
		}
		opened <- err
	}()
	select {
	case err := <-opened:
		if err != nil {
			return err
		}
		return cmp.Or(fill(ctx, file, write), file.Close())
	case <-ctx.Done():
		return ctx.Err()
	}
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
