package compare

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/internal/workload/bandwidth"
	"github.com/matmul/matmul/internal/workload/placement"
	"github.com/matmul/matmul/internal/workload/stats"
)

// fields is what a comparison reads of any command's JSON. It is one struct so that a file is decoded once,
// and it leaves out what is large, such as timelines. A field that an earlier release lacks is zero.
type fields struct {
	placement.Setup
	Version  string   `json:"version"`
	Started  string   `json:"started"`
	Host     string   `json:"host"`
	Error    string   `json:"error"`
	Errors   []string `json:"errors"`
	Notes    []string `json:"notes"`
	Finished *bool    `json:"finished"`
	Diverged bool     `json:"diverged"`
	verdict
	Check verdict `json:"check"`
	Ranks []rank  `json:"ranks"`

	// These have the same name in several commands. The rates of "gb_per_s" are an object in a product.
	Algo      string                     `json:"algo"`
	Batch     int                        `json:"batch"`
	Seconds   float64                    `json:"seconds"`
	GBPS      json.RawMessage            `json:"gb_per_s"`
	Results   []row                      `json:"results"`
	Links     []bandwidth.LinkReport     `json:"links"`
	HostLinks []bandwidth.HostLinkReport `json:"host_links"`
	Findings  []finding                  `json:"findings"`

	productFields
	sweepFields
	burnFields
	collectiveFields
	pairsFields
	trainFields
	devicesFields

	// Outliers marks a comparison's own output.
	Outliers json.RawMessage `json:"outliers"`
}

// row is one of a collective's results, or of a sweep's.
type row struct {
	collectiveRow
	sweepRow
}

type verdict struct {
	Passed   *bool `json:"passed"`
	BadRanks []int `json:"bad_ranks"`
}

func (v verdict) failed() bool { return v.Passed != nil && !*v.Passed }

// finding has the Host that a burn blames, or the Hosts and Ranks that -pairs does.
type finding struct {
	Host   string   `json:"host"`
	Hosts  []string `json:"hosts"`
	Ranks  []int    `json:"ranks"`
	Detail string   `json:"detail"`
}

type rank struct {
	placement.Place
	ComputeMS  float64 `json:"compute_ms"`
	GradientMS float64 `json:"gradient_ms"`
	burnRank

	// slot counts the ranks of its host, and name is such as "GPU 3".
	slot int
	name string
}

// result is one file, and what its kind makes of it.
type result struct {
	fields
	path string
	// digest is equal for files with the same content.
	digest uint32
	// kind is nil for a run that ended before it had a result.
	kind *kind
	// settings must be equal for two results to be compared. Differences in context are only told.
	settings, context []Setting
	measurements      []measurement
	// brief says that the headline figure timed so little that it may well be noise.
	brief bool
	// sound says that the result may set the standard for others.
	sound bool
}

// describe has the result's kind list its settings and measurements.
func (r *result) describe() error {
	if err := r.nameRanks(); err != nil {
		return err
	}
	r.sound = r.failure() == "" && !r.injected()
	r.tell("matmul", cmp.Or(r.Version, "unrecorded")) // the first release has none
	for _, library := range stats.GroupBy(r.Libraries, func(l placement.Library) string { return l.Name }) {
		r.tell(library.Key, units.Names(stats.Column(library.Rows, func(l placement.Library) string { return l.Version })))
	}
	if r.kind == nil {
		return nil
	}
	r.kind.describe(r)
	if r.Finished != nil && !*r.Finished {
		r.measurements = nil // a part of a run is not like a whole one
	}
	return nil
}

// nameRanks also checks that every rank that the file refers to is there.
func (r *result) nameRanks() error {
	used := slices.Concat(r.BadRanks, r.Check.BadRanks)
	for _, link := range r.Links {
		used = append(used, link.From, link.To)
	}
	for _, link := range r.HostLinks {
		used = append(used, link.Rank)
	}
	for _, pair := range r.Pairs {
		used = append(used, pair.A, pair.B) // there are no more hosts than ranks
	}
	if at := slices.IndexFunc(used, func(rank int) bool { return rank < 0 || rank >= len(r.Ranks) }); at >= 0 {
		return fmt.Errorf("it refers to rank %d, which \"ranks\" lacks", used[at])
	}
	for _, host := range r.ranksByHost() {
		// Ranks may share a GPU, and under Slurm each may see its own as GPU 0.
		byIndex := len(stats.Distinct(stats.Column(host.Rows, func(k *rank) int { return k.Index }))) == len(host.Rows)
		for slot, k := range host.Rows {
			k.slot, k.name = slot, fmt.Sprint("rank ", k.Rank)
			if byIndex {
				k.name = placement.DeviceName(r.Backend, k.Index)
			}
		}
	}
	return nil
}

