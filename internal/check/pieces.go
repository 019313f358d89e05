package check

import (
	"context"
	"iter"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/internal/shard"
)

// tileElements is how much of an operand a goroutine converts to float64 at a time, to stay in its cache.
const tileElements = 1 << 15

// pieces reads what a process holds of a matrix. Its methods' blocks are those of the matrix as the product uses it.
// Reading an operand belongs in a [scratch.loop], which guards against a mapped file that is cut short.
type pieces struct {
	*dtype.Traits
	// scale multiplies every stored element.
	scale   float64
	data    []byte
	bands   []band
	flipped bool
	scratch *scratch
}

// band is some stored rows, and the pieces that have them, from left to right.
type band struct {
	rows   grid.Span
	pieces []shard.Piece
}

func (c *Checker) newPieces(m *shard.Matrix, t *dtype.Traits, scale float64) pieces {
	p := pieces{Traits: t, scale: scale, scratch: c.scratch}
	if m == nil {
		return p
	}
	p.data, p.flipped = m.Data, m.Transposed
	var edges []int
	for _, piece := range m.Pieces {
		edges = append(edges, piece.Rows.From, piece.Rows.To)
	}
	edges = distinct(edges)
	for at := 1; at < len(edges); at++ {
		p.bands = append(p.bands, band{rows: grid.Span{From: edges[at-1], To: edges[at]}})
	}
	for _, piece := range slices.SortedFunc(slices.Values(m.Pieces), func(a, b shard.Piece) int { return a.Cols.From - b.Cols.From }) {
		for at := sort.SearchInts(edges, piece.Rows.From); edges[at] < piece.Rows.To; at++ {
			p.bands[at].pieces = append(p.bands[at].pieces, piece)
		}
	}
	return p
}

func (p *pieces) decode(dst []float64, src []byte) {
	if p.Decode(dst, src); p.scale != 1 {
		floats.Scale(p.scale, dst)
	}
}

// transposedIf returns a view of the transposed matrix, or else p.
func (p pieces) transposedIf(transposed bool) *pieces {
	p.flipped = p.flipped != transposed
	return &p
}

// within yields the held parts of a block, each with its place as it is stored.
func (p *pieces) within(b grid.Block) iter.Seq2[grid.Block, shard.Piece] {
	return func(yield func(grid.Block, shard.Piece) bool) { p.visit(b.TransposedIf(p.flipped), yield) }
}

func (p *pieces) visit(stored grid.Block, yield func(grid.Block, shard.Piece) bool) {
	for _, band := range p.bands[sort.Search(len(p.bands), func(at int) bool { return p.bands[at].rows.To > stored.Rows.From }):] {
		if band.rows.From >= stored.Rows.To {
			return
		}
		for _, piece := range band.pieces[sort.Search(len(band.pieces), func(at int) bool { return band.pieces[at].Cols.To > stored.Cols.From }):] {
			part := piece.Part(grid.Block{Rows: band.rows, Cols: piece.Cols}.Within(stored))
			if part.Len() == 0 {
				break
			}
			if !yield(part.TransposedIf(p.flipped), part) {
				return
			}
		}
	}
}

// held counts the held elements of a block.
func (p *pieces) held(b grid.Block) (count int) {
	for part := range p.within(b) {
		count += part.Len()
	}
	return count
}

// heldRows returns the rows of a block in which something is held, as ascending spans.
func (p *pieces) heldRows(b grid.Block) (rows []grid.Span) {
	var all []grid.Span
	for part := range p.within(b) {
		all = append(all, part.Rows)
	}
	slices.SortFunc(all, func(a, b grid.Span) int { return a.From - b.From })
	for _, s := range all {
		if last := len(rows) - 1; last >= 0 && s.From <= rows[last].To {
			rows[last] = hull(rows[last], s)
		} else {
			rows = append(rows, s)
		}
	}
	return rows
}

// loadRow sets those elements of dst, which stands for a segment, that are held. The matrix must not be flipped.
func (p *pieces) loadRow(dst []float64, s segment) {
	for part, place := range p.within(s.block()) {
		p.decode(dst[part.Cols.From-s.Cols.From:][:part.Len()], p.data[place.Offset*p.Size:])
	}
}

// load returns the elements at a place, row by row as the product uses them. They lie in buffer.
func (p *pieces) load(buffer []float64, place shard.Piece) []float64 {
	rows, cols := place.Rows.Len(), place.Cols.Len()
	dst := buffer[:rows*cols]
	stored := dst
	if p.flipped {
		stored = p.scratch.get(tileElements)[:len(dst)]
		defer p.scratch.put(stored)
	}
	if place.Stride == cols {
		p.decode(stored, p.data[place.Offset*p.Size:])
	} else {
		for i := range rows {
			p.decode(stored[i*cols:][:cols], p.data[(place.Offset+i*place.Stride)*p.Size:])
		}
	}
	if p.flipped {
		transpose(dst, stored, rows, cols)
	}
	return dst
}

// transpose fills whole cache lines of dst at a time.
func transpose(dst, src []float64, rows, cols int) {
	for some := range chunks(grid.UpTo(rows), 8) {
		for j := range cols {
			line := dst[j*rows+some.From:][:some.Len()]
			for i := range line {
				line[i] = src[(some.From+i)*cols+j]
			}
		}
	}
}

// tiling cuts a place into tiles, in the order in which they are stored, so that a mapped file passes through memory once.
type tiling struct {
	place      shard.Piece
	rows, cols int
}

// tiles returns tiles of at most the given elements, whose rows in the product are long and at most 256.
func (p *pieces) tiles(place shard.Piece, elements int) tiling {
	if p.flipped {
		cols := min(place.Cols.Len(), 128)
		return tiling{place, elements / cols, cols}
	}
	cols := min(place.Cols.Len(), 1024)
	return tiling{place, min(elements/cols, 256), cols}
}

func (t tiling) count() int {
	return intmath.CeilDiv(t.place.Rows.Len(), t.rows) * intmath.CeilDiv(t.place.Cols.Len(), t.cols)
}

func (t tiling) at(index int) shard.Piece {
	across := intmath.CeilDiv(t.place.Cols.Len(), t.cols)
	tile := grid.Whole(t.rows, t.cols).Plus(t.place.Rows.From+index/across*t.rows, t.place.Cols.From+index%across*t.cols)
	return t.place.Part(tile.Within(t.place.Block))
}

// eachTile calls visit from several goroutines with the held parts of a block. It may change the values.
func (p *pieces) eachTile(ctx context.Context, b grid.Block, visit func(tile grid.Block, values []float64)) error {
	var tilings []tiling
	firsts := []int{0}
	for _, place := range p.within(b) {
		t := p.tiles(place, tileElements)
		tilings, firsts = append(tilings, t), append(firsts, firsts[len(tilings)]+t.count())
	}
	return p.scratch.loop(ctx, firsts[len(tilings)], 1, tileElements, func(index int, buffer []float64) {
		at := sort.SearchInts(firsts, index+1) - 1
		tile := tilings[at].at(index - firsts[at])
		visit(tile.TransposedIf(p.flipped), p.load(buffer, tile))
	})
}
