package burn

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/report"
	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/internal/workload/bandwidth"
	"github.com/matmul/matmul/internal/workload/placement"
	"github.com/matmul/matmul/internal/workload/stats"
)

// Report is a result as JSON has it, and the source of its document.
type Report struct {
	placement.Setup
	Passed   bool         `json:"passed"`
	Hosts    []HostReport `json:"hosts"`
	BadRanks []int        `json:"bad_ranks"`
	Findings []Finding    `json:"findings"`
	// Missed says that the burn finished without finding the injected fault.
	Missed bool `json:"missed_injected_fault"`
	// Finished is false if a hang, a failure or an interrupt ended the burn.
	Finished bool `json:"finished"`
	// Seconds is the time of the rounds.
	Seconds   float64                    `json:"seconds"`
	Rounds    int                        `json:"rounds"`
	Seed      uint64                     `json:"seed"`
	Units     []UnitReport               `json:"units"`
	Ranks     []RankReport               `json:"ranks"`
	Links     []bandwidth.LinkReport     `json:"links"`
	HostLinks []bandwidth.HostLinkReport `json:"host_links"`
	// Baseline is nil without one, and in a burn that ended early.
	Baseline *BaselineReport `json:"baseline,omitempty"`
	Trace    string          `json:"trace,omitempty"`
	Notes    report.Notes    `json:"notes"`
}

// located returns the finding with its rank's host and GPU.
func (f Finding) located(places []launch.Place) Finding {
	if f.Rank != Unknown {
		f.Host, f.UUID = places[f.Rank].Host, places[f.Rank].Info.UUID
	}
	return f
}

// String returns the finding as one line.
func (f Finding) String() string {
	if f.Rank == Unknown {
		return f.line()
	}
	return fmt.Sprintf("rank %d: %s", f.Rank, f.line())
}

// line says all but the rank.
func (f Finding) line() string {
	if f.Host == "" {
		return string(f.Kind) + ": " + f.Detail
	}
	return fmt.Sprintf("%s, on %s: %s", f.Kind, f.Where(), f.Detail)
}

// Where returns the host, and the GPU if that is known.
func (f Finding) Where() string { return strings.TrimSpace(f.Host + " " + f.UUID) }

// UnitReport is a kind of arithmetic and its product, N×K times K×N.
type UnitReport struct {
	DType string `json:"dtype"`
	N     int    `json:"n"`
	K     int    `json:"k"`
}

func (u Unit) report() UnitReport { return UnitReport{u.Type.String(), u.N, u.K} }

// String returns a text such as "f32 (8192×8192×8192)".
func (u UnitReport) String() string { return fmt.Sprintf("%s (%d×%d×%d)", u.DType, u.N, u.N, u.K) }

// RankReport is what a rank did in a burn, and its device's health.
type RankReport struct {
	placement.Place
	// Rates are in the order of the units, and empty if the rank never began.
	Rates       []RateReport `json:"rates"`
	TestedBytes int64        `json:"tested_bytes"`
	Received    int64        `json:"received_bytes"`
	Health      HealthReport `json:"health"`
	Timeline    []Moment     `json:"timeline"`
}

// RateReport is a rank's work on one unit.
type RateReport struct {
	DType  string  `json:"dtype"`
	TFLOPS float64 `json:"tflops"`
	// PeakTFLOPS is nil if unknown.
	PeakTFLOPS *float64 `json:"peak_tflops"`
	Products   int      `json:"products"`
	Verified   int      `json:"verified"`
}

// HealthReport is what a device's sensors showed during a burn. What is unknown is nil.
type HealthReport struct {
	MaxTemperatureC *float64 `json:"max_temperature_c"`
	MaxPowerW       *float64 `json:"max_power_w"`
	PowerLimitW     *float64 `json:"power_limit_w"`
	MeanClockMHz    *float64 `json:"mean_clock_mhz"`
	Throttle        []string `json:"throttle"`
	NewCorrected    *int64   `json:"new_ecc_corrected"`
	NewUncorrected  *int64   `json:"new_ecc_uncorrected"`
}

