package gemm_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/matmul/matmul/gemm"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/gputest"
	"github.com/matmul/matmul/internal/refusal"
	"github.com/matmul/matmul/launch"
	"github.com/matmul/matmul/matrix"
)

func open(t *testing.T, backend *gpu.Backend, config launch.Config) *launch.World {
	t.Helper()
	config.Virtual = true
	world, err := launch.OpenOn(t.Context(), backend, config)
	gputest.Must(t, err)
	t.Cleanup(func() { gputest.Must(t, world.Close()) })
	return world
}

func uniformJob(typ matrix.Type, m, n, k int) gemm.Job {
	a, b := gputest.Uniform.Operands(typ, m, n, k, 1)
	return gemm.Job{A: a, B: b, Runs: 1}
}

func mustPass(t *testing.T, world *launch.World, job gemm.Job, name string) *gemm.Result {
	t.Helper()
	result, err := gemm.Run(t.Context(), world, job)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	for _, fault := range result.Verdict.Faults {
		t.Errorf("%s: rank %d, %d rows: %s", name, fault.Rank, len(fault.Rows), fault.Detail)
	}
	return result
}

// arithmetics are the four types, and TF32.
var arithmetics = []struct {
	typ  matrix.Type
	tf32 bool
}{{matrix.F32, false}, {matrix.F64, false}, {matrix.F16, false}, {matrix.BF16, false}, {matrix.F32, true}}

// passesEveryPattern runs each pattern in each arithmetic, rounds times, with sizes up to those given.
func passesEveryPattern(t *testing.T, backend *gpu.Backend, rounds, mostRows, mostK int) {
	t.Helper()
	var worlds []*launch.World
	for _, ranks := range []int{1, 3, 8} {
		worlds = append(worlds, open(t, backend, launch.Config{Ranks: ranks}))
	}
	for trial := range rounds * len(gputest.Patterns) * len(arithmetics) {
		pattern, arithmetic := gputest.Patterns[trial%len(gputest.Patterns)], arithmetics[trial/len(gputest.Patterns)%len(arithmetics)]
		seed := uint64(trial)
		random := rand.New(rand.NewPCG(seed, uint64(mostK)))
		size := func(most int) int {
			size := int(math.Pow(float64(most), math.Sqrt(random.Float64())))
			return []int{1, size, size, size, size + -size&7, size + -size&7}[random.IntN(6)] // aligned sizes get other kernels
		}
		m, n, k := size(mostRows), size(mostRows), size(mostK)
		job := gemm.Job{TF32: arithmetic.tf32, Runs: 1, Seed: seed}
		job.A, job.B = pattern.Operands(arithmetic.typ, m, n, k, seed)
		world := worlds[random.IntN(len(worlds))]
		mustPass(t, world, job, fmt.Sprintf("trial %d: %s %v %d×%d×%d on %d ranks", trial, pattern.Name, arithmetic, m, n, k, len(world.Ranks())))
	}
}

func TestCorrectProductsAlwaysPass(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) { passesEveryPattern(t, backend, 3, 64, 600) })
}

func TestShardsAreUnevenOrEmptyAndTheResultIsExact(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		for m, rows := range map[int][]int{5120: {1707, 1707, 1706}, 3: {1, 1, 1, 0, 0, 0, 0, 0}} {
			job := gemm.Job{
				A: gputest.Matrix(matrix.F32, m, 2, func(i, t int) float64 { return float64(i + t) }),
				B: gputest.Matrix(matrix.F32, 2, 5, func(t, j int) float64 { return float64(t*j + 1) }), Runs: 2,
			}
			want := gputest.Matrix(matrix.F32, m, 5, func(i, j int) float64 { return float64(i + (i+1)*(j+1)) })
			result := mustPass(t, open(t, backend, launch.Config{Ranks: len(rows)}), job, fmt.Sprint(m, " rows"))
			if !bytes.Equal(result.C.Bytes(), want.Bytes()) || !slices.Equal(result.Rows, rows) {
				t.Errorf("%d rows: C is wrong, or the shards are %v", m, result.Rows)
			}
		}
	})
}

