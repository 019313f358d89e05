package cpugemm

import (
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/intmath"
)

// worker is one goroutine of a job.
type worker[T float] struct {
	*job[T]
	scratch scratch[T]
}

func (w *worker[T]) computeTile(rows, cols span) {
	p := &w.product
	if w.narrowC != nil {
		sums := view[T]{w.scratch.sums, intmath.RoundUp(cols.count, w.kernel.cols)}
		if w.accumulate(sums, rows, cols, 1, 0) {
			w.storeNarrow(sums, rows, cols)
		}
		return
	}
	c := view[T]{mem.View[T](p.C), p.LDC}
	w.accumulate(c.at(rows.from, cols.from), rows, cols, T(p.Alpha), T(p.Beta))
}

// accumulate sets c to alpha·op(A)[rows, :]·op(B)[:, cols] + beta·c, and
// reports whether it was allowed to finish.
func (w *worker[T]) accumulate(c view[T], rows, cols span, alpha, beta T) bool {
	blocks := cutAtMost(cols.count, w.kernel.cols, w.kernel.width)
	for pass := range w.depths.parts {
		depth := w.depths.part(pass)
		w.packA(rows, depth)
		for i := range blocks.parts {
			block := blocks.part(i)
			w.packB(depth, span{cols.from + block.from, block.count})
			w.multiplyPacked(c.at(0, block.from), rows.count, block.count, depth.count, alpha, beta)
			if !w.keepGoing() {
				return false
			}
		}
		beta = 1
	}
	return true
}

// packA pads to whole patches, as packB does. The padding's results are
// dropped, but it is cleared anyway: stale bytes might be subnormal numbers, which are slow.
func (w *worker[T]) packA(rows, depth span) {
	slab := view[T]{w.scratch.a, slabStride(depth.count)}
	clear(slab.data[rows.count*slab.stride : intmath.RoundUp(rows.count, w.kernel.rows)*slab.stride])
	w.a.pack(slab, w.scratch.strip, rows, depth)
}

func (w *worker[T]) packB(depth, cols span) {
	block := view[T]{w.scratch.b, w.kernel.cols}
	whole := cols.count - cols.count%block.stride
	clear(block.data[whole*depth.count : intmath.RoundUp(cols.count, block.stride)*depth.count])
	w.b.pack(block, w.scratch.strip, depth, cols)
}

// multiplyPacked sets the rows×cols matrix c to alpha·slab·block + beta·c.
func (w *worker[T]) multiplyPacked(c view[T], rows, cols, depth int, alpha, beta T) {
	k := &w.kernel
	aStride, edge := slabStride(depth), view[T]{w.scratch.edge, k.cols}
	for i := 0; i < rows; i += k.rows {
		a, height := w.scratch.a[i*aStride:], min(k.rows, rows-i)
		ahead := k.rows * aStride // each patch prefetches one of the next patches' rows
		for j := 0; j < cols; j += k.cols {
			b, out, width := w.scratch.b[j*depth:], c.at(i, j), min(k.cols, cols-j)
			if height == k.rows && width == k.cols {
				k.patch(depth, a, aStride, ahead, b, out.data, out.stride, alpha, beta)
			} else {
				if beta != 0 {
					clear(edge.data)
					copyBlock(edge, out, height, width)
				}
				k.patch(depth, a, aStride, ahead, b, edge.data, edge.stride, alpha, beta)
				copyBlock(out, edge, height, width)
			}
			ahead = min(ahead+aStride, (2*k.rows-1)*aStride)
		}
	}
}