func (r *result) ranksByHost() []stats.Group[string, *rank] {
	all := make([]*rank, len(r.Ranks))
	for at := range all {
		all[at] = &r.Ranks[at]
	}
	return stats.GroupBy(all, func(k *rank) string { return k.Host })
}

// hosts lists where the result was made.
func (r *result) hosts() []string {
	hosts := stats.Column(r.Ranks, func(k rank) string { return k.Host })
	for _, d := range slices.Concat(r.Devices, r.Unusable) {
		hosts = append(hosts, d.Host)
	}
	if r.Host != "" {
		hosts = append(hosts, r.Host)
	}
	return stats.Distinct(hosts)
}

// whole is the subject of a figure of the whole run.
func (r *result) whole() subject { return subject{Host: strings.Join(r.hosts(), ",")} }

func (k *rank) subject() subject {
	return subject{Host: k.Host, Part: k.name, Rank: &k.Rank, UUID: k.UUID}
}

// device is equal for ranks that share one.
func (k *rank) device() [3]string {
	return [3]string{k.Host, cmp.Or(k.UUID, fmt.Sprint(k.Index)), k.PCIAddress}
}

// require adds a setting.
func (r *result) require(name, value string) { r.settings = append(r.settings, Setting{name, value}) }

// requireIf adds a setting that is worth a mention only where it is not the default.
func (r *result) requireIf(name, value string, unusual bool) {
	if unusual {
		r.require(name, value)
	}
}

// tell adds something whose effect a comparison is meant to show, such as a driver's version. An empty value is unknown.
func (r *result) tell(name, value string) { r.context = append(r.context, Setting{name, value}) }

// requireJob adds the settings of a figure that all ranks make together.
func (r *result) requireJob() {
	r.require("device", units.Names(r.models()))
	r.require("ranks", fmt.Sprintf("%d on %s", len(r.Ranks), units.Count(len(r.hosts()), "host")))
	r.require("comm", r.Comm)
	r.tell("processes", fmt.Sprint(r.Processes))
}

// models describes each rank's device. Ranks with the same text should be equally fast.
func (r *result) models() []string {
	sharers := map[[3]string]int{}
	for _, k := range r.Ranks {
		sharers[k.device()]++
	}
	return stats.Column(r.Ranks, func(k rank) string {
		text := fmt.Sprintf("%s (%s)", k.Device, k.CoreCount(r.Backend))
		if k.Competes() {
			text += fmt.Sprint(" shared by ", sharers[k.device()])
		}
		return text
	})
}

// failure says why the run did not pass, if it didn't.
func (r *result) failure() string {
	switch {
	case r.Error != "" || len(r.Errors) > 0:
		return strings.ReplaceAll(cmp.Or(r.Error, strings.Join(r.Errors, "\n")), "\n", "; ")
	case r.Finished != nil && !*r.Finished:
		return "the run ended early"
	case r.Diverged:
		return "training diverged"
	case r.failed() || r.Check.failed():
		return "the check failed"
	}
	return ""
}

// culprits returns the hosts that a failed run blames, or all of them as one, each with the most telling reason.
func (r *result) culprits() map[string]string {
	reasons := map[string]string{}
	for _, rank := range slices.Concat(r.BadRanks, r.Check.BadRanks) {
		reasons[r.Ranks[rank].Host] = r.failure()
	}
	for _, f := range slices.Backward(r.Findings) {
		if len(f.Ranks) > 0 {
			f.Detail = units.Ranges("rank", stats.Distinct(f.Ranks)) + ": " + f.Detail
		}
		if host := cmp.Or(f.Host, strings.Join(stats.Distinct(f.Hosts), ",")); host != "" {
			reasons[host] = cmp.Or(f.Detail, r.failure())
		}
	}
	for _, host := range r.Hosts {
		if !host.Passed && host.Verdict != "unjudged" {
			reasons[host.Host] = cmp.Or(host.Reason, r.failure())
		}
	}
	if len(reasons) == 0 {
		reasons[r.whole().Host] = r.failure()
	}
	return reasons
}

// compared reports whether any figure was set beside that of another file or host.
func (r *result) compared() bool {
	return slices.ContainsFunc(r.measurements, func(m measurement) bool { return m.compared })
}

func (r *result) injected() bool {
	return slices.ContainsFunc(r.Notes, func(note string) bool { return strings.HasPrefix(note, placement.InjectedNote) })
}
