package gemm

import (
	"context"
	"fmt"
	"slices"

	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/launch"
	"github.com/matmul/matmul/spotcheck"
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
	Report spotcheck.Report
}

// Fault is something wrong that one rank computed or holds.
type Fault struct {
	Rank int
	// Rows are the wrong rows of C, ascending.
	Rows   []int
	Detail string
}

// startCheck lets the host check rank 0's copy while the ranks digest theirs.
func (w *worker) startCheck(context.Context) error {
	if w.leads() && w.Check != CheckOff {
		go func() { _, _ = w.checkProduct() }() // verify collects the result
	}
	return nil
}

func (r *run) spotcheck(ctx context.Context) (spotcheck.Report, error) {
	flushes := func(p launch.Place) bool { return p.Info.FlushesF16 }
	return spotcheck.Check(ctx, r.A, r.B, r.C, spotcheck.Options{
		Shards: r.shape.rows, TF32: r.Result.TF32, FlushesF16: slices.ContainsFunc(r.world.Places(), flushes),
		SpotsOnly: r.Check == CheckSpot, Seed: r.Seed,
	})
}

func (r *run) verify(ctx context.Context) (*Verdict, error) {
	defer context.AfterFunc(ctx, r.stopChecking)()
	report, err := r.checkProduct()
	if err != nil {
		return nil, err
	}
	return &Verdict{Faults: blame(report.Faults, r.compareCopies()), Report: report}, nil
}

// blame puts wrong rows down to the rank that computed them, unless they changed
// on their way to rank 0, whose copy was checked.
func blame(wrong []spotcheck.Fault, mismatches []mismatch) (faults []Fault) {
	for _, fault := range wrong {
		rows := slices.Clone(fault.Rows)
		if len(mismatches) > 0 {
			rows = slices.DeleteFunc(rows, func(row int) bool {
				_, changed := slices.BinarySearch(mismatches[0].rows, row)
				return changed
			})
		}
		if len(rows) > 0 {
			faults = append(faults, Fault{fault.Shard, rows, fault.Detail})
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
