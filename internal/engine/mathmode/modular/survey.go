package modular

import (
	"cmp"
	"math/bits"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/device/onhost"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/matrix"
)

// How the survey deals entries to threads.
const (
	surveyThreads = 256
	// A block takes rowsPerBlock lines that lie along memory, or columnsPerBlock that lie across it.
	rowsPerBlock, columnsPerBlock = 8, 32
	// A thread of a long line reads at least minRun entries, to pay for merging, and at most maxRun, so that its sums fit 32 bits.
	minRun, maxRun = 128, 4096
	// Lines are cut into parts until an operand has enoughBlocks, or a line enoughParts, which one thread merges.
	enoughBlocks, enoughParts = 1024, 256
)

// operand is A or B as lines of k entries. Entry t of line l is element l·lineStep + t·entryStep.
type operand struct {
	entries                       gpu.Buffer
	lines, k, lineStep, entryStep int
	// sharers is how many threads read each part of a line, and span is a part's length.
	sharers, span int
	parts         parts
}

// newOperand cuts lines into parts, whose tallies have no memory yet.
func newOperand(stored gpu.Operand, lines, k int, linesAreRows bool) operand {
	o := operand{entries: stored.Buffer, lines: lines, k: k, lineStep: 1, entryStep: cmp.Or(stored.Stride, lines)}
	linesPerBlock := columnsPerBlock
	if linesAreRows {
		o.lineStep, o.entryStep, linesPerBlock = cmp.Or(stored.Stride, k), 1, rowsPerBlock
	}
	const shortRun = 16
	o.sharers = min(surveyThreads/min(linesPerBlock, ceilPowerOfTwo(lines)), ceilPowerOfTwo(intmath.CeilDiv(k, shortRun)))
	count := max(intmath.CeilDiv(k, o.sharers*maxRun), min(enoughBlocks/o.groups(), enoughParts, k/(o.sharers*minRun)))
	o.span = intmath.RoundUp(intmath.CeilDiv(k, count), o.sharers*shortRun)
	o.parts = parts{lines: lines, count: intmath.CeilDiv(k, o.span), stride: lines}
	return o
}

// maxTallies bounds the parts of all the lines of an operand that is no larger.
func maxTallies(lines, k int64) int64 {
	const minSharers = surveyThreads / columnsPerBlock // of a line with more than one part
	return max(lines*intmath.CeilDiv(k, minSharers*maxRun), min(enoughBlocks*columnsPerBlock, lines*intmath.CeilDiv(k, minSharers*minRun)))
}

func ceilPowerOfTwo(x int) int { return 1 << bits.Len(uint(x-1)) }

// groups returns how many blocks take each part.
func (o operand) groups() int { return intmath.CeilDiv(o.lines, surveyThreads/o.sharers) }

func (o operand) blocks() int { return o.groups() * o.parts.count }

// operandArguments is the kernels' struct Operand.
type operandArguments struct {
	entries, tallies                             kernel.Address
	lines, k, lineStep, entryStep, sharers, span int64
}

func (o operand) arguments() operandArguments {
	return operandArguments{
		addressOf(o.entries), addressOf(o.parts.tallies),
		int64(o.lines), int64(o.k), int64(o.lineStep), int64(o.entryStep), int64(o.sharers), int64(o.span),
	}
}

// surveyArguments is the kernels' struct SurveyArguments.
type surveyArguments struct {
	a, b      operandArguments
	blocksOfA int64
}

// survey tallies the parts of every line, in one pass over each operand.
func (x *multiplier) survey(g gpu.Gemm) (ofA, ofB parts) {
	a, b := newOperand(g.A, g.M, g.K, !g.A.Transposed), newOperand(g.B, g.N, g.K, g.B.Transposed)
	a.parts.tallies, b.parts.tallies = x.talliesOfA, x.talliesOfB
	onDevice, onHost := surveyF64Kernel, surveyOnHost[uint64]
	if g.Type == matrix.F32 {
		onDevice, onHost = surveyF32Kernel, surveyOnHost[uint32]
	}
	fractionBits := int(formatOf(g.Type).fractionBits)
	x.stream.Launch(kernel.Launch{
		Kernel: onDevice, Blocks: a.blocks() + b.blocks(), Threads: surveyThreads,
		Arguments: kernel.Bytes(&surveyArguments{a.arguments(), b.arguments(), int64(a.blocks())}),
		OnHost: func(proceed func() bool) {
			onHost(a, fractionBits, proceed)
			onHost(b, fractionBits, proceed)
		},
	})
	return a.parts, b.parts
}

func surveyOnHost[Bits uint32 | uint64](o operand, fractionBits int, proceed func() bool) {
	const neighbours = 16 // columns, which share cache lines
	entries, groups := onhost.View[Bits](o.entries), intmath.CeilDiv(o.lines, neighbours)
	onhost.Each(groups*o.parts.count, proceed, func(block int) {
		part, first := block/groups, block%groups*neighbours
		from, to := part*o.span, min((part+1)*o.span, o.k)
		tallies := onhost.View[tally](o.parts.tallies)[part*o.lines:][first:min(first+neighbours, o.lines)]
		for line := range tallies {
			tallies[line] = tally{entries: uint64(to - from)}
		}
		for t := from; t < to; t++ {
			for line := range tallies {
				if magnitude := entries[(first+line)*o.lineStep+t*o.entryStep] << 1 >> 1; magnitude != 0 {
					tallies[line].add(uint64(magnitude), fractionBits)
				}
			}
		}
	})
}

// mergeArguments is the kernel's struct MergeArguments.
type mergeArguments struct {
	a, b     partsArguments
	findings kernel.Address
}

// merge writes one tally for each line of A, and then of B.
func (x *multiplier) merge(a, b parts, findings gpu.Buffer) {
	x.stream.Launch(kernel.Launch{
		Kernel: mergeKernel, Blocks: intmath.CeilDiv(a.lines+b.lines, lineThreads), Threads: lineThreads,
		Arguments: kernel.Bytes(&mergeArguments{a.arguments(), b.arguments(), addressOf(findings)}),
		OnHost: func(func() bool) {
			for line := range a.lines {
				onhost.View[tally](findings)[line] = a.merged(line)
			}
			for line := range b.lines {
				onhost.View[tally](findings)[a.lines+line] = b.merged(line)
			}
		},
	})
}
