package product

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/report"
	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/internal/workload/placement"
	"github.com/matmul/matmul/matrix"
)

// Document presents the report. If verbose, its text lists every run, rank and fault.
func (r *Report) Document(verbose bool) *report.Document {
	ranks := placement.NewRanks(r.Setup, r.Ranks)
	ranks.Mark(r.Check.BadRanks, "wrong")
	doc := &report.Document{Title: "Matrix product", Subject: r.subject(), Verbose: verbose, Verdict: r.verdict(ranks), Notes: r.Notes}
	doc.Text().Fact("product", doc.Subject)
	doc.Text().Fact("scales", r.scales())
	ranks.AddHardware(doc)
	doc.Text().Fact("grid", r.cut())

	scaled, title := len(r.Scale) > 1, "Speed"
	if scaled {
		title += " on " + units.Count(len(r.Ranks), "rank")
	}
	scaling, speed, transfers, files := doc.Section("Scaling"), doc.Section(title), doc.Section("Transfers"), doc.Section("Files")
	detailed := !scaled || verbose
	r.addTransfers(transfers.InTextIf(detailed))
	r.listRanks(doc.Text().InTextIf(detailed))
	r.addSpeed(speed.InTextIf(detailed))
	r.drawSpeed(speed, ranks)
	if scaled {
		r.addScale(scaling)
	}
	doc.PlaceVerdict("check")
	files.Fact("wrote", r.Output)
	files.Fact("wrote", r.Trace)
	doc.PlaceNotes()
	return doc
}

func (r *Report) subject() string {
	arithmetic, source := r.DType, fmt.Sprintf("seed %d", r.Seed)
	if r.OType != r.DType {
		arithmetic += " into " + r.OType
	}
	if r.Math != "ieee" {
		arithmetic += " as " + r.Math
	}
	if r.Moduli > 0 {
		arithmetic += " with " + strconv.Itoa(r.Moduli) + " moduli"
	}
	switch {
	case r.A != "" && r.B != "":
		source = fmt.Sprintf("from %s and %s", r.A, r.B)
	case r.A != "":
		source = fmt.Sprintf("A from %s and B from %s", r.A, source)
	case r.B != "":
		source = fmt.Sprintf("A from %s and B from %s", source, r.B)
	}
	if r.HostToHost.Mapped {
		source += ", mapped"
	}
	operand := func(name grid.Name, rows, cols int, transposed bool) string {
		if transposed {
			return fmt.Sprintf("%vᵀ (%d×%d)", name, rows, cols)
		}
		return fmt.Sprintf("%v (%d×%d)", name, rows, cols)
	}
	return fmt.Sprintf("%s · %s in %s, %s", operand(grid.A, r.M, r.K, r.TransA), operand(grid.B, r.K, r.N, r.TransB), arithmetic, source)
}

// scales says what fp8 operands stand for, and is empty for other types.
func (r *Report) scales() string {
	if r.Scales == nil {
		return ""
	}
	return fmt.Sprintf("A is its fp8 values times 2^%d, and B times 2^%d", math.Ilogb(r.Scales[grid.A]), math.Ilogb(r.Scales[grid.B]))
}

// cutsOnlyRows reports whether the grid is the default one.
func (r *Report) cutsOnlyRows() bool { return r.Grid[grid.M] == len(r.Ranks) }

// cut describes the distribution, unless it is the default.
func (r *Report) cut() string {
	switch text := r.Grid.String() + " parts of m, n and k"; {
	case r.Sharded:
		return text + "; each rank keeps only its share of A, B and C"
	case !r.cutsOnlyRows() && r.hasSteps():
		return text + "; every rank ends with all of C"
	case !r.cutsOnlyRows():
		return text + "; C is assembled on the host"
	}
	return ""
}

// once reports whether the product was only made and checked.
func (r *Report) once() bool { return r.Runs == 0 }

// hasSteps reports whether the product was made with its matrices on the devices too.
func (r *Report) hasSteps() bool { return !r.Tiled && !r.once() }

func (r *Report) verdict(ranks placement.Ranks) report.Verdict {
	c, v := r.Check, report.Verdict{BadRanks: r.Check.BadRanks}
	switch {
	case !r.Finished && c.Passed == nil:
		v.Outcome, v.Reason = report.Incomplete, "a run did not finish; the check was off, so nothing was verified"
	case !r.Finished && len(c.Faults) == 0:
		v.Outcome, v.Reason = report.Incomplete, "a run did not finish; nothing was found wrong with those that did"
	case c.Passed == nil:
		v.Outcome, v.Reason, v.Remark = report.NotChecked, "nothing was verified", "The check was off."
	case c.Missed && len(c.Faults) == 0:
		v.Outcome, v.Reason = report.Failed, "the product has an injected fault, which the check missed"
	case *c.Passed && c.Overflowed > 0:
		v.Outcome, v.Caveat, v.Reason = report.Passed, "with overflow", "but "+r.overflow()+". Checked: "+r.coverage()
	case *c.Passed:
		v.Outcome, v.Reason = report.Passed, r.coverage()
	default:
		v.Outcome, v.Remark = report.Failed, "The product is wrong on "+units.Ranges("rank", c.BadRanks)+"."
	}
	for _, fault := range c.Faults {
		where, rank := fault.rowsText, r.Ranks[fault.Rank]
		if r.Launcher != "" {
			where += " on " + strings.TrimSpace(rank.Host+" "+rank.UUID)
		} else if rank.UUID != "" {
			where += " on " + rank.UUID
		}
		v.Faults = append(v.Faults, ranks.Fault(fault.Rank, fault.rowsText+": "+fault.Detail, where+": "+fault.Detail))
	}
	return v
}

