package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/matmul/matmul/gemm"
	"github.com/matmul/matmul/internal/cli"
	"github.com/matmul/matmul/internal/launcher"
	"github.com/matmul/matmul/internal/matfile"
	"github.com/matmul/matmul/internal/progress"
	"github.com/matmul/matmul/internal/refusal"
	"github.com/matmul/matmul/internal/report"
	"github.com/matmul/matmul/launch"
	"github.com/matmul/matmul/matrix"
)

const gemmHelp = `Usage: matmul [gemm] [flags]
       matmul collective OP [flags]    see matmul collective -help

Computes C (m×n) = A (m×k) · B (k×n) over several GPUs: splits A's rows,
broadcasts B, multiplies, gathers C on every rank, and checks every element.

Examples:
  matmul -gpus 8 -n 8192              8 GPUs, or 8 virtual devices on one
  matmul -n 16384 -dtype bf16 -json   tensor cores, with a result for scripts
  matmul -a a.npy -b b.mtx -o c.npy   your own matrices
  matmul -gpus 4 -inject flip:2       see the check catch a flipped bit
  mpirun -np 4 matmul -n 8192         a process a rank; also srun and torchrun
`

var checks = map[string]gemm.Check{"full": gemm.CheckFull, "spot": gemm.CheckSpot, "off": gemm.CheckOff}

type gemmOptions struct {
	common
	operands
	math, check, output string
	runs                int
}

func gemmCommand(ctx context.Context, args []string, s *invocation) error {
	o := gemmOptions{math: "ieee", check: "full"}
	flags := cli.NewFlags()
	o.addFlags(flags)
	flags.Path(&o.output, "o", "`FILE` write C as .npy or .mtx, either also with .gz")
	flags.Choice(&o.math, "math", "for f32; tf32 is faster and less exact (default ieee)", "ieee", "tf32")
	flags.Count(&o.runs, "runs", "`N` timed runs (default 25, or fewer after about 10 s)")
	flags.Choice(&o.check, "check", "every element, samples only, or nothing (default full)", "full", "spot", "off")
	if _, err := o.parse(flags, args, gemmHelp, s, 0); err != nil {
		return err
	}

	line := progress.Start(s.err)
	summary, err := o.multiply(ctx, s, line)
	line.Stop()
	switch {
	case summary == nil:
		return err
	case !s.world.Leads():
	case o.json:
		err = cmp.Or(err, summary.WriteJSON(s.out))
	default:
		err = cmp.Or(err, summary.WriteText(s.out, o.verbose))
	}
	return cmp.Or(wrongOn(summary.Check.BadRanks), err)
}

// multiply returns a summary whenever there was a result, even if a later part failed.
func (o *gemmOptions) multiply(ctx context.Context, s *invocation, line *progress.Line) (*report.Gemm, error) {
	defer o.close()
	world, err := o.start(ctx, s)
	if err != nil {
		return nil, err
	}
	line.Set("preparing A and B")
	job := gemm.Job{TF32: o.math == "tf32", Runs: o.runs, Check: checks[o.check], Seed: o.seed}
	var notes []string
	err = gemm.Prepare(ctx, world, o.Problem, job.Check, func(ctx context.Context) (err error) {
		notes, err = o.load(ctx, &job)
		return refusal.Mark(err)
	})
	if err != nil {
		return nil, err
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

	summary := report.NewGemm(world, job, result, notes)
	summary.A, summary.B = o.pathA, o.pathB
	line.Set("writing C")
	summary.Output, err = launch.Lead(ctx, world, func(ctx context.Context) (string, error) {
		if o.output == "" {
			return "", nil
		}
		if len(summary.Check.BadRanks) > 0 {
			summary.Notes = append(summary.Notes, "no output file was written, since the product is wrong")
			return "", nil
		}
		return o.output, refusal.Mark(matfile.Write(ctx, o.output, result.C))
	})
	return summary, err
}

// start opens the ranks, and gives every process the sizes and type that rank 0 has found.
func (o *gemmOptions) start(ctx context.Context, s *invocation) (*launch.World, error) {
	given := func(size int) string { return strings.TrimPrefix(strconv.Itoa(size), "0") }
	settings := map[string]string{
		"the command": "gemm", "-m": given(o.M), "-n": given(o.N), "-k": given(o.K), "-dtype": o.dtype,
		"-math": o.math, "-runs": given(o.runs), "-check": o.check,
	}
	// A process that is alone can refuse before it starts a GPU. Others have peers to tell.
	inspect := sync.OnceValue(func() error { return refusal.Mark(o.inspect()) })
	if process, _ := launcher.Detect(); process.Count == 1 && inspect() != nil {
		return nil, inspect()
	}
	world, err := s.open(ctx, &o.common, settings)
	if err != nil {
		return nil, err
	}
	o.Problem, err = launch.Lead(ctx, world, func(context.Context) (gemm.Problem, error) {
		err := inspect()
		return o.Problem, err
	})
	return world, err
}

// inspect refuses what it can from the flags and the files' headers.
func (o *gemmOptions) inspect() error {
	if err := o.open(); err != nil {
		return err
	}
	if o.math == "tf32" && o.Type != matrix.F32 {
		return fmt.Errorf("-math tf32 applies to f32, but the type is %v; add -dtype f32", o.Type)
	}
	if o.output == "" {
		return nil
	}
	return matfile.CheckOutput(o.output)
}
