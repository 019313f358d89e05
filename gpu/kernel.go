package gpu

import (
	"fmt"

	"github.com/matmul/matmul/internal/devcode"
)

// Load compiles and loads one of this module's kernels ahead of its first launch.
// Only this module can call it.
func (d *Device) Load(k devcode.Kernel) error {
	return d.call(func() error { return d.driver.Load(k) })
}

// TensorMap describes a matrix to the bulk copies of a Hopper GPU. Only this module can call it.
func (d *Device) TensorMap(t devcode.Tiling) (m devcode.TensorMap, err error) {
	err = d.call(func() error {
		m, err = d.driver.TensorMap(t)
		return err
	})
	return m, err
}

// Launch queues one of this module's kernels. Only this module can call it.
func (s *Stream) Launch(l devcode.Launch) {
	s.queue(l.Name, func() error {
		if l.Blocks < 1 || l.Threads < 1 || len(l.Arguments) == 0 {
			return fmt.Errorf("can't launch %d blocks of %d threads with %d bytes of arguments", l.Blocks, l.Threads, len(l.Arguments))
		}
		return s.driver.Launch(l)
	})
}
