// Package atomicfile writes a file whole or not at all.
package atomicfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/matmul/matmul/internal/host/disk"
)

// ErrStream is why a pipe or a device can't be a [File].
var ErrStream = errors.New("it is a pipe or a device")

// File is a temporary file that is written in any order, perhaps by several processes, and then takes its target's place.
// Each process must call [File.Discard] in the end.
type File struct {
	// path is the user's name for the target, which is where its links lead.
	path, target string
	temp         *os.File
	// unnamed says that temp has yet to get its name, so that not even a process that is killed leaves it behind.
	unnamed bool
}

// Check reports what would keep [Write] from writing path, so that a caller
// can refuse before it does the work. It leaves nothing behind.
func Check(path string) error {
	f, err := begin(path, false)
	if err == nil {
		f.Discard()
	} else if errors.Is(err, ErrStream) {
		return nil
	}
	return naming(path, err)
}

// Write replaces the file at path, or the one that it links to, with what
// write produces. The writer is buffered, and fails once ctx ends. After an
// error an earlier file is untouched; if ctx ended, the error is its cause.
//
// A replaced file keeps its permissions. A pipe or a device can't be replaced,
// so it receives the data as it is written. Nor can a mount point, into which
// the complete data is copied.
func Write(ctx context.Context, path string, write func(io.Writer) error) error {
	f, err := begin(path, false)
	if errors.Is(err, ErrStream) {
		err = stream(ctx, path, write)
	} else if err == nil {
		defer f.Discard()
		if err = fill(ctx, f.temp, write); err == nil {
			return f.Commit(ctx)
		}
	}
	return failure(ctx, path, err)
}

// Create begins a file of the given size that will replace the one at path, as [Write] does, and reserves its room.
// Other processes can [Join] it if it is shared.
func Create(path string, size int64, shared bool) (*File, error) {
	f, err := begin(path, shared)
	if err != nil {
		return nil, naming(path, err)
	}
	if err = disk.Reserve(f.temp, size); err == nil && shared {
		err = disk.ShareWrites(f.temp)
	}
	if err != nil {
		f.Discard()
		return nil, naming(path, err)
	}
	return f, nil
}

// WriteAt implements [io.WriterAt].
func (f *File) WriteAt(data []byte, offset int64) (int, error) {
	n, err := f.temp.WriteAt(data, offset)
	return n, naming(f.path, err)
}

// Commit makes the file appear. It is for the process that created it. If ctx has ended, the error is its cause.
func (f *File) Commit(ctx context.Context) error {
	err := f.temp.Sync()
	if err == nil && f.unnamed { // only now, after the long wait
		err = giveName(f.temp)
	}
	if err = cmp.Or(err, f.temp.Close(), ctx.Err()); err == nil {
		err = replace(f.target, f.temp.Name())
	}
	return failure(ctx, f.path, err)
}

// failure is how writing ended, for the user.
func failure(ctx context.Context, path string, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return naming(path, err)
}

func naming(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("can't write %s: %w", path, withoutPath(err))
}

// withoutPath drops the file name from a system error, as it may be the temporary one.
func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	if failed, ok := errors.AsType[*os.LinkError](err); ok {
		return failed.Err
	}
	return err
}
