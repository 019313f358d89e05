package atomicfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"

	"github.com/matmul/matmul/internal/host/disk"
)

// checkTarget returns the file that path names, or nil if there is none yet. It refuses one that can't be replaced.
func checkTarget(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	switch {
	case path == "":
		return nil, errors.New("the name is empty")
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errors.New("it is a directory")
	case info.Mode()&fs.ModeSocket != 0:
		return nil, errors.New("it is a socket")
	case info.Mode()&fs.ModeNamedPipe != 0:
		return nil, ErrStream
	case !info.Mode().IsRegular():
		return nil, cmp.Or(mayWrite(path), ErrStream)
	case info.Mode()&0o222 == 0:
		return nil, errors.New("the file is read-only")
	case info.Size() > 0 && slices.ContainsFunc(links(path), isLog):
		return nil, errors.New("it is an open file that has content, such as a log, which would be lost")
	}
	return info, mayWrite(FollowLinks(path)) // since a rename ignores the file's own permissions
}

func mayWrite(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return file.Close()
}

// descriptor matches a name for what a process has open.
var descriptor = regexp.MustCompile(`^/(?:dev|proc/([^/]+))/fd/(\d+)$`)

// isLog reports whether name is a descriptor that would write after its file's content, as that of 3>>log does, unlike that of 3<>old.
func isLog(name string) bool {
	parts := descriptor.FindStringSubmatch(name)
	if parts == nil {
		return false
	}
	var position, flags int64
	state, _ := os.ReadFile("/proc/" + cmp.Or(parts[1], "self") + "/fdinfo/" + parts[2])
	_, err := fmt.Sscanf(string(state), "pos: %d\nflags: %o", &position, &flags)
	return err != nil || position > 0 || flags&int64(os.O_APPEND) != 0
}

// FollowLinks also follows a link to a file that doesn't exist yet.
func FollowLinks(path string) string {
	chain := links(path)
	return chain[len(chain)-1]
}

// links returns path and each name to which it leads. It never cleans one, since "link/.." need not be ".".
func links(path string) []string {
	const maxLinks = 40 // Linux's limit
	chain := []string{path}
	for next, err := os.Readlink(path); err == nil && len(chain) <= maxLinks; next, err = os.Readlink(path) {
		if folder, _ := filepath.Split(path); !filepath.IsAbs(next) {
			next = folder + next
		}
		path, chain = next, append(chain, next)
	}
	return chain
}

// replace puts a complete file in the target's place. Where the target may be written but not renamed over, it copies.
// That is so for a file that is bound into a container, and for another user's in a folder such as /tmp.
// Once begun the copy ignores any interrupt, which would leave a mixture.
func replace(target, complete string) error {
	if err := os.Rename(complete, target); !errors.Is(err, syscall.EBUSY) && !errors.Is(err, syscall.EPERM) {
		return err
	}
	_ = os.Chmod(complete, 0o600) // it has the target's mode, which need not let us read
	from, err := os.Open(complete)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }() // nothing was written
	info, err := from.Stat()
	if err != nil {
		return err
	}
	to, err := os.OpenFile(target, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if err = disk.Reserve(to, info.Size()); err == nil { // so that a full disk costs no earlier content
		err = copyHeadLast(to, from, info.Size())
	}
	return cmp.Or(err, to.Sync(), to.Close())
}

// copyHeadLast keeps zeros at the start until the rest is there. A mixture of two results could otherwise pass for one.
func copyHeadLast(to io.WriterAt, from io.ReaderAt, size int64) error {
	head, buffer := min(size, 512), make([]byte, 1<<20)
	_, err := to.WriteAt(buffer[:head], 0)
	if err == nil {
		_, err = io.CopyBuffer(io.NewOffsetWriter(to, head), io.NewSectionReader(from, head, size-head), buffer)
	}
	if err == nil {
		_, err = io.CopyBuffer(io.NewOffsetWriter(to, 0), io.NewSectionReader(from, 0, head), buffer)
	}
	return err
}
