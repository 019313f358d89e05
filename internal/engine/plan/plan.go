// Package plan cuts a product into tiles, and lists for each rank the copies,
// products and collectives that make it up.
//
// A plan is plain data. Its operations are written in an order that would be
// right on one stream; the waits that keep it right on four follow from the
// memory that each one touches.
package plan

import (
	"slices"

	"github.com/matmul/matmul/internal/grid"
)

// Plan is one rank's part of a product.
type Plan struct {
	Product Product
	Rank    int
	Ops     []Op
	// Slots has the bytes that each slot takes in one allocation of size Bytes.
	Slots [slots]grid.Span
	Bytes int
	// Scratch follows the slots. Other ranks' partial sums arrive in it.
	Scratch grid.Span
	// Largest has the greatest M, N and K among the products.
	Largest Shape
	// Shares is the rank's share of each matrix, if the product is [Product.Sharded].
	Shares [3]Share

	tiling Tiling
}

// Share is the pieces of a matrix that one rank has.
type Share struct {
	// Tiles have their places in device memory, where the home is [Shares].
	Tiles []Tile
	// Elements is the length of that memory.
	Elements int
}

// Blocks returns the pieces.
func (s Share) Blocks() []grid.Block {
	blocks := make([]grid.Block, len(s.Tiles))
	for at, tile := range s.Tiles {
		blocks[at] = tile.Block
	}
	return blocks
}

// New returns a rank's plan. All ranks must use the same product and tiling.
func New(p Product, tiling Tiling, rank int) *Plan {
	plan := &Plan{Product: p, Rank: rank, tiling: tiling}
	order := newOrder(tiling.Serial)
	w := write(p, tiling, rank, func(op *Op) {
		op.Waits = order.add(op)
		plan.Ops = append(plan.Ops, *op)
	})
	plan.Largest, plan.Shares = w.largest, w.shares
	for slot, bytes := range w.used {
		plan.Slots[slot] = grid.UpTo(bytes).Plus(plan.Bytes)
		plan.Bytes += Aligned(bytes)
	}
	longest := 0
	for at := range plan.Ops {
		if op := &plan.Ops[at]; op.Kind == ReduceScatter {
			longest = max(longest, op.Tile.Run)
		}
	}
	plan.Scratch = grid.UpTo(longest * p.ElementBytes()[grid.C]).Plus(plan.Bytes)
	plan.Bytes = plan.Scratch.To
	return plan
}

// Only returns the operations of the given kinds, as a plan for one stream.
func (p *Plan) Only(kinds ...Kind) *Plan {
	only := *p
	only.Ops = slices.DeleteFunc(slices.Clone(p.Ops), func(op Op) bool { return !slices.Contains(kinds, op.Kind) })
	return &only
}

// Shape is the sizes of a product.
type Shape struct{ M, N, K int }

// Max returns the greater of each size.
func (s Shape) Max(other Shape) Shape {
	return Shape{max(s.M, other.M), max(s.N, other.N), max(s.K, other.K)}
}

// Aligned rounds bytes up to where the vendors' fastest kernels want a matrix to start.
func Aligned(bytes int) int { return (bytes + 255) &^ 255 }
