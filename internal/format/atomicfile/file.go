package atomicfile

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/matmul/matmul/internal/host/disk"
)

// ErrStream is why a pipe or a device can't be a [File].
var ErrStream = errors.New("it is a pipe or a device")

// File is a file of known size that is written in any order, perhaps by several processes, and then appears whole.
// Each process must call [File.Discard] in the end.
type File struct {
	path string
	to   target
	temp *os.File
	// unnamed says that temp has yet to get its name, so that not even a process that is killed leaves it behind.
	unnamed bool
}

// Create begins a file that will replace the one at path, as [Write] does, and reserves its room.
// Other processes can [Join] it if it is shared.
func Create(path string, size int64, shared bool) (*File, error) {
	to, err := findTarget(path)
	if err != nil {
		return nil, naming(path, err)
	}
	if to.isStream() {
		return nil, naming(path, ErrStream)
	}
	f := &File{path: path, to: to}
	if !shared {
		f.temp, err = to.createBy(createUnnamed)
		f.unnamed = err == nil
	}
	if !f.unnamed {
		if f.temp, err = to.createTemp(); err != nil {
			return nil, naming(path, err)
		}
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

// Invitation is what another process needs to [Join] a file.
type Invitation struct {
	// Path is the file's, for errors. Temp is the temporary file's, whose name is random.
	Path, Temp string
	Place      disk.Place
}

// Invite returns the invitation to a shared file.
func (f *File) Invite() Invitation {
	temp := f.temp.Name()
	if folder, err := os.Getwd(); err == nil && !filepath.IsAbs(temp) {
		temp = folder + string(filepath.Separator) + temp
	}
	return Invitation{f.path, temp, disk.Identify(f.temp).Place}
}

// Join opens the file that another process has created. It looks where that has it, and beside path, which may be
// empty. It returns nil unless it finds the very same file: writes to a copy, as in a container's overlay, would be lost.
func Join(in Invitation, path string) *File {
	folder, _ := filepath.Split(FollowLinks(path))
	for _, name := range []string{in.Temp, folder + filepath.Base(in.Temp)} {
		temp, err := openTemp(func() (*os.File, error) {
			// Looking first keeps an overlay from making its copy.
			if !isAt(name, in.Place) {
				return nil, os.ErrNotExist
			}
			temp, err := os.OpenFile(name, os.O_WRONLY, 0)
			if err == nil && disk.ShareWrites(temp) != nil {
				return nil, errors.Join(errors.ErrUnsupported, temp.Close())
			}
			return temp, err
		})
		if err == nil {
			return &File{path: in.Path, temp: temp}
		}
	}
	return nil
}

func isAt(path string, place disk.Place) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // nothing was written
	return disk.Identify(file).Place.Is(place)
}

// WriteAt implements [io.WriterAt].
func (f *File) WriteAt(data []byte, offset int64) (int, error) {
	n, err := f.temp.WriteAt(data, offset)
	return n, naming(f.path, withoutPath(err))
}

// Flush ends the writing of a process that has joined. All must have flushed before the commit.
func (f *File) Flush() error { return naming(f.path, flush(f.temp)) }

// Commit makes the file appear. It is for the process that created it. If ctx has ended, the error is its cause.
func (f *File) Commit(ctx context.Context) (err error) {
	if f.unnamed {
		if err = withoutPath(f.temp.Sync()); err == nil { // the long wait comes before it has a name
			err = giveName(f.temp)
		}
	}
	if err == nil {
		err = f.to.commit(ctx, f.temp)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return naming(f.path, err)
}

// Unlink removes the file's temporary name, so that it can't be committed or left behind. Writes under way don't fail.
func (f *File) Unlink() { _ = os.Remove(f.temp.Name()) }

// Discard removes the file, unless it has been committed. Any process that has it may do so, as its creator may have died.
func (f *File) Discard() { discard(f.temp) }
