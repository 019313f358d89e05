package split

import (
	"math"
	"sync/atomic"

	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/device/onhost"
	"github.com/matmul/matmul/internal/intmath"
)

// The bits of an f32.
const (
	signBit       = 1 << 31
	fractionBits  = 23
	exponentBias  = 127
	minNormalBits = 1 << fractionBits
)

const (
	// topExponent is where scaling puts a line's largest entry: in [2¹⁴, 2¹⁵), which can't round to Inf in f16.
	topExponent = 14
	// logShift cuts the bits of a magnitude to a lower bound on its biased log₂, in logUnits to a binade.
	logShift = 16
	logUnits = 1 << (fractionBits - logShift)
)

// tally is what the survey learns of a line, and the kernels' struct Tally.
// It is all integers, so the order of adding doesn't matter.
type tally struct {
	largest  uint32 // the bits of a magnitude
	nonzeros uint32
	logs     uint64 // Σ log₂|entry| over the nonzeros; see logShift
}

// exponent returns that of the largest entry, or 0 for a line of zeros.
func (t tally) exponent() int {
	if t.largest == 0 {
		return 0
	}
	return int(t.largest>>fractionBits) - exponentBias
}

func (t tally) scale() float32 { return powerOfTwo(topExponent - t.exponent()) }

func (t tally) unscale() float32 { return powerOfTwo(t.exponent() - topExponent) }

func powerOfTwo(exponent int) float32 {
	return math.Float32frombits(uint32(exponent+exponentBias) << fractionBits)
}

// surveyArguments is the kernel's struct SurveyArguments.
type surveyArguments struct {
	a, b      operandArguments
	verdict   kernel.Address
	blocksOfA int64
}

// survey tallies every line, in one pass over each operand.
func (p *product) survey() {
	p.stream.Fill(p.findings.Slice(0, alignment+p.a.tallies.Len()+p.b.tallies.Len()), 0)
	p.stream.Launch(kernel.Launch{
		Kernel: surveyKernel, Blocks: p.a.surveyBlocks() + p.b.surveyBlocks(), Threads: blockThreads,
		Arguments: kernel.Bytes(&surveyArguments{p.a.arguments(), p.b.arguments(), addressOf(p.verdict), int64(p.a.surveyBlocks())}),
		OnHost: func(proceed func() bool) {
			p.surveyOnHost(p.a, proceed)
			p.surveyOnHost(p.b, proceed)
		},
	})
}

// surveyBlocks follows how kernels/inspect.cu deals entries to threads.
func (o operand) surveyBlocks() int {
	const entriesPerThread, threadsAlongRow = 128, 32
	threadsPerLine := 1
	if o.entryStep == 1 {
		threadsPerLine = threadsAlongRow
	}
	return intmath.CeilDiv(o.lines, blockThreads/threadsPerLine) * intmath.CeilDiv(o.k, entriesPerThread*threadsPerLine)
}

func (p *product) surveyOnHost(o operand, proceed func() bool) {
	o.eachLine(proceed, func(line int, entries []float32) {
		var t tally
		for _, entry := range entries {
			magnitude := math.Float32bits(entry) &^ signBit
			if magnitude == 0 {
				continue
			}
			t = tally{max(t.largest, magnitude), t.nonzeros + 1, t.logs + uint64(magnitude>>logShift)}
			if magnitude < minNormalBits { // its bits don't bound its logarithm
				atomic.StoreUint32(&p.verdictOnHost().outcome, uint32(Wide))
			}
		}
		onhost.View[tally](o.tallies)[line] = t
	})
}
