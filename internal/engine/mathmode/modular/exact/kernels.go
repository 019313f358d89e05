package exact

import (
	_ "embed" // for the kernels' source
	"fmt"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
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

// from returns b without its first bytes, and is empty if it has no more.
func from(b gpu.Buffer, bytes int) gpu.Buffer { return b.Slice(min(bytes, b.Len()), b.Len()) }

// hostGrain is the pieces of work that a CPU worker takes at a time.
const hostGrain = 4

func flag(set bool) int32 {
	if set {
		return 1
	}
	return 0
}
