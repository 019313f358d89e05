// Package scratch holds data that needn't fit in memory, in a temporary file that has no name.
package scratch

import (
	"bytes"
	"fmt"
	"os"

	"github.com/matmul/matmul/internal/host/disk"
	"github.com/matmul/matmul/internal/host/mem"
)

// MaxInMemory is the size of the largest space that needs no file. Tests lower it.
var MaxInMemory int64 = 8 << 20

// Space is a fixed number of bytes, at first zeros. Goroutines may use different ones at the same time.
type Space struct {
	size int64
	// Either data or file is nil.
	data []byte
	file *os.File
	// named says that the file could not be removed while open, as on Windows.
	named bool
}

// New returns a space, which is in $TMPDIR unless it is small.
func New(size int64) (*Space, error) {
	if size <= MaxInMemory {
		return &Space{size: size, data: mem.Alloc(int(size))}, nil
	}
	file, err := os.CreateTemp("", "matmul-scratch-")
	if err != nil {
		return nil, withRemedy(err)
	}
	s := &Space{size: size, file: file, named: os.Remove(file.Name()) != nil}
	if err := disk.Reserve(file, size); err != nil {
		s.Close()
		return nil, withRemedy(err)
	}
	return s, nil
}

func withRemedy(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("a temporary copy in %s: %w; set TMPDIR to another folder, or use an uncompressed .npy file", os.TempDir(), err)
}

// ReadAt implements [io.ReaderAt].
func (s *Space) ReadAt(data []byte, offset int64) (int, error) {
	if s.file == nil {
		return bytes.NewReader(s.data).ReadAt(data, offset)
	}
	return s.file.ReadAt(data, offset)
}

// WriteAt implements [io.WriterAt], within the space's size.
func (s *Space) WriteAt(data []byte, offset int64) (int, error) {
	if s.file == nil {
		return copy(s.data[offset:][:len(data)], data), nil
	}
	n, err := s.file.WriteAt(data, offset)
	return n, withRemedy(err)
}

// Edit gives edit all the bytes, for the time of the call. Only those that it has lately touched are resident.
func (s *Space) Edit(edit func(data []byte) error) error {
	if s.file == nil {
		return edit(s.data)
	}
	return s.editFile(edit)
}

// Close frees the space. It may be called more than once.
func (s *Space) Close() {
	if s.file == nil {
		return
	}
	_ = s.file.Close() // its content is no longer wanted
	if s.named {
		_ = os.Remove(s.file.Name())
	}
}
