package burn

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/matmul/matmul/internal/report"
	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/internal/workload/placement"
	"github.com/matmul/matmul/internal/workload/stats"
)

// Unless it is verbose, a document lists so many findings, hosts in one list, and reasons for one verdict.
const maxFindings, maxHosts, maxReasons = 2 * report.MaxInText, 32, 6

// addVerdict begins the document. With one host the verdict lists the findings. With several it lists the hosts, and
// the findings follow.
func (r *Report) addVerdict(doc *report.Document, ranks placement.Ranks) {
	doc.Verdict = r.outcome()
	doc.PlaceVerdict("verdict")
	faults := stats.Column(r.Findings, func(f Finding) report.Fault { return f.fault(ranks) })
	if len(r.Hosts) > 1 {
		r.listHosts(&doc.Verdict, doc.Verbose)
		r.addHostTable(doc.Section("Hosts").Page())
		addFindings(doc.Section("Findings"), faults)
	} else {
		doc.Verdict.Faults = faults
	}
	if len(r.Hosts) == 1 {
		text := r.Hosts[0].Host + ": " + string(r.Hosts[0].Verdict)
		doc.Text().Fact("host", text)
		doc.Verdict.Remark = strings.TrimSpace("Host " + text + ". " + doc.Verdict.Remark)
	}
	doc.Text().Gap()
}

func (r *Report) outcome() report.Verdict {
	v := report.Verdict{Outcome: report.Failed, BadRanks: r.BadRanks, MaxFaults: maxFindings}
	switch {
	case r.Passed:
		v.Outcome, v.Remark = report.Passed, "Verified "+r.verified()+"."
	case len(r.Findings) == 0 && r.Missed:
		v.Reason = placement.MissedFault
	case len(r.Findings) == 0:
		v.Outcome, v.Reason = report.NotPassed, "the burn ended early, and had found nothing by then"
	default:
		v.Remark = units.Count(len(r.Findings), "finding")
		if len(r.BadRanks) > 0 {
			v.Remark += " on " + units.Ranges("rank", r.BadRanks)
		}
		v.Remark += ": " + r.Kinds() + "."
		if !r.Finished {
			v.Remark += " The burn ended early."
		}
	}
	return v
}

func (f Finding) fault(ranks placement.Ranks) report.Fault {
	what := string(f.Kind) + ": " + f.Detail
	switch {
	case f.Rank != Unknown:
		return ranks.Fault(f.Rank, what, f.line())
	case f.Host != "":
		return report.Fault{Who: "a lost GPU", Where: f.Where(), What: what, Label: "lost GPU", Line: f.line()}
	}
	return report.Fault{Who: "an unknown rank", What: what, Line: what}
}

// listHosts lists the worst verdicts first, and gives hosts with the same reason one entry.
func (r *Report) listHosts(v *report.Verdict, verbose bool) {
	names := func(hosts []HostReport) string {
		all := stats.Column(hosts, func(h HostReport) string { return h.Host })
		if len(all) > maxHosts && !verbose {
			return fmt.Sprintf("%s and %d more", strings.Join(all[:maxHosts], ", "), len(all)-maxHosts)
		}
		return strings.Join(all, ", ")
	}
	var counts []string
	for _, verdict := range []Verdict{Failed, Suspect, Unjudged, Passed} {
		hosts := slices.DeleteFunc(slices.Clone(r.Hosts), func(h HostReport) bool { return h.Verdict != verdict })
		if len(hosts) == 0 {
			continue
		}
		counts = append(counts, fmt.Sprint(len(hosts), " ", verdict))
		add := func(hosts []HostReport, what string) {
			label, where := string(verdict), names(hosts)
			v.Faults = append(v.Faults, report.Fault{Who: label, Where: where, What: what, Label: label, Line: where + ": " + what})
		}
		var rest []HostReport
		for at, same := range stats.GroupBy(hosts, func(h HostReport) string { return h.Reason }) {
			if at < maxReasons || verbose {
				add(same.Rows, cmp.Or(same.Key, "no finding"))
			} else {
				rest = append(rest, same.Rows...)
			}
		}
		if rest != nil {
			add(rest, "-v and -json have each one's reason")
		}
	}
	if len(r.Findings) > 0 {
		v.Reason = fmt.Sprintf("of %d hosts, %s", len(r.Hosts), strings.Join(counts, ", "))
	} else if r.Passed {
		v.Remark = fmt.Sprintf("All %d hosts passed. %s", len(r.Hosts), v.Remark)
	}
}

func (r *Report) addHostTable(part report.Part) {
	table := report.Table{Head: []string{"host", "verdict", "ranks"}, TextColumns: 3, MaxRows: maxHosts}
	table.Bad = func(row int) bool { return r.Hosts[row].Verdict == Failed || r.Hosts[row].Verdict == Suspect }
	table.Head = append(table.Head, stats.Column(r.Units, func(u UnitReport) string { return u.DType })...)
	for _, host := range r.Hosts {
		row := []string{host.Host, string(host.Verdict), placement.Numbers(host.Ranks)}
		for unit := range r.Units {
			row = append(row, r.lowestRate(host.Ranks, unit))
		}
		table.Add(row...)
	}
	part.Table(table)
	part.Fact("", r.rateUnits()+" of each host's slowest rank")
}

func (r *Report) lowestRate(ranks []int, unit int) string {
	var all []float64
	for _, rank := range ranks {
		if rates := r.Ranks[rank].Rates; unit < len(rates) && rates[unit].Products > 0 {
			all = append(all, rates[unit].TFLOPS)
		}
	}
	if all == nil {
		return "–"
	}
	return report.Number(slices.Min(all))
}

func addFindings(part report.Part, faults []report.Fault) {
	if faults != nil {
		part.Gap()
	}
	for at, fault := range faults {
		if at == maxFindings && !part.Verbose() {
			part.Fact("", fmt.Sprintf("and %d more; -v and -json list all", len(faults)-at))
			break
		}
		part.Fact(fault.Label, fault.Line)
	}
}
