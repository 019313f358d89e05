package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/matmul/matmul/cmd/matmul/internal/flags"
	"github.com/matmul/matmul/cmd/matmul/internal/progress"
	"github.com/matmul/matmul/internal/engine"
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/internal/engine/mathmode/split"
	"github.com/matmul/matmul/internal/format/matfile"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/launch/env"
	"github.com/matmul/matmul/internal/shard"
	"github.com/matmul/matmul/internal/workload/placement"
	"github.com/matmul/matmul/internal/workload/product"
	"github.com/matmul/matmul/matrix"
)

const gemmHelp = `Computes C (m×n) = A (m×k) · B (k×n) over several GPUs: splits A's rows,
broadcasts B, multiplies, gathers C on every rank, and checks every element.

Examples:
  matmul -gpus 8 -n 8192              8 GPUs, or 8 virtual devices on one
  matmul -n 16384 -dtype bf16 -json   tensor cores, with a result for scripts
  matmul -n 8192 -math split          f32 accuracy from the tensor cores
  matmul -n 32768 -mem 2GiB           stream tiles through less memory
  matmul -scale 1,2,4,8 -partition    the speed-up, on eighths of one GPU
  matmul -gpus 8 -report run.html     a page with the verdict and charts
  matmul -a a.npy -b b.mtx -o c.npy   your own matrices
  matmul -gpus 4 -inject flip:2       see the check catch a flipped bit
  mpirun -np 4 matmul -n 8192         a process a rank; also srun and torchrun
`

var checks = map[string]product.Check{"full": product.CheckFull, "spot": product.CheckSpot, "off": product.CheckOff}

type gemmOptions struct {
	common
	operands
	math, check, output string
	runs, memory        int
	overlap, byVendor   bool
	gridName            string
	grid                grid.Choice
	sharded             bool
	// scale is nil, or counts of ranks, ascending.
	scale []int
}

func gemmFlags(set flags.Set) options {
	o := &gemmOptions{math: "ieee", check: "full", overlap: true, memory: -1}
	o.addOperandFlags(set)
	set.PerProcess().Output(&o.output, "o", "`FILE` write C as .npy, .mtx, .csv or .tsv, each also with .gz")
	set.Choice(&o.math, "math", "for f32; tf32 is faster and less exact,\nsplit faster and about as exact (default ieee)", engine.ModeNames()...)
	set.Bool(&o.byVendor, "split-by-vendor", "have -math split use the BLAS's f16 GEMM, at any size")
	set.Bool(&o.overlap, "overlap", "=false transfers and multiplies in plain sequence")
	set.Size(&o.memory, "mem", "`SIZE` the device memory that each rank may use, such as\n2GiB; what doesn't fit streams through in tiles")
	flags.Var(set, &o.gridName, "grid", "`rows|cols|k|auto|PxQxR` how the ranks cut m, n and k", func(text string) (err error) {
		o.gridName = text
		o.grid, err = grid.Parse(text)
		return err
	})
	set.Bool(&o.sharded, "sharded", "leave each rank only its share of A, B and C")
	set.Count(&o.runs, "runs", "`N` timed runs (default 25, or fewer after about 10 s)")
	set.Choice(&o.check, "check", "every element, samples only, or nothing (default full)", "full", "spot", "off")
	set.Counts(&o.scale, "scale", "`N,N,…` run on each of these numbers of ranks, and print\nthe speed-up and the efficiency")
	return o
}

func (o *gemmOptions) run(ctx context.Context, s *invocation) error {
	if err := o.settleScale(); err != nil {
		return err
	}

	line := progress.Start(s.err)
	summary, err := o.multiply(ctx, s, line)
	line.Stop()
	if summary == nil {
		return err
	}
	s.keep(summary)
	wrong := wrongOn(summary.Check.BadRanks)
	if wrong == nil && summary.Check.Missed {
		wrong = fmt.Errorf("%w: it missed the injected fault", errWrong)
	}
	return allOf(wrong, err)
}

