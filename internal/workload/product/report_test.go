package product

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/launch/trace"
	"github.com/matmul/matmul/internal/report/reporttest"
	"github.com/matmul/matmul/internal/workload/placement"
)

// reportOn returns a passed product whose ranks are dealt to the given number of GPUs.
func reportOn(ranks, gpus int, stepMS float64) *Report {
	g := &Report{Setup: placement.Setup{Backend: "cuda", Processes: 1}, Grid: grid.Rows(ranks), M: 8192, N: 8192, K: 8192, DType: "f32", Math: "ieee", Runs: 1, StepsMS: []float64{stepMS}, Finished: true}
	g.MS.Step, g.TFLOPS, g.Check = stepMS, g.teraflops(stepMS), CheckReport{Mode: "full", Passed: new(true)}
	for rank := range ranks {
		place := placement.Place{Rank: rank, Device: "GPU", Host: "node", Index: rank % gpus, Virtual: ranks > gpus, Cores: 16}
		g.Ranks = append(g.Ranks, RankReport{Place: place, Rows: 8192 / ranks, FirstRow: rank * 8192 / ranks, Cols: 8192, Terms: 8192, ComputeMS: stepMS})
	}
	return g
}

func TestAFaultAtASmallerCountFailsTheWhole(t *testing.T) {
	g, two := reportOn(4, 4, 1), reportOn(2, 4, 2)
	two.Check = CheckReport{Passed: new(false), BadRanks: []int{1}, Faults: []FaultReport{{Rank: 1, Detail: "it is wrong"}}}
	g.SetScale([]*Report{two, reportOn(1, 4, 4)})
	if *g.Check.Passed || !slices.Equal(g.Check.BadRanks, []int{1}) || g.Check.Faults[0].Detail != "with 2 ranks, it is wrong" ||
		!*g.Scale[0].Passed || *g.Scale[1].Passed || !*g.Scale[2].Passed {
		t.Errorf("got %+v and %+v", g.Check, g.Scale)
	}
}

func TestANoteSaysWhyTheIdealIsOutOfReach(t *testing.T) {
	partitioned := reportOn(8, 1, 1)
	for rank := range partitioned.Ranks {
		partitioned.Ranks[rank].Partitioned = true
	}
	mixed, short := reportOn(8, 8, 1), reportOn(8, 8, 1)
	mixed.Ranks[7].Cores, short.M = 8, 7
	for g, want := range map[*Report]string{
		reportOn(8, 8, 1): "", partitioned: "", reportOn(8, 1, 1): "share one GPU", reportOn(8, 4, 1): "beyond 4", mixed: "not all alike", short: "only 7 rows",
	} {
		g.SetScale([]*Report{reportOn(1, 1, 8)})
		if notes := strings.Join(g.Notes, ""); !strings.Contains(notes, want) || (want == "") != (notes == "") {
			t.Errorf("got %q, want %q", notes, want)
		}
	}
	if text := reporttest.Text(t, partitioned.Document(false)); !strings.Contains(text, "a rank has only 16 SMs") {
		t.Error(text)
	}
}

func TestAnUnfinishedScaleHasNotPassed(t *testing.T) {
	g := reportOn(4, 4, 1)
	g.SetScale([]*Report{reportOn(2, 4, 2)})
	g.SetUnfinished(1)
	if html := reporttest.Page(t, g.Document, "INCOMPLETE", "the run on 1 rank did not finish", "2.00 times as fast as 2"); strings.Contains(html, "PASSED") {
		t.Error("its page has passed")
	}
	if text := reporttest.Text(t, g.Document(false)); !strings.Contains(text, "INCOMPLETE") || strings.Contains(text, "PASSED") {
		t.Error(text)
	}

	unchecked := reportOn(4, 4, 1)
	unchecked.Check.Passed = nil
	unchecked.SetScale(nil)
	unchecked.SetUnfinished(1)
	reporttest.Page(t, unchecked.Document, "INCOMPLETE", "nothing was verified")

	wrong := reportOn(4, 4, 1)
	wrong.Check = CheckReport{Passed: new(false), BadRanks: []int{1}, Faults: []FaultReport{{Rank: 1, Detail: "it is wrong"}}}
	wrong.SetScale(nil)
	wrong.SetUnfinished(1)
	reporttest.Page(t, wrong.Document, "FAILED", "wrong on rank 1")
}

