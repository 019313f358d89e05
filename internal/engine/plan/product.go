package plan

import (
	"cmp"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/matrix"
)

// Product is C = op(A)·op(B), where op(A) is M×K and op(B) is K×N, on a grid of ranks.
type Product struct {
	// Type is that of A and B. Result is that of C, or nil for the default.
	Type   matrix.Type
	Result *matrix.Type
	grid.Layout
	Operands [3]Operand
	// ReadsC says that the product is added to what C holds. Then it is not Sharded, and [Product.Widens] is false.
	ReadsC bool
	// Gathers says that every rank ends with all of C, which is [Resident].
	Gathers bool
	// Sharded says that a rank reaches only its own share of each matrix: an equal run of the elements of every tile that
	// its group has. Otherwise the group's first rank gets each tile of A and B for all.
	Sharded bool
	// Exact is set for a math mode whose bits don't depend on the plan. No product then takes only some of a rank's K.
	Exact Exact
	// Near is how many ranks, from 0 on, can reach the host's matrices. Rank 0 relays the others' tiles.
	Near int
}

// Exact has the sizes, in bytes, of what ranks swap if the grid cuts K: the findings about a row of A or a column of B, and a partial sum.
type Exact struct{ Findings, Sum int }

// Operand says how a matrix is stored. C is never transposed.
type Operand struct {
	Home       Home
	Transposed bool
}

// Home is a kind of memory.
type Home uint8

// The kinds of memory.
const (
	Pinned   Home = iota
	Pageable      // on the host, and copied through pinned buffers
	Resident      // whole, on every rank's device
	Blocks        // on the devices, each with the block that it multiplies
	Shares        // on the devices, each with its [Share]
)

// OnHost reports whether the memory is the host's.
func (h Home) OnHost() bool { return h == Pinned || h == Pageable }

// Ranks returns the number of ranks.
func (p Product) Ranks() int { return p.Grid.Ranks() }

// Largest returns the sizes of rank 0's product, which no other rank's exceed.
func (p Product) Largest() Shape {
	return Shape{p.Part(grid.M, 0).Len(), p.Part(grid.N, 0).Len(), p.Part(grid.K, 0).Len()}
}

// Panel returns the indices that a span stands for in one part of an axis, which may be none.
// The span counts from the start of every part.
func (p Product) Panel(axis grid.Axis, part int, local grid.Span) grid.Span {
	own := p.Part(axis, part)
	return local.Plus(own.From).Within(own)
}

// Sends reports whether a plan may have one rank send to another. Only relaying does.
func (p Product) Sends(from, to int) bool { return min(from, to) == 0 && max(from, to) >= p.Near }

// Reduces reports whether ranks have partial sums, which they must add up.
func (p Product) Reduces() bool { return p.Grid[grid.K] > 1 }

// IsExact reports whether [Product.Exact] is set.
func (p Product) IsExact() bool { return p.Exact != Exact{} }

// TypeOf returns the type of a matrix's elements.
func (p Product) TypeOf(name grid.Name) matrix.Type {
	if name == grid.C {
		return dtype.ResultOr(p.Result, p.Type)
	}
	return p.Type
}

// roundsC reports whether C's type is narrower than its sums.
func (p Product) roundsC() bool { return p.ElementBytes()[grid.C] > p.TypeOf(grid.C).Size() }

// Widens reports whether products write partial sums that are wider than C's type, so that their total is rounded only once.
func (p Product) Widens() bool { return p.Reduces() && p.roundsC() }

// ElementBytes returns the size in which the elements of each matrix travel in a sharded step.
func (p Product) ElementBytes() [3]int {
	return [3]int{grid.A: p.Type.Size(), grid.B: p.Type.Size(), grid.C: cmp.Or(p.Exact.Sum, dtype.Of(p.Type).Accumulator().Size)}
}

// SizeOf returns the bytes of one of a tile's elements.
func (p Product) SizeOf(t Tile) int {
	switch t.Holds {
	case Sums:
		return p.ElementBytes()[grid.C]
	case Findings:
		return p.Exact.Findings
	}
	return p.TypeOf(t.Of).Size()
}

// cutsK reports whether a rank's products may add to C. A narrow C, or an exact mode, would round each sum.
func (p Product) cutsK() bool { return !p.IsExact() && (!p.roundsC() || p.Widens()) }

// assembles reports whether the gathered tiles of C pass through slots, since they aren't whole rows made by one rank.
func (p Product) assembles() bool { return p.Gathers && p.Grid[grid.M] < p.Ranks() }

// stored returns a rank's block of a matrix as it is stored.
func (p Product) stored(name grid.Name, rank int) grid.Block {
	return p.Block(name, rank).TransposedIf(p.Operands[name].Transposed)
}

// runLength returns how many elements of a tile each rank of a matrix's group has. The last runs may reach beyond the
// tile, since collectives take equal parts. Long ones are padded too, to align them as the fastest copies need.
func (p Product) runLength(name grid.Name, elements int) int {
	sharers, grain := p.Grid.Sharers(name), p.runGrain(name)
	length := intmath.CeilDiv(elements, sharers)
	if length < 128*grain || sharers == 1 {
		return length
	}
	return intmath.RoundUp(length, grain)
}

// runGrain returns 16 bytes or more, in elements.
func (p Product) runGrain(name grid.Name) int { return max(16/p.TypeOf(name).Size(), 8) }
