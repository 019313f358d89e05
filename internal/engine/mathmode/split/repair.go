package split

import (
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/device/onhost"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/matrix"
)

// rejects counts the lines of one operand that run natively. They are zero outside the entries [from, to).
// It is the kernels' struct Rejects.
type rejects struct{ count, from, to uint32 }

// maxRejects returns how many of an operand's lines may be repaired. With more, splitting would gain
// little, or their patch of C would take more than a quarter of the other operand's memory.
func maxRejects(lines, k int) int {
	return min(intmath.RoundUp(intmath.CeilDiv(min(lines, k), 4), copyAlignment), lines/2)
}

// linesOfC returns the rows of C, or its columns, and the patch in which the rejected ones lie side by side.
func (p *product) linesOfC(at int, s side) (whole, patch operand) {
	whole = newOperand(gpu.Operand{Buffer: p.c.elements, Stride: p.c.stride}, s.lines, [2]int{p.b.lines, p.a.lines}[at], at == 0, gpu.Buffer{})
	return whole, newOperand(gpu.Operand{Buffer: p.patches[at]}, s.most, whole.k, at == 0, gpu.Buffer{})
}

// saveRejects keeps what C held in the rejected lines, which the split product overwrites.
func (p *product) saveRejects() {
	if p.c.beta == 0 {
		return
	}
	for at, s := range p.sides() {
		whole, patch := p.linesOfC(at, s)
		p.move(gather, at, whole, patch, s.most)
	}
}

// repair remakes the rejected lines of C with one call of the BLAS for each operand, and returns their share of C.
func (p *product) repair(rejected [2]rejects) (share float64) {
	for at, r := range rejected {
		if r.count == 0 {
			continue
		}
		s, count := p.sides()[at], int(r.count)
		factors := [2]operand{p.a.within(r), p.b.within(r)}
		// The halves have served, so their memory is free.
		free := [2]gpu.Buffer{p.halvesA, p.preparedB}[at]
		packed := newOperand(gpu.Operand{Buffer: free}, s.most, factors[at].k, s.linesAreRows, gpu.Buffer{})
		p.move(gather, at, factors[at], packed, count)
		factors[at], factors[at].lines = packed, count

		whole, patch := p.linesOfC(at, s)
		p.stream.Gemm(gpu.Gemm{
			Type: matrix.F32, M: factors[0].lines, N: factors[1].lines, K: packed.k, Alpha: float64(p.c.alpha), Beta: float64(p.c.beta),
			A: factors[0].forBLAS(true), B: factors[1].forBLAS(false), C: gpu.Operand{Buffer: patch.entries, Stride: [2]int{whole.k, s.most}[at]},
		})
		p.move(scatter, at, whole, patch, count)
		share += (1 - share) * float64(count) / float64(s.lines)
	}
	return share
}

// within leaves out the entries at which all rejects are zero, such as most of k for a triangle's first rows.
func (o operand) within(r rejects) operand {
	o.entries, o.k = o.entries.Slice(4*int(r.from)*o.entryStep, o.entries.Len()), int(r.to-r.from)
	return o
}

// forBLAS returns the operand as A, whose lines are rows, or as B.
func (o operand) forBLAS(linesAreRows bool) gpu.Operand {
	return gpu.Operand{Buffer: o.entries, Stride: max(o.lineStep, o.entryStep), Transposed: linesAreRows != o.linesAreRows}
}

// direction says which way split_move copies.
type direction int64

const (
	gather direction = iota
	scatter
)

// moveArguments is the kernel's struct MoveArguments.
type moveArguments struct {
	whole, packed operandArguments
	list, verdict kernel.Address
	side          int64
	direction
}

// move copies between a matrix's rejected lines and a packed one, unless the product is refused. The
// kernel reads their count itself, so the host needs only an estimate.
func (p *product) move(d direction, at int, whole, packed operand, estimate int) {
	const entriesPerBlock, maxBlocks = 2 * blockThreads, 4096
	list := p.sides()[at].list
	p.stream.Launch(kernel.Launch{
		Kernel: moveKernel, Blocks: min(estimate*whole.k/entriesPerBlock+1, maxBlocks), Threads: blockThreads,
		Arguments: kernel.Bytes(&moveArguments{whole.arguments(), packed.arguments(), addressOf(list), addressOf(p.verdict), int64(at), d}),
		OnHost: func(proceed func() bool) {
			for place := 0; !p.refused() && place < int(p.verdictOnHost().rejects[at].count) && proceed(); place++ {
				for t := range whole.k {
					dst, src := packed.at(place, t), whole.at(int(onhost.View[uint32](list)[place]), t)
					if d == scatter {
						dst, src = src, dst
					}
					*dst = *src
				}
			}
		},
	})
}
