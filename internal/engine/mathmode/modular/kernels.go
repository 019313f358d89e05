package modular

import (
	_ "embed" // for the kernels' source

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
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
