package check

import (
	"iter"
	"sort"

	"github.com/matmul/matmul/internal/grid"
)

// cut is a layout whose parts may have any lengths.
type cut struct {
	parts grid.Grid
	// starts has the first index of each part of each axis, and then the axis's length.
	starts [3][]int
}

func newCut(p Product) cut {
	c := cut{parts: p.Layout.Grid}
	for axis, parts := range c.parts {
		c.starts[axis] = make([]int, parts+1)
		for index := range parts {
			length := p.Layout.Part(grid.Axis(axis), index).Len()
			if grid.Axis(axis) == grid.M && p.Rows != nil {
				length = p.Rows[index]
			}
			c.starts[axis][index+1] = c.starts[axis][index] + length
		}
	}
	return c
}

func (c *cut) part(axis grid.Axis, index int) grid.Span {
	return grid.Span{From: c.starts[axis][index], To: c.starts[axis][index+1]}
}

// partAt returns the part of an axis that has an index.
func (c *cut) partAt(axis grid.Axis, at int) int { return sort.SearchInts(c.starts[axis], at+1) - 1 }

// partsIn returns the parts of an axis that meet a span.
func (c *cut) partsIn(axis grid.Axis, s grid.Span) grid.Span {
	if s.Len() == 0 {
		return grid.Span{}
	}
	return grid.Span{From: c.partAt(axis, s.From), To: c.partAt(axis, s.To-1) + 1}
}

func (c *cut) span(axis grid.Axis, rank int) grid.Span {
	return c.part(axis, c.parts.Index(axis, rank))
}

func (c *cut) blockOfC(rank int) grid.Block {
	return grid.Block{Rows: c.span(grid.M, rank), Cols: c.span(grid.N, rank)}
}

// rank returns the rank that has the given part of each axis.
func (c *cut) rank(at [3]int) int {
	return (at[grid.M]*c.parts[grid.N]+at[grid.N])*c.parts[grid.K] + at[grid.K]
}

// firstRankAt returns the first of the ranks that add to an element of C. The others follow it.
func (c *cut) firstRankAt(i, j int) int {
	return c.rank([3]int{grid.M: c.partAt(grid.M, i), grid.N: c.partAt(grid.N, j)})
}

// isSpread reports whether more than one process holds pieces.
func (c *Checker) isSpread() bool { return c.Sharded && c.Peers.Count() > 1 }

// host returns the process that holds a rank's shares, and does its part of the check.
func (c *Checker) host(rank int) int {
	if c.Sharded {
		return c.Peers.Of(rank)
	}
	return 0
}

// ranksHere returns the ranks for which process returns this one.
func (c *Checker) ranksHere(process func(rank int) int) (ranks []int) {
	for rank := range c.parts.Ranks() {
		if process(rank) == c.Peers.Index() {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// holders returns the processes that may hold some of a block of a matrix.
func (c *Checker) holders(name grid.Name, b grid.Block) (processes []int) {
	if !c.isSpread() {
		return []int{0}
	}
	rows, cols, shared := name.Axes()
	var at [3]int
	for at[rows] = range indices(c.partsIn(rows, b.Rows)) {
		for at[cols] = range indices(c.partsIn(cols, b.Cols)) {
			for at[shared] = range c.parts[shared] {
				processes = append(processes, c.host(c.rank(at)))
			}
		}
	}
	return distinct(processes)
}

func indices(s grid.Span) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := s.From; at < s.To; at++ {
			if !yield(at) {
				return
			}
		}
	}
}

// chunks cuts a span into runs of at most the given length.
func chunks(s grid.Span, length int) iter.Seq[grid.Span] {
	return func(yield func(grid.Span) bool) {
		for from := s.From; from < s.To; from += length {
			if !yield(grid.Span{From: from, To: min(from+length, s.To)}) {
				return
			}
		}
	}
}

func only(index int) grid.Span { return grid.Span{From: index, To: index + 1} }

// hull returns the shortest span that covers both.
func hull(a, b grid.Span) grid.Span {
	if a.Len() == 0 {
		return b
	}
	return grid.Span{From: min(a.From, b.From), To: max(a.To, b.To)}
}
