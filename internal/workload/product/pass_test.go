package product

import (
	"slices"
	"strings"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/engine"
	"github.com/matmul/matmul/internal/engine/mathmode/split"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/launch/launchtest"
	"github.com/matmul/matmul/internal/launch/trace"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

func TestWhatDoesNotFitIsTiledWithinTheLimit(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		world, job := launchtest.Open(t, backend, launch.Config{Ranks: 3}), uniformJob(matrix.F32, 300, 200, 100)
		for memory, tiled := range map[int64]bool{0: false, 1 << 20: false, 300 << 10: true, 30 << 10: true} {
			job.Memory = memory
			result := mustPass(t, world, job, "limited")
			if result.Tiled != tiled || memory > 0 && result.DeviceBytes > memory || result.DeviceBytes == 0 {
				t.Errorf("within %d bytes: tiled %v in %d", memory, result.Tiled, result.DeviceBytes)
			}
			if result.Transfers[Download].Bytes != 300*200*4 || result.Transfers[Upload].Bytes < (300+200)*100*4 || len(result.Steps) != 1 {
				t.Errorf("within %d bytes: up %+v, down %+v, %d steps", memory, result.Transfers[Upload], result.Transfers[Download], len(result.Steps))
			}
		}
	})
}

func TestThePlainSequenceHidesNothing(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		job := uniformJob(matrix.F32, 300, 200, 100)
		job.Serial, job.Memory = true, 60<<10
		ranks := 3
		if backend.Count() > 1 {
			ranks = 1 // separate GPUs' clocks agree only roughly
		}
		h := mustPass(t, launchtest.Open(t, backend, launch.Config{Ranks: ranks}), job, "serial").HostToHost
		if h.Transfer <= 0 || h.Hidden > h.Transfer/50 { // the vendors round times to 0.5 µs
			t.Errorf("%v of %v hidden", h.Hidden, h.Transfer)
		}
	})
}

func TestTheTraceHasEveryRankAndStream(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		job := uniformJob(matrix.F32, 90, 80, 70)
		job.Trace, job.Runs = true, 2
		result := mustPass(t, launchtest.Open(t, backend, launch.Config{Ranks: 3}), job, "traced")
		for rank := range 3 {
			for stream := range plan.Streams {
				spans := slices.DeleteFunc(slices.Clone(result.Spans), func(s trace.Span) bool { return s.Rank != rank || s.Stream != stream.String() })
				if len(spans) < 2 || trace.Busy(spans) <= 0 {
					t.Errorf("rank %d, %v: %v", rank, stream, spans)
				}
			}
		}
		var first, last trace.Span
		for _, span := range result.Spans {
			if span.Phase == "step 2" && span.Rank == 0 {
				if last = span; first.Name == "" {
					first = span
				}
			}
		}
		if first.End-first.Start != result.Steps[1].Compute[0] || last.End-first.Start > result.Steps[1].Time {
			t.Errorf("the spans %+v and %+v contradict the step %+v", first, last, result.Steps[1])
		}
	})
}

func TestAStepIsRightInAnyNumberOfPanels(t *testing.T) {
	for seed := range uint64(12) {
		for _, backend := range []*gpu.Backend{cpu.OpenLazy(), cpu.OpenShuffled(seed)} {
			job := uniformJob(matrix.F32, 10+int(seed)*3, 20, 10)
			job.panels, job.Serial = 1+int(seed)%engine.MaxPanels, seed%5 == 0
			if result := mustPass(t, launchtest.Open(t, backend, launch.Config{Ranks: 3}), job, "panels"); result.Panels != job.panels {
				t.Errorf("%d panels, want %d", result.Panels, job.panels)
			}
		}
	}
}

func TestAStepIsRightWhereSomePanelsAreEmpty(t *testing.T) {
	for _, m := range []int{5, 7, 8} {
		for _, backend := range []*gpu.Backend{cpu.OpenLazy(), cpu.OpenShuffled(uint64(m))} {
			job := uniformJob(matrix.F32, m, 20, 10)
			job.panels = engine.MaxPanels
			mustPass(t, launchtest.Open(t, backend, launch.Config{Ranks: 3}), job, "empty panels")
		}
	}
}

// On several GPUs the communicator is NCCL, for which panels are padded.
func TestPanelsOfUnevenShardsAreGathered(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		job := uniformJob(matrix.F32, 25, 21, 10)
		job.panels = engine.MaxPanels
		mustPass(t, launchtest.Open(t, backend, launch.Config{Ranks: 3}), job, "uneven panels")
	})
}

func TestSplitSaysWhatRan(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		world := launchtest.Open(t, backend, launch.Config{Ranks: 2})
		a, b := gputest.Uniform.Operands(matrix.F32, 130, 140, 1024, 1)
		job := jobOf(a, b)
		job.Math = split.Vendor
		if ran := mustPass(t, world, job, "split").Arithmetic; ran.Mode != job.Math || ran.Note != "" {
			t.Errorf("%+v ran", ran)
		}
		for column := 1; column < 1024; column++ {
			a.Set(0, column, 0)
		}
		if note := mustPass(t, world, job, "thin").Arithmetic.Note; !strings.Contains(note, "99.2% of the product was split") {
			t.Errorf("with one thin row of 130: %s", note)
		}
		a.Set(0, 0, 1e38)
		if note := mustPass(t, world, job, "huge").Arithmetic.Note; !strings.Contains(note, "50% of the product was split") {
			t.Errorf("with a huge entry in rank 0's rows: %s", note)
		}
	})
}
