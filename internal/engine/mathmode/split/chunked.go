package split

import (
	"math"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/device/onhost"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/matrix"
)

// longestChunk is where truncation begins to outgrow f32's own rounding on positive data.
const longestChunk = 256

// chunkFor returns how many terms one call of the vendor's GEMM adds. Truncation
// costs in proportion to that, and f32's own rounding in proportion to √k.
func chunkFor(k int) int {
	const multiple = 32
	return min(max(int(math.Sqrt(8*float64(k)))/multiple, 1)*multiple, longestChunk)
}

// chunkPacking lets one GEMM make a chunk's three products, the small ones first:
// A's records are low, high, high, and B's are high, low, high.
func chunkPacking(k int, lowPart int32) packing {
	chunk := chunkFor(k)
	return packing{piece: int32(chunk), pieces: int32(intmath.CeilDiv(k, chunk)), parts: 3, lowPart: lowPart}
}

func (p *product) splitForChunks() {
	p.splitHighLow(p.a, p.halvesA, chunkPacking(p.a.k, 0))
	p.splitHighLow(p.b, p.preparedB, chunkPacking(p.b.k, 1))
}

// finishArguments is the kernel's struct FinishArguments.
type finishArguments struct {
	a, b operandArguments
	c    resultArguments
	sums kernel.Address
}

// multiplyInChunks relies on a GEMM adding beta·C outside the matrix units, with rounding.
func (p *product) multiplyInChunks() {
	m, n, layout := p.a.lines, p.b.lines, chunkPacking(p.a.k, 0)
	for chunk := range int(layout.pieces) {
		records := func(halves gpu.Buffer, lines int) gpu.Buffer {
			size := lines * layout.record() * matrix.F16.Size()
			return halves.Slice(chunk*size, (chunk+1)*size)
		}
		p.stream.Gemm(gpu.Gemm{
			Type: matrix.F16, WideC: true, M: m, N: n, K: layout.record(), Alpha: 1, Beta: float64(min(chunk, 1)),
			A: gpu.Operand{Buffer: records(p.halvesA, m)},
			B: gpu.Operand{Buffer: records(p.preparedB, n), Transposed: true},
			C: gpu.Operand{Buffer: p.sums},
		})
	}
	p.stream.Launch(kernel.Launch{
		Kernel: finishKernel, Blocks: intmath.CeilDiv(m, tileSide) * intmath.CeilDiv(n, tileSide), Threads: blockThreads,
		Arguments: kernel.Bytes(&finishArguments{p.a.arguments(), p.b.arguments(), p.c.arguments(), addressOf(p.sums)}),
		OnHost: func(proceed func() bool) {
			for row := 0; row < m && proceed(); row++ {
				for column, sum := range onhost.View[float32](p.sums)[row*n:][:n] {
					p.store(row, column, sum)
				}
			}
		},
	})
}
