//go:build !unix

package scratch

import "github.com/matmul/matmul/internal/host/mem"

// editFile edits a copy in memory, since this system's files aren't mapped.
func (s *Space) editFile(edit func(data []byte) error) error {
	data := mem.Alloc(int(s.size))
	if _, err := s.ReadAt(data, 0); err != nil {
		return err
	}
	if err := edit(data); err != nil {
		return err
	}
	_, err := s.WriteAt(data, 0)
	return err
}
