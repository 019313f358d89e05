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
	"github.com/matmul/matmul/internal/launch/trace"
	"github.com/matmul/matmul/internal/report"
	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/internal/workload/placement"
	"github.com/matmul/matmul/internal/workload/stats"
	"github.com/matmul/matmul/matrix"
)

// Report is a result as JSON has it, and the source of its document.
type Report struct {
	placement.Setup
	M     int    `json:"m"`
	N     int    `json:"n"`
	K     int    `json:"k"`
	DType string `json:"dtype"`
	// OType is the type of C.
	OType string `json:"otype"`
	// Scales has what the stored elements of A and of B were multiplied by, if they are fp8.
	Scales []float64 `json:"scales,omitempty"`
	// Repacked says that a step copied 8-bit matrices to suit a GPU, and FNUZ that it converted fp8 to that variant.
	Repacked bool   `json:"repacked"`
	FNUZ     bool   `json:"fnuz"`
	Math     string `json:"math"`
	// Grid has the parts into which m, n and k are cut.
	Grid    grid.Grid `json:"grid"`
	Sharded bool      `json:"sharded"`
	// TransA and TransB say that the file, or the generated matrix, holds the transpose.
	TransA bool `json:"trans_a"`
	TransB bool `json:"trans_b"`
	// Blocks is the number of blocks of C that were to be made one after another.
	Blocks int `json:"blocks"`
	// SplitShare is the part of a step's terms that were split into high and low parts.
	SplitShare float64 `json:"split_share"`
	// Moduli is the most that a modular product took, and Reproducible says that any back end, grid and memory limit give its bits.
	Moduli       int    `json:"moduli"`
	Reproducible bool   `json:"reproducible"`
	Seed         uint64 `json:"seed"`
	// A, B, Output and Trace are file names, where files were used.
	A      string `json:"a,omitempty"`
	B      string `json:"b,omitempty"`
	Output string `json:"output,omitempty"`
	Trace  string `json:"trace,omitempty"`

	Runs   int     `json:"runs"`
	TFLOPS float64 `json:"tflops"`
	MS     struct {
		TransferReport
		Compute    float64 `json:"compute"`
		Step       float64 `json:"step"`
		HostToHost float64 `json:"host_to_host"`
	} `json:"ms"`
	Bytes   TransferReport `json:"bytes"`
	GBPS    TransferReport `json:"gb_per_s"`
	StepsMS []float64      `json:"steps_ms"`
	// Messages is nil unless the product is sharded.
	Messages *MessageReport `json:"messages,omitempty"`
	// Overlap is false for the plain sequence, and Tiled true if the matrices did not fit the devices.
	Overlap     bool         `json:"overlap"`
	Tiled       bool         `json:"tiled"`
	DeviceBytes int64        `json:"device_bytes"`
	Panels      int          `json:"panels"`
	HostToHost  PassReport   `json:"host_to_host"`
	Ranks       []RankReport `json:"ranks"`
	Check       CheckReport  `json:"check"`
	// Finished is false if a count of -scale came to no result.
	Finished bool `json:"finished"`
	// Scale has a row for each count of -scale, ascending. The other fields are of the last, but Check covers all.
	Scale []ScaleRow   `json:"scale,omitempty"`
	Notes report.Notes `json:"notes"`

	problem   Problem
	computeMS []float64 // of the slowest rank, in each run
	spans     []trace.Span
	// unmade is the part of C that a wrong block kept from being made.
	unmade float64
}

// TransferReport has a figure for each transfer.
type TransferReport struct {
	Upload    float64 `json:"upload"`
	Broadcast float64 `json:"broadcast"`
	Gather    float64 `json:"gather"`
	Reduce    float64 `json:"reduce"`
	Download  float64 `json:"download"`
}

// MessageReport is what the ranks exchange in a sharded step.
type MessageReport struct {
	// FormulaBytes is what a rank has to receive.
	FormulaBytes float64 `json:"formula_bytes"`
	// TransferMS and HiddenMS are as in [Result.Messages].
	TransferMS float64 `json:"transfer_ms"`
	HiddenMS   float64 `json:"hidden_ms"`
}

// PassReport is the runs in which A and B start on the host and C ends there.
type PassReport struct {
	Math   string    `json:"math"`
	TFLOPS float64   `json:"tflops"`
	RunsMS []float64 `json:"runs_ms"`
	// TransferMS is for how long the last run uploaded or downloaded, and HiddenMS how much of that it multiplied too.
	TransferMS float64    `json:"transfer_ms"`
	HiddenMS   float64    `json:"hidden_ms"`
	Mapped     bool       `json:"mapped"`
	Tiles      TileReport `json:"tiles"`
}

// TileReport is how a product was cut.
type TileReport struct {
	FirstRows int `json:"first_rows"`
	Rows      int `json:"rows"`
	Cols      int `json:"cols"`
	Depth     int `json:"depth"`
	Pieces    int `json:"pieces"`
}

// RankReport is a rank's part of a product: some rows and columns of C, and some of the terms of their sums.
type RankReport struct {
	placement.Place
	Rows      int     `json:"rows"`
	FirstRow  int     `json:"first_row"`
	Cols      int     `json:"cols"`
	FirstCol  int     `json:"first_col"`
	Terms     int     `json:"terms"`
	FirstTerm int     `json:"first_term"`
	ComputeMS float64 `json:"compute_ms"`
	// ReceivedBytes is what came from other ranks in one step.
	ReceivedBytes int64 `json:"received_bytes"`
}

func (r RankReport) multiplies() bool { return min(r.Rows, r.Cols, r.Terms) > 0 }

// CheckReport is what the check found.
type CheckReport struct {
	Mode string `json:"mode"`
	// Passed is nil if nothing was checked, and false without a fault if -scale did not finish or Missed is set.
	Passed   *bool         `json:"passed"`
	BadRanks []int         `json:"bad_ranks"`
	Faults   []FaultReport `json:"faults"`
	Spots    int           `json:"spots"`
	// Error is nil if no sample is finite and nonzero.
	Error     *float64 `json:"relative_error"`
	Unchecked int      `json:"unchecked"`
	// Overflowed counts the elements that are rightly Inf or NaN, though their operands are finite. In int32 it counts those that
	// it found, which is at least one in each row that has any.
	Overflowed int `json:"overflowed"`
	// Missed says that a full check found nothing wrong with a product that -inject had corrupted.
	Missed bool `json:"missed_injected_fault"`
}

// FaultReport is something wrong that one rank computed or holds.
type FaultReport struct {
	Rank int `json:"rank"`
	// Rows has the first and the last of each run of wrong rows.
	Rows   [][2]int `json:"rows"`
	Detail string   `json:"detail"`

	rowsText string
}

// RowsText returns the wrong rows as a text such as "rows 0–3".
func (f FaultReport) RowsText() string { return f.rowsText }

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
	r.Notes.AddIf(found.Slack > 0.2, fmt.Sprintf("the check is weak here: rounding could explain errors of %.0f%% of a sum; f32 or f64 would be checked closely", 100*found.Slack))
}
