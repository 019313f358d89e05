// Package shard holds the pieces of a matrix that one process has in host memory.
package shard

import (
	"fmt"
	"slices"

	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/matrix"
)

// Matrix is some or all of a row-major matrix. Rows, columns and blocks are those of the matrix as it is stored.
type Matrix struct {
	Type matrix.Type
	// Transposed says that the product uses the transpose of what is stored.
	Transposed bool
	// Pieces don't overlap, and none is empty.
	Pieces []Piece
	// Data has all their elements. If Mapped, it is the pages of a file, as in [matrix.Dense.Mapped].
	Data   []byte
	Mapped bool
}

// Piece is a block, and its place in [Matrix.Data]. Offset and Stride count elements.
type Piece struct {
	grid.Block
	Offset, Stride int
}

// Part returns the place of a block that lies within p.
func (p Piece) Part(b grid.Block) Piece {
	return Piece{b, p.Offset + (b.Rows.From-p.Rows.From)*p.Stride + b.Cols.From - p.Cols.From, p.Stride}
}

// Whole returns all of d as one piece, which shares its elements.
func Whole(d *matrix.Dense, transposed bool) *Matrix {
	rows, cols := d.Dims()
	return &Matrix{Type: d.Type(), Transposed: transposed, Pieces: []Piece{{grid.Whole(rows, cols), 0, cols}}, Data: d.Bytes(), Mapped: d.Mapped()}
}

// New returns the given blocks, filled with zeros. They lie one after another, with no gaps.
func New(t matrix.Type, transposed bool, blocks []grid.Block) *Matrix {
	m, elements := &Matrix{Type: t, Transposed: transposed}, 0
	for _, b := range blocks {
		m.Pieces, elements = append(m.Pieces, Piece{b, elements, b.Cols.Len()}), elements+b.Len()
	}
	m.Data = mem.Alloc(elements * t.Size())
	return m
}

// Window returns the part of m that lies within b, as a matrix whose first element is b's. It shares the elements.
func (m *Matrix) Window(b grid.Block) *Matrix {
	window := *m
	window.Pieces = nil
	for _, p := range m.Pieces {
		if p = p.Part(p.Within(b)); p.Len() > 0 {
			p.Block = p.Plus(-b.Rows.From, -b.Cols.From)
			window.Pieces = append(window.Pieces, p)
		}
	}
	return &window
}

// Find returns the place of a block. It panics unless one piece has all of it.
func (m *Matrix) Find(b grid.Block) Piece { return Find(m.Pieces, b) }

// Has reports whether each block lies within a piece.
func (m *Matrix) Has(blocks []grid.Block) bool {
	for at, b := range blocks {
		if at < len(m.Pieces) && m.Pieces[at].Covers(b) { // as it does if m was made of them
			continue
		}
		if !slices.ContainsFunc(m.Pieces, func(p Piece) bool { return p.Covers(b) }) {
			return false
		}
	}
	return true
}

// Find is [Matrix.Find] among any pieces.
func Find(pieces []Piece, b grid.Block) Piece {
	for _, p := range pieces {
		if p.Covers(b) {
			return p.Part(b)
		}
	}
	panic(fmt.Sprintf("shard: no piece has the block %v", b))
}

// Row returns the bytes of a piece within one of the matrix's rows.
func (m *Matrix) Row(p Piece, row int) []byte {
	size := m.Type.Size()
	return m.Data[(p.Offset+(row-p.Rows.From)*p.Stride)*size:][:p.Cols.Len()*size]
}
