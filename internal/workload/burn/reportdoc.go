package burn

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/matmul/matmul/internal/report"
	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/internal/workload/bandwidth"
	"github.com/matmul/matmul/internal/workload/placement"
	"github.com/matmul/matmul/internal/workload/stats"
	"github.com/matmul/matmul/matrix"
)

// Document presents the report, also of a burn that has not finished. If verbose, its text lists every rank and finding.
func (r *Report) Document(verbose bool) *report.Document {
	ranks := placement.NewRanks(r.Setup, r.Ranks)
	for _, f := range r.Findings {
		if f.Rank != Unknown && !hasOwnFault(ranks, f.Rank) {
			ranks.Alarms[f.Rank] = string(f.Kind)
		}
	}
	doc := &report.Document{Title: "Burn test", Subject: r.subject(true), Verbose: verbose, Notes: r.Notes}
	r.addVerdict(doc, ranks)
	doc.Text().Fact("burn", r.subject(verbose))
	ranks.AddHardware(doc)
	rates := doc.Section("Rates")
	if ranks.Compete() {
		rates.Fact("", "ranks that share a device take turns at it")
	}
	if slices.ContainsFunc(r.Ranks, func(rank RankReport) bool { return len(rank.Rates) > 0 }) {
		r.addRanks(rates, ranks)
	}
	r.addTotals(rates)
	r.drawRates(rates, ranks)
	r.drawSensors(doc.Section("Sensors"), ranks)
	links := doc.Section("Links")
	r.drawLinks(links, ranks)
	r.drawHostLinks(links)
	doc.Section("Files").Fact("wrote", r.Trace)
	doc.PlaceNotes()
	return doc
}

// hasOwnFault reports whether a finding is about a rank's own device, and not only about its links.
func hasOwnFault(ranks placement.Ranks, rank int) bool {
	return ranks.Marked(rank) && ranks.Alarms[rank] != string(Link)
}

func (r *Report) subject(withSizes bool) string {
	text := fmt.Sprintf("%s in %.1f s", units.Count(r.Rounds, "round"), r.Seconds)
	for _, u := range r.Units {
		if withSizes {
			text += ", " + u.String()
		} else {
			text += ", " + u.DType
		}
	}
	return fmt.Sprintf("%s; seed %d", text, r.Seed)
}

func (r *Report) addRanks(part report.Part, ranks placement.Ranks) {
	table := report.Table{Head: []string{"rank", "device"}, TextColumns: 2, Bad: ranks.Marked}
	table.Head = append(table.Head, stats.Column(r.Units, func(u UnitReport) string { return u.DType })...)
	legend := r.rateUnits() + " while verifying"
	if slices.ContainsFunc(r.Ranks, func(rank RankReport) bool { return slices.ContainsFunc(rank.Rates, RateReport.hasPeak) }) {
		legend += ", and as a share of the peak"
	}
	if slices.ContainsFunc(r.Ranks, func(rank RankReport) bool { return cmp.Or(rank.Health.gauges()...) != nil }) {
		table.Head = append(table.Head, "°C", "W", "MHz")
		legend += "; the highest temperature and power, and the mean clock"
	}
	listed := table
	for _, rank := range r.Ranks {
		table.Add(r.rowOf(rank)[:len(table.Head)]...)
	}
	listed.Rows = table.Rows
	if !part.Verbose() {
		listed.Rows = stats.Column(report.Pick(len(r.Ranks), 2*report.MaxInText, ranks.Marked), func(rank int) []string { return table.Rows[rank] })
	}
	part.Page().Table(table)
	part.Text().Table(listed)
	if len(listed.Rows) < len(r.Ranks) {
		part.Text().Fact("", fmt.Sprintf("these are %d of %d ranks; -v lists all", len(listed.Rows), len(r.Ranks)))
	}
	part.Fact("", legend)
}

// rateUnits names the unit of a table with a column for each type.
func (r *Report) rateUnits() string {
	if slices.ContainsFunc(r.Units, func(u UnitReport) bool { return u.DType == matrix.Int8.String() }) {
		return "TFLOP/s (TOP/s in int8)"
	}
	return "TFLOP/s"
}

func (u UnitReport) rateUnit() string {
	if u.DType == matrix.Int8.String() {
		return "TOP/s"
	}
	return "TFLOP/s"
}

func (r RateReport) hasPeak() bool { return r.PeakTFLOPS != nil }