func TestTimingsCoverEveryRunAndTransfer(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		job, lastRun := uniformJob(matrix.F32, 40, 30, 20), 0
		job.Runs, job.Progress = 0, func(stage gemm.Stage) { lastRun = max(lastRun, stage.Run) }
		result := mustPass(t, open(t, backend, launch.Config{Ranks: 4}), job, "default runs")
		if len(result.Steps) != 25 || lastRun != 25 {
			t.Errorf("%d steps, progress up to %d; want 25", len(result.Steps), lastRun)
		}
		for _, step := range result.Steps {
			if len(step.Compute) != 4 || slices.Min(step.Compute) <= 0 || step.Time < slices.Max(step.Compute) {
				t.Errorf("impossible step %+v", step)
			}
		}
		for elements, transfer := range map[int64]gemm.Transfer{
			800 + 600: result.Upload, 3 * 600: result.Broadcast, 3 * 1200: result.Gather, 1200: result.Download,
		} {
			if transfer.Bytes != 4*elements || transfer.Time <= 0 {
				t.Errorf("%d elements: %+v", elements, transfer)
			}
		}
	})
}

func TestAMatrixCanBeSquared(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		job := uniformJob(matrix.F64, 33, 33, 33)
		job.B = job.A
		mustPass(t, open(t, backend, launch.Config{Ranks: 2}), job, "A·A")
	})
}

func mustBlame(t *testing.T, backend *gpu.Backend, ranks int, job gemm.Job, drill launch.Drill, rank int) {
	t.Helper()
	result, err := gemm.Run(t.Context(), open(t, backend, launch.Config{Ranks: ranks, Drill: drill, DrillRank: rank}), job)
	gputest.Must(t, err)
	if faults := result.Verdict.Faults; len(faults) != 1 || faults[0].Rank != rank || len(faults[0].Rows) != 1 {
		t.Errorf("%v, %s on rank %d: got %+v", job.A.Type(), drill, rank, faults)
	}
}

func TestDrillsAreBlamedOnTheirRank(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		for rank, arithmetic := range arithmetics {
			job := uniformJob(arithmetic.typ, 50, 300, 200)
			job.TF32 = arithmetic.tf32
			mustBlame(t, backend, 5, job, launch.Flip, rank)
			mustBlame(t, backend, 5, job, launch.NaN, 4-rank)
		}
		job := uniformJob(matrix.F32, 9, 9, 9)
		mustPass(t, open(t, backend, launch.Config{Ranks: 3, Drill: launch.Slow}), job, "slow")

		hanging := open(t, backend, launch.Config{Ranks: 3, Drill: launch.Hang, DrillRank: 1, Timeout: time.Second})
		if _, err := gemm.Run(t.Context(), hanging, job); !strings.HasPrefix(fmt.Sprint(err), "timeout: rank 1 ") {
			t.Errorf("hang: got %v", err)
		}
	})
}

func TestNoVerdictWithoutACheck(t *testing.T) {
	job := uniformJob(matrix.F32, 9, 9, 9)
	job.Check = gemm.CheckOff
	if result, err := gemm.Run(t.Context(), open(t, cpu.Open(), launch.Config{}), job); err != nil || result.Verdict != nil {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestCancellingEndsTheJob(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		for _, name := range []string{"uploading", "multiplying", "checking"} {
			ctx, cancel := context.WithCancel(t.Context())
			job := uniformJob(matrix.F32, 40, 40, 40)
			job.Progress = func(stage gemm.Stage) {
				if stage.Name == name {
					cancel()
				}
			}
			if _, err := gemm.Run(ctx, open(t, backend, launch.Config{Ranks: 3}), job); !errors.Is(err, context.Canceled) {
				t.Errorf("while %s: got %v", name, err)
			}
			cancel()
		}
	})
}

func TestImpossibleJobsAreRefused(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		world := open(t, backend, launch.Config{Ranks: 3, Drill: launch.Flip, DrillRank: 2})
		run := func(job gemm.Job) error {
			_, err := gemm.Run(t.Context(), world, job)
			return err
		}
		prepare := func(typ matrix.Type, m, n, k int) error {
			return gemm.Prepare(t.Context(), world, gemm.Problem{Type: typ, M: m, N: n, K: k}, gemm.CheckFull, func(context.Context) error {
				return errors.New("went on to load the matrices")
			})
		}
		single, double := uniformJob(matrix.F32, 2, 3, 4), uniformJob(matrix.F64, 2, 3, 4)
		for want, err := range map[string]error{
			"A is 2×4 and B is 2×4": run(gemm.Job{A: single.A, B: single.A}),
			"A is f32 but B is f64": run(gemm.Job{A: single.A, B: double.B}),
			"TF32 applies to f32":   run(gemm.Job{A: double.A, B: double.B, TF32: true}),
			"gets none of the 2":    run(single),
			"must be positive":      prepare(matrix.F32, 1, 0, 1),
			"TiB o":                 prepare(matrix.F32, 1<<20, 1<<20, 1<<20),
			"too large to address":  prepare(matrix.F64, math.MaxInt, math.MaxInt, 2),
		} {
			if !refusal.Is(err) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want a refusal with %q", err, want)
			}
		}
	})
}
