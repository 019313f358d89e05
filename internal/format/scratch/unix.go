//go:build unix

package scratch

import (
	"cmp"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/matmul/matmul/internal/units"
)

// releaseInterval is short enough that a parser touches only a few megabytes within it.
const releaseInterval = 5 * time.Millisecond

// editFile maps the file, and keeps handing the pages back to the system's cache, which writes them out when it needs room.
func (s *Space) editFile(edit func(data []byte) error) error {
	data, err := unix.Mmap(int(s.file.Fd()), 0, int(s.size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return fmt.Errorf("can't map a temporary copy of %s: %w; raise ulimit -v, or use a .npy file", units.Bytes(float64(s.size)), err)
	}
	_ = unix.Madvise(data, unix.MADV_RANDOM) // or each fault would bring its neighbours
	edited := make(chan error)
	go func() { edited <- edit(data) }()
	for {
		select {
		case <-time.After(releaseInterval):
			_ = unix.Madvise(data, unix.MADV_DONTNEED) // a shared mapping loses nothing by it
		case err := <-edited:
			return cmp.Or(err, withRemedy(unix.Munmap(data)))
		}
	}
}
