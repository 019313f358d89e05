// Package linalg builds the level 3 BLAS and LAPACK's factorisations from products and a few small kernels, by recursion.
// A [Job] lists the matrices to copy to a device and back, and what to queue in between. The caller makes the products,
// so a job runs on any back end and in any math mode.
package linalg

import (
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/matrix"
)

// Part says which elements of a matrix hold values. The others are never used.
type Part uint8

// The parts. A triangle includes the diagonal, unless [Matrix.Unit] is set.
const (
	Full Part = iota
	Upper
	Lower
)

// Matrix is a view of a row-major matrix. Its sizes and its part are as seen, after any transposing.
type Matrix struct {
	Type matrix.Type
	// Host has the elements, or is nil if a job's device memory has them.
	Host []byte
	// Offset and Stride count elements.
	Offset, Stride int
	Rows, Cols     int
	Transposed     bool
	Part           Part
	// Unit says that a triangle's diagonal is ones, which are not stored.
	Unit bool
}

// T returns the transpose, which shares the elements.
func (m Matrix) T() Matrix {
	m.Rows, m.Cols, m.Transposed = m.Cols, m.Rows, !m.Transposed
	m.Part = [...]Part{Full: Full, Upper: Lower, Lower: Upper}[m.Part]
	return m
}

// Stored returns the view that is not transposed.
func (m Matrix) Stored() Matrix {
	if m.Transposed {
		return m.T()
	}
	return m
}

// Triangle returns a part of a square matrix.
func (m Matrix) Triangle(part Part, unit bool) Matrix {
	m.Part, m.Unit = part, unit
	return m
}

// Span returns the columns of a row that hold values.
func (m Matrix) Span(row int) (from, to int) {
	skipped := 0
	if m.Unit {
		skipped = 1
	}
	switch m.Part {
	case Upper:
		return row + skipped, m.Cols
	case Lower:
		return 0, row + 1 - skipped
	default:
		return 0, m.Cols
	}
}

// Start returns the byte at which the first element lies in its memory.
func (m Matrix) Start() int { return m.Offset * m.Type.Size() }

// Bytes returns the size of the elements, without gaps.
func (m Matrix) Bytes() int { return m.Rows * m.Cols * m.Type.Size() }

// steps returns the distance from an element to the one below it, and to the one on its right.
func (m Matrix) steps() (down, right int) {
	if m.Transposed {
		return 1, m.Stride
	}
	return m.Stride, 1
}

func (m Matrix) block(row, col, rows, cols int) Matrix {
	down, right := m.steps()
	m.Offset, m.Rows, m.Cols = m.Offset+row*down+col*right, rows, cols
	return m.Triangle(Full, false)
}

func (m Matrix) cutRows(at int) (top, bottom Matrix) {
	return m.block(0, 0, at, m.Cols), m.block(at, 0, m.Rows-at, m.Cols)
}

func (m Matrix) cutCols(at int) (left, right Matrix) {
	return m.block(0, 0, m.Rows, at), m.block(0, at, m.Rows, m.Cols-at)
}

// cutTriangle returns a triangle's two smaller ones, and the rectangle between them.
func (m Matrix) cutTriangle(at int) (first, between, second Matrix) {
	rest := m.Rows - at
	between = m.block(at, 0, rest, at)
	if m.Part == Upper {
		between = m.block(0, at, at, rest)
	}
	return m.block(0, 0, at, at).Triangle(m.Part, m.Unit), between, m.block(at, at, rest, rest).Triangle(m.Part, m.Unit)
}

// AsLower returns a triangle or its transpose, whichever is lower.
func (m Matrix) AsLower() Matrix {
	if m.Part == Upper {
		return m.T()
	}
	return m
}

// half returns where to cut a size greater than grain, so that the first piece is a multiple of grain.
func half(size, grain int) int { return intmath.RoundUp(size/2, grain) }

// elements returns a host matrix's memory from its first element on.
func elements[T float32 | float64](m Matrix) []T { return mem.View[T](m.Host)[m.Offset:] }
