package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// temps is the temporary files that exist.
var temps = struct {
	sync.Mutex
	files     map[*os.File]struct{}
	abandoned bool
}{files: map[*os.File]struct{}{}}

// begin makes an empty file beside the one that path leads to, with its permissions. One that is shared needs a name.
func begin(path string, shared bool) (*File, error) {
	existing, err := checkTarget(path)
	if err != nil {
		return nil, err
	}
	f, mode := &File{path: path, target: FollowLinks(path)}, fs.FileMode(0o666)
	if existing != nil {
		mode = existing.Mode().Perm()
	}
	folder, _ := filepath.Split(f.target)
	name := folder + ".matmul-" + rand.Text() + ".tmp"
	f.unnamed = !shared && f.open(func() (*os.File, error) { return createUnnamed(name, mode) }) == nil
	if !f.unnamed {
		err = f.open(func() (*os.File, error) { return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode) })
	}
	if err != nil {
		return nil, fmt.Errorf("folder %s: %w", filepath.Clean(folder), withoutPath(err))
	}
	if existing != nil {
		_ = f.temp.Chmod(mode) // undoes the umask, on file systems that have modes
	}
	return f, nil
}

// open takes the temporary file from a function, and keeps track of it.
func (f *File) open(open func() (*os.File, error)) (err error) {
	temps.Lock()
	defer temps.Unlock()
	if temps.abandoned {
		return errors.New("the program is exiting")
	}
	if f.temp, err = open(); err == nil {
		temps.files[f.temp] = struct{}{}
	}
	return err
}

// Unlink removes the file's temporary name, so that it can't be committed or left behind. Writes under way don't fail.
func (f *File) Unlink() { _ = os.Remove(f.temp.Name()) }

// Discard removes the file, unless it has been committed. Any process that has it may do so, as its creator may have died.
func (f *File) Discard() {
	remove(f.temp)
	temps.Lock()
	defer temps.Unlock()
	delete(temps.files, f.temp)
}

func remove(temp *os.File) {
	_ = temp.Close()
	_ = os.Remove(temp.Name())
}

// Abandon removes the temporary files of the writes under way, and fails those and all later ones.
// It is for a program that exits without waiting for them.
func Abandon() {
	temps.Lock()
	defer temps.Unlock()
	temps.abandoned = true
	for temp := range temps.files {
		remove(temp)
	}
}
