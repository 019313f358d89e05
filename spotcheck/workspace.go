package spotcheck

import (
	"github.com/matmul/matmul/internal/parallel"
	"github.com/matmul/matmul/matrix"
)

// judgeBytes bounds the scratch space of all judges together, unless one needs more.
const judgeBytes = 256 << 20

// judgeGrain returns a grain for count trials that starts only as many judges as fit.
func (p *product) judgeGrain(count int) int {
	judges := max(judgeBytes/(24*p.k), 1)
	if judges >= parallel.Workers(count, 1) {
		return 1
	}
	return (count + judges - 1) / judges
}

// Workspace estimates the bytes that [Check] allocates for an m×k matrix times a
// k×n one. It matters only where a matrix is nearly a vector.
func Workspace(t matrix.Type, m, n, k int) float64 {
	p := &product{arithmetic: arithmeticOf(t, Options{TF32: true}), m: m, n: n, k: k}
	strips, width := float64(p.stripCount()), float64(n)/float64(p.stripCount())
	workers := float64(parallel.Workers(m, p.screenGrain()))
	judges := min(float64(parallel.Workers(spotsPerShard, 1))*24*float64(k), max(judgeBytes, 24*float64(k)))
	probe := float64(n) + (strips+1)*float64(k)
	return 2*judges + 8*(probe+workers*(float64(p.screenGrain())*float64(k)+3*width))
}
