// Package gemm spreads a matrix product over the ranks of a world: it splits
// A's rows, broadcasts B, multiplies, and gathers C on every rank. It times
// each part with device events, and checks the result.
package gemm

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/matmul/matmul/internal/refusal"
	"github.com/matmul/matmul/launch"
	"github.com/matmul/matmul/matrix"
	"github.com/matmul/matmul/spotcheck"
)

const (
	defaultRuns = 25
	runBudget   = 10 * time.Second
)

// Job is a product C = A·B to time and check.
type Job struct {
	// A and B have the same element type, which C gets too. Only the process with rank 0 needs them.
	A, B *matrix.Dense
	// TF32 asks for the fast, less exact F32 product, if all devices have it.
	TF32 bool
	// Runs is the number of timed steps. 0 means 25, or fewer once about 10 s are spent.
	Runs  int
	Check Check
	// Seed chooses what the check samples.
	Seed uint64
	// Progress, if not nil, is told of each stage and run as it begins.
	Progress func(Stage)
}

// Stage is a part of a job.
type Stage struct {
	Name string
	// Run counts from 1 to at most Runs during the timed steps, and is otherwise 0.
	Run, Runs int
}

// Result is a product with its timings and its verdict.
type Result struct {
	// C is rank 0's copy after the last step, and nil in other processes.
	C       *matrix.Dense
	Problem Problem
	// TF32 says whether the product really ran in TF32 mode.
	TF32 bool
	// Rows has the number of rows that each rank multiplied.
	Rows []int
	// The transfers are each timed alone. In a step, gathering may overlap multiplying.
	Upload, Broadcast, Gather, Download Transfer
	Steps                               []Step
	// Verdict is nil if the check was off.
	Verdict *Verdict
}

// Transfer is a timed movement of data.
type Transfer struct {
	// Bytes is what arrived, at all ranks together.
	Bytes int64
	Time  time.Duration
}

// Step is one timed product.
type Step struct {
	// Time runs from the common start until the last rank holds all of C.
	Time time.Duration
	// Compute has the time until each rank's own rows were done.
	Compute []time.Duration
}

// Run carries out the job. A wrong product is no error: see [Result.Verdict].
func Run(ctx context.Context, world *launch.World, job Job) (*Result, error) {
	r, err := newRun(ctx, world, job)
	if err != nil {
		return nil, err
	}
	checking, stopChecking := context.WithCancel(ctx)
	defer stopChecking()
	r.stopChecking = stopChecking
	r.checkProduct = sync.OnceValues(func() (spotcheck.Report, error) { return r.spotcheck(checking) })
	if err := world.Run(ctx, r.program); err != nil {
		return nil, err
	}
	if job.Check != CheckOff {
		if r.Verdict, err = launch.Lead(ctx, world, r.verify); err != nil {
			return nil, err
		}
	}
	return &r.Result, nil
}

// run is what a process's ranks share in one job. Only the first of them writes to it.
type run struct {
	Job
	Result
	world  *launch.World
	shape  shape
	pinned pinnedMatrices
	// digests has each rank's digests of its copy of C.
	digests [][]byte
	// checkProduct does its work once, whoever calls it first.
	checkProduct func() (spotcheck.Report, error)
	stopChecking func()
}

func newRun(ctx context.Context, world *launch.World, job Job) (*run, error) {
	d, err := launch.Lead(ctx, world, func(context.Context) (Problem, error) { return job.problem() })
	if err != nil {
		return nil, err
	}
	r := &run{Job: job, world: world, shape: newShape(d.Type, d.M, d.N, d.K, len(world.Places()))}
	if err := r.shape.fits(ctx, world, job.Check, false); err != nil {
		return nil, err
	}
	if err := r.checkDrill(); err != nil {
		return nil, err
	}
	r.Result.TF32 = job.TF32 && !slices.ContainsFunc(world.Places(), func(p launch.Place) bool { return !p.Info.TF32 })
	r.Problem, r.Rows = d, r.shape.rows
	if world.Leads() {
		r.C, err = matrix.New(d.Type, d.M, d.N)
	}
	return r, err
}

func (job Job) problem() (Problem, error) {
	if job.A == nil || job.B == nil {
		return Problem{}, refusal.Newf("the job lacks A or B")
	}
	m, k := job.A.Dims()
	rowsB, n := job.B.Dims()
	d := Problem{job.A.Type(), m, n, k}
	switch {
	case rowsB != k:
		return d, refusal.Newf("A is %d×%d and B is %d×%d, but A needs as many columns as B has rows", m, k, rowsB, n)
	case job.B.Type() != d.Type:
		return d, refusal.Newf("A is %v but B is %v", d.Type, job.B.Type())
	case job.TF32 && d.Type != matrix.F32:
		return d, refusal.Newf("TF32 applies to f32, not %v", d.Type)
	case job.Runs < 0 || job.Check > CheckOff:
		return d, refusal.Newf("impossible job: %d runs, check %d", job.Runs, job.Check)
	}
	return d, nil
}

func (r *run) announce(stage Stage) {
	if r.Progress != nil {
		r.Progress(stage)
	}
}
