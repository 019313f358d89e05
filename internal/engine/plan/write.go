package plan

import (
	"slices"

	"github.com/matmul/matmul/internal/grid"
)

// rotation is the number of slots that tiles of one kind rotate through: one is
// being filled, one multiplied, and one emptied.
const rotation = 3

// The rings of slots. The first three are indexed by [grid.Name].
const (
	relayOut = 3 + iota // what rank 0 relays
	relayIn
	results // finished elements of C, if its own ring has partial sums
	findings
	rings
	slots = rings * rotation
)

// rotation returns how many slots of a ring are used. One fewer will do without copies from or to the host, and where memory counts most.
func (p *Product) rotation() int {
	if p.Sharded || !slices.ContainsFunc(p.Operands[:], func(o Operand) bool { return o.Home.OnHost() }) {
		return rotation - 1
	}
	return rotation
}

// writer lists one rank's operations. Every rank's writer goes through the same
// steps, so that their messages match. So the spans of its loops are local: they count
// from the start of every rank's block, and are long enough for the largest.
type writer struct {
	Product
	tiling Tiling
	rank   int
	emit   func(*Op)
	// allK is the local span of K.
	allK grid.Span

	next    [rings]int
	used    [slots]int // bytes
	largest Shape
	shares  [3]Share
	// runs has the place in a share of each tile's run.
	runs [3]map[grid.Block]Tile
	// finished is the last panel of C, which leaves only after the next one's
	// inputs are on their way: both may need the stream for messages.
	finished *panel
	// heldA is the last whole panel of A, which the next block of columns may need again.
	heldA *panel
}

// panel is a local block, and this rank's tile of it.
type panel struct {
	local grid.Block
	tile  Tile
}

func write(p Product, tiling Tiling, rank int, emit func(*Op)) *writer {
	largest := p.Largest()
	w := &writer{Product: p, tiling: tiling, rank: rank, emit: emit, allK: grid.UpTo(largest.K)}
	w.startShares()
	for _, cols := range spans(grid.UpTo(largest.N), tiling.Cols) {
		panels := p.panels(tiling, cols)
		if tiling.Depth < largest.K {
			w.keepC(panels, cols)
		} else {
			w.keepB(panels, cols)
		}
	}
	w.storeFinished()
	return w
}

// keepC streams A and B past each panel of C.
func (w *writer) keepC(panels []grid.Span, cols grid.Span) {
	for _, rows := range panels {
		c := w.startC(rows, cols)
		for _, depth := range spans(w.allK, w.tiling.Depth) {
			b := w.load(grid.B, w.nextSlot(int(grid.B)), 0, depth, cols)
			w.multiply(w.load(grid.A, w.nextSlot(int(grid.A)), 0, rows, depth), b, c.tile, depth)
		}
		w.finished = c
	}
}

// keepB streams the panels of A and C past a block of B.
func (w *writer) keepB(panels []grid.Span, cols grid.Span) {
	c := w.startC(panels[0], cols)
	var strips []Tile
	// A piece must have no gaps to be sent.
	if w.tiling.Pieces > 1 && w.cutsK() && !w.Operands[grid.B].Transposed {
		strips = w.headByDepth(c)
	} else {
		strips = w.headByColumns(c)
	}
	w.finished = c

	for _, rows := range panels[1:] {
		c, a := w.startC(rows, cols), w.wholeA(rows)
		for _, b := range strips {
			w.multiply(a, b, c.tile, w.allK)
		}
		w.finished = c
	}
}

// headByDepth computes the first panel while the rows of B arrive, and returns B.
func (w *writer) headByDepth(c *panel) []Tile {
	slotA, slotB := w.nextSlot(int(grid.A)), w.nextSlot(int(grid.B))
	w.heldA = nil
	for _, depth := range spans(w.allK, share(w.allK.Len(), w.tiling.Pieces)) {
		b := w.load(grid.B, slotB, depth.From*c.tile.Cols.Len(), depth, c.local.Cols)
		w.multiply(w.load(grid.A, slotA, depth.From*c.local.Rows.Len(), c.local.Rows, depth), b, c.tile, depth)
	}
	return []Tile{w.place(grid.B, slotB, 0, w.blockOf(grid.B, w.rank, w.allK, c.local.Cols))}
}

// headByColumns computes the first panel while the columns of B arrive, and
// returns B as strips that lie side by side.
func (w *writer) headByColumns(c *panel) (strips []Tile) {
	across, slot, a := c.local.Cols, w.nextSlot(int(grid.B)), w.wholeA(c.local.Rows)
	for _, cols := range spans(across, share(across.Len(), w.tiling.Pieces)) {
		strip := w.load(grid.B, slot, (cols.From-across.From)*w.Span(grid.K, w.rank).Len(), w.allK, cols)
		w.multiply(a, strip, c.tile, w.allK)
		strips = append(strips, strip)
	}
	if w.Operands[grid.B].Transposed {
		return []Tile{w.place(grid.B, slot, 0, w.blockOf(grid.B, w.rank, w.allK, across))}
	}
	return strips
}

func (w *writer) wholeA(rows grid.Span) Tile {
	if w.heldA == nil || w.heldA.local.Rows != rows {
		w.heldA = &panel{grid.Block{Rows: rows}, w.load(grid.A, w.nextSlot(int(grid.A)), 0, rows, w.allK)}
	}
	return w.heldA.tile
}

// multiply writes the columns of c that b has.
func (w *writer) multiply(a, b, c Tile, depth grid.Span) {
	c = c.part(grid.Block{Rows: c.Rows, Cols: b.TransposedIf(w.Operands[grid.B].Transposed).Cols})
	terms := w.Panel(grid.K, w.Grid.Index(grid.K, w.rank), depth)
	op := &Op{Kind: Multiply, Tile: c, A: a, B: b, K: terms.Len(), Adds: depth.From > 0, Finishes: terms.To == w.Span(grid.K, w.rank).To}
	if w.IsExact() && w.Reduces() && c.Len() > 0 {
		op.From = w.survey(op)
	}
	w.storeFinished()
	if w.Operands[grid.B].Home.OnHost() || w.Sharded {
		w.separate()
	}
	if c.Len() > 0 && op.K > 0 {
		w.largest = w.largest.Max(Shape{c.Rows.Len(), c.Cols.Len(), op.K})
		w.emit(op)
	}
	w.separate()
}

// survey returns what all the ranks that add to a product's C have found in their operands.
func (w *writer) survey(product *Op) Tile {
	lines := product.Tile.Rows.Len() + product.Tile.Cols.Len()
	place := Tile{Block: product.Tile.Block, Of: grid.C, Holds: Findings, Slot: w.nextSlot(findings)}
	all, own := w.reserve(place.run(0, w.Grid[grid.K], lines)), place.run(w.Grid.Position(grid.C, w.rank), 1, lines)
	if product.K > 0 {
		w.emit(&Op{Kind: Survey, Tile: own, A: product.A, B: product.B, K: product.K})
	} else {
		w.emit(&Op{Kind: Clear, Tile: own})
		w.largest = w.largest.Max(Shape{1, 1, 1}) // it still rounds sums, for which the mode must be ready
	}
	w.emit(&Op{Kind: AllGather, Tile: all, From: own, Among: groupOf(grid.C)})
	return all
}

// separate keeps the phases of a serial plan apart on all ranks.
func (w *writer) separate() {
	if w.tiling.Serial && w.Ranks() > 1 {
		w.emit(&Op{Kind: Barrier})
	}
}