// multiply returns a summary whenever there was a result, even if a later part failed.
func (o *gemmOptions) multiply(ctx context.Context, s *invocation, line *progress.Line) (*product.Report, error) {
	defer o.close()
	world, asked, err := o.start(ctx, s)
	if err != nil {
		return nil, err
	}
	asked.Runs, asked.Check, asked.Seed = o.runs, checks[o.check], o.seed
	asked.Math, asked.Serial, asked.Memory = o.arithmetic(), !o.overlap, int64(max(o.memory, 0))
	asked.Progress, asked.Grid, asked.Sharded = line.Set, o.grid, o.sharded
	var (
		a, b  *matrix.Dense
		notes []string
	)
	asked.Load = func(ctx context.Context, _ [2][]grid.Block) (_ [2]*shard.Matrix, err error) {
		if b == nil { // -scale asks again, and a pipe can be read only once
			a, b, notes, err = o.load(ctx, o.seed)
		}
		if err != nil {
			return [2]*shard.Matrix{}, inputerr.Mark(err)
		}
		return [2]*shard.Matrix{shard.Whole(a, false), shard.Whole(b, false)}, nil
	}
	result, err := product.Run(ctx, world, asked)
	if err != nil {
		return nil, err
	}

	summary := product.NewReport(world, asked, result, notes)
	summary.A, summary.B = o.pathA, o.pathB
	var untraced error
	summary.Trace, untraced = placement.WriteTrace(ctx, world, o.trace, result.Spans)
	var c *matrix.Dense // kept only if it is wanted, since the other counts need memory too
	if o.output != "" && result.C != nil {
		c, _ = matrix.Wrap(asked.Type, asked.M, asked.N, result.C.Data)
	}
	if o.scale != nil {
		if err := o.scaleDown(ctx, s, asked, notes, summary, line); err != nil {
			return summary, allOf(err, untraced)
		}
	}
	line.Set("writing C")
	summary.Output, err = launch.Lead(ctx, s.world, func(ctx context.Context) (string, error) { return o.save(ctx, summary, c) })
	return summary, cmp.Or(err, untraced)
}

func (o *gemmOptions) save(ctx context.Context, summary *product.Report, c *matrix.Dense) (string, error) {
	if o.output == "" {
		return "", nil
	}
	if len(summary.Check.BadRanks) > 0 || summary.Check.Missed {
		summary.Notes = append(summary.Notes, "no output file was written, since the product is wrong")
		return "", nil
	}
	return o.output, inputerr.Mark(matfile.Write(ctx, o.output, c))
}

func (o *gemmOptions) arithmetic() mathmode.Mode {
	if o.byVendor && o.math == "split" {
		return split.Vendor
	}
	return engine.Modes[slices.Index(engine.ModeNames(), o.math)]
}

// start opens the ranks, and gives every process what rank 0 has found in the flags and the files.
func (o *gemmOptions) start(ctx context.Context, s *invocation) (*launch.World, product.Job, error) {
	// A process that is alone can refuse before it starts a GPU. Others must first connect, to tell their peers.
	inspect := sync.OnceValue(func() error { return inputerr.Mark(o.inspect()) })
	if process, _ := env.Detect(); process.Count == 1 && inspect() != nil {
		return nil, product.Job{}, inspect()
	}
	world, err := s.open(ctx, &o.common, nil)
	if err != nil {
		return nil, product.Job{}, err
	}
	type findings struct {
		product.Problem
		LoadBytes float64
		Trace     bool
	}
	found, err := launch.Lead(ctx, world, func(context.Context) (findings, error) {
		if err := inspect(); err != nil {
			return findings{}, err
		}
		return findings{o.Problem, o.loadBytes(), o.trace != "" || o.page != ""}, nil
	})
	return world, product.Job{Problem: found.Problem, LoadBytes: func([2]float64) float64 { return found.LoadBytes }, Trace: found.Trace}, err
}

// inspect refuses what it can from the flags and the files' headers.
func (o *gemmOptions) inspect() error {
	math := o.arithmetic().Traits()
	switch err := o.open(); {
	case err != nil:
		return err
	case !math.Serves(o.Type):
		return fmt.Errorf("-math %s applies to %s, but the type is %v; add -dtype %v", o.math, math.TypeNames(), o.Type, math.Types[0])
	case o.byVendor && o.math != "split":
		return errors.New("-split-by-vendor goes with -math split")
	case o.memory == 0:
		return errors.New("-mem 0 leaves no memory; leave it out to use all that is free")
	case o.output != "":
		if err := matfile.CheckOutput(o.output); err != nil {
			return err
		}
	}
	return o.checkOutputs()
}
