package modular

import (
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/intmath"
)

const unitBytes = 4

// workspace is the device memory of the survey and the guard.
type workspace struct {
	verdict, talliesOfA, talliesOfB gpu.Buffer
	// lines has a [line], and each of units an int32 exponent, for each row of A and then each column of B.
	lines gpu.Buffer
	units [2]gpu.Buffer
	// mask has usualUnits or exactUnits for each element.
	mask gpu.Buffer
}

// layOut passes each part to place with its range of bytes, and returns their total.
func (w *workspace) layOut(largest plan.Shape, place func(part *gpu.Buffer, from, to int64)) (total int64) {
	const alignment = 256 // as an allocation's
	take := func(part *gpu.Buffer, size int64) {
		place(part, total, total+size)
		total += intmath.RoundUp(size, alignment)
	}
	m, n, k := int64(largest.M), int64(largest.N), int64(largest.K)
	take(&w.verdict, int64(verdictBytes))
	take(&w.talliesOfA, int64(tallyBytes)*maxTallies(m, k))
	take(&w.talliesOfB, int64(tallyBytes)*maxTallies(n, k))
	take(&w.lines, int64(lineBytes)*(m+n))
	take(&w.units[usualUnits], unitBytes*(m+n))
	take(&w.units[exactUnits], unitBytes*(m+n))
	take(&w.mask, m*n)
	return total
}

func workspaceBytes(largest plan.Shape) int64 {
	return new(workspace).layOut(largest, func(*gpu.Buffer, int64, int64) {})
}

func (w *workspace) carve(memory gpu.Buffer, largest plan.Shape) {
	w.layOut(largest, func(part *gpu.Buffer, from, to int64) { *part = memory.Slice(int(from), int(to)) })
}
