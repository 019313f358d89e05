package planes

import (
	_ "embed" // for the kernels' source

	"github.com/matmul/matmul/internal/device/kernel"
)

var (
	//go:embed kernels/prelude.h
	prelude string
	//go:embed kernels/reduce.cu
	reduceText string
	//go:embed kernels/fused_sm90.cu
	fusedText string

	reduceSource = &kernel.Source{Name: "reduce", Text: prelude + reduceText}
	fusedSource  = &kernel.Source{Name: "fused_sm90", Text: prelude + kernel.Hopper + fusedText}

	reduceKernel = kernel.Kernel{Source: reduceSource, Name: "planes_reduce"}
	fusedKernel  = kernel.Kernel{Source: fusedSource, Name: "planes_fused", Shared: fusedShared}
)

// maxPlanes is the most planes in a launch, as in kernels/prelude.h.
const maxPlanes = 256

// resultArguments is the kernels' struct Result.
type resultArguments struct {
	bytes                             kernel.Address
	pitch, plane                      int64
	rows, columns, planes, accumulate int32
	largest                           [maxPlanes]uint8 // each modulus less 1
}

// result describes the part of C that a piece makes.
func (p Product) result(at piece) resultArguments {
	c := LayoutOf(p.M, p.N)
	r := resultArguments{
		bytes: kernel.AddressOf(at.in(p.C, c, at.rows, at.cols).Address), pitch: int64(c.Pitch), plane: int64(c.Plane),
		rows: int32(at.rows.count), columns: int32(at.cols.count), planes: int32(at.planes.count),
	}
	if p.Accumulate || at.terms.from > 0 {
		r.accumulate = 1
	}
	for i := range at.planes.count {
		r.largest[i] = uint8(p.Moduli[at.planes.from+i] - 1)
	}
	return r
}
