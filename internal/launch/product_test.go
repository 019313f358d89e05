package launch_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/shard"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/internal/workload/generate"
	"github.com/matmul/matmul/internal/workload/product"
	"github.com/matmul/matmul/matrix"
)

// As under torchrun, exchanges, remote calls, splits and steps all go through NCCL. Package fakegpu runs this.
func TestProductsByNCCLAlone(t *testing.T) {
	if os.Getenv("FAKE_OWN_PROCESSES") == "" {
		t.Skip("needs fake GPUs that each stand for a process")
	}
	launch.OnFakeGPUs(t, func(t *testing.T, backend *gpu.Backend) {
		for _, c := range []struct {
			grid    grid.Grid
			sharded bool
			config  launch.Config
			wrong   []int
		}{
			{grid: grid.Grid{2, 1, 2}, sharded: true},
			{grid: grid.Grid{2, 1, 2}},
			{grid: grid.Grid{1, 2, 2}, sharded: true, config: launch.Config{Fault: launch.Flip, FaultRank: 3}, wrong: []int{3}},
		} {
			job := generatedJob(61, 45, 83)
			job.Grid, job.Sharded = grid.Fixed(c.grid), c.sharded
			gputest.Must(t, errors.Join(launch.AsProcesses(t, backend, 4, 4, func(int) launch.Config { return c.config }, func(w *launch.World) error {
				result, err := product.Run(t.Context(), w, job)
				if err != nil {
					return err
				}
				var wrong []int
				for _, fault := range result.Verdict.Faults {
					wrong = append(wrong, fault.Rank)
				}
				if !slices.Equal(slices.Compact(wrong), c.wrong) {
					return fmt.Errorf("%+v: the faults are %+v", c, result.Verdict.Faults)
				}
				return nil
			})...))
		}
	})
}

func generatedJob(m, n, k int) product.Job {
	load := func(ctx context.Context, stored [2][]grid.Block) ([2]*shard.Matrix, error) {
		a, b := shard.New(matrix.F32, false, stored[grid.A]), shard.New(matrix.F32, false, stored[grid.B])
		return [2]*shard.Matrix{a, b}, errors.Join(generate.Fill(ctx, a, k, 1, generate.A), generate.Fill(ctx, b, n, 1, generate.B))
	}
	return product.Job{Problem: product.Problem{Type: matrix.F32, M: m, N: n, K: k}, Runs: 1, Load: load}
}
