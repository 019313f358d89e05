package check

import (
	"unsafe"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/parallel"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/matrix"
)

// Workspace estimates the bytes that preparing and checking two right results take in one of some processes that share the matrices.
// It grows with the matrices' sides, and with k only where processes share B.
func Workspace(t matrix.Type, l grid.Layout, processes int) float64 {
	// The options and the result are unknown. TF32 and the default result have the most strips, and IEEE and an unrounded one the widest.
	most := (&Product{Type: t, Options: Options{TF32: true}}).arithmeticFor(dtype.Of(dtype.DefaultResult(t)))
	widest := (&Product{Type: t}).arithmeticFor(dtype.Of(t).Accumulator())
	ranks := intmath.CeilDiv(l.Grid.Ranks(), processes)
	// own returns how many parts of an axis neighbouring ranks may have, and the length of those.
	own := func(axis grid.Axis) (parts, length float64) {
		count := min(l.Grid.Index(axis, ranks-1)+1, l.Grid[axis])
		if axis == grid.K && ranks >= l.Grid[grid.K] || axis == grid.N && ranks >= l.Grid[grid.N]*l.Grid[grid.K] {
			count = l.Grid[axis]
		}
		return float64(count), float64(min(count*l.Part(axis, 0).Len(), l.Size(axis)))
	}
	_, m := own(grid.M)
	blocks, n := own(grid.N)
	_, k := own(grid.K)
	vectors, width := float64(most.strippingOf(l, 0).vectors()), float64(widest.strippingOf(l, 0).width)
	allVectors := vectors * float64(min(l.Grid[grid.N], l.N))
	// buffer is what scratch takes for a query's answer.
	buffer := func(length float64) float64 { return min(2*length, float64(MaxVector)) }
	workers := func(elements float64) float64 {
		return float64(parallel.Workers(int(min(elements, 1<<30)), tileElements/8))
	}

	dotBytes := unsafe.Sizeof(dot{})
	if t == matrix.FP8 {
		dotBytes += unsafe.Sizeof(shortSums{})
	}
	dots := min(m*n, maxDots) * float64(dotBytes) / 8
	spots := 2*dots + buffer((min(m, maxDots)+min(n, maxDots))*k)
	probes := 3*n + blocks*maxSums*width
	checksums := m*(allVectors+float64(l.Grid[grid.N])) + 3*buffer(allVectors*k) + 4*workers((m+n)*k)*tileElements
	strips := 4*max(buffer(2*m*n)/2, 2*width) + buffer(m*float64(l.K)) + 6*workers(m*n)*max(width, tileElements/4) + 32*maxBatch
	total := spots + probes + checksums + 2*strips
	if l.Grid[grid.K] > 1 {
		x := keptStripping(l.Part(grid.N, 0))
		total += 2 * float64(ranks*l.Part(grid.M, 0).Len()*x.count()*(1+x.sums))
	}
	if processes > 1 { // its slices of B·x, and calls under way
		total += vectors*k*blocks/float64(l.Grid[grid.M]) + 2*buffer((m+n)*float64(l.K))
	}
	return 8 * total
}
