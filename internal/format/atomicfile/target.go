package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// maxLinks is Linux's limit on a chain of symbolic links.
const maxLinks = 40

// target is where the data for a path ends up.
type target struct {
	path     string
	existing fs.FileInfo // nil for a new file
}

func findTarget(path string) (target, error) {
	if path == "" {
		return target{}, errors.New("the name is empty")
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return target{}, withoutPath(err)
	case info.IsDir():
		return target{}, errors.New("it is a directory")
	case info.Mode()&fs.ModeSocket != 0:
		return target{}, errors.New("it is a socket")
	case !info.Mode().IsRegular():
		return target{path, info}, nil
	case info.Mode()&0o222 == 0:
		return target{}, errors.New("the file is read-only")
	default:
		// A rename ignores the file's own permissions, so ask for them here.
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return target{}, withoutPath(err)
		}
		_ = file.Close()
	}
	return target{FollowLinks(path), info}, nil
}

// FollowLinks also follows a link to a file that doesn't exist yet. It never
// cleans a path, since "link/.." need not be ".".
func FollowLinks(path string) string {
	for range maxLinks {
		next, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(next) {
			folder, _ := filepath.Split(path)
			next = folder + next
		}
		path = next
	}
	return path
}

func (t target) isStream() bool { return t.existing != nil && !t.existing.Mode().IsRegular() }

// createTemp makes an empty file beside the target, with the target's permissions.
func (t target) createTemp() (*os.File, error) { return t.createBy(createNamed) }

func createNamed(path string, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
}

func (t target) createBy(create func(path string, mode fs.FileMode) (*os.File, error)) (*os.File, error) {
	mode := fs.FileMode(0o666)
	if t.existing != nil {
		mode = t.existing.Mode().Perm()
	}
	folder, _ := filepath.Split(t.path)
	temp, err := openTemp(func() (*os.File, error) { return create(folder+".matmul-"+rand.Text()+".tmp", mode) })
	if err != nil {
		return nil, fmt.Errorf("folder %s: %w", filepath.Clean(folder), withoutPath(err))
	}
	if t.existing != nil {
		_ = temp.Chmod(mode) // undoes the umask, on file systems that have modes
	}
	return temp, nil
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
