package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync"

	"github.com/matmul/matmul/cmd/matmul/internal/flags"
	"github.com/matmul/matmul/cmd/matmul/internal/progress"
	"github.com/matmul/matmul/internal/format/matfile"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/launch/env"
	"github.com/matmul/matmul/internal/workload/placement"
	"github.com/matmul/matmul/internal/workload/train"
	"github.com/matmul/matmul/matrix"
)

const trainHelp = `Fits a logistic regression by data-parallel SGD. Each rank has a shard of the
samples, an AllReduce averages the gradients, and the host checks the result.

Examples:
  matmul train -data train.csv -test test.csv -o w.npy   your own data
  matmul train -gpus 4 -algo ring -v                     each rank's steps
  matmul train -gpus 4 -compare                          time every mode
  matmul train -gpus 4 -mem 8MiB -trace t.json           see the overlap
  mpirun -np 4 matmul train -data a9a                    a process for each rank
`

type trainOptions struct {
	common
	// job has 0, or for L2 −1, for what the flags leave to the samples.
	job     train.Job
	input   train.Input
	output  string
	memory  int
	compare bool
}

func trainFlags(set flags.Set) options {
	o := &trainOptions{job: train.Job{Mode: train.Fused, Algorithm: train.Native, Batch: train.DefaultBatch, L2: -1}, memory: -1}
	o.input.Standardized = true
	set.PerProcess().Input(&o.input.Data, "data", "`FILE` samples as LIBSVM, CSV, TSV or .npy")
	set.PerProcess().Input(&o.input.Test, "test", "`FILE` samples to measure the accuracy on")
	set.PerProcess().Word(&o.input.Label, "label", "`COLUMN` its name, or number from 1 (default the last)")
	set.Count(&o.job.Samples, "samples", fmt.Sprintf("`N` to generate, without -data (default %d)", train.DefaultSamples))
	set.Count(&o.job.Features, "features", fmt.Sprintf("`N` of each generated sample (default %d)", train.DefaultFeatures))
	set.Count(&o.job.Epochs, "epochs", "`N` passes (default 5, or more to make 1000 steps)")
	set.Number(&o.job.Batch, "batch", fmt.Sprintf("`N` the most samples in a step, over all ranks;\n0 is all of them (default %d)", train.DefaultBatch))
	flags.Var(set, &o.job.Rate, "lr", "`RATE` the learning rate (default from the data's curvature)", float32From(&o.job.Rate, 0x1p-126, "above 0"))
	flags.Var(set, &o.job.L2, "l2", "`X` adds X/2·|w|² to the loss (default 1/samples)", float32From(&o.job.L2, 0, "from 0"))
	set.Bool(&o.input.Standardized, "standardize", "scale features to mean 0 and variance 1;\n-standardize=false trains on them as they are")
	set.Choice((*string)(&o.job.Mode), "mode", "the kernels and the overlap (default fused)", "baseline", "optimized", "cm", "naive", "fused")
	set.Choice((*string)(&o.job.Algorithm), "algo", "the transport's AllReduce, or ours (default native)", "native", "ring", "naive")
	set.Bool(&o.job.ShardUpdate, "shard-update", "each rank updates one block of the weights")
	set.Count(&o.job.Buckets, "buckets", "`N` parts in which fused reduces the gradient\n(default 1, or up to 4 for a wide model)")
	set.Size(&o.memory, "mem", "`SIZE` stream the samples from the host through this much\ndevice memory on each rank")
	set.Bool(&o.compare, "compare", "a table of every mode on 1, 2, 4… and all of the ranks")
	set.PerProcess().Output(&o.output, "o", "`FILE` write the weights and then the bias, as .npy,\n.safetensors, .mtx, .csv or .tsv")
	return o
}

// float32From parses a number that the kernels' float32 can hold.
func float32From(p *float64, minValue float64, bound string) func(string) error {
	return func(text string) (err error) {
		if *p, err = strconv.ParseFloat(text, 64); err != nil || !(*p >= minValue && *p <= math.MaxFloat32) {
			return fmt.Errorf("need a number %s, within the range of f32", bound)
		}
		return nil
	}
}

