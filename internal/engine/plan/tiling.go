package plan

import (
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/intmath"
)

// Tiling says how a rank cuts its own product. It computes one block of columns after
// another, and goes through the rows of each in panels.
type Tiling struct {
	// Cols is the width of a block.
	Cols int
	// Depth is how much of K one product takes. If that is less than all, a
	// panel's C stays on the device while A and B stream past; otherwise B stays.
	Depth int
	// Head is the height of a block's first panel, and Panel that of the others.
	Head, Panel int
	// Pieces is how many parts a block of B arrives in. The first panel starts on the first.
	Pieces int
	// Tail is how many times the last panel is halved, since nothing hides its download.
	Tail int
	// RotatesB gives B three slots like A and C, rather than one.
	RotatesB bool
	// Serial has every operation wait for the one before it.
	Serial bool
}

// tileEdge is about the side of the tiles that a GPU's kernels work in.
const tileEdge = 128

// share returns the size of the parts that cut length into about count, in whole tiles if it has that many.
func share(length, count int) int {
	size := intmath.CeilDiv(length, count)
	if size < tileEdge {
		return size
	}
	return min(intmath.RoundUp(size, tileEdge), length)
}

// spans cuts s into parts of the given size, and a rest.
func spans(s grid.Span, size int) []grid.Span {
	parts := make([]grid.Span, 0, intmath.CeilDiv(s.Len(), size))
	for from := s.From; from < s.To; from += size {
		parts = append(parts, grid.Span{From: from, To: min(from+size, s.To)})
	}
	return parts
}

// panels cuts the rows of the largest block, within some of its columns.
func (p *Product) panels(c Tiling, cols grid.Span) []grid.Span {
	// Halving only the last block's panels would cut A's shares in two ways.
	rows, halves := p.Largest().M, cols.To == p.Largest().N && !p.Sharded
	head := min(c.Head, rows)
	panels := append([]grid.Span{grid.UpTo(head)}, spans(grid.Span{From: head, To: rows}, c.Panel)...)
	for halved := 0; halves && halved < c.Tail && len(panels) > 1; halved++ {
		last := panels[len(panels)-1]
		panels = append(panels[:len(panels)-1], spans(last, share(last.Len(), 2))...)
	}
	return panels
}