func (h HealthReport) gauges() []*float64 {
	return []*float64{h.MaxTemperatureC, h.MaxPowerW, h.MeanClockMHz}
}

func (r *Report) rowOf(rank RankReport) []string {
	rank.Virtual, rank.Partitioned = false, false // said above the table, and too wide in it
	row := append([]string{strconv.Itoa(rank.Rank), rank.Brief(r.Setup)}, slices.Repeat([]string{"–"}, len(r.Units))...)
	for unit, rate := range rank.Rates {
		if rate.Products > 0 {
			row[2+unit] = report.Number(rate.TFLOPS)
		}
		if rate.Products > 0 && rate.hasPeak() {
			row[2+unit] += fmt.Sprintf(" (%.0f%%)", 100*rate.TFLOPS / *rate.PeakTFLOPS)
		}
	}
	for _, gauge := range rank.Health.gauges() {
		if gauge == nil {
			row = append(row, "?")
		} else {
			row = append(row, fmt.Sprintf("%.0f", *gauge))
		}
	}
	return row
}

func (r *Report) addTotals(part report.Part) {
	part.Gap()
	part.Fact("verified", r.verified())
	if len(r.Links) > 0 {
		rates := span(r.Links, func(l bandwidth.LinkReport) float64 { return l.GBPS })
		latencies := span(r.Links, func(l bandwidth.LinkReport) float64 { return l.LatencyUS })
		part.Fact("links", fmt.Sprintf("%s GB/s and %s µs, over all %d from rank to rank", rates, latencies, len(r.Links)))
	}
	if len(r.HostLinks) > 0 {
		up := span(r.HostLinks, func(l bandwidth.HostLinkReport) float64 { return l.Upload.GBPS })
		down := span(r.HostLinks, func(l bandwidth.HostLinkReport) float64 { return l.Download.GBPS })
		part.Fact("host link", fmt.Sprintf("%s GB/s to the GPU, and %s back", up, down))
	}
	if r.Baseline != nil {
		part.Fact("baseline", r.Baseline.String())
	}
	if r.Backend != "cpu" {
		part.Fact("throttle", r.byRanks(HealthReport.throttleText))
		part.Fact("ECC", r.byRanks(HealthReport.eccText))
	}
}

// span returns the lowest and the highest figure of some rows, or one if they read the same.
func span[Row any](rows []Row, figure func(Row) float64) string {
	all := stats.Column(rows, figure)
	return strings.Join(slices.Compact([]string{report.Number(slices.Min(all)), report.Number(slices.Max(all))}), " to ")
}

func (r *Report) verified() string {
	verified, received, tested := 0, int64(0), r.Ranks[0].TestedBytes
	for _, rank := range r.Ranks {
		for _, rate := range rank.Rates {
			verified += rate.Verified
		}
		received, tested = received+rank.Received, min(tested, rank.TestedBytes)
	}
	if verified == 0 {
		return "no product"
	}
	text := fmt.Sprintf("%s bit for bit, in %s of memory", units.Count(verified, "product"), units.Bytes(float64(tested)))
	if len(r.Ranks) > 1 {
		text += fmt.Sprintf(" a rank; %s from collectives", units.Bytes(float64(received)))
	}
	return text
}

// byRanks says each thing once, with the ranks of which it holds unless those are all.
func (r *Report) byRanks(say func(HealthReport) string) string {
	groups := stats.GroupBy(r.Ranks, func(rank RankReport) string { return say(rank.Health) })
	if len(groups) == 1 {
		return groups[0].Key
	}
	var texts []string
	for _, group := range groups {
		texts = append(texts, group.Key+" on "+units.Ranges("rank", stats.Column(group.Rows, func(rank RankReport) int { return rank.Rank })))
	}
	return strings.Join(texts, "; ")
}

func (h HealthReport) throttleText() string {
	if h.Throttle == nil {
		return "unknown"
	}
	return cmp.Or(strings.Join(h.Throttle, " and "), "none")
}

func (h HealthReport) eccText() string {
	if count := *cmp.Or(h.NewCorrected, new(int64)) + *cmp.Or(h.NewUncorrected, new(int64)); count != 0 {
		return units.Count(int(count), "new error")
	}
	if h.NewCorrected == nil || h.NewUncorrected == nil {
		return "unknown"
	}
	return "no new errors"
}