func (o *trainOptions) conflict() error {
	switch job := o.job; {
	case o.memory == 0:
		return errors.New("-mem 0 leaves no memory; leave it out to use all that is free")
	case o.input.Data != "" && job.Samples+job.Features != 0:
		return errors.New("-samples and -features are for generated data, but -data names a file")
	case o.input.Data == "" && (o.input.Test != "" || o.input.Label != ""):
		return errors.New("-test and -label go with -data")
	case job.Buckets > train.MaxBuckets:
		return fmt.Errorf("-buckets is at most %d", train.MaxBuckets)
	case job.Buckets > 1 && (job.Mode != train.Fused || job.ShardUpdate):
		return errors.New("-buckets goes with -mode fused, and not with -shard-update")
	case o.compare && o.ranks.Fault != "":
		return errors.New("-inject is for one run, not for -compare")
	}
	return nil
}

func (o *trainOptions) run(ctx context.Context, s *invocation) error {
	if err := o.conflict(); err != nil {
		return inputerr.Mark(err)
	}
	o.job.Memory, o.job.Seed = int64(max(o.memory, 0)), o.seed
	line := progress.Start(s.err)
	summary, err := o.train(ctx, s, line)
	line.Stop()
	if summary == nil {
		return err
	}
	wrong := wrongOn(summary.Check.BadRanks)
	if wrong == nil && summary.Diverged {
		wrong = o.diverged(summary.Rate)
	}
	s.keep(summary)
	return allOf(wrong, err)
}

func (o *trainOptions) diverged(rate float64) error {
	remedy := fmt.Sprintf("use an -lr below %.4g", rate)
	if o.job.Rate > 0 {
		remedy += ", or leave it out to have one chosen"
	}
	if !o.input.Standardized {
		remedy += ", or let the features be standardised"
	}
	return fmt.Errorf("%w: training diverged; %s", errWrong, remedy)
}

// train returns a summary whenever there was a result, even if a later part failed.
func (o *trainOptions) train(ctx context.Context, s *invocation, line *progress.Line) (*train.Report, error) {
	// A process that is alone can refuse before it starts a GPU. Others must first connect, to tell their peers.
	line.Set("reading the samples")
	read := sync.OnceValue(func() error {
		if err := o.checkFiles(); err != nil {
			return inputerr.Mark(err)
		}
		return inputerr.Mark(o.input.Read(ctx, o.job))
	})
	if process, _ := env.Detect(); process.Count == 1 && read() != nil {
		return nil, read()
	}
	world, err := s.open(ctx, &o.common, nil)
	if err != nil {
		return nil, err
	}
	job, err := o.input.Complete(ctx, world, o.job, read)
	if err != nil {
		return nil, err
	}
	job.Progress = line.Set

	var result *train.Result
	if o.compare {
		result, err = train.Compare(ctx, world, o.ranks, job)
	} else {
		result, err = train.Run(ctx, world, job)
	}
	if err != nil {
		return nil, err
	}
	summary := result.Report
	summary.Files, summary.Notes = o.input.Files, append(summary.Notes, o.input.Notes...)
	summary.Output, err = launch.Lead(ctx, world, func(ctx context.Context) (string, error) { return o.save(ctx, summary, result.Weights) })
	var untraced error
	summary.Trace, untraced = placement.WriteTrace(ctx, world, o.trace, result.Spans)
	return summary, cmp.Or(err, untraced)
}

func (o *trainOptions) save(ctx context.Context, summary *train.Report, weights []float64) (string, error) {
	if o.output == "" {
		return "", nil
	}
	if !summary.Check.Passed {
		summary.Notes = append(summary.Notes, "no weights were written, since the check did not pass")
		return "", nil
	}
	vector, err := matrix.New(matrix.F64, 1, len(weights))
	if err != nil {
		return "", err
	}
	vector.Store(0, 0, weights)
	return o.output, inputerr.Mark(matfile.WriteVector(ctx, o.output, vector))
}

func (o *trainOptions) checkFiles() error {
	if o.output != "" {
		for _, input := range []string{o.input.Data, o.input.Test} {
			if input != "" && sameFile(o.output, input) {
				return fmt.Errorf("-o would replace the samples in %s", input)
			}
		}
		if err := matfile.CheckOutput(o.output); err != nil {
			return err
		}
	}
	return o.checkOutputs()
}
