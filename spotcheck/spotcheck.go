// Package spotcheck verifies C = A·B on the CPU, in float64 with gonum, in
// O(n²) time. It knows nothing of devices.
//
// Sampled elements are recomputed, and checksums (Freivalds' method) cover all
// the others. A checksum only raises a suspicion: a product fails when an
// element, recomputed, is further off than rounding its own operands explains.
// docs/verification.md has the bounds and the sensitivity.
package spotcheck

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/matmul/matmul/matrix"
)

// Options says how a product was made and how to check it. The zero value
// checks every element of an IEEE product.
type Options struct {
	// Shards are the numbers of consecutive rows that different devices
	// computed. Each shard is sampled and blamed on its own. Nil means one shard.
	Shards []int
	// TF32 allows an F32 product to have rounded its inputs to 11 bits.
	TF32 bool
	// FlushesF16 allows subnormal F16 values to have been treated as 0.
	FlushesF16 bool
	// SpotsOnly leaves out the checksums, so most elements go unchecked.
	SpotsOnly bool
	// Seed chooses the samples and the checksums' weights.
	Seed uint64
}

// Report is what a check found. The product is right if there are no Faults.
type Report struct {
	// Faults has an entry for each shard that is wrong, in order.
	Faults []Fault
	// Spots is the number of sampled elements.
	Spots int
	// Error is ‖C − A·B‖ / ‖A·B‖ over the finite samples, or −1 if those are all 0 or there are none.
	Error float64
	// Slack is how far rounding could move a typical sample's sum, as a share of
	// its largest partial sum. Near 1, only the grossest errors are caught.
	Slack float64
	// Recomputed says that the product was small or sparse enough to recompute every element.
	Recomputed bool
	// Unchecked counts the elements that went unverified, beyond being Inf or NaN
	// where they may, because there were too many of those to examine.
	Unchecked int
	// Overflowed counts the elements that are Inf or NaN though their operands
	// are finite. Without Faults, they are rightly so. It is 0 with SpotsOnly.
	Overflowed int
	// Noisy counts the checksums that passed unexamined because more suspicious
	// ones proved to be rounding. Regular data, such as constants, causes that.
	Noisy int
}

// Fault is the wrong part of one shard.
type Fault struct {
	Shard int
	// Rows are the wrong rows of C, ascending.
	Rows []int
	// Detail says what is wrong, with an example.
	Detail string
}

// Check verifies that c is a·b. A wrong product is no error: see [Report.Faults].
func Check(ctx context.Context, a, b, c *matrix.Dense, options Options) (Report, error) {
	p, err := newProduct(a, b, c, options)
	if err != nil {
		return Report{}, err
	}
	var report Report
	if err := p.checkSpots(ctx, &report); err != nil {
		return Report{}, err
	}
	if !options.SpotsOnly {
		if err := p.checkWhole(ctx, &report); err != nil {
			return Report{}, err
		}
	}
	for index, s := range p.shards {
		if len(s.wrongRows) > 0 {
			slices.Sort(s.wrongRows)
			report.Faults = append(report.Faults, Fault{index, slices.Compact(s.wrongRows), s.detail()})
		}
	}
	return report, nil
}

// product is one check in progress.
type product struct {
	arithmetic
	a, b, c *matrix.Dense
	m, n, k int
	seed    uint64
	shards  []*shard
	// trials is how many more elements may be tried where nothing speaks against them.
	trials                             atomic.Int64
	nonzerosInA, overflowed, unchecked atomic.Int64
}

func newProduct(a, b, c *matrix.Dense, options Options) (*product, error) {
	m, k := a.Dims()
	rowsB, n := b.Dims()
	rowsC, colsC := c.Dims()
	switch {
	case rowsB != k || rowsC != m || colsC != n:
		return nil, fmt.Errorf("a %d×%d matrix times a %d×%d one is not %d×%d", m, k, rowsB, n, rowsC, colsC)
	case a.Type() != c.Type() || b.Type() != c.Type():
		return nil, fmt.Errorf("the types %v, %v and %v differ", a.Type(), b.Type(), c.Type())
	case options.TF32 && c.Type() != matrix.F32:
		return nil, errors.New("TF32 applies to f32 only")
	}
	p := &product{arithmetic: arithmeticOf(c.Type(), options), a: a, b: b, c: c, m: m, n: n, k: k, seed: options.Seed}
	if options.Shards == nil {
		options.Shards = []int{m}
	}
	end := 0
	for _, rows := range options.Shards {
		p.shards = append(p.shards, &shard{from: end, to: end + rows})
		end += rows
	}
	if end != m || slices.Min(options.Shards) < 0 {
		return nil, fmt.Errorf("shards of %v rows don't make up %d", options.Shards, m)
	}
	return p, nil
}
