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
	file, err := openStream(ctx, path)
	if err != nil {
		return err
	}
	// Closing wakes a write that waits for a stalled reader.
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	return cmp.Or(fill(ctx, file, write), file.Close())
}

// openStream gives up when ctx ends: opening a named pipe waits for a reader,
// and nothing can interrupt that call.
func openStream(ctx context.Context, path string) (*os.File, error) {
	type result struct {
		file *os.File
		err  error
	}
	opened := make(chan result)
	go func() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		select {
		case opened <- result{file, err}:
		case <-ctx.Done():
			if err == nil {
				_ = file.Close()
			}
		}
	}()
	select {
	case got := <-opened:
		return got.file, got.err
	case <-ctx.Done():
		return nil, ctx.Err()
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
