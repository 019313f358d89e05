package product

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine"
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/launch/trace"
	"github.com/matmul/matmul/internal/report"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/internal/workload/placement"
	"github.com/matmul/matmul/matrix"
)

// onCluster returns a large sharded product on hosts of eight ranks.
func onCluster(t *testing.T, choice string, ranks int) plan.Product {
	t.Helper()
	const n = 50_001
	parsed, err := grid.Parse(choice)
	gputest.Must(t, err)
	layout, err := parsed.Layout(n, n, n, grid.Cluster{Ranks: ranks, PerHost: 8, ElementBytes: plan.Product{Type: matrix.BF16}.ElementBytes()})
	gputest.Must(t, err)
	return plan.Product{Type: matrix.BF16, Layout: layout, Sharded: true, Near: ranks}
}

func TestPlanningGrowsLinearly(t *testing.T) {
	card := mathmode.Card{Rates: plan.Rates{
		Upload: [2]float64{50e9, 20e9}, Download: [2]float64{50e9, 20e9}, Link: 300e9, Memory: 3e12, Flops: 700e12, Latency: 5e-6, Cores: 132,
	}}
	for _, choice := range []string{"auto", "rows", "k"} {
		for _, once := range []bool{false, true} {
			t.Run(fmt.Sprint(choice, " once=", once), func(t *testing.T) {
				gputest.GrowsLinearly(t, func(ranks int) func() {
					config := engine.Config{
						Type: matrix.BF16, Math: mathmode.IEEE, Devices: slices.Repeat([]gpu.Info{{Name: "H100"}}, ranks), Pads: true,
						Shared: func(a, b int) bool { return a == b },
					}
					return func() {
						planner, product := engine.NewPlanner(config).With(card), onCluster(t, choice, ranks)
						chosen, err := planner.Choose(engine.Request{Product: product, Free: 80 << 30, Steps: !once})
						gputest.Must(t, err)
						if pass := plan.New(product, chosen.Tiling, 0); len(pass.Ops) == 0 || len(planner.Steps(product, chosen, 0)) == 0 {
							t.Error("rank 0 has no plan")
						}
					}
				})
			})
		}
	}
}

func TestTheReportGrowsLinearly(t *testing.T) {
	gputest.GrowsLinearly(t, func(ranks int) func() {
		layout := onCluster(t, "auto", ranks).Layout
		r := &Report{M: layout.M, N: layout.N, K: layout.K, Grid: layout.Grid, Sharded: true, Messages: &MessageReport{}, Finished: true}
		r.Runs, r.StepsMS, r.computeMS, r.HostToHost.RunsMS = 1, []float64{1}, []float64{1}, []float64{1}
		verdict := new(Verdict)
		for rank := range ranks {
			place := placement.Place{Rank: rank, Device: "H100", Host: fmt.Sprint("node", rank/8), Index: rank % 8, UUID: fmt.Sprint("GPU-", rank)}
			r.Ranks = append(r.Ranks, RankReport{Place: place, Rows: 1, Cols: 1, Terms: 1, ComputeMS: 1})
			r.spans = append(r.spans, trace.Span{Rank: rank, Stream: plan.Messages.String(), Name: plan.AllGather.String(), Phase: "step 1", End: time.Millisecond})
			verdict.Faults = append(verdict.Faults, Fault{Rank: rank, Rows: []int{rank}, Detail: "wrong"})
		}
		return func() {
			if overlapOf(r.spans, plan.AllGather).Transfer != time.Millisecond {
				t.Error("the spans were not found")
			}
			r.addVerdict(CheckFull, verdict)
			doc := r.Document(true)
			gputest.Must(t, errors.Join(doc.WriteText(io.Discard), doc.WriteHTML(io.Discard, report.Origin{}), json.NewEncoder(io.Discard).Encode(r)))
		}
	})
}
