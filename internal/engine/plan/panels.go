package plan

import (
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/intmath"
)

// Whole returns the tiling of one tile.
func Whole(p Product) Tiling {
	largest := p.Largest()
	return Tiling{Cols: largest.N, Depth: largest.K, Head: largest.M, Panel: largest.M, Pieces: 1}
}

// Panels returns the tiling of a step in at most the given number of panels, and how many there are.
// Each panel's messages travel while another is multiplied.
func Panels(p Product, count int, serial bool) (Tiling, int) {
	tiling := Whole(p)
	tiling.Serial = serial
	if !p.Sharded {
		rows := tiling.Head
		tiling.Head = intmath.CeilDiv(rows, count)
		tiling.Panel = tiling.Head
		return tiling, intmath.CeilDiv(rows, tiling.Head)
	}

	// One matrix stays whole, and the axis that it lacks is cut. So no tile has to travel twice.
	_, _, axis := p.stationary(count).Axes()
	length := p.Part(axis, 0).Len()
	size := panelSize(length, count)
	switch axis {
	case grid.M:
		tiling.Head, tiling.Panel = size, size
		if p.Grid.Sharers(grid.B) > 1 && count > 1 {
			tiling.Pieces = min(max(tiling.Depth/tileEdge, 1), 4) // nothing else would hide B
		}
	case grid.N:
		tiling.Cols, tiling.RotatesB = size, true
	case grid.K:
		tiling.Depth, tiling.RotatesB = size, true
	}
	return tiling, intmath.CeilDiv(length, size)
}

// panelSize keeps panels large enough for the fast kernels.
func panelSize(length, count int) int { return min(max(share(length, count), tileEdge), length) }

// stationary returns the matrix to keep whole for which a sharded step's slots take least memory.
func (p Product) stationary(count int) grid.Name {
	candidates := []grid.Name{grid.B, grid.C, grid.A} // the fastest first
	if !p.cutsK() {
		candidates = []grid.Name{grid.B, grid.A}
	}
	shared := p.sharedBytes()
	held := func(whole grid.Name) float64 {
		_, _, axis := whole.Axes()
		length := p.Part(axis, 0).Len()
		inSlots := min((rotation-1)*float64(panelSize(length, count))/float64(length), 1)
		return shared[whole] + inSlots*(shared[grid.A]+shared[grid.B]+shared[grid.C]-shared[whole])
	}
	best := candidates[0]
	for _, name := range candidates {
		if held(name) < held(best) {
			best = name
		}
	}
	return best
}

// sharedBytes returns the size of each of rank 0's blocks that other ranks have too.
func (p Product) sharedBytes() (bytes [3]float64) {
	for name, size := range p.ElementBytes() {
		if p.Grid.Sharers(grid.Name(name)) > 1 {
			bytes[name] = float64(p.Block(grid.Name(name), 0).Len()) * float64(size)
		}
	}
	return bytes
}

// HardlySends reports whether a sharded step's messages are too small beside its matrices to be worth hiding.
func (p Product) HardlySends() bool {
	shared, all := p.sharedBytes(), 0.0
	for _, name := range grid.Names {
		all += float64(p.Block(name, 0).Len()) * float64(p.TypeOf(name).Size())
	}
	return shared[grid.A]+shared[grid.B]+shared[grid.C] < all/32
}