func TestAScaleClaimsNoMoreThanItsWeakestCheck(t *testing.T) {
	g, two := reportOn(4, 4, 1), reportOn(2, 4, 2)
	g.Check.Error, two.Check.Error, two.Check.Unchecked = new(1e-7), new(1e-3), 64
	g.SetScale([]*Report{two, reportOn(1, 4, 4)})
	if got, want := g.coverage(), "only 67108800 of 67108864 elements, at each count; relative error 1.0e-03"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestANoteNamesItsCountsUnlessItHoldsAtAll(t *testing.T) {
	g, two, one := reportOn(4, 4, 1), reportOn(2, 4, 2), reportOn(1, 4, 4)
	g.Notes, two.Notes, one.Notes = []string{"all", "some", "last"}, []string{"all", "some"}, []string{"all"}
	g.SetScale([]*Report{two, one})
	if !slices.Equal(g.Notes, []string{"all", "with 2, 4 ranks, some", "with 4 ranks, last"}) {
		t.Errorf("got %q", g.Notes)
	}
}

// clusterProduct is 10,000 tiled steps on 1024 GPUs, of which the given ones are wrong.
func clusterProduct(wrong ...int) *Report {
	g := reportOn(1024, 8, 5)
	g.Tiled, g.Runs, g.HostToHost.RunsMS = true, 10_000, []float64{5}
	for run := range g.Runs - 1 {
		g.StepsMS = append(g.StepsMS, 5+float64(run%7)/10)
	}
	for rank := range g.Ranks {
		r := &g.Ranks[rank]
		r.Host, r.UUID, r.Virtual = fmt.Sprint("<script>", rank/8), fmt.Sprintf("GPU-%08d-0000-0000-0000-000000000000", rank), false
		for tile := range time.Duration(100) {
			g.spans = append(g.spans, trace.Span{Rank: rank, Stream: "compute", Phase: "host to host 1", Start: 50_000 * tile, End: 50_000*tile + 30_000})
		}
	}
	for _, rank := range wrong {
		g.Check.Passed, g.Check.BadRanks, g.Check.Faults = new(false), append(g.Check.BadRanks, rank), append(g.Check.Faults, FaultReport{Rank: rank})
	}
	return g
}

func TestThePageOfAClusterIsSmallAndShowsItsCulprit(t *testing.T) {
	reporttest.Page(t, clusterProduct(777).Document, "1024 × GPU", "128 hosts", "&lt;script&gt;97, GPU 1, GPU-00000777-",
		`<tr class="bad"><td data-name="rank">777 (wrong)<`, "1008 more rows", `rank 777 <b class="alarm">`, "Shown are ranks 0–6, 777 of 1024")

	var all []int
	for rank := range 1024 {
		all = append(all, rank)
	}
	reporttest.Page(t, clusterProduct(all...).Document, "wrong on ranks 0–1023", "<b>1008 more</b>")
}

func TestAPageOfZerosHasNoBrokenNumber(t *testing.T) {
	g := reportOn(2, 2, 0)
	g.SetScale([]*Report{reportOn(1, 2, 0)})
	if html := reporttest.Page(t, g.Document, "Speed-up against the ideal"); strings.Contains(html, "NaN") || strings.Contains(html, "Inf") {
		t.Error(html)
	}
}

func TestARankWithoutRowsIsNotDrawnMultiplying(t *testing.T) {
	g := reportOn(2, 2, 1)
	g.Ranks[1].Rows = 0
	for rank := range g.Ranks {
		g.spans = append(g.spans, trace.Span{Rank: rank, Stream: "compute", Name: "multiply", Phase: "step 1", End: time.Millisecond})
	}
	if drawn := strings.Count(reporttest.Page(t, g.Document, "Run 1, of 1.000 ms"), "<title>multiply"); drawn != 1 {
		t.Errorf("%d ranks multiply", drawn)
	}
}

func TestTextAndPageGiveOneVerdict(t *testing.T) {
	failed := CheckReport{Passed: new(false), BadRanks: []int{1}, Faults: []FaultReport{{Rank: 1, Detail: "it is wrong"}}}
	for _, c := range []struct {
		check    CheckReport
		finished bool
		want     string
	}{
		{CheckReport{Passed: new(true)}, true, "PASSED"}, {failed, true, "FAILED on rank 1"}, {CheckReport{}, true, "NOT CHECKED"},
		{CheckReport{Passed: new(true)}, false, "INCOMPLETE"}, {failed, false, "FAILED on rank 1"}, {CheckReport{}, false, "INCOMPLETE"},
	} {
		r := reportOn(2, 2, 1)
		r.Check = c.check
		if !c.finished {
			r.SetUnfinished(1)
		}
		reporttest.Verdict(t, r.Document, "check", c.want)
	}
}

func TestAProductMadeOnceIsNotDescribedAsAStep(t *testing.T) {
	r := &Report{Grid: grid.Grid{1, 2, 1}, Ranks: []RankReport{{Cols: 100, ReceivedBytes: 400}, {}}}
	if got := r.cut(); strings.Contains(got, "every rank") {
		t.Errorf("nothing gathers C, but the grid is %q", got)
	}
	r.Messages = &MessageReport{FormulaBytes: 100}
	for cols, want := range map[int]bool{25: true, 100: false} {
		r.HostToHost.Tiles.Cols = cols
		if got := r.received(); strings.Contains(got, "travel again") != want {
			t.Errorf("tiles of %d columns: received %q", cols, got)
		}
	}
}
