package modular

import (
	"context"
	_ "embed" // for the kernels' source
	"unsafe"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/host/parallel"
)

var (
	//go:embed kernels/prelude.h
	prelude string
	//go:embed kernels/survey.cu
	surveyText string
	//go:embed kernels/guard.cu
	guardText string

	surveySource = &kernel.Source{Name: "modular_survey", Text: prelude + surveyText}
	guardSource  = &kernel.Source{Name: "modular_guard", Text: prelude + guardText}

	surveyF32Kernel = kernel.Kernel{Source: surveySource, Name: "modular_survey_f32"}
	surveyF64Kernel = kernel.Kernel{Source: surveySource, Name: "modular_survey_f64"}
	mergeKernel     = kernel.Kernel{Source: surveySource, Name: "modular_merge"}
	describeKernel  = kernel.Kernel{Source: guardSource, Name: "modular_describe"}
	judgeKernel     = kernel.Kernel{Source: guardSource, Name: "modular_judge"}

	kernels = []kernel.Kernel{surveyF32Kernel, surveyF64Kernel, mergeKernel, describeKernel, judgeKernel}
)

// lineThreads is the block size of the kernels that give each line a thread, as in kernels/prelude.h.
const lineThreads = 64

func addressOf(b gpu.Buffer) kernel.Address { return kernel.AddressOf(b.Address()) }

// view returns a buffer of the CPU back end as a slice.
func view[T any](b gpu.Buffer) []T {
	return unsafe.Slice((*T)(b.Address()), b.Len()/int(unsafe.Sizeof(*new(T))))
}

// inParallel passes each index below count to work, on all cores, while proceed allows it.
func inParallel(count int, proceed func() bool, work func(index int)) {
	// For fails only when its context ends.
	_ = parallel.For(context.Background(), count, 1, func() func(from, to int) {
		return func(from, to int) {
			for index := from; index < to && proceed(); index++ {
				work(index)
			}
		}
	})
}

func ceilDiv[T int | int64](a, b T) T { return (a + b - 1) / b }

func roundUp[T int | int64](a, multiple T) T { return ceilDiv(a, multiple) * multiple }
