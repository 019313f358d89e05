package collbench

import (
	"slices"

	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/report"
	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/internal/workload/placement"
	"github.com/matmul/matmul/internal/workload/stats"
)

// Report is a sweep as JSON has it. Its text is written row by row.
type Report struct {
	placement.Setup
	Operation  string `json:"operation"`
	Algorithm  string `json:"algo"`
	Iterations int    `json:"iterations"`
	// Aggregate, Replays and Registration are the values of -m, -G and -R that were in effect.
	Aggregate    int               `json:"aggregated"`
	Replays      int               `json:"graph_launches"`
	Registration Registration      `json:"registration"`
	Ranks        []placement.Place `json:"ranks"`
	// Groups has each rank's.
	Groups     []int   `json:"groups"`
	Rows       []Row   `json:"results"`
	AverageBus float64 `json:"avg_busbw"`
	// Finished is false if the sweep ended before its last row.
	Finished bool `json:"finished"`
	Check    struct {
		// Passed is nil if nothing was checked, and never true unless the sweep finished.
		Passed   *bool `json:"passed"`
		BadRanks []int `json:"bad_ranks"`
		Wrong    int   `json:"wrong"`
	} `json:"check"`
	Notes report.Notes `json:"notes"`

	plan *Plan
}

// NewReport returns a report without rows.
func NewReport(world *launch.World, plan *Plan) *Report {
	r := &Report{
		Setup: placement.SetupOf(world), Operation: plan.Operation, Algorithm: plan.Algorithm, Iterations: plan.Iterations,
		Aggregate: plan.Aggregate, Replays: plan.Replays, Registration: plan.Registration,
		Ranks: placement.PlacesOf(world), Groups: plan.groups.of, plan: plan, Finished: true,
	}
	r.Notes = append(append(linkNotes(world, plan.groups), placement.RunNotes(world)...), plan.Notes...)
	r.Check.BadRanks = []int{}
	return r
}

// begin takes in how the sweep has been set up, and returns the text before the rows.
func (r *Report) begin(registration Registration) string {
	r.Notes.AddIf(registration != r.Registration && registration == Local, "-R 2 works as -R 1, since the library has no symmetric memory here")
	r.Notes.AddIf(registration != r.Registration && registration == Unregistered, "-R has no effect, since the library registers no buffers here")
	r.Registration = registration
	return r.header()
}

// linkNotes says when the first group's rates are not those of a link between GPUs.
func linkNotes(world *launch.World, g groups) []string {
	places := slices.DeleteFunc(slices.Clone(world.Places()), func(p launch.Place) bool { return g.of[p.Rank] != g.of[0] })
	apart := func(p launch.Place) bool { return !p.SharesDevice(places[0]) }
	switch together := !slices.ContainsFunc(places, apart); {
	case len(places) == 1:
		return []string{"with one rank nothing crosses a link: the rate is that of a copy within its memory"}
	case together && places[0].Info.Host:
		return []string{"all ranks are on one CPU: the rate is that of host memory, not of a link"}
	case together && world.Comm() == "local":
		return []string{"all ranks share one GPU: the rate is that of its memory, not of a link"}
	case together:
		return []string{"all ranks share one GPU: the rate is that of a trip through the host, not of a link between GPUs"}
	case slices.ContainsFunc(places, func(p launch.Place) bool { return p.Virtual }):
		return []string{"some ranks share a device: part of the rate is that of its memory, not of a link"}
	}
	return []string{}
}

// add appends a row, and returns its text.
func (r *Report) add(row Row) string {
	line := r.line(row)
	if !r.plan.KeepRankTimes {
		row.RankTimes.OutOfPlace, row.RankTimes.InPlace = nil, nil
	}
	r.Check.BadRanks = stats.Distinct(append(r.Check.BadRanks, slices.Concat(row.OutOfPlace.badRanks, row.InPlace.badRanks)...))
	r.Rows, r.Check.Wrong = append(r.Rows, row), r.Check.Wrong+row.wrong()
	r.AverageBus += ((row.OutOfPlace.Bus+row.InPlace.Bus)/2 - r.AverageBus) / float64(len(r.Rows))
	if r.plan.Checks > 0 && (row.Size > 0 || r.Check.Passed != nil) {
		r.Check.Passed = new(r.Check.Wrong == 0)
	}
	return line
}

// SoFar returns the report as it would stand if the sweep ended now. Later rows don't change it.
func (r *Report) SoFar() *Report {
	partial := *r
	partial.Finished = false
	if r.Check.Passed != nil {
		partial.Check.Passed = new(false)
	}
	return &partial
}

// TooSlow reports whether the sweep has missed the bandwidth that its plan demands.
func (r *Report) TooSlow() bool { return r.Finished && r.AverageBus < 0.9*r.plan.MinBus }

// checkVerdict is the verdict on the results, whatever their speed.
func (r *Report) checkVerdict() report.Verdict {
	switch c := r.Check; {
	case !r.Finished && c.Wrong == 0:
		return report.Verdict{Outcome: report.Incomplete, Reason: "the run ended after " + units.Count(len(r.Rows), "row")}
	case c.Passed == nil:
		return report.Verdict{Outcome: report.NotChecked, Reason: "nothing was verified"}
	case !*c.Passed:
		return report.Verdict{Outcome: report.Failed, BadRanks: c.BadRanks, Reason: "the check found " + units.Count(c.Wrong, "wrong element")}
	}
	return report.Verdict{Outcome: report.Passed, Reason: "every element of " + units.Count(r.plan.Checks, "call") + " for each measurement, on every rank"}
}
