package shardfile

import (
	"cmp"
	"context"
	"crypto/sha256"
	"io"
	"io/fs"
	"os"
	"runtime"

	"github.com/matmul/matmul/internal/format/source"
	"github.com/matmul/matmul/internal/host/disk"
	"github.com/matmul/matmul/internal/host/filemap"
	"github.com/matmul/matmul/internal/host/parallel"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/internal/units"
)

// copyOf is the regular file that one process has under an input's name.
type copyOf struct {
	*os.File
	path   string
	opened fs.FileInfo
}

// newCopy returns nil unless the file is regular.
func newCopy(path string, file *os.File) *copyOf {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	return &copyOf{file, path, info}
}

// openCopy returns nil unless there is a regular file that can be read. Opening a named pipe would wait for a writer.
func openCopy(path string) *copyOf {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	return newCopy(path, file)
}

func (c *copyOf) unchanged() error {
	now, err := c.Stat()
	if err != nil {
		return inputerr.Mark(source.Naming(c.path, err))
	}
	return filemap.Compare(c.path, c.opened, now)
}

type digest [sha256.Size]byte

// digest hashes the hashes of the file's parts, so that all cores can work.
func (c *copyOf) digest(ctx context.Context) (digest, error) {
	const partSize = 16 << 20
	parts := int(intmath.CeilDiv(c.opened.Size(), partSize))
	sums := make([]byte, parts*sha256.Size)
	err := each(ctx, parts, runtime.GOMAXPROCS(0), func() func(int) error {
		buffer := make([]byte, 256<<10)
		return func(part int) error {
			hash := sha256.New()
			if _, err := io.CopyBuffer(hash, io.NewSectionReader(c, int64(part)*partSize, partSize), buffer); err != nil {
				return inputerr.Mark(source.Naming(c.path, err))
			}
			copy(sums[part*sha256.Size:], hash.Sum(nil))
			return nil
		}
	})
	return sha256.Sum256(sums), cmp.Or(err, c.unchanged())
}

// finding is what a process finds under a file's name.
type finding struct {
	Host     string
	Found    bool
	Size     int64
	Identity disk.Identity
}

func blindHosts(findings []finding) (hosts []string) {
	for _, s := range findings {
		if !s.Found {
			hosts = append(hosts, s.Host)
		}
	}
	return hosts
}

// compare refuses files that differ from the leader's in any byte. It reads nothing if all have the very same file.
// Otherwise one process reads each copy through, since a copy's size and times prove nothing.
func (in *Input) compare(ctx context.Context, findings []finding) error {
	// readerOf has, for each process, the first with the same file.
	readerOf, first := make([]int, len(findings)), map[disk.Identity]int{}
	var readers []int
	for process, s := range findings {
		if reader, seen := first[s.Identity]; seen && s.Identity.Is(findings[reader].Identity) {
			readerOf[process] = reader
			continue
		}
		readerOf[process], first[s.Identity] = process, process
		if s.Found && s.Size == findings[leader].Size {
			readers = append(readers, process)
		}
	}
	digests := make([]digest, len(findings))
	if len(readers) > 1 {
		err := parallel.Each(ctx, len(readers), func(ctx context.Context, at int) (err error) {
			digests[readers[at]], err = in.digest.Call(ctx, readers[at], true)
			return err
		})
		if err != nil {
			return err
		}
	}
	var hosts []string
	for process, s := range findings {
		if s.Found && (s.Size != findings[leader].Size || digests[readerOf[process]] != digests[leader]) {
			hosts = append(hosts, s.Host)
		}
	}
	if hosts == nil {
		return nil
	}
	return inputerr.Newf("%s: ranks on %s see a different file from rank 0's on %s; make the copies equal, or remove the others",
		in.path, units.Names(hosts), in.Host)
}
