package plan

import "github.com/matmul/matmul/internal/grid"

// startC finds room for the rank's sums over a local block of C, and fills it if they are added to C.
func (w *writer) startC(rows, cols grid.Span) *panel {
	if w.tiling.Serial {
		w.storeFinished()
	}
	c, block := &panel{local: grid.Block{Rows: rows, Cols: cols}}, w.blockOf(grid.C, w.rank, rows, cols)
	switch {
	case w.Reduces():
		c.tile = inSlot(grid.C, w.nextSlot(int(grid.C)), 0, block)
		if w.Widens() {
			c.tile.Holds = Sums
		}
		w.reserve(c.tile)
	case w.assembles():
		c.tile = w.reserve(w.assembled(w.nextSlot(results), c.local, w.rank))
	default:
		c.tile = w.place(grid.C, w.nextSlot(int(grid.C)), 0, block)
	}
	switch {
	case !w.ReadsC || c.tile.InPlace:
	case w.Operands[grid.C].Home.OnHost():
		w.fetch(c.tile, rows, cols)
	case block.Len() > 0 && w.Grid.Position(grid.C, w.rank) == 0:
		w.emit(&Op{Kind: Copy, Tile: c.tile, From: resident(grid.C, block)})
	}
	return c
}

// storeFinished takes the last panel of C to its home.
func (w *writer) storeFinished() {
	c := w.finished
	if c == nil {
		return
	}
	w.finished = nil
	result := c.tile
	if w.Reduces() {
		result = w.reduce(c)
	}
	if w.assembles() {
		w.assemble(c.local, result)
	}
	if w.Gathers && w.Grid[grid.M] > 1 && c.local.Cols.To == w.Largest().N { // whole rows have no gaps
		rows := grid.Block{Rows: c.tile.Rows, Cols: grid.UpTo(w.N)}
		w.emit(&Op{Kind: GatherRows, Tile: resident(grid.C, rows), Among: groupOf(grid.B), Panel: c.local.Rows})
	}
	if w.Operands[grid.C].Home.OnHost() {
		w.download(c.local, result)
	}
}

// reduce adds up the group's partial sums. It returns the place of the finished tile, of which the rank has only its own run.
func (w *writer) reduce(c *panel) (result Tile) {
	switch result = c.tile; {
	case w.assembles():
		result = w.assembled(w.nextSlot(results), c.local, w.rank)
	case w.Widens():
		result = inSlot(grid.C, w.nextSlot(results), 0, c.tile.Block)
	}
	if c.tile.Len() == 0 {
		return result
	}
	length, position := w.runLength(grid.C, c.tile.Len()), w.Grid.Position(grid.C, w.rank)
	all, own := w.reserve(c.tile.run(0, w.Grid[grid.K], length)), result.run(position, 1, length)
	if w.Sharded {
		if inShare := w.ownRun(grid.C, c.tile.Block); w.Operands[grid.C].Home == Shares {
			own = inShare
		}
	}
	if w.Span(grid.K, w.rank).Len() == 0 {
		w.emit(&Op{Kind: Clear, Tile: all})
	}
	sum := w.reserve(own)
	if w.Widens() {
		sum = c.tile.run(position, 1, length)
	}
	w.emit(&Op{Kind: ReduceScatter, Tile: sum, From: all, Among: groupOf(grid.C)})
	if w.Widens() {
		w.emit(&Op{Kind: Round, Tile: own, From: sum})
	}
	return result
}

// assembled returns the place of a rank's tile in a slot that has one for each part of N, at equal distances.
func (w *writer) assembled(slot uint8, local grid.Block, rank int) Tile {
	return inSlot(grid.C, slot, w.Grid.Index(grid.N, rank)*w.assembledLength(local), w.blockOf(grid.C, rank, local.Rows, local.Cols))
}

// assembledLength returns the distance between those tiles: the elements of the widest, with the padding of its runs.
func (w *writer) assembledLength(local grid.Block) int {
	widest := w.blockOf(grid.C, w.Grid.Member(grid.A, w.rank, 0), local.Rows, local.Cols)
	return w.Grid[grid.K] * w.runLength(grid.C, widest.Len())
}

// assemble completes the rank's tile, gets those beside it, and puts all in their places in C.
func (w *writer) assemble(local grid.Block, own Tile) {
	if w.Reduces() && own.Len() > 0 {
		length := w.runLength(grid.C, own.Len())
		w.emit(&Op{
			Kind: AllGather, Among: groupOf(grid.C),
			Tile: w.reserve(own.run(0, w.Grid[grid.K], length)), From: own.run(w.Grid.Position(grid.C, w.rank), 1, length),
		})
	}
	if length := w.assembledLength(local); w.Grid[grid.N] > 1 && length > 0 {
		first := w.assembled(own.Slot, local, w.Grid.Member(grid.A, w.rank, 0))
		w.emit(&Op{Kind: AllGather, Among: groupOf(grid.A), Tile: w.reserve(first.run(0, w.Grid[grid.N], length)), From: own.run(0, 1, length)})
	}
	for position := range w.Grid[grid.N] {
		if tile := w.assembled(own.Slot, local, w.Grid.Member(grid.A, w.rank, position)); tile.Len() > 0 {
			w.emit(&Op{Kind: Copy, Tile: resident(grid.C, tile.Block), From: tile})
		}
	}
}

// download takes each rank's run of its finished tile to the host.
func (w *writer) download(local grid.Block, own Tile) {
	for _, piece := range w.runOf(grid.C, w.rank, own.Block) {
		if w.rank >= w.Near {
			w.emit(&Op{Kind: Send, From: own.part(piece)})
		} else {
			w.emit(&Op{Kind: Download, From: own.part(piece)})
		}
	}
	for peer := w.Near; w.rank == 0 && peer < w.Ranks(); peer++ {
		for _, piece := range w.runOf(grid.C, peer, w.blockOf(grid.C, peer, local.Rows, local.Cols)) {
			relayed := w.reserve(inSlot(grid.C, w.nextSlot(relayIn), 0, piece))
			w.emit(&Op{Kind: Receive, Tile: relayed, Peer: peer})
			w.emit(&Op{Kind: Download, From: relayed})
		}
	}
}
