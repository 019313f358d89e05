package plan

import "github.com/matmul/matmul/internal/grid"

// load brings each rank its tile of a local block of op(A) or op(B).
func (w *writer) load(name grid.Name, slot uint8, offset int, rows, cols grid.Span) Tile {
	tile := w.place(name, slot, offset, w.blockOf(name, w.rank, rows, cols))
	shared := w.Grid.Sharers(name) > 1 && tile.Len() > 0
	switch {
	case tile.InPlace:
	case w.Sharded && shared:
		w.gatherRuns(tile)
	default:
		w.fetch(tile, rows, cols)
		if shared {
			w.emit(broadcast(tile, groupOf(name), w.Grid.Position(name, w.rank), 0))
		}
	}
	return tile
}

// fetch brings a local block from the host to the first rank of each group.
func (w *writer) fetch(own Tile, rows, cols grid.Span) {
	switch {
	case w.Grid.Position(own.Of, w.rank) > 0 || own.Len() == 0:
	case w.rank >= w.Near:
		w.emit(&Op{Kind: Receive, Tile: own})
	default:
		w.emit(&Op{Kind: Upload, Tile: own})
	}
	for peer := w.Near; w.rank == 0 && peer < w.Ranks(); peer++ {
		if theirs := w.blockOf(own.Of, peer, rows, cols); theirs.Len() > 0 && w.Grid.Position(own.Of, peer) == 0 {
			relayed := w.reserve(inSlot(own.Of, w.nextSlot(relayOut), 0, theirs))
			w.emit(&Op{Kind: Upload, Tile: relayed})
			w.emit(&Op{Kind: Send, From: relayed, Peer: peer})
		}
	}
}

// gatherRuns makes a tile of the runs that the ranks of its group have.
func (w *writer) gatherRuns(tile Tile) {
	name, own := tile.Of, w.ownRun(tile.Of, tile.Block)
	if w.Operands[name].Home.OnHost() {
		for _, piece := range w.runOf(name, w.rank, tile.Block) {
			w.emit(&Op{Kind: Upload, Tile: tile.part(piece)})
		}
		own = tile.run(w.Grid.Position(name, w.rank), 1, own.Run)
	}
	w.emit(&Op{Kind: AllGather, Tile: w.reserve(tile.run(0, w.Grid.Sharers(name), own.Run)), From: own, Among: groupOf(name)})
}

// broadcast returns the part of the rank at a position in a group.
func broadcast(tile Tile, among Group, position, root int) *Op {
	if position == root {
		return &Op{Kind: Broadcast, From: tile, Among: among, Peer: root}
	}
	return &Op{Kind: Broadcast, Tile: tile, Among: among, Peer: root}
}
