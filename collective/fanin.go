package collective

import (
	_ "embed" // for the kernel's source
	"slices"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/host/mem"
)

const (
	// minFanIn is the size of a part from which a GPU's kernel is worth compiling.
	minFanIn   = 128 << 10
	maxSources = 64
)

var (
	//go:embed kernels/fanin.cu
	fanInText   string
	fanInSource = &kernel.Source{Name: "fanin", Text: fanInText}
	fanIns      = map[gpu.Scalar]*fanIn{
		gpu.Float32: {kernel.Kernel{Source: fanInSource, Name: "fan_in_f32"}, 4, addOnHost[float32]},
		gpu.Float64: {kernel.Kernel{Source: fanInSource, Name: "fan_in_f64"}, 8, addOnHost[float64]},
		gpu.Int32:   {kernel.Kernel{Source: fanInSource, Name: "fan_in_i32"}, 4, addOnHost[int32]},
	}
)

// fanInArguments is the kernel's struct Arguments.
type fanInArguments struct {
	dst                   kernel.Address
	src                   [maxSources]kernel.Address
	sources, quads, count uint64
}

// fanIn adds up the parts of ranks that share a GPU with one kernel. It reads each once, where it lies, and needs no scratch.
type fanIn struct {
	kernel.Kernel
	elementSize int
	onHost      func(dst gpu.Buffer, terms []gpu.Buffer, proceed func() bool)
}

// alignedTo reports whether all buffers start at a multiple of size.
func alignedTo(size int, buffers ...gpu.Buffer) bool {
	return !slices.ContainsFunc(buffers, func(b gpu.Buffer) bool { return uintptr(b.Address())%uintptr(size) != 0 })
}

// add queues the sum of the terms, in their order. dst may be one of them.
func (f *fanIn) add(s *gpu.Stream, dst gpu.Buffer, terms []gpu.Buffer) {
	const threads = 256
	count := dst.Len() / f.elementSize
	arguments := fanInArguments{dst: kernel.AddressOf(dst.Address()), sources: uint64(len(terms)), count: uint64(count)}
	for at, term := range terms {
		arguments.src[at] = kernel.AddressOf(term.Address())
	}
	if alignedTo(packSize, dst) && alignedTo(packSize, terms...) {
		arguments.quads = uint64(count / 4)
	}
	s.Launch(kernel.Launch{
		Kernel: f.Kernel, Arguments: kernel.Bytes(&arguments), Blocks: min((count-1)/(4*threads)+1, 1<<20), Threads: threads,
		OnHost: func(proceed func() bool) { f.onHost(dst, terms, proceed) },
	})
}

func addOnHost[T float32 | float64 | int32](dst gpu.Buffer, terms []gpu.Buffer, proceed func() bool) {
	const block = 2048 // sums that stay in the cache
	sums, result := make([]T, block), mem.View[T](hostBytes(dst))
	for from := 0; from < len(result) && (from%(128*block) != 0 || proceed()); from += block {
		sums := sums[:copy(sums, mem.View[T](hostBytes(terms[0]))[from:])]
		for _, term := range terms[1:] {
			for i, x := range mem.View[T](hostBytes(term))[from:][:len(sums)] {
				sums[i] += x
			}
		}
		copy(result[from:], sums)
	}
}
