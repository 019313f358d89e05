// Package grid says which rank multiplies which blocks of C = A·B.
//
// The ranks form a P×Q×R grid that cuts m, n and k. Q ranks need the same block of A,
// P ranks the same block of B, and R ranks each have a partial sum of the same block of C.
package grid

import "fmt"

// Axis is one of a product's three sizes.
type Axis uint8

// The axes: A is M×K and B is K×N.
const (
	M Axis = iota
	N
	K
)

// Name tells the matrices of a product apart.
type Name uint8

// The matrices.
const (
	A Name = iota
	B
	C
)

// Names lists the matrices.
var Names = [...]Name{A, B, C}

func (n Name) String() string { return "ABC"[n : n+1] }

// Axes returns the axes of a matrix's rows and columns, and the one along which ranks share its blocks.
func (n Name) Axes() (rows, cols, shared Axis) {
	axes := [...][3]Axis{A: {M, K, N}, B: {K, N, M}, C: {M, N, K}}[n]
	return axes[0], axes[1], axes[2]
}

// Grid is the number of parts into which each [Axis] is cut. Neighbouring ranks differ in K first, then in N.
type Grid [3]int

// Rows returns the grid that cuts only M.
func Rows(ranks int) Grid { return Grid{ranks, 1, 1} }

func (g Grid) String() string { return fmt.Sprintf("%d×%d×%d", g[M], g[N], g[K]) }

// Ranks returns the number of ranks.
func (g Grid) Ranks() int { return g[M] * g[N] * g[K] }

// stride returns the difference between the numbers of two neighbours along an axis.
func (g Grid) stride(axis Axis) int { return [...]int{g[N] * g[K], g[K], 1}[axis] }

// Index returns which part of an axis a rank has.
func (g Grid) Index(axis Axis, rank int) int { return rank / g.stride(axis) % g[axis] }

// Sharers returns how many ranks have each block of a matrix. They are its group.
func (g Grid) Sharers(name Name) int {
	_, _, shared := name.Axes()
	return g[shared]
}

// Position returns a rank's number within its group for a matrix.
func (g Grid) Position(name Name, rank int) int {
	_, _, shared := name.Axes()
	return g.Index(shared, rank)
}

// Member returns the rank at a position in the group that rank has for a matrix.
func (g Grid) Member(name Name, rank, position int) int {
	_, _, shared := name.Axes()
	return rank + (position-g.Index(shared, rank))*g.stride(shared)
}

// Layout is a product's sizes, cut by a grid.
type Layout struct {
	Grid    Grid
	M, N, K int
}

// Size returns the length of an axis.
func (l Layout) Size(axis Axis) int { return [...]int{l.M, l.N, l.K}[axis] }

// Part returns one of the parts of an axis. They differ in length by at most one, and the first is the longest.
func (l Layout) Part(axis Axis, index int) Span {
	size, parts := l.Size(axis), l.Grid[axis]
	start := func(index int) int { return index*(size/parts) + min(index, size%parts) }
	return Span{start(index), start(index + 1)}
}

// Span returns a rank's part of an axis, which is empty if there are more parts than indices.
func (l Layout) Span(axis Axis, rank int) Span { return l.Part(axis, l.Grid.Index(axis, rank)) }

// Block returns the block of A or B that a rank multiplies, or the block of C that it adds to.
func (l Layout) Block(name Name, rank int) Block {
	rows, cols, _ := name.Axes()
	return Block{l.Span(rows, rank), l.Span(cols, rank)}
}

// Whole returns all of a matrix.
func (l Layout) Whole(name Name) Block {
	rows, cols, _ := name.Axes()
	return Whole(l.Size(rows), l.Size(cols))
}

// Idle reports whether a rank has nothing to multiply.
func (l Layout) Idle(rank int) bool {
	return min(l.Span(M, rank).Len(), l.Span(N, rank).Len(), l.Span(K, rank).Len()) == 0
}
