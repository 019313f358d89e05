package gemm_test

import (
	"fmt"
	"testing"

	"github.com/matmul/matmul/gemm"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/generate"
	"github.com/matmul/matmul/internal/gputest"
	"github.com/matmul/matmul/launch"
	"github.com/matmul/matmul/matrix"
	"github.com/matmul/matmul/spotcheck"
)

func TestLargeCorrectProductsAlwaysPass(t *testing.T) {
	gputest.Large(t)
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		passesEveryPattern(t, backend, 4, 700, 10_000)
		passesEveryPattern(t, backend, 2, 16, 300_000)
	})
}

func TestLargeOffsetsPass32Bits(t *testing.T) {
	gputest.Large(t)
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		const n = 46341
		job := uniformJob(matrix.BF16, n, n, 1)
		want := gputest.Matrix(matrix.BF16, 1, 1, func(int, int) float64 { return job.A.At(n-1, 0) * job.B.At(0, n-1) })
		for _, ranks := range []int{1, 2} {
			result := mustPass(t, open(t, backend, launch.Config{Ranks: ranks}), job, fmt.Sprint(ranks, " ranks"))
			if got := result.C.At(n-1, n-1); got != want.At(0, 0) {
				t.Errorf("the last element is %g, want %g", got, want.At(0, 0))
			}
		}
	})
}

func TestLargeDrillsAndTF32AreCaught(t *testing.T) {
	gputest.Large(t)
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		const n = 8192
		for _, arithmetic := range arithmetics {
			a, err := generate.Uniform(t.Context(), arithmetic.typ, n, n, 1, generate.A)
			gputest.Must(t, err)
			job := gemm.Job{A: a, B: a, TF32: arithmetic.tf32, Runs: 1}
			mustBlame(t, backend, 8, job, launch.Flip, 5)
			if !job.TF32 {
				continue
			}
			result := mustPass(t, open(t, backend, launch.Config{Ranks: 8}), job, "TF32")
			report, err := spotcheck.Check(t.Context(), a, a, result.C, spotcheck.Options{Shards: result.Rows})
			if err != nil || result.TF32 != (len(report.Faults) == 8) {
				t.Errorf("TF32 %v, checked as f32: %d faults, error %v", result.TF32, len(report.Faults), err)
			}
		}
	})
}
