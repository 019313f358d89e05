package cpugemm

import (
	"math/bits"
	"sync"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/matrix"
)

// line is a number of elements that fills whole cache lines.
const line = 16

// scratch is one goroutine's working memory.
type scratch[T float] struct {
	b     []T // a packed block of B
	a     []T // a packed slab of A
	strip []T // converted rows of an operand, on their way to a or b; or a row of a narrow C
	edge  []T // stands in for a patch that overhangs C
	sums  []T // a tile of C, for the types that are too narrow to accumulate in
}

// layout holds the length of each part of a [scratch], in whole cache lines.
type layout struct{ b, a, strip, edge, sums int }

// slabStride returns the distance between packed rows of A. An odd number of
// lines keeps the rows out of each other's cache sets.
func slabStride(depth int) int { return (intmath.CeilDiv(depth, line) | 1) * line }

// layout returns what tiles of up to rows×cols need, both in whole patches.
func (b blocking) layout(t matrix.Type, rows, cols, k int) layout {
	depth, width := min(k, b.depth), min(cols, b.width)
	l := layout{
		b:     intmath.RoundUp(depth*width, line),
		a:     rows * slabStride(depth),
		strip: intmath.RoundUp(max(stripRows*max(rows, depth, width), cols), line),
		edge:  intmath.RoundUp(b.rows*b.cols, line),
	}
	if dtype.Of(t).IsNarrow() {
		l.sums = intmath.RoundUp(rows*cols, line)
	}
	return l
}

// sizeClass returns the base-2 logarithm of the pooled buffers that hold l.
func (l layout) sizeClass(t matrix.Type) int {
	elementSize := dtype.Of(t).Accumulator().Size
	return bits.Len(uint((l.b+l.a+l.strip+l.edge+l.sums)*elementSize - 1))
}

func (b blocking) workspace(t matrix.Type, m, n, k, threads int) int64 {
	largest := b.layout(t, intmath.RoundUp(min(m, b.tile), b.rows), intmath.RoundUp(min(n, b.tile), b.cols), k)
	return int64(b.workers(m, n, k, threads)) << largest.sizeClass(t)
}

// pools holds *[]byte, by size class.
var pools [bits.UintSize]sync.Pool

// borrow returns scratch with stale contents, and the function that gives it back.
func borrow[T float](t matrix.Type, l layout) (s scratch[T], release func()) {
	class := l.sizeClass(t)
	buffer, pooled := pools[class].Get().(*[]byte)
	if !pooled {
		buffer = new(mem.Alloc(1 << class))
	}
	free := mem.View[T](*buffer)
	take := func(count int) []T {
		part := free[:count:count]
		free = free[count:]
		return part
	}
	s = scratch[T]{b: take(l.b), a: take(l.a), strip: take(l.strip), edge: take(l.edge), sums: take(l.sums)}
	return s, func() { pools[class].Put(buffer) }
}
