package collective

import (
	_ "embed" // for the kernel's source
	"slices"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
)

const (
	// minFanOut is the size of a part from which the kernel is worth compiling.
	minFanOut  = 1 << 20
	packSize   = 16
	maxTargets = 16
)

var (
	//go:embed kernels/fanout.cu
	fanOutText   string
	fanOutKernel = kernel.Kernel{Source: &kernel.Source{Name: "fanout", Text: fanOutText}, Name: "fan_out"}
)

// fanOutArguments is the kernel's struct Arguments.
type fanOutArguments struct {
	src            kernel.Address
	dst            [maxTargets]kernel.Address
	packs, targets uint64
}

// fanOut copies a part to the other ranks on the same GPU with one kernel, which reads it once.
type fanOut struct {
	// sameGPU is indexed by rank.
	sameGPU []bool
	loaded  bool
}

func newFanOut(device *gpu.Device, peers []*gpu.Device) *fanOut {
	f := new(fanOut)
	for _, peer := range peers {
		f.sameGPU = append(f.sameGPU, peer.Index() == device.Index())
	}
	return f
}

// FanOut has later AllGathers send large parts to the ranks on this rank's GPU
// with one kernel, rather than a copy each. It reports whether parts of the given
// size will go that way. If it fails, as it does without NVRTC or hiprtc, the copies still work.
func (c *Comm) FanOut(partSize int) (bool, error) {
	l, isLocal := c.transport.(*local)
	if !isLocal || partSize < minFanOut {
		return false, nil
	}
	if sharers := len(slices.DeleteFunc(slices.Clone(l.fanOut.sameGPU), func(same bool) bool { return !same })); sharers < 3 {
		return false, nil
	}
	err := c.device.Load(fanOutKernel)
	l.fanOut.loaded = err == nil
	return l.fanOut.loaded, err
}

func (f *fanOut) serves(rank int, dst, src gpu.Buffer) bool {
	aligned := alignedTo(packSize, dst, src) && src.Len()%packSize == 0
	return f.loaded && f.sameGPU[rank] && src.Len() >= minFanOut && aligned
}

func (f *fanOut) copy(s *gpu.Stream, targets []gpu.Buffer, src gpu.Buffer) {
	const threads = 256
	for targets := range slices.Chunk(targets, maxTargets) {
		arguments := fanOutArguments{src: kernel.AddressOf(src.Address()), packs: uint64(src.Len() / packSize), targets: uint64(len(targets))}
		for at, dst := range targets {
			arguments.dst[at] = kernel.AddressOf(dst.Address())
		}
		s.Launch(kernel.Launch{
			Kernel: fanOutKernel, Arguments: kernel.Bytes(&arguments),
			Blocks: min(src.Len()/(packSize*threads), 1<<20), Threads: threads,
			OnHost: func(proceed func() bool) {
				for at := 0; at < len(targets) && proceed(); at++ {
					copy(hostBytes(targets[at]), hostBytes(src))
				}
			},
		})
	}
}
