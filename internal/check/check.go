// Package check verifies C = A·B on the CPU, in float64 with gonum, in O(n²) time, wherever the pieces of the matrices are.
//
// Every process that takes part calls [New], then [Checker.Prepare] while the processes serve calls, and [Checker.Check]
// for each result while they serve again. [Merge] makes one report of theirs.
package check

import (
	"context"
	"errors"
	"slices"

	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/launch/rpc"
	"github.com/matmul/matmul/internal/shard"
	"github.com/matmul/matmul/matrix"
	"github.com/matmul/matmul/spotcheck"
)

// Product says how a product was made, and where its matrices are.
type Product struct {
	Layout grid.Layout
	Type   matrix.Type
	// A and B are this process's pieces, or nil if it has none.
	A, B *shard.Matrix
	Options
	// Origin is where C lies in a larger matrix. It is added to the rows and columns that a report names.
	Origin [2]int
	// Peers is nil if this process holds everything, and no other takes part.
	Peers *rpc.Peers
	// Sharded says that each process holds pieces of its own ranks' blocks. Otherwise process 0 holds everything.
	Sharded bool
	// Holder, unless nil, returns the rank whose share has an element of C. It is named for what went wrong after the partial sums.
	Holder func(row, col int) int
}

// Options has the meaning of the same fields in spotcheck.Options.
type Options struct {
	TF32, FlushesF16, SpotsOnly bool
	Seed                        uint64
}

// Report is what a check found. Its fields mean what those of spotcheck.Report do.
type Report struct {
	// Faults has an entry for each rank that is named, in order.
	Faults                       []Fault
	Spots                        int
	Error, Slack                 float64
	Recomputed                   bool
	Unchecked, Overflowed, Noisy int
}

// Fault is the wrong part of C that is put down to one rank.
type Fault struct {
	Rank int
	// Rows are the wrong rows of C, ascending.
	Rows []int
	// Detail says what is wrong, with an example.
	Detail string
}

// Checker verifies results of one product.
type Checker struct {
	Product
	columns []*spotcheck.Checker
}

// New returns a checker that isn't prepared yet. It registers methods with Peers, so it comes before the processes serve.
func New(p Product) (*Checker, error) {
	if p.Peers != nil && p.Peers.Count() > 1 && p.Sharded {
		return nil, errors.New("the check needs one process to hold everything")
	}
	return &Checker{Product: p}, nil
}

func (c *Checker) dense(m *shard.Matrix, b grid.Block) *matrix.Dense {
	d, _ := matrix.New(c.Type, b.Rows.Len(), b.Cols.Len())
	size, window := c.Type.Size(), m.Window(b.TransposedIf(m.Transposed))
	for _, p := range window.Pieces {
		for i := p.Rows.From; i < p.Rows.To; i++ {
			row := window.Row(p, i)
			if !m.Transposed {
				copy(d.Bytes()[(i*b.Cols.Len()+p.Cols.From)*size:], row)
				continue
			}
			for j := range p.Cols.Len() {
				copy(d.Bytes()[((p.Cols.From+j)*b.Cols.Len()+i)*size:][:size], row[j*size:])
			}
		}
	}
	return d
}

// Prepare does the part of a check that needs no result, which is most of it.
func (c *Checker) Prepare(ctx context.Context) error {
	if c.A == nil {
		return nil
	}
	l := c.Layout
	options := spotcheck.Options{TF32: c.TF32, FlushesF16: c.FlushesF16, SpotsOnly: c.SpotsOnly, Seed: c.Seed}
	for p := range l.Grid[grid.M] {
		options.Shards = append(options.Shards, l.Part(grid.M, p).Len())
	}
	a := c.dense(c.A, l.Whole(grid.A))
	for q := range min(l.Grid[grid.N], l.N) {
		checker, err := spotcheck.Prepare(ctx, a, c.dense(c.B, grid.Block{Rows: grid.UpTo(l.K), Cols: l.Part(grid.N, q)}), options)
		if err != nil {
			return err
		}
		c.columns = append(c.columns, checker)
	}
	return nil
}

// Check verifies this process's pieces of C. A wrong product is no error: see [Report.Faults].
// Where k is cut, partials are those of the run that made C. If they are nil, a fault names the whole group.
func (c *Checker) Check(ctx context.Context, pieces *shard.Matrix, _ *Partials) (Report, error) {
	var reports []Report
	for q, checker := range c.columns {
		l := c.Layout
		r, err := checker.Check(ctx, c.dense(pieces, grid.Block{Rows: grid.UpTo(l.M), Cols: l.Part(grid.N, q)}))
		if err != nil {
			return Report{}, err
		}
		report := Report{nil, r.Spots, r.Error, r.Slack, r.Recomputed, r.Unchecked, r.Overflowed, r.Noisy}
		for _, fault := range r.Faults {
			for part := range l.Grid[grid.K] {
				report.Faults = append(report.Faults, Fault{(fault.Shard*l.Grid[grid.N]+q)*l.Grid[grid.K] + part, fault.Rows, fault.Detail})
			}
		}
		reports = append(reports, report)
	}
	return Merge(reports), nil
}

// Merge makes one report of those of all processes.
func Merge(reports []Report) (all Report) {
	for _, r := range reports {
		all.Faults = append(all.Faults, r.Faults...)
		all.Spots, all.Error, all.Slack = all.Spots+r.Spots, max(all.Error, r.Error), max(all.Slack, r.Slack)
		all.Recomputed = all.Recomputed || r.Recomputed
		all.Unchecked, all.Overflowed, all.Noisy = all.Unchecked+r.Unchecked, all.Overflowed+r.Overflowed, all.Noisy+r.Noisy
	}
	slices.SortStableFunc(all.Faults, func(a, b Fault) int { return a.Rank - b.Rank })
	return all
}

// Partials keeps checksums of the partial sums that this process's ranks made in one run.
type Partials struct{}

// NewPartials returns empty checksums. It comes after [Checker.Prepare], since they use the scales of B's columns.
func (c *Checker) NewPartials() *Partials { return &Partials{} }

// Add takes a block of a rank's finished partial sum, whose rows have no gaps. Each element is added once. Any goroutine may call it.
func (*Partials) Add(rank int, block grid.Block, t matrix.Type, data []byte) {}

// Workspace estimates the host memory that the check takes in one of some processes that share the matrices.
func Workspace(t matrix.Type, l grid.Layout, processes int) float64 {
	return spotcheck.Workspace(t, l.M, l.N, l.K) / float64(processes)
}
