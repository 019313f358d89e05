package plan

import (
	"slices"

	"github.com/matmul/matmul/internal/grid"
)

// blockOf returns what a rank has of a local block of op(A), op(B) or C, as the matrix is stored.
func (p *Product) blockOf(name grid.Name, rank int, rows, cols grid.Span) grid.Block {
	down, across, _ := name.Axes()
	block := grid.Block{Rows: p.Panel(down, p.Grid.Index(down, rank), rows), Cols: p.Panel(across, p.Grid.Index(across, rank), cols)}
	return block.TransposedIf(p.Operands[name].Transposed)
}

// runOf returns the pieces of a rank's run of a tile.
func (p *Product) runOf(name grid.Name, rank int, tile grid.Block) []grid.Block {
	length := p.runLength(name, tile.Len())
	return tile.Run(grid.UpTo(length).Plus(p.Grid.Position(name, rank) * length))
}

// Reducer returns the rank whose run has an element of C: it adds up the element's partial sums.
func (p *Plan) Reducer(row, col int) int {
	product, first := &p.Product, 0
	for !product.Block(grid.C, first).Covers(grid.Whole(1, 1).Plus(row, col)) {
		first += product.Grid[grid.K]
	}
	block := product.Block(grid.C, first)
	holding := func(parts []grid.Span, index int) grid.Span {
		return parts[slices.IndexFunc(parts, func(s grid.Span) bool { return s.Has(index) })]
	}
	cols := holding(spans(grid.UpTo(product.Largest().N), p.tiling.Cols), col-block.Cols.From)
	tile := product.blockOf(grid.C, first, holding(product.panels(p.tiling, cols), row-block.Rows.From), cols)
	return first + ((row-tile.Rows.From)*tile.Cols.Len()+col-tile.Cols.From)/product.runLength(grid.C, tile.Len())
}

// nextSlot returns a ring's next slot.
func (w *writer) nextSlot(ring int) uint8 {
	slot := ring*rotation + w.next[ring]
	if !w.tiling.Serial && (ring != int(grid.B) || w.tiling.RotatesB) {
		w.next[ring] = (w.next[ring] + 1) % w.rotation()
	}
	return uint8(slot)
}

// place puts a block in a slot, unless the rank has it on its device already.
func (w *writer) place(name grid.Name, slot uint8, offset int, b grid.Block) Tile {
	switch home := w.Operands[name].Home; {
	case home == Resident:
		return resident(name, b)
	case home == Blocks || home == Shares && w.Grid.Sharers(name) == 1:
		return alone(name, w.stored(name, w.rank)).part(b)
	}
	return w.reserve(inSlot(name, slot, offset, b))
}

// reserve makes a tile's slot large enough for it.
func (w *writer) reserve(t Tile) Tile {
	if t.Elements() > 0 && !t.InPlace {
		w.used[t.Slot] = max(w.used[t.Slot], t.Extent().To*w.SizeOf(t))
	}
	return t
}

// inSlot leaves no gaps between a block's rows.
func inSlot(name grid.Name, slot uint8, offset int, b grid.Block) Tile {
	return Tile{Block: b, Of: name, Slot: slot, Offset: offset, Stride: b.Cols.Len()}
}

func resident(name grid.Name, b grid.Block) Tile { return Tile{Block: b, Of: name, InPlace: true} }

// alone is the place of a block that has the matrix's device memory to itself.
func alone(name grid.Name, b grid.Block) Tile {
	return Tile{Block: b, Of: name, InPlace: true, Stride: b.Cols.Len()}
}

// startShares gives the rank all of each block that no other rank has. The other shares grow with the plan.
func (w *writer) startShares() {
	for _, name := range grid.Names {
		switch block := w.stored(name, w.rank); {
		case !w.Sharded:
		case w.Grid.Sharers(name) > 1:
			w.runs[name] = map[grid.Block]Tile{}
		case block.Len() > 0:
			w.shares[name] = Share{[]Tile{alone(name, block)}, block.Len()}
		}
	}
}

// ownRun returns the place of the rank's run of a tile in its share, to which it adds that run the first time.
func (w *writer) ownRun(name grid.Name, tile grid.Block) Tile {
	run, known := w.runs[name][tile]
	if known {
		return run
	}
	share, length := &w.shares[name], w.runLength(name, tile.Len())
	whole := alone(name, tile)
	whole.Offset = share.Elements - w.Grid.Position(name, w.rank)*length // where the tile would start
	for _, piece := range w.runOf(name, w.rank, tile) {
		share.Tiles = append(share.Tiles, whole.part(piece))
	}
	run = whole.run(w.Grid.Position(name, w.rank), 1, length)
	share.Elements, w.runs[name][tile] = share.Elements+length, run
	return run
}
