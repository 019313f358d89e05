// Package shard holds the pieces of a matrix that one process has in host memory.
package shard

import (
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

// Has reports whether each block lies within a piece.
func (m *Matrix) Has(blocks []grid.Block) bool {
	found := 0
	for _, b := range blocks {
		if found = Search(m.Pieces, b, found); found < 0 {
			return false
		}
	}
	return true
}

// Find returns the place of a block. It panics unless one piece has all of it.
func (m *Matrix) Find(b grid.Block) Piece { return m.Pieces[Search(m.Pieces, b, 0)].Part(b) }

// Search returns the index of the piece that has all of a block, or −1. It looks first at index from.
func Search(pieces []Piece, b grid.Block, from int) int {
	for step := range pieces {
		if at := (from + step) % len(pieces); pieces[at].Covers(b) {
			return at
		}
	}
	return -1
}

// Row returns the bytes of a piece within one of the matrix's rows.
func (m *Matrix) Row(p Piece, row int) []byte {
	size := m.Type.Size()
	return m.Data[(p.Offset+(row-p.Rows.From)*p.Stride)*size:][:p.Cols.Len()*size]
}
