package main

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/matmul/matmul/cmd/matmul/internal/progress"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch/env"
	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/internal/workload/product"
)

// settleScale has the greatest count of -scale run first, so that a lack of devices is refused before anything has run.
func (o *gemmOptions) settleScale() error {
	if o.scale == nil {
		return nil
	}
	greatest := slices.Max(o.scale)
	switch process, _ := env.Detect(); {
	case len(o.scale) == 1:
		return inputerr.Newf("-scale compares two counts or more, such as 1,2,4,8; for one use -gpus")
	case o.grid.Ranks() != 0:
		return inputerr.Newf("-grid %v fixes the number of ranks, which -scale changes; use -grid rows, cols, k or auto", o.grid)
	case o.runs == 0:
		return inputerr.Newf("-scale compares timed runs, but -runs 0 makes none; leave one of them out")
	case o.ranks.Ranks != 0 && o.ranks.Ranks != greatest:
		return inputerr.Newf("-gpus %d contradicts -scale, which goes up to %d; leave it out", o.ranks.Ranks, greatest)
	case process.Count > 1:
		return inputerr.Newf("-scale changes the number of ranks, which %s has fixed by starting %d processes; start one, or a job for each count",
			process.Launcher, process.Count)
	case o.ranks.Comm == "mpi":
		return inputerr.Newf("-scale starts the ranks anew for each count, but MPI starts only once in a process; leave -comm out")
	}
	o.ranks.Ranks = greatest
	if o.ranks.Partition {
		o.ranks.PartitionRanks = greatest
	}
	return nil
}

// scaleDown repeats the job at the smaller counts of -scale, and adds them to the greatest one's summary.
// Notes are those on A and B.
func (o *gemmOptions) scaleDown(ctx context.Context, s *invocation, asked product.Job, notes []string, summary *product.Report, line *progress.Line) error {
	var fewer []*product.Report
	asked.LoadBytes, asked.Trace = nil, false // A and B are in memory by now
	for _, ranks := range slices.Backward(o.scale[:len(o.scale)-1]) {
		config, count := o.ranks, units.Count(ranks, "rank")
		config.Backend, config.Ranks = summary.Backend, ranks
		if config.FaultRank >= ranks {
			config.Fault, config.FaultRank = "", 0
		}
		line.Set(count + ": starting")
		asked.Progress = func(stage string) { line.Set(count + ": " + stage) }
		debug.FreeOSMemory() // or the last count's matrices would seem to leave no room
		var result *product.Result
		err := s.reopen(ctx, config)
		if err == nil {
			result, err = product.Run(ctx, s.world, asked)
		}
		if err != nil {
			summary.SetScale(fewer)
			summary.SetUnfinished(ranks)
			summary.Notes.AddIf(o.output != "", "no output file was written, since a run did not finish")
			return fmt.Errorf("on %s: %w", count, err)
		}
		fewer = append(fewer, product.NewReport(s.world, asked, result, notes))
	}
	summary.SetScale(fewer)
	return nil
}
