package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/matmul/matmul/cmd/matmul/internal/flags"
	"github.com/matmul/matmul/cmd/matmul/internal/progress"
	"github.com/matmul/matmul/internal/device/inventory"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/launch/env"
	"github.com/matmul/matmul/internal/report"
	"github.com/matmul/matmul/internal/workload/burn"
	"github.com/matmul/matmul/internal/workload/placement"
	"github.com/matmul/matmul/internal/workload/stats"
)

const burnHelp = `Runs products and collectives over most of each GPU's memory, verifies each bit
for bit, and names any GPU or link that is wrong, slow or stuck. Ranks share a
device only with -virtual or -partition, so a missing GPU is never overlooked.

Examples:
  matmul burn -gpus 8 -duration 10m -report node.html
  matmul burn -min-tflops f32=40,bf16=600        also hold each GPU to a floor
  matmul burn -baseline good.json                or to what a good burn reached
  matmul burn -gpus 4 -virtual -inject slow:2    see it name the slow rank
  srun --mpi=pmix matmul burn                    a process for each GPU
`

type burnOptions struct {
	common
	burn.Job
	memory    int
	baseline  string
	tolerance float64
	// The job's hosts and this one's lost GPUs are nil until they are known. A forced exit may read them.
	hosts atomic.Pointer[[]string]
	lost  atomic.Pointer[[]burn.Finding]
}

func burnFlags(set flags.Set) options {
	o := &burnOptions{Job: burn.Job{Duration: time.Minute}, memory: -1, tolerance: -1}
	o.ranks.Strict = true
	set.Duration(&o.Duration, "duration", "`TIME` for how long to burn (default 60s)")
	flags.Var(set, &o.Floors, "min-tflops", "`RATE` fail a rank whose fastest type is slower; or one\nfor each type, as in f32=40,bf16=600", o.setFloors)
	flags.Var(set, &o.LinkFloors, "min-gbps", "`RATE` fail a link between ranks that is slower; or one for\neach kind: nvlink=300,xgmi=40,pcie=20,network=20,host=40", o.setLinkFloors)
	own := set.PerProcess() // only rank 0 reads the baseline
	own.Input(&o.baseline, "baseline", "`FILE` also judge rates and links against this JSON of an\nearlier burn")
	own.Percent(&o.tolerance, "tolerance", "`PERCENT` how far they may fall short of it (default 10%)")
	flags.Var(set, &o.Types, "dtype", "`TYPES` any of "+allTypes+", with commas\n(default f32,f64,bf16)", o.setTypes)
	set.Count(&o.N, "n", "`N` the side of each result (default up to 8192)")
	set.Size(&o.memory, "mem", "`SIZE` the device memory that each rank may use\n(default nine tenths of what is free)")
	o.addResultFile(set, monitoredFile("prometheus", (*burn.Report).WritePrometheus), "`FILE` write the result for node_exporter's textfile collector")
	o.addResultFile(set, monitoredFile("junit", (*burn.Report).WriteJUnit), "`FILE` write JUnit XML, with a test case for each host")
	o.hostsWithoutResult = o.verdictsAfter
	return o
}

func monitoredFile(name string, write func(*burn.Report, io.Writer, report.Origin) error) *resultFile {
	return &resultFile{name: name, monitored: true, write: func(w io.Writer, e ending) error {
		if summary, kept := e.summary.(*burn.Report); kept {
			return write(summary, w, e.origin)
		}
		return write(&burn.Report{Hosts: e.summary.(noResult).Hosts}, w, e.origin)
	}}
}

// verdictsAfter is for a burn without a result. It knows only this host until the ranks have joined.
func (o *burnOptions) verdictsAfter(cause error) []burn.HostReport {
	host, _ := os.Hostname() // the verdict matters more
	return burn.HostsWithoutResult(*cmp.Or(o.hosts.Load(), &[]string{host}), *cmp.Or(o.lost.Load(), new([]burn.Finding)), cause)
}

func (o *burnOptions) run(ctx context.Context, s *invocation) error {
	if err := s.withdrawEarlierResults(ctx); err != nil {
		return err
	}
	if o.memory == 0 {
		return inputerr.Newf("-mem 0 leaves no memory; leave it out to use most of what is free")
	}
	// A process that is alone can refuse before it starts a GPU. Others must first connect, to tell their peers.
	refusal := o.readBaseline(ctx, s)
	if process, _ := env.Detect(); process.Count == 1 && refusal != nil {
		return refusal
	}
	o.Seed, o.Memory = o.seed, int64(max(o.memory, 0))
	o.NeedsGPU = o.ranks.Ranks > 0 && !o.ranks.Virtual && !o.ranks.Partition

	line := progress.Start(s.err)
	o.Progress = line.Set
	o.Found = func(finding string) { line.Print("matmul: found: " + report.Plain(finding)) }
	summary, err := o.burn(ctx, s, refusal)
	line.Stop()
	if summary == nil {
		return o.withLostGPUs(ctx, s, err)
	}
	s.keep(summary)
	if !summary.Finished && !s.leads() {
		s.printOwnFinding(summary)
		s.awaitLeader(ctx)
	}
	if !summary.Passed && (summary.Finished || err == nil) {
		return allOf(fmt.Errorf("%w: %s", cmp.Or(wrongOn(summary.BadRanks), errWrong), cmp.Or(summary.Kinds(), placement.MissedFault)), err)
	}
	return err
}

