package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/matmul/matmul/gemm"
	"github.com/matmul/matmul/internal/cli"
	"github.com/matmul/matmul/internal/matfile"
	"github.com/matmul/matmul/internal/progress"
	"github.com/matmul/matmul/internal/refusal"
	"github.com/matmul/matmul/internal/report"
	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/launch"
)

const gemmHelp = `Usage: matmul [gemm] [flags]

Computes C (m×n) = A (m×k) · B (k×n) over several GPUs: splits A's rows,
broadcasts B, multiplies, gathers C on every rank, and checks every element.

Examples:
  matmul -gpus 8 -n 8192              8 GPUs, or 8 virtual devices on one
  matmul -n 16384 -dtype bf16 -json   tensor cores, with a result for scripts
  matmul -a a.npy -b b.mtx -o c.npy   your own matrices
  matmul -gpus 4 -inject flip:2       see the check catch a flipped bit
`

var checks = map[string]gemm.Check{"full": gemm.CheckFull, "spot": gemm.CheckSpot, "off": gemm.CheckOff}

type gemmOptions struct {
	common
	operands
	math, check, output string
	runs                int
}

func gemmCommand(ctx context.Context, args []string, c console) error {
	o := gemmOptions{math: "ieee", check: "full"}
	flags := cli.NewFlags()
	o.addFlags(flags)
	flags.Path(&o.output, "o", "`FILE` write C as .npy or .mtx, either also with .gz")
	flags.Choice(&o.math, "math", "for f32; tf32 is faster and less exact (default ieee)", "ieee", "tf32")
	flags.Count(&o.runs, "runs", "`N` timed runs (default 25, or fewer after about 10 s)")
	flags.Choice(&o.check, "check", "every element, samples only, or nothing (default full)", "full", "spot", "off")
	if proceed, err := o.parse(flags, args, gemmHelp, c); !proceed {
		return err
	}

	line := progress.Start(c.err)
	summary, err := o.multiply(ctx, line)
	line.Stop()
	if summary == nil {
		return err
	}
	if o.json {
		err = cmp.Or(err, summary.WriteJSON(c.out))
	} else {
		err = cmp.Or(err, summary.WriteText(c.out, o.verbose))
	}
	if bad := summary.Check.BadRanks; len(bad) > 0 {
		return fmt.Errorf("%w on %s", errWrong, units.Ranges("rank", bad))
	}
	return err
}

// multiply returns a summary whenever there was a result, even if a later part failed.
func (o *gemmOptions) multiply(ctx context.Context, line *progress.Line) (summary *report.Gemm, err error) {
	defer o.close()
	if err := o.open(); err != nil {
		return nil, refusal.Mark(err)
	}
	if o.math == "tf32" && o.dtype != "f32" {
		return nil, refusal.Newf("-math tf32 applies to f32, but the type is %s; add -dtype f32", o.dtype)
	}
	if o.output != "" {
		if err := matfile.CheckOutput(o.output); err != nil {
			return nil, refusal.Mark(err)
		}
	}

	world, err := launch.Open(ctx, o.ranks)
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, world.Close()) }()
	if err := gemm.Fits(world, types[o.dtype], o.m, o.n, o.k, checks[o.check]); err != nil {
		return nil, err
	}

	line.Set("preparing A and B")
	job := gemm.Job{TF32: o.math == "tf32", Runs: o.runs, Check: checks[o.check], Seed: o.seed}
	notes, err := o.load(ctx, &job)
	if err != nil {
		return nil, refusal.Mark(err)
	}
	job.Progress = func(stage gemm.Stage) {
		if stage.Run > 0 {
			stage.Name += fmt.Sprintf(", run %d of %d", stage.Run, stage.Runs)
		}
		line.Set(stage.Name)
	}
	result, err := gemm.Run(ctx, world, job)
	if err != nil {
		return nil, err
	}

	summary = report.NewGemm(world, job, result, notes)
	summary.A, summary.B = o.pathA, o.pathB
	switch {
	case o.output == "":
	case len(summary.Check.BadRanks) > 0:
		summary.Notes = append(summary.Notes, "no output file was written, since the product is wrong")
	default:
		line.Set("writing C")
		if err := matfile.Write(ctx, o.output, result.C); err != nil {
			return summary, refusal.Mark(err)
		}
		summary.Output = o.output
	}
	return summary, nil
}
