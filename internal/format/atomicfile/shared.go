package atomicfile

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"github.com/matmul/matmul/internal/host/disk"
)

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
		if !isAt(name, in.Place) { // looking first keeps an overlay from making its copy
			continue
		}
		f := &File{path: in.Path}
		if f.open(func() (*os.File, error) { return openShared(name) }) == nil {
			return f
		}
	}
	return nil
}

func openShared(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil && disk.ShareWrites(file) != nil {
		return nil, errors.Join(errors.ErrUnsupported, file.Close())
	}
	return file, err
}

func isAt(path string, place disk.Place) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // nothing was written
	return disk.Identify(file).Place.Is(place)
}

// Flush ends the writing of a process that has joined. All must have flushed before the commit.
func (f *File) Flush() error { return naming(f.path, cmp.Or(f.temp.Sync(), f.temp.Close())) }
