package planes

import (
	"iter"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/intmath"
)

type span struct{ from, count int }

// spans cuts a length into the fewest spans of at most limit. They are about equal, and start at multiples of step, which divides limit.
func spans(length, limit, step int) iter.Seq[span] {
	each := intmath.RoundUp(intmath.CeilDiv(length, intmath.CeilDiv(length, limit)), step)
	return func(yield func(span) bool) {
		for from := 0; from < length; from += each {
			if !yield(span{from, min(each, length-from)}) {
				return
			}
		}
	}
}

// piece is the part of a product that one launch makes. Its sums fit in int32.
type piece struct{ planes, rows, cols, terms span }

// tileSide is a multiple of the tiles of the vendors' kernels and of ours.
const tileSide = 256

// pieces cuts p into pieces of up to side×side, a multiple of tileSide, in up to count planes.
func (p Product) pieces(count, side int) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		for planes := range spans(len(p.Moduli), count, 1) {
			for rows := range spans(p.M, side, tileSide) {
				for cols := range spans(p.N, side, tileSide) {
					for terms := range spans(intmath.RoundUp(p.K, Alignment), kernel.MaxInt8Terms, cacheLine) {
						if !yield(piece{planes, rows, cols, terms}) {
							return
						}
					}
				}
			}
		}
	}
}

// in returns where the piece's planes of an operand begin.
func (at piece) in(b gpu.Buffer, l Layout, rows, cols span) kernel.Matrices {
	first := at.planes.from*l.Plane + rows.from*l.Pitch + cols.from
	return kernel.Matrices{Address: b.Slice(first, b.Len()).Address(), Pitch: l.Pitch, Step: l.Plane}
}
