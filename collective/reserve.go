package collective

import (
	"github.com/matmul/matmul/gpu"
)

// ReserveReduceScatter loads the kernel and allocates the scratch that a [Comm.ReduceScatter] on s needs for parts of up
// to partSize bytes, so that the call itself does neither. The scratch is at most one part, and lasts as long as the communicator.
//
// It involves no other rank. Except over NCCL, a GPU needs NVRTC or hiprtc for it.
func (c *Comm) ReserveReduceScatter(s *gpu.Stream, partSize int, r Reduction) error {
	return c.on(s, "ReserveReduceScatter", func() error {
		if err := r.check(gpu.Buffer{}); err != nil || partSize <= 0 {
			return err
		}
		return c.transport.reserve(s, partSize, r)
	})
}

func (m overMessages) reserve(s *gpu.Stream, partSize int, r Reduction) error {
	size := max(partSize, r.Type.Size())
	scratch, err := m.comm.borrowFrom(s, size, size)
	if err == nil {
		s.Divide(scratch.Slice(0, r.Type.Size()), r.Type, 1) // loads Combine's kernel
	}
	return err
}
