package product

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/check"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/filemap"
	"github.com/matmul/matmul/internal/host/parallel"
	"github.com/matmul/matmul/internal/units"
)

// Check says how much of a product to verify.
type Check uint8

// The kinds of check.
const (
	CheckFull Check = iota // every element, and every rank's copy
	CheckSpot              // sampled elements of rank 0's copy
	CheckOff
)

// Verdict is what the check found. The product is right if there are no Faults.
type Verdict struct {
	// Faults are in order of rank.
	Faults []Fault
	// Report has the check's statistics.
	Report check.Report
}

// Fault is something wrong that one rank computed or holds.
type Fault struct {
	Rank int
	// Rows are the wrong rows of C, ascending.
	Rows   []int
	Detail string
}

// checks is the state of checking, in the process with rank 0.
type checks struct {
	ctx context.Context
	// prepared is closed once checker or failure is set.
	prepared chan struct{}
	checker  *check.Checker
	failure  error
	// pass and step wait for the check of that result. step is nil if there was none.
	pass, step func() (check.Report, error)
	// ofPass and ofStep are set if [run.checksPartials].
	ofPass, ofStep *check.Partials
	// digests has each rank's digests of its copy of C.
	digests [][]byte
}

// prepareCheck has the host do what needs no result, while the ranks get ready.
func (r *run) prepareCheck() {
	c := &r.checks
	c.prepared = make(chan struct{})
	model := r.planner.Math.Traits().ErrorModel
	p := check.Product{
		Layout: r.Layout, Type: r.Type, A: r.operands[grid.A], B: r.operands[grid.B], Origin: r.Origin, Sharded: r.Sharded,
		Options: check.Options{TF32: model.TF32, SpotsOnly: r.Check == CheckSpot, Seed: r.Seed},
	}
	p.FlushesF16 = slices.ContainsFunc(r.planner.Devices, func(info gpu.Info) bool { return info.FlushesF16 })
	if r.Sharded {
		p.Holder = func(row, col int) int { return r.product.Holder(r.choice.Tiling, row, col) }
	}
	go func() {
		defer close(c.prepared)
		if c.checker, c.failure = check.New(p); c.failure != nil {
			return
		}
		if c.failure = c.checker.Prepare(c.ctx); c.failure == nil && r.checksPartials() {
			c.ofPass, c.ofStep = c.checker.NewPartials(), c.checker.NewPartials()
		}
	}()
}

// checkBytes returns the host memory that the check takes for a rank that holds matrices.
func (r *run) checkBytes(int) float64 {
	switch {
	case r.Check == CheckOff:
		return 0
	case r.distributed():
		return check.Workspace(r.Type, r.Layout, r.product.Ranks())
	}
	return check.Workspace(r.Type, r.Layout, 1)
}

// awaitChecker keeps the timed runs from competing with the check for the host's cores.
func (w *worker) awaitChecker(ctx context.Context) error {
	if w.Check == CheckOff {
		return nil
	}
	if err := w.awaitHost(ctx, w.checks.prepared); err != nil || !w.leads() {
		return err
	}
	return w.checks.failure
}

// awaitHost holds all ranks until rank 0's done is closed. Exchanging again and
// again shows the watchdog that this is no stall.
func (w *worker) awaitHost(ctx context.Context, done <-chan struct{}) error {
	for {
		var message []byte
		if w.leads() {
			select {
			case <-done:
				message = []byte{1}
			case <-time.After(20 * time.Millisecond):
			}
		}
		if messages, err := w.comm.Exchange(ctx, message); err != nil || len(messages[0]) > 0 {
			return err
		}
	}
}

// startCheck has the host check C while the ranks go on, and then run after.
func (r *run) startCheck(partials *check.Partials, after func()) func() (check.Report, error) {
	checked := sync.OnceValues(func() (check.Report, error) {
		defer after()
		return r.checks.checker.Check(r.checks.ctx, r.C, partials)
	})
	go func() { _, _ = checked() }() // verify collects the result
	return checked
}

// checkPass holds the ranks until the host has checked C, if steps follow: they
// would compete for its cores, and need C's memory.
func (w *worker) checkPass(ctx context.Context) error {
	if w.Check == CheckOff {
		return nil
	}
	done := make(chan struct{})
	if w.leads() {
		w.checks.pass = w.startCheck(w.checks.ofPass, func() {
			if !w.passesOnly() {
				poison(w.checks.ctx, w.C.Data)
			}
			close(done)
		})
	}
	if w.passesOnly() {
		return nil
	}
	return w.awaitHost(ctx, done)
}

// poison makes every element NaN, so that an earlier run's result can't pass for a later one's.
func poison(ctx context.Context, data []byte) {
	pattern := bytes.Repeat([]byte{0xff}, 64<<10)
	_ = parallel.For(ctx, len(data), 16*len(pattern), func() func(from, to int) { // the job ends with ctx too
		return func(from, to int) {
			for from < to {
				from += copy(data[from:to], pattern)
			}
		}
	})
}

// checkStep lets the host check rank 0's copy while the ranks digest theirs.
func (w *worker) checkStep(ctx context.Context) error {
	if w.leads() && w.Check != CheckOff {
		w.checks.step = w.startCheck(w.checks.ofStep, func() {})
	}
	return w.digestC(ctx)
}

func (r *run) verify() (*Verdict, error) {
	if r.Check == CheckOff {
		return nil, cmp.Or(filemap.Unchanged(r.operands[grid.A].Data), filemap.Unchanged(r.operands[grid.B].Data))
	}
	pass, err := r.checks.pass()
	if err != nil || r.passesOnly() {
		return &Verdict{Faults: blame(pass.Faults, nil), Report: pass}, err
	}
	step, err := r.checks.step()
	verdict := &Verdict{Faults: blame(step.Faults, r.compareCopies()), Report: step}
	for _, fault := range pass.Faults {
		verdict.Faults = append(verdict.Faults, Fault{fault.Rank, fault.Rows, "from host to host, " + fault.Detail})
	}
	slices.SortStableFunc(verdict.Faults, func(a, b Fault) int { return a.Rank - b.Rank })
	return verdict, err
}

// blame puts wrong rows down to the rank that computed them, unless they changed
// on their way to rank 0, whose copy was checked.
func blame(wrong []check.Fault, mismatches []mismatch) (faults []Fault) {
	for _, fault := range wrong {
		rows := slices.Clone(fault.Rows)
		if len(mismatches) > 0 {
			rows = slices.DeleteFunc(rows, func(row int) bool {
				_, changed := slices.BinarySearch(mismatches[0].rows, row)
				return changed
			})
		}
		if len(rows) > 0 {
			faults = append(faults, Fault{fault.Rank, rows, fault.Detail})
		}
	}
	for rank, m := range mismatches {
		if len(m.rows) > 0 {
			detail := fmt.Sprintf("its gathered copy differs from what %s computed", units.Ranges("rank", m.owners))
			faults = append(faults, Fault{rank, m.rows, detail})
		}
	}
	slices.SortStableFunc(faults, func(a, b Fault) int { return a.Rank - b.Rank })
	return faults
}
