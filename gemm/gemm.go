// Package gemm spreads a matrix product over the ranks of a world: it splits
// A's rows, broadcasts B, multiplies, and gathers C on every rank. It times
// each part with device events, and checks the result.
package gemm

import (
	"context"
	"slices"
	"time"

	"github.com/matmul/matmul/internal/refusal"
	"github.com/matmul/matmul/launch"
	"github.com/matmul/matmul/matrix"
)

const (
	defaultRuns = 25
	runBudget   = 10 * time.Second
)

// Job is a product C = A·B to time and check.
type Job struct {
	// A and B have the same element type, which C gets too.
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
	// C is rank 0's copy after the last step.
	C *matrix.Dense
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
	r, err := newRun(world, job)
	if err != nil {
		return nil, err
	}
	if err := world.Run(ctx, r.program); err != nil {
		return nil, err
	}
	if job.Check != CheckOff {
		r.announce(Stage{Name: "checking"})
		if r.Verdict, err = r.verify(ctx, world); err != nil {
			return nil, err
		}
	}
	return &r.Result, nil
}

// run is what the ranks of one job share. Only rank 0 writes to it.
type run struct {
	Job
	Result
	shape  shape
	pinned pinnedMatrices
	// digests has each rank's digests of its copy of C.
	digests [][]byte
}

func newRun(world *launch.World, job Job) (*run, error) {
	m, k := job.A.Dims()
	rowsB, n := job.B.Dims()
	t := job.A.Type()
	switch {
	case rowsB != k:
		return nil, refusal.Newf("A is %d×%d and B is %d×%d, but A needs as many columns as B has rows", m, k, rowsB, n)
	case job.B.Type() != t:
		return nil, refusal.Newf("A is %v but B is %v", t, job.B.Type())
	case job.TF32 && t != matrix.F32:
		return nil, refusal.Newf("TF32 applies to f32, not %v", t)
	case job.Runs < 0 || job.Check > CheckOff:
		return nil, refusal.Newf("impossible job: %d runs, check %d", job.Runs, job.Check)
	}
	r := &run{Job: job, shape: newShape(t, m, n, k, len(world.Ranks()))}
	if err := r.shape.fits(world, job.Check, false); err != nil {
		return nil, err
	}
	if err := r.checkDrill(world); err != nil {
		return nil, err
	}
	lacksTF32 := func(rank *launch.Rank) bool { return !rank.Device().Info().TF32 }
	r.Result.TF32 = job.TF32 && !slices.ContainsFunc(world.Ranks(), lacksTF32)
	r.Rows = r.shape.rows

	var err error
	r.C, err = matrix.New(t, m, n)
	return r, err
}

func (r *run) announce(stage Stage) {
	if r.Progress != nil {
		r.Progress(stage)
	}
}
