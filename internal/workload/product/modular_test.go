package product

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/internal/engine/mathmode/modular"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/launch/launchtest"
	"github.com/matmul/matmul/internal/shard"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

func transposed(m *matrix.Dense) *matrix.Dense {
	rows, cols := m.Dims()
	return gputest.Matrix(m.Type(), cols, rows, func(i, j int) float64 { return m.At(j, i) })
}

func TestModularBitsAreTheSameEverywhere(t *testing.T) { sameBitsEverywhere(t, 12, 40) }

func TestLargeModularBitsAreTheSameEverywhere(t *testing.T) {
	gputest.Large(t)
	sameBitsEverywhere(t, 100, 400)
}

// sameBitsEverywhere has one rank on the CPU set the bits. Every back end must give them on any grid, in any storage order and within any limit.
func sameBitsEverywhere(t *testing.T, wanted, most int) {
	t.Helper()
	alone := launchtest.Open(t, cpu.Open(), launch.Config{Ranks: 1})
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		worlds := []*launch.World{launchtest.Open(t, backend, launch.Config{Ranks: 1}), launchtest.Open(t, backend, launch.Config{Ranks: 4}), launchtest.Open(t, backend, launch.Config{Ranks: 6})}
		for trial, reproduced := 0, 0; reproduced < wanted; trial++ {
			if trial > 2*wanted {
				t.Fatalf("only %d of %d products were reproducible", reproduced, trial)
			}
			random := rand.New(rand.NewPCG(uint64(trial), 17))
			size := func(most int) int {
				return []int{1 + random.IntN(3), 1 + random.IntN(most), 1 + random.IntN(most), 1 + random.IntN(most)}[random.IntN(4)]
			}
			pattern, typ := gputest.Patterns[trial%len(gputest.Patterns)], []matrix.Type{matrix.F64, matrix.F32}[random.IntN(2)]
			a, b := pattern.Operands(typ, size(most), size(most), size(600+most), uint64(trial))
			job := jobOf(a, b)
			job.Math, job.Once = modular.Auto, true
			want := mustPass(t, alone, job, pattern.Name)

			world := worlds[random.IntN(len(worlds))]
			grids := gridsOf(len(world.Ranks()))
			job.Math, job.Once = []mathmode.Mode{modular.Auto, modular.Auto, modular.Vendor}[random.IntN(3)], random.IntN(3) == 0
			job.Grid, job.Sharded = grid.Fixed(grids[random.IntN(len(grids))]), random.IntN(2) == 0
			stored := [2]*matrix.Dense{a, b}
			for name := range stored {
				if job.Transposed[name] = random.IntN(2) == 0; job.Transposed[name] {
					stored[name] = transposed(stored[name])
				}
			}
			job.Load = loading(shard.Whole(stored[grid.A], job.Transposed[grid.A]), shard.Whole(stored[grid.B], job.Transposed[grid.B]))
			name := fmt.Sprintf("trial %d, %s, %+v", trial, pattern.Name, job)
			results := []*Result{mustPass(t, world, job, name)}
			job.Memory = results[0].DeviceBytes * 3 / 4
			switch limited, err := Run(t.Context(), world, job); {
			case err == nil:
				results = append(results, limited)
			case !inputerr.Is(err): // the least that a tiny product needs may be more
				t.Fatal(err)
			}
			for _, got := range results {
				same := bytes.Equal(got.C.Data, want.C.Data) && got.Arithmetic.Moduli == want.Arithmetic.Moduli
				if got.Arithmetic.Reproducible != want.Arithmetic.Reproducible || want.Arithmetic.Reproducible && !same || len(got.Verdict.Faults) > 0 {
					t.Errorf("%s, in %d bytes: %+v, and on the CPU %+v; equal: %v", name, got.DeviceBytes, got.Arithmetic, want.Arithmetic, same)
				}
			}
			if want.Arithmetic.Reproducible {
				reproduced++
			}
		}
	})
}

func TestAFaultInExactSumsIsBlamedOnItsRank(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		for rank, injected := range []launch.Fault{launch.Flip, launch.NaN, launch.Flip} {
			job := uniformJob([]matrix.Type{matrix.F64, matrix.F32}[rank/2], 30, 40, 300)
			job.Math, job.Grid, job.Sharded = modular.Auto, grid.Fixed(grid.Grid{1, 1, 3}), rank == 1
			mustBlame(t, backend, 3, job, injected, rank)
		}
	})
}

func TestModularSaysWhenItGaveWay(t *testing.T) {
	world := launchtest.Open(t, cpu.Open(), launch.Config{Ranks: 2})
	a, b := gputest.Uniform.Operands(matrix.F64, 20, 20, 300, 1)
	job := jobOf(a, b)
	job.Math = modular.Auto
	report := NewReport(world, job, mustPass(t, world, job, "finite"), nil)
	if !report.Reproducible || report.Moduli < 14 || report.SplitShare != 0 {
		t.Errorf("got %+v", report)
	}
	a.Set(0, 0, math.Inf(1))
	for _, g := range []grid.Grid{{2, 1, 1}, {1, 1, 2}} {
		job.Grid = grid.Fixed(g)
		report = NewReport(world, job, mustPass(t, world, job, "Inf"), nil)
		if notes := strings.Join(report.Notes, "\n"); report.Reproducible || !strings.Contains(notes, "bits may differ elsewhere: ") || !strings.Contains(notes, "Inf") {
			t.Errorf("%v: got %+v", g, report)
		}
	}
}

func TestModularSaysThatALongKNeedsRoom(t *testing.T) {
	job := uniformJob(matrix.F64, 1, 1, 200_000)
	job.Math, job.Once, job.Memory = modular.Auto, true, 1<<20
	_, err := Run(t.Context(), launchtest.Open(t, cpu.Open(), launch.Config{Ranks: 1}), job)
	gputest.Fails(t, err, "all of its rank's part of k")
}

// A line's unit follows from all of k, so a rank whose part is tiny beside the rest keeps few bits of it.
func TestATinyPartOfAnExactSumIsNoFault(t *testing.T) {
	const k = 4096
	a, b := gputest.Uniform.Operands(matrix.F64, 8, 8, k, 1)
	for at := range 8 * k / 16 {
		a.Set(at%8, at/8, a.At(at%8, at/8)*0x1p-16)
	}
	job := jobOf(a, b)
	job.Math, job.Grid, job.Once = modular.Auto, grid.Fixed(grid.Grid{1, 1, 16}), true
	mustPass(t, launchtest.Open(t, cpu.Open(), launch.Config{Ranks: 16}), job, "graded along k")
}
