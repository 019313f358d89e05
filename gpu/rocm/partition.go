//go:build cgo && linux && (rocm || !cuda)

package rocm

import (
	"os"

	"github.com/matmul/matmul/gpu/internal/driver"
	"github.com/matmul/matmul/gpu/internal/native"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/intmath"
)

// partition is a mask with a bit for each compute unit. The kernel driver assigns the bits round-robin to the dies, and on
// each die to its shader engines, so a run of bits spreads evenly over both. On graphics cards a bit is a pair
// of compute units, as in HIP's count.
type partition struct {
	mask  []uint32
	cores int
}

func (runtime) Partition(_ native.GPU, p native.Properties, part kernel.Partition) (native.Partition, error) {
	for _, variable := range []string{"ROC_GLOBAL_CU_MASK", "HSA_CU_MASK"} {
		if os.Getenv(variable) != "" {
			return nil, inputerr.Newf("partitions may overlap or be empty while %s is set; unset it, or leave -partition out", variable)
		}
	}
	grain := grainOf(p)
	cores := p.Cores / grain / part.Count * grain
	if cores == 0 {
		return nil, driver.TooManyPartitions(part.Count, p.Cores, "CU", p.Cores/grain)
	}
	mask := make([]uint32, intmath.CeilDiv(p.Cores, 32))
	for unit := part.Index * cores; unit < (part.Index+1)*cores; unit++ {
		mask[unit/32] |= 1 << (unit % 32)
	}
	return partition{mask, cores}, nil
}

// grainOf returns a multiple of the GPU's dies. Each die runs an equal share of a kernel's
// blocks, so a partition needs as many units on one as on another. HIP 6 doesn't count them.
func grainOf(p native.Properties) int {
	const unitsOnMI300Die, maxDies = 38, 8
	switch {
	case p.Major != 9 || p.Minor < 4:
		return 1
	case p.Cores%unitsOnMI300Die == 0:
		return p.Cores / unitsOnMI300Die
	}
	return maxDies
}

func (p partition) Cores() int { return p.cores }

// NewStream masks only a stream that runs kernels: each masked one takes a hardware queue, and beyond about 24
// the kernel driver time-slices them. It has no priority, and waits for the null stream, which has no work.
func (p partition) NewStream(priority int, copiesOnly bool) (native.Stream, error) {
	if copiesOnly {
		return runtime{}.NewStream(priority)
	}
	return newMaskedStream(p.mask)
}

// NewRecorder returns a stream without a mask. A graph's kernels run on the stream that replays them, and capturing on a
// masked stream would keep all threads from using the null stream.
func (partition) NewRecorder() (native.Stream, error) { return runtime{}.NewStream(0) }

// Within has nothing to set: rocBLAS can't be told how many compute units it has.
func (partition) Within(calls func() error) error { return calls() }

func (partition) Close() error { return nil }
