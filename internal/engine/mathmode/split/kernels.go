package split

import (
	_ "embed" // for the kernels' source

	"github.com/matmul/matmul/internal/device/kernel"
)

var (
	//go:embed kernels/prelude.h
	prelude string
	//go:embed kernels/inspect.cu
	inspectText string
	//go:embed kernels/review.cu
	reviewText string
	//go:embed kernels/convert.cu
	convertText string
	//go:embed kernels/fused_sm90.cu
	fusedText string

	inspectSource = &kernel.Source{Name: "inspect", Text: prelude + inspectText}
	reviewSource  = &kernel.Source{Name: "review", Text: prelude + reviewText}
	convertSource = &kernel.Source{Name: "convert", Text: prelude + convertText}
	fusedSource   = &kernel.Source{Name: "fused_sm90", Text: prelude + kernel.Hopper + fusedText}

	surveyKernel  = kernel.Kernel{Source: inspectSource, Name: "split_survey"}
	guardKernel   = kernel.Kernel{Source: inspectSource, Name: "split_guard"}
	profileKernel = kernel.Kernel{Source: reviewSource, Name: "split_profile"}
	examineKernel = kernel.Kernel{Source: reviewSource, Name: "split_examine"}
	listKernel    = kernel.Kernel{Source: reviewSource, Name: "split_list"}
	moveKernel    = kernel.Kernel{Source: convertSource, Name: "split_move"}
	highLowKernel = kernel.Kernel{Source: convertSource, Name: "split_high_low"}
	realignKernel = kernel.Kernel{Source: convertSource, Name: "split_realign"}
	finishKernel  = kernel.Kernel{Source: convertSource, Name: "split_finish"}
	fusedKernel   = kernel.Kernel{Source: fusedSource, Name: "split_fused", Shared: fusedShared}
)

// blockThreads is the block size of the portable kernels but the guard, as in kernels/prelude.h.
const blockThreads = 256

func kernelsFor(fused bool) []kernel.Kernel {
	common := []kernel.Kernel{surveyKernel, guardKernel, profileKernel, examineKernel, listKernel, moveKernel, highLowKernel}
	if fused {
		return append(common, realignKernel, fusedKernel)
	}
	return append(common, finishKernel)
}
