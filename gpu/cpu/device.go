package cpu

import (
	"cmp"
	"errors"
	"math"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/matmul/matmul/gpu/cpu/internal/cpugemm"
	"github.com/matmul/matmul/gpu/internal/driver"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/matrix"
)

// device keeps its buffers on the Go heap, where the race detector sees them.
type device struct {
	backend *backend
	// ownCores is 0 unless the handle is a partition.
	ownCores int
	progress atomic.Uint64
}

func (d *device) Info() driver.Info {
	info := describe()
	info.FP8, info.Int8 = true, true
	info.Cores = cmp.Or(d.ownCores, runtime.GOMAXPROCS(0))
	return info
}

func (d *device) FreeMemory() (int64, error) {
	free, total := mem.Usage()
	if total == 0 {
		return math.MaxInt64, nil
	}
	return free, nil
}

func (d *device) Workspace(t matrix.Type, m, n, k int) int64 {
	return cpugemm.Workspace(t, m, n, k, d.threads())
}

// threads is this handle's share of the cores.
func (d *device) threads() int {
	handles := max(int(d.backend.handles.Load()), 1)
	return cmp.Or(d.ownCores, intmath.CeilDiv(runtime.GOMAXPROCS(0), handles))
}

func (d *device) Alloc(size int) (unsafe.Pointer, error) {
	// Go ends the process when memory runs out, so a large request is first compared with the free memory.
	if size > 64<<20 {
		if free, _ := d.FreeMemory(); int64(size) > free {
			return nil, errors.New("out of host memory")
		}
	}
	data := mem.Alloc(size)
	if d.backend.poison {
		fill(data, 0xff)
	}
	return unsafe.Pointer(unsafe.SliceData(data)), nil
}

func (d *device) Free(unsafe.Pointer) error { return nil }

// Owns refuses every address, since reading a GPU's would end the process.
func (d *device) Owns(unsafe.Pointer, int) error {
	return errors.New("the CPU back end can't use a GPU's memory")
}

func (d *device) Load(kernel.Kernel) error { return nil }

func (d *device) TensorMap(kernel.Tiling) (kernel.TensorMap, error) {
	return kernel.TensorMap{}, errors.New("the CPU has no tensor maps")
}

func (d *device) Pin([]byte) (func() error, error) { return func() error { return nil }, nil }

func (d *device) Connect(driver.Device) error { return nil }

func (d *device) NewStream(driver.StreamKind) (driver.Stream, error) { return &stream{device: d}, nil }

func (d *device) NewEvent(bool) (driver.Event, error) {
	return &event{scheduler: d.backend.scheduler}, nil
}

func (d *device) Bind(f func() error) error { return f() }

func (d *device) Progress() uint64 { return d.progress.Load() }

func (d *device) Close() error {
	d.backend.handles.Add(-1)
	return nil
}
