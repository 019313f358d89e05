package gpu

import (
	"errors"
	"fmt"
	"math"

	"github.com/matmul/matmul/internal/device/kernel"
)

// Load compiles and loads one of this module's kernels ahead of its first launch.
// Only this module can call it.
func (d *Device) Load(k kernel.Kernel) error {
	if err := checkKernel(k); err != nil {
		return err
	}
	return d.call(func() error { return d.driver.Load(k) })
}

func checkKernel(k kernel.Kernel) error {
	switch {
	case k.Source == nil:
		return errors.New("the kernel has no source")
	case k.Shared < 0 || k.Shared > math.MaxInt32:
		return fmt.Errorf("no kernel can have %d bytes of shared memory", k.Shared)
	}
	return nil
}

// TensorMap describes a matrix to the bulk copies of a Hopper GPU. Only this module can call it.
func (d *Device) TensorMap(t kernel.Tiling) (m kernel.TensorMap, err error) {
	if t.ElementSize != 1 && t.ElementSize != 2 && t.ElementSize != 4 {
		return m, fmt.Errorf("no tensor map has elements of %d bytes", t.ElementSize)
	}
	return get(d, func() (kernel.TensorMap, error) { return d.driver.TensorMap(t) })
}

// Launch queues one of this module's kernels. Only this module can call it.
func (s *Stream) Launch(l kernel.Launch) {
	s.compute(l.Name, func() error {
		if err := checkLaunch(l); err != nil {
			return err
		}
		return s.driver.Launch(l)
	})
}

func checkLaunch(l kernel.Launch) error {
	// CUDA counts blocks in 31 bits, and HIP all their threads in 32.
	if l.Threads < 1 || l.Threads > 1024 || l.Blocks < 1 || int64(l.Blocks) > min(math.MaxInt32, math.MaxUint32/int64(l.Threads)) ||
		len(l.Arguments) == 0 {
		return fmt.Errorf("can't launch %d blocks of %d threads with %d bytes of arguments", l.Blocks, l.Threads, len(l.Arguments))
	}
	return checkKernel(l.Kernel)
}
