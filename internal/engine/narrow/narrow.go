// Package narrow rounds sums in f32 to f16 or bf16 on a device, to the same bits as package dtype does on the host.
package narrow

import (
	_ "embed" // for the kernels' source
	"fmt"
	"unsafe"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/matrix"
)

const sumSize = 4

var (
	//go:embed kernels/narrow.cu
	text   string
	source = &kernel.Source{Name: "narrow", Text: text}
)

// arguments is the kernel's struct Arguments.
type arguments struct {
	dst, src kernel.Address
	count    uint64
}

func kernelFor(t matrix.Type) kernel.Kernel {
	return kernel.Kernel{Source: source, Name: "narrow_" + t.String()}
}

// Load compiles the kernel for t ahead of [Queue]. On a GPU it needs NVRTC or hiprtc.
func Load(device *gpu.Device, t matrix.Type) error {
	if !dtype.Of(t).IsNarrow() {
		return fmt.Errorf("sums of %v need no rounding", t)
	}
	return device.Load(kernelFor(t))
}

// Queue rounds each f32 of src to the nearest t in dst, with ties to even. It panics unless
// t is narrow and the buffers are apart, aligned for their elements, and hold as many.
func Queue(s *gpu.Stream, t matrix.Type, dst, src gpu.Buffer) {
	const threads, perThread, blocksPerCore = 256, 4, 32
	size, count := t.Size(), src.Len()/sumSize
	aligned := uintptr(dst.Address())%uintptr(size) == 0 && uintptr(src.Address())%sumSize == 0
	if !dtype.Of(t).IsNarrow() || dst.Len() != count*size || src.Len() != count*sumSize || !aligned || dst.Overlaps(src) {
		panic(fmt.Sprintf("narrow: can't round %d bytes at %p to %d bytes of %v at %p", src.Len(), src.Address(), dst.Len(), t, dst.Address()))
	}
	if count == 0 {
		return
	}
	s.Launch(kernel.Launch{
		Kernel: kernelFor(t), Blocks: min(count/(threads*perThread)+1, blocksPerCore*s.Device().Info().Cores), Threads: threads,
		Arguments: kernel.Bytes(&arguments{kernel.AddressOf(dst.Address()), kernel.AddressOf(src.Address()), uint64(count)}),
		OnHost: func(proceed func() bool) {
			const piece = 1 << 20
			out, sums := unsafe.Slice((*byte)(dst.Address()), dst.Len()), unsafe.Slice((*float32)(src.Address()), count)
			for from := 0; from < count && proceed(); from += piece {
				dtype.Of(t).Encode32(out[from*size:], sums[from:min(from+piece, count)])
			}
		},
	})
}
