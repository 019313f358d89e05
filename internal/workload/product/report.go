package product

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/matmul/matmul/internal/check"
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/report"
	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/internal/workload/placement"
	"github.com/matmul/matmul/internal/workload/stats"
	"github.com/matmul/matmul/matrix"
)

// NewReport summarises a result. Notes are warnings to pass on.
func NewReport(world *launch.World, asked Job, result *Result, notes []string) *Report {
	r := &Report{
		Setup: placement.SetupOf(world), M: asked.M, N: asked.N, K: asked.K, DType: asked.Type.String(), Seed: asked.Seed,
		Runs: len(result.Steps), Notes: append(report.Notes{}, slices.Concat(notes, result.Notes, placement.ArithmeticNotes(world), placement.RunNotes(world))...),
		Overlap: !asked.Serial, Tiled: result.Tiled, DeviceBytes: result.DeviceBytes, Panels: result.Panels, spans: result.Spans,
		Grid: result.Layout.Grid, Sharded: asked.Sharded, TransA: asked.Transposed[grid.A], TransB: asked.Transposed[grid.B], Finished: true,
	}
	r.addTypes(world, asked, result)
	r.addBlocks(result)
	if asked.Sharded {
		r.addMessages(result)
	}
	r.addMath(asked.Math, result)
	r.Notes.AddIf(asked.Runs > maxKeptRuns, fmt.Sprintf("all %d runs were made, but the times are those of the first %d", asked.Runs, maxKeptRuns))
	r.Notes.AddIf(asked.Trace && asked.Runs > maxTracedRuns, fmt.Sprintf("only the first %d runs were traced", maxTracedRuns))
	if len(result.HostToHost.Passes) > 0 {
		r.addHostToHost(result.HostToHost)
	}
	r.addTimes(world, result)
	if asked.Once {
		r.Runs, r.StepsMS, r.computeMS = 0, []float64{}, nil
	}
	r.addVerdict(asked.Check, result.Verdict)
	r.addOverflowRisk()
	if injected, _ := world.Fault(); (injected == launch.Flip || injected == launch.NaN) && len(r.Check.Faults) == 0 {
		r.addMiss(asked.Check)
	}
	return r
}

// addMiss records that the check passed a corrupted product. Only a full check promises not to.
func (r *Report) addMiss(mode Check) {
	r.Notes.AddIf(true, placement.MissedFault+": that element went unchecked, or rounding could explain the change")
	if mode == CheckFull {
		r.Check.Passed, r.Check.Missed = new(false), true
	}
}

func (r *Report) addMath(asked mathmode.Mode, result *Result) {
	step, pass := result.Arithmetic, result.HostToHost.Arithmetic
	ran, wanted := step.Mode.Traits(), cmp.Or(asked, mathmode.IEEE).Traits()
	r.Math, r.HostToHost.Math, r.Moduli, r.Reproducible = ran.Name, pass.Mode.Traits().Name, step.Moduli, step.Reproducible
	_, exact := asked.(mathmode.Exact)
	if !exact {
		r.SplitShare = step.Emulated
	}
	r.Notes.AddIf(step.Note != "", step.Note)
	r.Notes.AddIf(step.Note != "" && wanted.Emulated && !exact && result.Tiled,
		"each tile is judged on its own, so more device memory may let more be "+wanted.Participle)
	r.Notes.AddIf(pass.Mode != step.Mode && pass.Note != "", "from host to host, "+pass.Note)
	r.Notes.AddIf(ran.OnCPU != "" && r.Backend == "cpu", ran.OnCPU)
}

func (r *Report) addMessages(result *Result) {
	r.Messages = &MessageReport{TransferMS: report.Milliseconds(result.Messages.Transfer), HiddenMS: report.Milliseconds(result.Messages.Hidden)}
	for _, layout := range result.layouts() {
		for _, bytes := range layout.Received(result.elementBytes) {
			r.Messages.FormulaBytes += bytes
		}
	}
}

func (r *Report) addBlocks(result *Result) {
	made, left := result.layouts(), r.M*r.N
	for _, block := range made {
		left -= block.M * block.N
	}
	r.Blocks, r.unmade = max(result.Blocks, 1), float64(left)/float64(r.M*r.N)
	r.Notes.AddIf(r.Blocks > 1, fmt.Sprintf("C was cut into %d blocks of up to %d×%d, and the ranks shared each in turn; their parts are those of the last one made", r.Blocks, made[0].M, made[0].N))
	r.Notes.AddIf(left > 0, fmt.Sprintf("the work stopped at block %d, which is wrong", len(made)))
}

func (r *Report) addHostToHost(h HostToHost) {
	r.HostToHost.RunsMS = stats.Column(h.Passes, func(pass Step) float64 { return report.Milliseconds(pass.Time) })
	r.MS.HostToHost = stats.Median(r.HostToHost.RunsMS)
	r.HostToHost.TFLOPS, r.HostToHost.Mapped = r.teraflops(r.MS.HostToHost), h.Mapped
	r.HostToHost.TransferMS, r.HostToHost.HiddenMS = report.Milliseconds(h.Transfer), report.Milliseconds(h.Hidden)
	r.HostToHost.Tiles = TileReport{FirstRows: h.Tiling.Head, Rows: h.Tiling.Panel, Cols: h.Tiling.Cols, Depth: h.Tiling.Depth, Pieces: h.Tiling.Pieces}
}

func (r *Report) teraflops(ms float64) float64 {
	return report.PerMillisecond(2*float64(r.M)*float64(r.N)*float64(r.K)*(1-r.unmade), ms) / 1e9
}