func (r *Report) coverage() string {
	c, text := r.Check, "every element"
	switch {
	case c.Mode == "spot":
		text = "only " + units.Count(c.Spots, "sampled element")
	case c.Unchecked > 0:
		text = fmt.Sprintf("only %d of %d elements", r.M*r.N-c.Unchecked, r.M*r.N)
	case len(r.Ranks) > 1 && r.hasSteps() && !r.Sharded && len(r.Scale) < 2:
		text += fmt.Sprintf(", on all %d ranks", len(r.Ranks))
	}
	if len(r.Scale) > 1 {
		text += ", at each count"
	}
	if r.problem.Type == matrix.Int8 {
		text += "; exact"
	} else if c.Error != nil {
		text += fmt.Sprintf("; relative error %.1e", *c.Error)
	}
	return text
}

func (r *Report) addTransfers(part report.Part) {
	table := report.Table{Head: []string{"transfer", "", "moved", "ms", "GB/s"}, TextColumns: 2}
	add := func(name, what string, bytes, ms, rate float64) {
		if bytes == 0 {
			table.Add(name, what, "–", "–", "–")
		} else {
			table.Add(name, what, units.Bytes(bytes), report.Number(ms), report.Number(rate))
		}
	}
	add("upload", "A and B", r.Bytes.Upload, r.MS.Upload, r.GBPS.Upload)
	if !r.Sharded {
		add("broadcast", cmp.Or(moved(Broadcast, r.Grid, false), "B"), r.Bytes.Broadcast, r.MS.Broadcast, r.GBPS.Broadcast)
	} else if what := moved(Gather, r.Grid, true); what != "" {
		add("gather", what, r.Bytes.Gather, r.MS.Gather, r.GBPS.Gather)
	}
	if moved(Reduce, r.Grid, r.Sharded) != "" {
		add("reduce", "C", r.Bytes.Reduce, r.MS.Reduce, r.GBPS.Reduce)
	}
	if !r.Sharded {
		add("gather", "C", r.Bytes.Gather, r.MS.Gather, r.GBPS.Gather)
	}
	add("download", "C", r.Bytes.Download, r.MS.Download, r.GBPS.Download)
	part.Table(table)

	rates := "each transfer timed alone"
	if !r.hasSteps() {
		rates = "within the last run"
	}
	if len(r.Ranks) > 1 {
		rates += "; they count what arrived at all ranks together, so none is one link's speed"
	}
	part.Page().Fact("rates", rates)
}

// listRanks adds the tables of ranks and of runs, for which the page has charts.
func (r *Report) listRanks(part report.Part) {
	listed := r.Ranks
	if len(listed) > report.MaxInText && !part.Verbose() && r.Launcher == "" { // under a launcher, users want every rank's host
		listed = slices.SortedStableFunc(slices.Values(listed), func(a, b RankReport) int { return cmp.Compare(b.ComputeMS, a.ComputeMS) })
		listed = listed[:report.MaxInText-2]
		slices.SortFunc(listed, func(a, b RankReport) int { return a.Rank - b.Rank })
	}
	ranks := report.Table{Head: slices.Concat([]string{"rank", "device"}, r.blockColumns("rows", "columns", "terms"), []string{"done after ms"}), TextColumns: 2}
	for _, rank := range listed {
		device, ms := rank.Brief(r.Setup), "–"
		if part.Verbose() && rank.UUID != "" {
			device += ", " + rank.UUID
		}
		if rank.multiplies() {
			ms = report.Number(rank.ComputeMS)
		}
		block := r.blockColumns(spanText(rank.FirstRow, rank.Rows), spanText(rank.FirstCol, rank.Cols), spanText(rank.FirstTerm, rank.Terms))
		ranks.Add(slices.Concat([]string{strconv.Itoa(rank.Rank), device}, block, []string{ms})...)
	}
	part.Table(ranks)
	if len(listed) < len(r.Ranks) {
		part.Fact("", fmt.Sprintf("these are the slowest of %d ranks; -v lists all", len(r.Ranks)))
	}
	if part.Verbose() && !r.once() {
		runs := report.Table{Head: []string{"run", "compute ms", "step ms"}, TextColumns: 1}
		for run, step := range r.StepsMS {
			runs.Add(strconv.Itoa(run+1), report.Number(r.computeMS[run]), report.Number(step))
		}
		part.Table(runs)
	}
}

// blockColumns keeps the cells of the axes that the grid cuts, or that of the rows for a single rank.
func (r *Report) blockColumns(cells ...string) (kept []string) {
	for axis, cell := range cells {
		if r.Grid[axis] > 1 || len(r.Ranks) == 1 && grid.Axis(axis) == grid.M {
			kept = append(kept, cell)
		}
	}
	return kept
}

func spanText(first, count int) string {
	if count == 0 {
		return "none"
	}
	return units.Span(first, first+count-1)
}
