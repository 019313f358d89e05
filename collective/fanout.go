package collective

import (
	_ "embed" // for the kernel's source
	"slices"
	"sync"
	"unsafe"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/devcode"
)

const (
	// leastFanOut is the size of a part from which the kernel is worth compiling.
	leastFanOut = 1 << 20
	packSize    = 16
	mostTargets = 16
)

var (
	//go:embed kernels/fanout.cu
	fanOutText   string
	fanOutKernel = devcode.Kernel{Source: &devcode.Source{Name: "fanout", Text: fanOutText}, Name: "fan_out"}
)

// fanOutArguments is the kernel's struct Arguments.
type fanOutArguments struct {
	src            devcode.Address
	dst            [mostTargets]devcode.Address
	packs, targets uint64
}

// fanOut copies a part to the other ranks on the same GPU with one kernel, which
// reads it once. Where there is no compiler, plain copies do the same more slowly.
type fanOut struct {
	// sameGPU is indexed by rank.
	sameGPU []bool
	usable  func() bool
}

func newFanOut(device *gpu.Device, peers []*gpu.Device) *fanOut {
	f, neighbours := new(fanOut), -1
	for rank, peer := range peers {
		if f.sameGPU = append(f.sameGPU, peer.Index() == device.Index()); f.sameGPU[rank] {
			neighbours++
		}
	}
	f.usable = sync.OnceValue(func() bool { return neighbours > 1 && device.Load(fanOutKernel) == nil })
	return f
}

func (f *fanOut) serves(rank int, dst, src gpu.Buffer) bool {
	aligned := (uintptr(dst.Address())|uintptr(src.Address())|uintptr(src.Len()))%packSize == 0
	return f.sameGPU[rank] && src.Len() >= leastFanOut && aligned && f.usable()
}

func (f *fanOut) copy(s *gpu.Stream, targets []gpu.Buffer, src gpu.Buffer) {
	const threads, packsPerThread = 256, 4
	bytesOf := func(b gpu.Buffer) []byte { return unsafe.Slice((*byte)(b.Address()), b.Len()) }
	for targets := range slices.Chunk(targets, mostTargets) {
		arguments := fanOutArguments{src: devcode.AddressOf(src.Address()), packs: uint64(src.Len() / packSize), targets: uint64(len(targets))}
		for at, dst := range targets {
			arguments.dst[at] = devcode.AddressOf(dst.Address())
		}
		s.Launch(devcode.Launch{
			Kernel: fanOutKernel, Arguments: devcode.Bytes(&arguments),
			Blocks: min(src.Len()/(packSize*threads*packsPerThread), 1<<20), Threads: threads,
			OnHost: func(proceed func() bool) {
				for at := 0; at < len(targets) && proceed(); at++ {
					copy(bytesOf(targets[at]), bytesOf(src))
				}
			},
		})
	}
}
