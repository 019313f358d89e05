package burn

import (
	"fmt"
	"slices"
	"strings"

	"github.com/matmul/matmul/internal/report"
	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/internal/workload/placement"
	"github.com/matmul/matmul/internal/workload/stats"
)

// Verdict is what a burn has shown of a host.
type Verdict string

// The verdicts.
const (
	// Failed is for a host with a fault of its own.
	Failed Verdict = "failed"
	// Suspect is for a host whose findings may all be another host's fault, or the network's.
	Suspect Verdict = "suspect"
	// Unjudged is for a host without findings, in a burn that ended early or missed its injected fault.
	Unjudged Verdict = "unjudged"
	Passed   Verdict = "passed"
)

// maxReason bounds a reason's characters, so that it fits a scheduler's list of nodes.
const maxReason = 240

// HostReport is the verdict on one host.
type HostReport struct {
	Host    string  `json:"host"`
	Passed  bool    `json:"passed"`
	Verdict Verdict `json:"verdict"`
	// Reason is one line of printable text, and empty after a pass.
	Reason string `json:"reason,omitempty"`
	Ranks  []int  `json:"ranks,omitempty"`
}

// judgeHosts gives each host its verdict, in the order of their first ranks.
func (r *Report) judgeHosts() (hosts []HostReport) {
	byHost := r.findingsByHost()
	groups := stats.GroupBy(r.Ranks, func(rank RankReport) string { return rank.Host })
	for _, group := range groups {
		host := HostReport{Host: group.Key, Ranks: stats.Column(group.Rows, func(rank RankReport) int { return rank.Rank })}
		own, unplaced := byHost[host.Host], byHost[""]
		if len(groups) == 1 && host.Host != "" { // whichever rank it is, it is on this host
			own = slices.Concat(own, unplaced)
		}
		switch certain := slices.IndexFunc(own, func(f Finding) bool { return !f.Ambiguous }); {
		case certain >= 0:
			host.Verdict, host.Reason = Failed, r.reason(own[certain], len(own)-1)
		case own != nil:
			host.Verdict, host.Reason = Suspect, r.reason(own[0], len(own)-1)
		case unplaced != nil:
			host.Verdict, host.Reason = Unjudged, oneLine("it can't be told which host caused this: "+unplaced[0].line())
		case !r.Finished:
			host.Verdict, host.Reason = Unjudged, "the burn ended early, and had found no fault here"
		case r.Missed:
			host.Verdict, host.Reason = Unjudged, placement.MissedFault
		default:
			host.Verdict, host.Passed = Passed, true
		}
		hosts = append(hosts, host)
	}
	return hosts
}

// findingsByHost has those of no known host under "".
func (r *Report) findingsByHost() map[string][]Finding {
	byHost := map[string][]Finding{}
	for _, f := range r.Findings {
		byHost[f.Host] = append(byHost[f.Host], f)
	}
	return byHost
}

// reason describes one of a host's findings, and counts the others.
func (r *Report) reason(f Finding, others int) string {
	text := string(f.Kind)
	if f.Rank != Unknown {
		text += fmt.Sprintf(", on %s (rank %d)", placement.DeviceName(r.Backend, r.Ranks[f.Rank].Index), f.Rank)
	}
	if f.Ambiguous {
		text += " or another host"
	}
	text = oneLine(text + ": " + f.Detail)
	if others > 0 {
		text += "; and " + units.Count(others, "more finding")
	}
	return text
}

func oneLine(text string) string {
	line := []rune(report.Plain(strings.ReplaceAll(text, "\n", "; ")))
	if len(line) > maxReason {
		return string(line[:maxReason]) + "..."
	}
	return string(line)
}

// HostsWithoutResult returns the verdicts of a burn that has no result. A host that has lost a GPU fails even so.
func HostsWithoutResult(names []string, lost []Finding, cause error) []HostReport {
	r := &Report{Findings: lost}
	byHost := r.findingsByHost()
	return stats.Column(names, func(name string) HostReport {
		if own := byHost[name]; own != nil {
			return HostReport{Host: name, Verdict: Failed, Reason: r.reason(own[0], len(own)-1)}
		}
		return HostReport{Host: name, Verdict: Unjudged, Reason: oneLine(fmt.Sprint("the burn has no result: ", cause))}
	})
}

// markAmbiguous takes findings on the links between ranks, and marks those that don't show which host is at fault.
// Where both ends are named, a host is at fault only if it has bad links with several hosts that have no others.
func (r routes) markAmbiguous(findings []Finding) []Finding {
	names, partners := map[[2]int]bool{}, map[string]map[string]bool{}
	for _, f := range findings {
		host := r.places[f.Rank].Host
		if partners[host] == nil {
			partners[host] = map[string]bool{}
		}
		for _, peer := range f.Peers {
			names[[2]int{f.Rank, peer}], partners[host][r.places[peer].Host] = true, true
		}
		delete(partners[host], host)
	}
	for at, f := range findings {
		host := r.places[f.Rank].Host
		inCommon := len(partners[host]) > 1
		for partner := range partners[host] {
			inCommon = inCommon && len(partners[partner]) == 1
		}
		isOwn := func(peer int) bool { return r.places[peer].Host == host || !names[[2]int{peer, f.Rank}] }
		findings[at].Ambiguous = !inCommon && !slices.ContainsFunc(f.Peers, isOwn)
	}
	return findings
}
