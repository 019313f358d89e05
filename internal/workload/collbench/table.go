package collbench

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/matmul/matmul/internal/report"
	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/internal/workload/placement"
)

// The text is nccl-tests' table, which scripts read. They take every line that doesn't start with # for a row, and know no
// exponents. They look for "out-of-place", "Out of bounds values", "bandwidth" and "FAILED", so no note may hold those words.

func (r *Report) header() string {
	var text strings.Builder
	comment := func(line string) { fmt.Fprintln(&text, strings.TrimRight("# "+report.Plain(line), " ")) }
	p, step := r.plan, fmt.Sprint(r.plan.Range.Step, "(bytes)")
	if p.Range.Factor > 1 {
		step = fmt.Sprint(p.Range.Factor, "(factor)")
	}
	comment(fmt.Sprintf("matmul collective %s, algo %s, on %s", p.Operation, p.Algorithm, r.Software(len(r.Ranks))))
	comment("Collective test starting: " + r.program())
	comment(fmt.Sprintf("nThread 1 nGpus %d minBytes %d maxBytes %d step: %s warmup iters: %d iters: %d agg iters: %d validation: %d graph: %d unalign: %d",
		len(r.Ranks)/r.Processes, p.Range.Min, p.Range.Max, step, p.WarmUps, p.Iterations, p.Aggregate, p.Checks, p.Replays, p.Unalign))
	comment("")
	comment("Using devices")
	for _, rank := range r.Ranks {
		device := rank.Device
		if ways := rank.Sharing(r.Backend); ways != nil {
			device += " (" + strings.Join(ways, ", ") + ")"
		}
		comment(fmt.Sprintf(" Rank %2d Group %2d Pid %6d on %10s device %2d [%s] %s", rank.Rank, r.Groups[rank.Rank], rank.PID, rank.Host, rank.Index, busID(rank), device))
	}
	if r.NoGPU != nil {
		comment("Note: the CPU was taken because no GPU is usable")
	}
	for _, note := range r.Notes {
		comment("Note: " + note)
	}
	const columns = "%10s  %12s  %8s  %6s  %6s  %7s  %6s  %6s  %6s  %7s  %6s  %6s  %6s  %19s"
	duration, stamp := "time", ""
	if p.HostTime {
		duration = "cputime"
	}
	if p.Timestamps {
		stamp = "timestamp"
	}
	comment("")
	comment(fmt.Sprintf("%73s%31s", "out-of-place", "in-place"))
	comment(fmt.Sprintf(columns, "size", "count", "type", "redop", "root", duration, "algbw", "busbw", "#wrong", duration, "algbw", "busbw", "#wrong", stamp))
	comment(fmt.Sprintf(columns, "(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", "", "(us)", "(GB/s)", "(GB/s)", "", ""))
	return text.String()
}

// program is the name of the same test in nccl-tests.
func (r *Report) program() string { return r.Operation + "_perf" }

// busID is the PCI address without its function.
func busID(rank placement.Place) string {
	address, _, _ := strings.Cut(rank.PCIAddress, ".")
	return cmp.Or(address, "CPU")
}

func (r *Report) line(row Row) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%12d  %12d  %8s  %6s  %6d", row.Size, row.Count, row.Type, row.Op, row.Root)
	for _, m := range []Measurement{row.OutOfPlace, row.InPlace} {
		wrong, microseconds := "N/A", m.Microseconds
		if m.Wrong != nil {
			wrong = strconv.Itoa(*m.Wrong)
		}
		if r.plan.HostTime {
			microseconds = m.HostMicroseconds
		}
		fmt.Fprintf(&text, "  %s  %s  %s  %6s", fitted(microseconds, 7), fitted(m.Algorithm, 6), fitted(m.Bus, 6), wrong)
	}
	if r.plan.Timestamps {
		text.WriteString("  " + time.Now().Format(time.DateTime))
	}
	text.WriteString("\n")
	for rank := 0; rank < len(row.RankTimes.InPlace) && r.plan.RankTimes; rank++ {
		fmt.Fprintf(&text, "#%49s  %s%26s%s\n", fmt.Sprint("rank ", rank), fitted(row.RankTimes.OutOfPlace[rank], 7), "", fitted(row.RankTimes.InPlace[rank], 7))
	}
	return text.String()
}

// fitted drops decimals until the number fits its column.
func fitted(v float64, width int) string {
	for decimals := 2; ; decimals-- {
		if text := fmt.Sprintf("%*.*f", width, decimals, v); len(text) == width || decimals == 0 {
			return text
		}
	}
}

// Footer returns the text after the rows, which is the verdict in nccl-tests' form. As there,
// the count is OK where nothing was checked, so another line says so.
func (r *Report) Footer() string {
	v, count, speed, remark := r.checkVerdict(), "OK", "", ""
	switch v.Outcome {
	case report.Incomplete: // a script must not find OK
		return "# Incomplete: " + v.Reason + "\n#\n"
	case report.NotChecked:
		remark = "# Nothing was verified\n"
	case report.Failed:
		count, remark = "FAILED", "# Wrong results on "+units.Ranges("rank", v.BadRanks)+"\n"
	}
	if r.TooSlow() {
		speed = " FAILED"
	} else if r.plan.MinBus > 0 && r.Finished {
		speed = " OK"
	}
	sixDigits, _ := strconv.ParseFloat(fmt.Sprintf("%.6g", r.AverageBus), 64)
	footer := fmt.Sprintf("# Out of bounds values : %d %s\n# Avg bus bandwidth    : %s%s\n%s#\n", r.Check.Wrong, count, strconv.FormatFloat(sixDigits, 'f', -1, 64), speed, remark)
	if r.Finished {
		footer += "# Collective test concluded: " + r.program() + "\n"
	}
	return footer
}
