package exact

import (
	"context"
	_ "embed" // for the kernels' source
	"fmt"
	"unsafe"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/host/parallel"
)

var (
	//go:embed kernels/prelude.h
	prelude string
	//go:embed kernels/residues.cu
	residuesText string
	//go:embed kernels/rebuild.cu
	rebuildText string

	residuesSource = &kernel.Source{Name: "residues", Text: prelude + residuesText}
	rebuildSource  = &kernel.Source{Name: "rebuild", Text: prelude + rebuildText}
)

// As in kernels/prelude.h.
const blockThreads, runColumns, bandColumns = 256, 4, 32

// kernels are those for one type.
type kernels struct {
	residues, strassen, round, plain kernel.Kernel
	// rebuild has the fastest for each count of moduli, from 1.
	rebuild []kernel.Kernel
}

// kernelsFor takes the most moduli of each kernel that rebuilds, in rising order.
func kernelsFor(typeName string, limits ...int) kernels {
	named := func(source *kernel.Source, name string) kernel.Kernel {
		return kernel.Kernel{Source: source, Name: "exact_" + name + "_" + typeName}
	}
	k := kernels{
		residues: named(residuesSource, "residues"), strassen: named(residuesSource, "strassen"),
		round: named(rebuildSource, "round"), plain: named(rebuildSource, "plain"),
	}
	for _, limit := range limits {
		for len(k.rebuild) < limit {
			k.rebuild = append(k.rebuild, named(rebuildSource, fmt.Sprint("rebuild_", limit)))
		}
	}
	return k
}

func (k *kernels) load(d *gpu.Device) error {
	for _, each := range append([]kernel.Kernel{k.residues, k.strassen, k.round, k.plain}, k.rebuild...) {
		if err := d.Load(each); err != nil {
			return err
		}
	}
	return nil
}

func addressOf(b gpu.Buffer) kernel.Address { return kernel.AddressOf(b.Address()) }

// view returns a buffer of the CPU back end as a slice.
func view[T any](b gpu.Buffer) []T {
	return unsafe.Slice((*T)(b.Address()), b.Len()/int(unsafe.Sizeof(*new(T))))
}

// from returns b without its first bytes, and is empty if it has no more.
func from(b gpu.Buffer, bytes int) gpu.Buffer { return b.Slice(min(bytes, b.Len()), b.Len()) }

// inParallel passes each index below count to one of the workers, while proceed allows it.
func inParallel(count int, proceed func() bool, newWorker func() func(index int)) {
	const grain = 4
	// For fails only when its context ends.
	_ = parallel.For(context.Background(), count, grain, func() func(from, to int) {
		work := newWorker()
		return func(from, to int) {
			for index := from; index < to && proceed(); index++ {
				work(index)
			}
		}
	})
}

func flag(set bool) int32 {
	if set {
		return 1
	}
	return 0
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func roundUp(a, multiple int) int { return ceilDiv(a, multiple) * multiple }