func (r *Report) addTimes(world *launch.World, result *Result) {
	each := func(figure func(Transfer) float64) TransferReport {
		t := result.Transfers
		return TransferReport{figure(t[Upload]), figure(t[Broadcast]), figure(t[Gather]), figure(t[Reduce]), figure(t[Download])}
	}
	r.MS.TransferReport = each(func(t Transfer) float64 { return report.Milliseconds(t.Time) })
	r.Bytes = each(func(t Transfer) float64 { return float64(t.Bytes) })
	r.GBPS = each(func(t Transfer) float64 {
		return report.PerMillisecond(float64(t.Bytes), report.Milliseconds(t.Time)) / 1e6
	})

	for _, step := range result.Steps {
		r.StepsMS = append(r.StepsMS, report.Milliseconds(step.Time))
		r.computeMS = append(r.computeMS, report.Milliseconds(slices.Max(step.Compute)))
	}
	r.MS.Step, r.MS.Compute = stats.Median(r.StepsMS), stats.Median(r.computeMS)
	r.TFLOPS = r.teraflops(r.MS.Step)

	for number, place := range placement.PlacesOf(world) {
		own := stats.Column(result.Steps, func(step Step) float64 { return report.Milliseconds(step.Compute[number]) })
		rows, cols, terms := result.partOf(number)
		r.Ranks = append(r.Ranks, RankReport{
			Place: place, Rows: rows.Len(), FirstRow: rows.From, Cols: cols.Len(), FirstCol: cols.From, Terms: terms.Len(), FirstTerm: terms.From,
			ComputeMS: stats.Median(own), ReceivedBytes: result.Received[number],
		})
	}
}

func (r *Report) addVerdict(mode Check, verdict *Verdict) {
	modes := map[Check]string{CheckFull: "full", CheckSpot: "spot", CheckOff: "off"}
	r.Check = CheckReport{Mode: modes[mode], BadRanks: []int{}, Faults: []FaultReport{}}
	if verdict == nil {
		return
	}
	r.Check.Passed, r.Check.Spots, r.Check.Unchecked = new(len(verdict.Faults) == 0), verdict.Report.Spots, verdict.Report.Unchecked
	if verdict.Report.Error >= 0 {
		r.Check.Error = new(verdict.Report.Error)
	}
	for _, fault := range verdict.Faults {
		r.Check.BadRanks = slices.Compact(append(r.Check.BadRanks, fault.Rank))
		r.Check.Faults = append(r.Check.Faults, FaultReport{fault.Rank, units.Runs(fault.Rows), fault.Detail, units.Ranges("row", fault.Rows)})
	}
	if *r.Check.Passed {
		r.Check.Overflowed = verdict.Report.Overflowed
		r.addCaveats(verdict.Report)
	}
}

func (r *Report) addTypes(world *launch.World, asked Job, result *Result) {
	r.problem, r.OType, r.Repacked = asked.Problem, asked.ResultType().String(), result.Arithmetic.Repacked
	if asked.Type == matrix.FP8 {
		r.Scales = []float64{asked.scale(grid.A), asked.scale(grid.B)}
		r.FNUZ = slices.ContainsFunc(world.Places(), func(p launch.Place) bool { return p.Info.FNUZ })
	}
	const repacked = "the times include repacking on the device, since matrix units take 8 bits only with "
	switch {
	case r.FNUZ:
		r.Notes.AddIf(true, "this GPU's fp8 is the variant FNUZ; the times include converting A and B to it, which is exact")
	case r.Repacked && asked.Transposed != [2]bool{grid.B: true}:
		r.Notes.AddIf(true, repacked+"B transposed and A not")
	case r.Repacked:
		r.Notes.AddIf(true, repacked+"rows of multiples of 16 bytes, in each rank's part")
	}
}

// addOverflowRisk warns of sums that are long enough to leave int32, unless the verdict says that some did.
func (r *Report) addOverflowRisk() {
	const maxTerm = math.MinInt8 * math.MinInt8
	if r.problem.Type != matrix.Int8 || r.K <= math.MaxInt32/maxTerm || r.Check.Overflowed > 0 {
		return
	}
	found := "only a full check that passes rules that out"
	if c := r.Check; c.Mode == "full" && *c.Passed && c.Unchecked == 0 {
		found = "none did"
	}
	r.Notes.AddIf(true, fmt.Sprintf("a sum of %d products of int8 could overflow int32; %s", r.K, found))
}

// overflow says how many elements the type couldn't hold, and what to do.
func (r *Report) overflow() string {
	count, remedy := units.Count(r.Check.Overflowed, "element"), "a wider -dtype may hold the product"
	switch result := r.problem.ResultType(); {
	case result == matrix.F64:
		remedy = "scale the operands down"
	case result == matrix.Int32:
		count, remedy = "at least "+count, "-dtype f64 holds such sums exactly"
	case result == matrix.F16 && r.problem.Type != result:
		remedy = "a wider -otype may hold the product"
	}
	return count + " of C overflowed " + r.OType + "; " + remedy
}

// addCaveats says where a pass means less than usual.
func (r *Report) addCaveats(found check.Report) {
	r.Notes.AddIf(found.Overflowed > 0, r.overflow())
	obstacle := "Inf or NaN"
	if r.problem.Type == matrix.Int8 {
		obstacle = "overflow"
	}
	r.Notes.AddIf(found.Unchecked > 0, "there is too much "+obstacle+" to examine, so "+units.Count(found.Unchecked, "element")+" went unverified")
	r.Notes.AddIf(found.Noisy > 0, "this data rounds worse than random data, so "+units.Count(found.Noisy, "strip")+" of C passed by a looser bound")
	r.Notes.AddIf(found.Slack > 0.2, fmt.Sprintf("the check is weak here: rounding could explain errors of %.0f%% of a sum; a wider -dtype is checked more closely", 100*found.Slack))
}
