package collbench

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/matmul/matmul/internal/report"
	"github.com/matmul/matmul/internal/report/chart"
	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/internal/workload/placement"
	"github.com/matmul/matmul/internal/workload/stats"
)

// Document presents the report, which has at least one row. It is only for the page.
func (r *Report) Document(bool) *report.Document {
	ranks := placement.NewRanks(r.Setup, r.Ranks)
	ranks.Mark(r.Check.BadRanks, "wrong")
	subject := fmt.Sprintf("%s algorithm on %s, %s for each measurement", r.Algorithm, units.Count(len(r.Ranks), "rank"), units.Count(r.plan.timedCalls(), "timed call"))
	doc := &report.Document{Title: "Collective " + r.Operation, Subject: subject, Verdict: r.verdict(ranks), Notes: r.Notes}
	ranks.AddHardware(doc)
	r.addSpeed(doc.Section("Speed"))
	doc.Section("Measurements").Table(r.table())
	return doc
}

func (r *Report) verdict(ranks placement.Ranks) report.Verdict {
	v := r.checkVerdict()
	if r.TooSlow() {
		if v.Outcome != report.Failed {
			v = report.Verdict{Outcome: report.Failed}
		}
		v.Remark = fmt.Sprintf("The mean bus bandwidth, %s GB/s, is below nine tenths of NCCL_TESTS_MIN_BW, %g.", report.Number(r.AverageBus), r.plan.MinBus)
	}
	v.Faults = stats.Column(v.BadRanks, func(rank int) report.Fault { return ranks.Fault(rank, "it holds a wrong result", "") })
	return v
}

func (r *Report) addSpeed(part report.Part) {
	name, meaning := "bus bandwidth", "the size over the time, scaled to what each rank's link carries"
	bandwidth := func(m Measurement) float64 { return m.Bus }
	if len(r.Ranks) == 1 { // whose bus bandwidth is mostly 0 by definition
		name, meaning = "algorithm bandwidth", "the size over the time"
		bandwidth = func(m Measurement) float64 { return m.Algorithm }
	}
	var rates, times []float64
	for _, row := range r.Rows {
		rates = append(rates, bandwidth(row.OutOfPlace), bandwidth(row.InPlace))
		if row.Size > 0 {
			times = append(times, row.OutOfPlace.Microseconds, row.InPlace.Microseconds)
		}
	}
	figures := []report.Figure{{Name: "Peak " + name, Value: report.Number(slices.Max(rates)), Unit: "GB/s"}}
	if len(r.Ranks) > 1 {
		figures = append(figures, report.Figure{Name: "Mean " + name, Value: report.Number(r.AverageBus), Unit: "GB/s"})
	}
	if times != nil {
		figures = append(figures, report.Figure{Name: "Shortest call", Value: report.Number(slices.Min(times)), Unit: "µs"})
	}
	part.Figures(figures...)
	part.Chart("Bandwidth against size", fmt.Sprintf("The %s is %s. A GB is 10⁹ bytes.", name, meaning), r.against(chart.Axis{Title: name + ", GB/s"}, bandwidth))
	part.Chart("Time against size", "Where the line is flat, latency decides. A point of several measurements is their median.",
		r.against(chart.Axis{Title: "time of a call, µs", Scale: chart.Log}, func(m Measurement) float64 { return m.Microseconds }))
}

func (m Measurement) wrong() int { return *cmp.Or(m.Wrong, new(0)) }

func (row Row) wrong() int { return row.OutOfPlace.wrong() + row.InPlace.wrong() }

// variant is what a row has chosen besides its size.
func (row Row) variant() string {
	text := row.Type
	if row.Op != "none" {
		text += " " + row.Op
	}
	if row.Root >= 0 {
		text += fmt.Sprint(", root ", row.Root)
	}
	return text
}

// against draws a value against the size. The lines are one variant out of place and in place, or
// each of a few variants, or the range of many.
func (r *Report) against(y chart.Axis, value func(Measurement) float64) chart.Lines {
	variants := stats.GroupBy(r.Rows, Row.variant)
	lines := chart.Lines{X: chart.Axis{Title: "size", Scale: chart.Bytes}, Y: y, Alarm: "wrong result"}
	add := func(name string, rows []Row, summary func([]float64) float64, ways ...int) {
		values, wrong := map[int][]float64{}, map[int]bool{}
		for _, row := range rows {
			for _, way := range ways {
				m := [...]Measurement{row.OutOfPlace, row.InPlace}[way]
				values[row.Size], wrong[row.Size] = append(values[row.Size], value(m)), wrong[row.Size] || m.wrong() > 0
			}
		}
		for _, size := range slices.Sorted(maps.Keys(values)) {
			lines.Add(name, chart.Point{X: float64(size), Y: summary(values[size]), Bad: wrong[size]})
		}
	}
	const outOfPlace, inPlace = 0, 1
	switch {
	case len(variants) == 1:
		add("out of place", r.Rows, stats.Median, outOfPlace)
		add("in place", r.Rows, stats.Median, inPlace)
	case len(variants) <= chart.MaxSeries:
		for _, variant := range variants {
			add(variant.Key, variant.Rows, stats.Median, outOfPlace, inPlace)
		}
	default:
		add(fmt.Sprintf("median of %d variants", len(variants)), r.Rows, stats.Median, outOfPlace, inPlace)
		add("highest", r.Rows, slices.Max, outOfPlace, inPlace)
		add("lowest", r.Rows, slices.Min, outOfPlace, inPlace)
	}
	return lines
}

func (r *Report) table() report.Table {
	table := report.Table{TextColumns: 1, MaxRows: 64, Bad: func(row int) bool { return r.Rows[row].wrong() > 0 }}
	table.Head = []string{"data", "bytes", "out of place, µs", "algbw, GB/s", "busbw, GB/s", "in place, µs", "algbw, GB/s", "busbw, GB/s", "wrong"}
	for _, row := range r.Rows {
		cells, wrong := []string{row.variant(), strconv.Itoa(row.Size)}, "–"
		for _, m := range []Measurement{row.OutOfPlace, row.InPlace} {
			cells = append(cells, report.Number(m.Microseconds), report.Number(m.Algorithm), report.Number(m.Bus))
		}
		if row.InPlace.Wrong != nil {
			wrong = strconv.Itoa(row.wrong())
		}
		table.Add(append(cells, wrong)...)
	}
	return table
}
