package split

import (
	_ "embed" // for the kernels' source

	"github.com/matmul/matmul/internal/devcode"
)

var (
	//go:embed kernels/prelude.h
	prelude string
	//go:embed kernels/inspect.cu
	inspectText string
	//go:embed kernels/convert.cu
	convertText string
	//go:embed kernels/fused_sm90.cu
	fusedText string

	inspectSource = &devcode.Source{Name: "inspect", Text: prelude + inspectText}
	convertSource = &devcode.Source{Name: "convert", Text: prelude + convertText}
	fusedSource   = &devcode.Source{Name: "fused_sm90", Text: prelude + fusedText}

	surveyKernel  = devcode.Kernel{Source: inspectSource, Name: "split_survey"}
	guardKernel   = devcode.Kernel{Source: inspectSource, Name: "split_guard"}
	halveKernel   = devcode.Kernel{Source: convertSource, Name: "split_halve"}
	realignKernel = devcode.Kernel{Source: convertSource, Name: "split_realign"}
	finishKernel  = devcode.Kernel{Source: convertSource, Name: "split_finish"}
	fusedKernel   = devcode.Kernel{Source: fusedSource, Name: "split_fused", Shared: fusedShared}
)

// blockThreads is the block size of the portable kernels but the guard, as in kernels/prelude.h.
const blockThreads = 256

func kernelsFor(fused bool) []devcode.Kernel {
	if fused {
		return []devcode.Kernel{surveyKernel, guardKernel, halveKernel, realignKernel, fusedKernel}
	}
	return []devcode.Kernel{surveyKernel, guardKernel, halveKernel, finishKernel}
}
