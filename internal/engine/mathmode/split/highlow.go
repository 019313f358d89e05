package split

import (
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/device/onhost"
	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/intmath"
)

// tileSide is the lines, and the entries of each, that a block of kernels/convert.cu takes.
const tileSide = 64

// packing is how halves lie in memory. k is cut into pieces, and padded with zeros.
// A piece holds a record for each line, and a record is parts of one piece's length each.
type packing struct {
	piece, pieces int32 // piece is a multiple of 8
	parts         int32
	lowPart       int32 // the others hold the high halves
}

func (p packing) record() int { return int(p.parts * p.piece) }

func (p packing) padded() int { return int(p.pieces) * int(p.piece) }

// recordAt returns the index of a record's first half.
func (p packing) recordAt(piece, lines, line int) int { return (piece*lines + line) * p.record() }

// highLowArguments is the kernel's struct HighLowArguments.
type highLowArguments struct {
	operand         operandArguments
	verdict, halves kernel.Address
	packing
}

// splitHighLow scales an operand's lines and writes their halves, unless the guard refused.
func (p *product) splitHighLow(o operand, dst gpu.Buffer, layout packing) {
	p.stream.Launch(kernel.Launch{
		Kernel: highLowKernel, Blocks: intmath.CeilDiv(o.lines, tileSide) * intmath.CeilDiv(layout.padded(), tileSide), Threads: blockThreads,
		Arguments: kernel.Bytes(&highLowArguments{o.arguments(), addressOf(p.verdict), addressOf(dst), layout}),
		OnHost: func(proceed func() bool) {
			if !p.refused() {
				splitOnHost(o, onhost.View[uint16](dst), layout, proceed)
			}
		},
	})
}

func splitOnHost(o operand, dst []uint16, layout packing, proceed func() bool) {
	piece := int(layout.piece)
	o.eachLine(proceed, func(line int, entries []float32) {
		scale := onhost.View[tally](o.tallies)[line].scale()
		for from := 0; from < layout.padded(); from += piece {
			record := dst[layout.recordAt(from/piece, o.lines, line):][:layout.record()]
			clear(record)
			for t, entry := range entries[from:min(from+piece, o.k)] {
				high, low := highLow(entry * scale)
				for at := t; at < len(record); at += piece {
					record[at] = high
				}
				record[int(layout.lowPart)*piece+t] = low
			}
		}
	})
}

// highLow returns the bits of the f16 nearest to x, and of the one nearest to what that leaves.
func highLow(x float32) (high, low uint16) {
	high = dtype.ToF16(x)
	return high, dtype.ToF16(x - dtype.F16Table()[high])
}

func halfValues(x float32) (high, low float32) {
	highBits, lowBits := highLow(x)
	return dtype.F16Table()[highBits], dtype.F16Table()[lowBits]
}
