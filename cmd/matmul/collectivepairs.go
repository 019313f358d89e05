package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/matmul/matmul/cmd/matmul/internal/flags"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/workload/pairs"
)

func (o *collectiveOptions) addPairsFlags(set flags.Set) {
	set.Bool(&o.inPairs, "pairs", "measure every pair of hosts, or of ranks on one host; it\nchooses -e, -n and -w unless they are given")
	flags.Var(set, &o.minGBPS, "min-gbps", "`RATE` with -pairs, the least bus bandwidth of a pair, in GB/s", func(text string) (err error) {
		if o.minGBPS, err = strconv.ParseFloat(text, 64); err != nil || !(o.minGBPS >= 0) || math.IsInf(o.minGBPS, 0) {
			return errors.New("need a rate in GB/s, such as 40")
		}
		return nil
	})
}

func (o *collectiveOptions) runPairs(ctx context.Context, s *invocation) error {
	switch {
	case o.foreign.testsJSON != "":
		return inputerr.Newf("nccl-tests' JSON has no pairs; use -json in place of -J")
	case o.trace != "":
		return inputerr.Newf("-pairs has no timeline for -trace; -report draws its matrix")
	case len(o.command) == 1:
		o.command = append(o.command, "all_reduce")
	}
	o.Operation = o.command[1]
	if err := o.settle(); err != nil {
		return err
	}
	plan, err := pairs.NewPlan(&o.Plan, o.minGBPS)
	if err != nil {
		return err
	}

	launch.SendEagerly()
	world, err := o.open(ctx, s)
	if err != nil {
		return err
	}
	if _, err := o.agreeOnOutputs(ctx, world); err != nil {
		return err
	}
	summary, err := pairs.Run(ctx, world, plan, func(soFar *pairs.Report) { s.keep(soFar) })
	if err != nil {
		return err
	}
	s.keep(summary)
	if !summary.Passed {
		return fmt.Errorf("%w: %s", errWrong, summary.Summary())
	}
	return nil
}