// NewReport summarises a result.
func NewReport(world *launch.World, job Job, result *Result) *Report {
	r := &Report{
		Setup: placement.SetupOf(world), Passed: result.Passed(), BadRanks: []int{}, Findings: []Finding{}, Finished: result.Finished,
		Seconds: result.Elapsed.Seconds(), Rounds: result.Rounds, Seed: job.Seed, Missed: result.Missed,
		Units: []UnitReport{}, Links: bandwidth.ReportLinks(result.Links), Notes: append(placement.RunNotes(world), placement.ArithmeticNotes(world)...),
	}
	for _, u := range result.Units {
		r.Units = append(r.Units, u.report())
	}
	for at, link := range result.Links {
		r.Links[at].Route = result.routes.of(link.Pair)
	}
	r.HostLinks = append([]bandwidth.HostLinkReport{}, result.HostLinks...)
	for rank, place := range placement.PlacesOf(world) {
		r.Ranks = append(r.Ranks, newRankReport(place, world.Places()[rank], result))
	}
	for _, f := range result.Findings {
		if f.Rank != Unknown {
			r.BadRanks = slices.Compact(append(r.BadRanks, f.Rank))
		}
		r.Findings = append(r.Findings, f.located(world.Places()))
	}
	r.Hosts = r.judgeHosts()
	r.Notes = append(r.Notes, result.concerns.notes()...)
	r.addCaveats(world, job, result)
	if r.Finished {
		r.noteIdleFloors(job.LinkFloors)
	}
	if r.Finished && job.Baseline != nil {
		r.addBaseline(job.Baseline, result.routes.expected)
	}
	return r
}

func newRankReport(place placement.Place, where launch.Place, result *Result) RankReport {
	record := result.Records[place.Rank]
	h := record.Health
	rank := RankReport{
		Place: place, Rates: []RateReport{}, TestedBytes: record.Memory, Received: record.Traffic, Timeline: append([]Moment{}, result.Timelines[place.Rank]...),
		Health: HealthReport{h.Highest.TemperatureC, h.Highest.PowerW, h.PowerLimitW, h.MeanClockMHz, h.Throttle, h.Corrected, h.Uncorrected},
	}
	for unit, rate := range record.Rates {
		u := result.Units[unit]
		rank.Rates = append(rank.Rates, RateReport{DType: u.Type.String(), TFLOPS: rate.TFLOPS(u), Products: rate.Products, Verified: rate.Verified()})
		if peak := Peak(where.Info, u.Type); peak > 0 {
			rank.Rates[unit].PeakTFLOPS = &peak
		}
	}
	return rank
}

// addCaveats says where a pass means less than one would think.
func (r *Report) addCaveats(world *launch.World, job Job, result *Result) {
	r.Notes.AddIf(r.Missed, placement.MissedFault)
	r.Notes.AddIf(r.Backend == "cpu", "this burned the CPU, and says nothing of any GPU")
	for _, host := range slices.Sorted(maps.Keys(result.Unused)) {
		r.Notes.AddIf(true, fmt.Sprintf("%s on %s had no rank, and went untested", units.Count(result.Unused[host], "visible GPU"), host))
	}
	if count := len(result.slowLinks.unconfirmed); count > 0 {
		r.Notes.AddIf(true, "the speed of "+units.Count(count, "link")+" went unjudged: they were slow beside others, and too many to measure alone")
	}
	var alone, cramped, uncounted []int
	for _, place := range world.Places() {
		if h := result.Records[place.Rank].Health; !place.Info.Host && (h.ECCUnknown || h.Corrected == nil) {
			uncounted = append(uncounted, place.Rank)
		}
		if Peers(world.Places(), place.Rank) == nil {
			alone = append(alone, place.Rank)
		}
		if share := place.Info.Memory / int64(SharersOf(world.Places(), place.Rank)); 2*r.Ranks[place.Rank].TestedBytes < share {
			cramped = append(cramped, place.Rank)
		}
	}
	r.Notes.AddIf(uncounted != nil && r.Finished,
		"the ECC counts of "+units.Ranges("rank", uncounted)+" are unknown, so corrected memory errors would go unseen; see matmul devices")
	r.Notes.AddIf(cramped != nil && r.Finished && r.Backend != "cpu" && job.Memory == 0,
		"under half of the memory of "+units.Ranges("rank", cramped)+" was tested, since the rest was in use")
	hasFloor := job.Floors.Best > 0 || slices.ContainsFunc(slices.Collect(maps.Values(job.Floors.Of)), func(floor float64) bool { return floor > 0 })
	r.Notes.AddIf(alone != nil && !hasFloor && job.Baseline == nil,
		"nothing judged the speed of "+units.Ranges("rank", alone)+", for lack of a peer like it; give -min-tflops or -baseline")
}

// Kinds lists the kinds of the findings, each once.
func (r *Report) Kinds() string {
	kinds := stats.GroupBy(r.Findings, func(f Finding) string { return string(f.Kind) })
	return strings.Join(stats.Column(kinds, func(kind stats.Group[string, Finding]) string { return kind.Key }), ", ")
}