func (o *burnOptions) readBaseline(ctx context.Context, s *invocation) (err error) {
	const defaultTolerance = 0.1
	switch {
	case !s.leads():
	case o.baseline != "" && o.tolerance < 0:
		o.Baseline, err = burn.ReadBaseline(ctx, o.baseline, defaultTolerance)
	case o.baseline != "":
		o.Baseline, err = burn.ReadBaseline(ctx, o.baseline, o.tolerance)
	case o.tolerance >= 0:
		err = inputerr.Newf("-tolerance needs -baseline")
	}
	return err
}

// burn returns a summary whenever there is something to tell, even if the burn has not finished.
// If rank 0 has a refusal, all processes end with that.
func (o *burnOptions) burn(ctx context.Context, s *invocation, refusal error) (*burn.Report, error) {
	world, err := s.open(ctx, &o.common, nil)
	if err != nil {
		return nil, err
	}
	o.hosts.Store(new(stats.Distinct(stats.Column(world.Places(), func(p launch.Place) string { return p.Host }))))
	o.Trace, err = launch.Lead(ctx, world, func(context.Context) (bool, error) { return o.trace != "", cmp.Or(refusal, o.checkOutputs()) })
	if err != nil {
		return nil, err
	}
	o.Interim = func(result *burn.Result) { s.keep(burn.NewReport(world, o.Job, result)) }
	result, err := burn.Run(ctx, world, o.Job)
	if result == nil {
		return nil, err
	}
	summary := burn.NewReport(world, o.Job, result)
	if result.Finished {
		summary.Trace, err = placement.WriteTrace(ctx, world, o.trace, result.Spans)
	}
	return summary, err
}

// withLostGPUs adds this host's lost GPUs to the failure of a burn that has no result, since they may well be its cause.
func (o *burnOptions) withLostGPUs(ctx context.Context, s *invocation, failure error) error {
	const timeout = 5 * time.Second
	host, _ := os.Hostname()                                                      // the GPU matters more
	lost, _ := burn.LostGPUs(ctx, cmp.Or(o.ranks.Backend, "auto"), host, timeout) // as does the failure
	o.lost.Store(&lost)
	for _, f := range lost {
		cause := fmt.Errorf("on %s: %s", f.Where(), f.Detail)
		if s.leads() {
			failure = allOf(failure, cause)
		} else { // which may leave printing the failure to rank 0
			printError(s.err, cause)
		}
	}
	return failure
}

// printOwnFinding prints what rank 0 may be unable to: a finding on this process's ranks, which without
// MPI no other knows, on rank 0 itself, or on no known rank, which may mean that rank 0 is cut off.
func (s *invocation) printOwnFinding(summary *burn.Report) {
	for _, f := range summary.Findings {
		if f.Rank <= 0 || slices.ContainsFunc(s.world.Ranks(), func(r *launch.Rank) bool { return r.Number() == f.Rank }) {
			printError(s.err, errors.New(f.Detail))
			return
		}
	}
}

// awaitLeader gives rank 0 the time to stop and report, since a launcher ends the job with its first process.
func (s *invocation) awaitLeader(ctx context.Context) {
	const gracePeriod = 6 * time.Second
	if s.world.HasMPI() {
		return // closing the world then waits for rank 0, and no longer than it must
	}
	select {
	case <-ctx.Done():
	case <-time.After(gracePeriod):
	}
}

func (o *burnOptions) setTypes(text string) error {
	o.Types = nil
	for name := range strings.SplitSeq(text, ",") {
		t, err := typeNamed(name)
		if err != nil {
			return err
		}
		if !slices.Contains(o.Types, t) {
			o.Types = append(o.Types, t)
		}
	}
	return nil
}

// setFloors adds to what an earlier -min-tflops has set.
func (o *burnOptions) setFloors(text string) error {
	return parseFloors(text, "600, or rates such as f32=40,bf16=600", &o.Floors.Best, &o.Floors.Of, typeNamed)
}

func (o *burnOptions) setLinkFloors(text string) error {
	return parseFloors(text, "20, or rates such as nvlink=300,host=40", &o.LinkFloors.All, &o.LinkFloors.Of, func(name string) (inventory.Text, error) {
		if !slices.Contains(burn.FloorRoutes, inventory.Text(name)) {
			return "", fmt.Errorf("%q is none of %v", name, burn.FloorRoutes)
		}
		return inventory.Text(name), nil
	})
}

// parseFloors takes one bare rate, or a list of NAME=RATE.
func parseFloors[Key comparable](text, example string, bare *float64, named *map[Key]float64, keyNamed func(string) (Key, error)) error {
	for floor := range strings.SplitSeq(text, ",") {
		name, number, hasName := strings.Cut(floor, "=")
		if !hasName {
			number = name
		}
		rate, err := strconv.ParseFloat(number, 64)
		if err != nil || !(rate >= 0) || math.IsInf(rate, 0) || !hasName && floor != text {
			return errors.New("need a rate such as " + example)
		}
		if !hasName {
			*bare = rate
			continue
		}
		key, err := keyNamed(name)
		if err != nil {
			return err
		}
		if *named == nil {
			*named = map[Key]float64{}
		}
		(*named)[key] = rate
	}
	return nil
}
