// Package train fits a logistic regression by data-parallel SGD over the ranks
// of a world, times it, and checks it on the host.
//
// step.go is one step, and the place to start reading. program.go is what a rank does with it.
package train

import (
	"bytes"
	"context"
	"encoding/gob"
	"slices"
	"time"

	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/launch/trace"
)

// DefaultBatch is the samples of a step where the user names no number.
const DefaultBatch = 1024

// DefaultEpochs returns enough for a thousand steps, and at least 5.
func DefaultEpochs(samples, batch int) int {
	return max(intmath.CeilDiv(1000, intmath.CeilDiv(samples, batch)), 5)
}

// Job is a model to train. All processes give the same, but only rank 0's needs Data and Test.
type Job struct {
	Problem
	Data *Data
	// Test is nil, or samples with the same features that the model doesn't learn from.
	Test      *Samples
	Mode      Mode
	Algorithm Algorithm
	// Batch is the most samples in a step, over all ranks, from 1 to Samples.
	Epochs, Batch int
	Rate, L2      float64
	// ShardUpdate has each rank update one block of the weights.
	ShardUpdate bool
	// Buckets, unless 0, is the number of parts in which [Fused] reduces the gradient. It is 0 or 1 with ShardUpdate.
	Buckets int
	// Memory, unless 0, is the device memory that each rank may use, and has the samples streamed.
	Memory int64
	// Seed is the one that made or shuffled the samples, for the report.
	Seed uint64
	// Progress, if not nil, is told of each stage as it begins.
	Progress func(stage string)

	// skipsSearch leaves convergence unjudged, for a run that is only a row of a comparison.
	skipsSearch bool
}

// Result is a trained model with its verdict and its report.
type Result struct {
	Verdict
	// Weights are for the features as they were given, with the bias last. Only rank 0's process has them.
	Weights []float64
	// Spans are of the first steps, in a run of their own.
	Spans  []trace.Span
	Report *Report
}

// run is a job under way in one process.
type run struct {
	*layout
	job    Job
	world  *launch.World
	clock  trace.Clock
	locals []local
}

// local is what a process keeps for each of its ranks.
type local struct {
	log
	shard     shard
	snapshots []snapshot
}

// log is what a rank reports after the run.
type log struct {
	Time time.Duration
	// Curve ends before the job's last epoch if the loss overflowed.
	Curve []Point
	// Loss is the sum over the rank's samples at the final weights.
	Loss   float64
	Spans  []trace.Span
	Audits []audit
}

// Run carries out a job that [Fits]. Wrong weights are no error: see [Result.Verdict].
func Run(ctx context.Context, world *launch.World, job Job) (*Result, error) {
	r, err := newRun(ctx, world, job)
	if err != nil {
		return nil, err
	}
	if err := world.Run(ctx, r.program); err != nil {
		return nil, err
	}
	return r.finish(ctx)
}

func newRun(ctx context.Context, world *launch.World, job Job) (*run, error) {
	if err := world.Connect(ctx, job.sends(world)); err != nil {
		return nil, err
	}
	l, err := newLayout(ctx, world, job)
	if err != nil {
		return nil, err
	}
	r := &run{layout: l, job: job, world: world, locals: make([]local, len(world.Ranks()))}
	r.announce("dealing the samples")
	_, err = launch.Together(ctx, world, func(ctx context.Context) (none struct{}, err error) {
		for at := 0; at < len(r.locals) && err == nil; at++ {
			own := l.newShard(world.Ranks()[at].Number())
			r.locals[at].shard = own
			if world.Leads() {
				err = l.fill(ctx, job.Data, own.bytes, slices.Concat(own.batches...))
			}
		}
		return none, err
	})
	return r, err
}

// sends returns which ranks send to which: by the algorithm, and as rank 0 deals the samples to other processes.
func (job Job) sends(world *launch.World) func(from, to int) bool {
	return func(from, to int) bool {
		inRing := job.Algorithm == Ring && to == (from+1)%len(world.Places())
		return job.Algorithm == AllToAll || inRing || from == 0 && to >= len(world.Ranks())
	}
}

func (r *run) finish(ctx context.Context) (*Result, error) {
	r.announce("checking")
	logs, err := r.collect(ctx)
	if err != nil {
		return nil, err
	}
	result := new(Result)
	for _, l := range logs {
		result.Spans = append(result.Spans, l.Spans...)
	}
	result.Verdict, err = launch.Lead(ctx, r.world, func(ctx context.Context) (Verdict, error) {
		snapshots := r.locals[0].snapshots
		weights := snapshots[len(snapshots)-1].weights
		m := model{r.job.Data, weights[:r.Features], float64(weights[r.width])}
		result.Weights = m.raw()
		return r.verify(ctx, m, logs)
	})
	if err != nil {
		return nil, err
	}
	result.Report = newReport(r, logs, result)
	return result, nil
}

// collect has each process audit its own ranks, and returns the logs of all. They travel as gob, since JSON has no NaN.
func (r *run) collect(ctx context.Context) ([]log, error) {
	bundles, err := launch.Together(ctx, r.world, func(ctx context.Context) ([]byte, error) {
		logs := make([]log, len(r.locals))
		for at, own := range r.locals {
			logs[at] = own.log
			for _, s := range own.snapshots {
				a, err := r.audit(ctx, r.world.Ranks()[at].Number(), own.shard, s)
				if err != nil {
					return nil, err
				}
				logs[at].Audits = append(logs[at].Audits, a)
			}
		}
		var bundle bytes.Buffer
		err := gob.NewEncoder(&bundle).Encode(logs)
		return bundle.Bytes(), err
	})
	var all []log
	for at := 0; at < len(bundles) && err == nil; at++ {
		var logs []log
		err = gob.NewDecoder(bytes.NewReader(bundles[at])).Decode(&logs)
		all = append(all, logs...)
	}
	return all, err
}

func (r *run) announce(stage string) {
	if r.job.Progress != nil {
		r.job.Progress(stage)
	}
}
