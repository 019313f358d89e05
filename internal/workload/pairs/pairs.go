// Package pairs measures a collective between every two hosts, or every two ranks of one host, and names what is slow.
//
// The hosts, or the ranks, are the ends. Every process gets the same rates, and so comes to the same next step and verdict.
package pairs

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/report"
	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/internal/workload/bandwidth"
	"github.com/matmul/matmul/internal/workload/collbench"
	"github.com/matmul/matmul/internal/workload/placement"
	"github.com/matmul/matmul/internal/workload/stats"
)

// Plan is what to measure.
type Plan struct {
	sweep *collbench.Plan
	// size is negative for the default.
	size int
	// floor is the least bus bandwidth of a pair, or 0.
	floor float64
}

// NewPlan narrows a sweep to one measurement, with a note for each setting that it drops. A floor of 0 leaves that to the sweep's MinBus.
func NewPlan(sweep *collbench.Plan, floor float64) (*Plan, error) {
	if len(sweep.Types) > 1 || len(sweep.Ops) > 1 {
		return nil, inputerr.Newf("-pairs measures one type and one reduction, so -d and -o can't be all")
	}
	p := &Plan{sweep: sweep, size: max(sweep.Range.Min, sweep.Range.Max), floor: cmp.Or(floor, max(0.9*sweep.MinBus, 0))}
	sweep.Notes.AddIf(sweep.Range.Min >= 0 && sweep.Range.Min < p.size, "-pairs measures only the greatest size")
	for _, flag := range []struct {
		name  string
		given bool
	}{
		{"-a", sweep.Average != collbench.Mean}, {"-C", sweep.HostTime}, {"-G", sweep.Replays > 0}, {"-m", sweep.Aggregate > 1},
		{"-N", sweep.Cycles != 1}, {"-r", sweep.Root != 0}, {"-S", sweep.Timestamps}, {"-z", sweep.Pace != collbench.GoOn},
	} {
		sweep.Notes.AddIf(flag.given, flag.name+" has no effect with -pairs")
	}
	sweep.Replays, sweep.Aggregate, sweep.Cycles, sweep.Root, sweep.Pace = 0, 1, 1, 0, collbench.GoOn
	return p, sweep.Validate()
}

// Run measures and judges the pairs. Along the way it passes keep the report as it would stand if the run ended there.
func Run(ctx context.Context, world *launch.World, p *Plan, keep func(*Report)) (*Report, error) {
	r := &Report{Setup: placement.SetupOf(world), Ranks: placement.PlacesOf(world), MinBus: p.floor}
	if r.divide(); len(r.Ends) < 2 {
		return nil, inputerr.Newf("-pairs needs two ranks or more, and there is one; start it on several hosts or GPUs, or use -gpus 2")
	}
	groups, err := p.splitGroups(world, r)
	if err != nil {
		return nil, err
	}
	rounds, err := p.prepare(ctx, world, r)
	if err != nil {
		return nil, err
	}
	r.describe(world, p.sweep, rounds.Size)
	s := newSurvey(r, keep, func(ctx context.Context, trials []trial) ([]collbench.GroupResult, error) {
		return measureSplit(ctx, rounds, trials, groups)
	})
	if r, err = s.run(ctx); err != nil {
		return nil, err
	}
	injected, _ := world.Fault()
	r.Notes.AddIf(injected != "" && r.Passed, placement.MissedFault)
	return r, nil
}

func (p *Plan) prepare(ctx context.Context, world *launch.World, r *Report) (*collbench.Rounds, error) {
	size := p.size
	if size < 0 {
		size = bandwidth.MessageSize(world)
		if world.Comm() == "nccl" && r.Between == ofHosts {
			size *= 4 // it spreads an array over many channels and adapters
		}
	}
	p.sweep.Range = collbench.SizeRange{Min: size, Max: size}
	counts := slices.Sorted(slices.Values(stats.Column(r.Ends, func(e End) int { return len(e.Ranks) })))
	return p.sweep.PrepareRounds(ctx, world, counts[len(counts)-1]+counts[len(counts)-2])
}

// splitGroups returns each rank's group under NCCL_TESTS_SPLIT. Without one, all are in group 0.
func (p *Plan) splitGroups(world *launch.World, r *Report) ([]int, error) {
	if r.Between == ofRanks {
		p.sweep.Notes.AddIf(p.sweep.Split != nil, "NCCL_TESTS_SPLIT has no effect on pairs of ranks")
		return make([]int, len(r.Ranks)), nil
	}
	groups := p.sweep.SplitGroups(world)
	r.SplitGroups = len(stats.Distinct(groups))
	for _, end := range r.Ends {
		if own := stats.Distinct(stats.Column(end.Ranks, func(rank int) int { return groups[rank] })); len(own) < r.SplitGroups {
			return nil, inputerr.Newf(`with -pairs, each group of NCCL_TESTS_SPLIT needs ranks on every host, as with "MOD 8" and 8 processes on each; %s is in %d of %d`,
				report.Plain(end.Host), len(own), r.SplitGroups)
		}
	}
	p.sweep.Notes.AddIf(r.SplitGroups > 1, fmt.Sprintf("each pair is split into %s that run at once, and its rate is that of the slowest", units.Count(r.SplitGroups, "group")))
	return groups, nil
}

// measureSplit measures trials side by side, each divided by its ranks' groups.
func measureSplit(ctx context.Context, rounds *collbench.Rounds, trials []trial, groupOf []int) ([]collbench.GroupResult, error) {
	var groups [][]int
	var trialOf []int
	results := make([]collbench.GroupResult, len(trials))
	for at, t := range trials {
		for _, group := range t.split(groupOf) {
			groups, trialOf = append(groups, group), append(trialOf, at)
		}
	}
	found, err := rounds.Measure(ctx, groups)
	for at, f := range found {
		results[trialOf[at]].Add(f)
	}
	return results, err
}

// trial is some or all of the ranks of two ends.
type trial struct {
	a, b           int
	ranksA, ranksB []int
}

// split returns the trial's ranks by their groups. If a group would lack one of the ends, it leaves them together.
func (t trial) split(groupOf []int) (groups [][]int) {
	all := slices.Sorted(slices.Values(slices.Concat(t.ranksA, t.ranksB)))
	for _, group := range stats.GroupBy(all, func(rank int) int { return groupOf[rank] }) {
		inGroup := func(rank int) bool { return groupOf[rank] == group.Key }
		if !slices.ContainsFunc(t.ranksA, inGroup) || !slices.ContainsFunc(t.ranksB, inGroup) {
			return [][]int{all}
		}
		groups = append(groups, group.Rows)
	}
	return groups
}

// narrowed keeps the ranks of both ends whose places on their hosts are from first up to limit.
func (t trial) narrowed(first, limit int) trial {
	return trial{t.a, t.b, t.ranksA[first:limit], t.ranksB[first:limit]}
}

// width is the ranks that both ends have.
func (t trial) width() int { return min(len(t.ranksA), len(t.ranksB)) }

// shape is the same for trials that should be equally fast.
func (t trial) shape() [2]int { return [2]int{t.width(), len(t.ranksA) + len(t.ranksB)} }
