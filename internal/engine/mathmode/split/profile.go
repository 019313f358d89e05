package split

import (
	"math"
	"unsafe"

	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/device/onhost"
	"github.com/matmul/matmul/internal/intmath"
)

// As in kernels/review.cu.
const (
	// stripe is the entries that one thread takes of each tile, and so the grain of a line's extent.
	stripe = 16
	// profileSpan is the entries of each line that a block takes.
	profileSpan = 8 * tileSide
	// classes is how many sets a line's entries are dealt into, so as to find several large ones without sorting.
	classes = 16
	// placeBits are the low bits of a magnitude that make room for its place, while a thread looks for the largest.
	placeBits = 5
	// lossUnits is the parts of a quantum in which losses are counted.
	lossUnits = 128
	// faint is a magnitude that few scaled entries of most lines are below.
	faint = 32

	maskBytes    = tileSide / 8
	profileBytes = int(unsafe.Sizeof(profile{}))
)

// precision says how many bits a line's scaled entries need.
type precision uint32

const (
	// eightBits means multiples of 2⁷, such as counts below 256.
	eightBits precision = iota
	// oneHalf means that the high half is normal and exact.
	oneHalf
	twoHalves
)

// profile is what the review learns of a line, and the kernels' struct Profile. Its magnitudes are scaled.
// Each field is a sum or a maximum of integers, so it starts at 0 and the order doesn't matter.
type profile struct {
	// tops has the largest entry of each class: the bits of its magnitude, above its place in the line.
	tops [classes]uint64
	// mass is at least Σ|entry|, and lost at least what the halves miss of small entries, in lossUnits.
	mass, lost uint64
	// The entries before k − reach and from end on are zeros.
	reach, end uint32
	// notLeast is the inverted bits of the least magnitude, zero included.
	notLeast uint32
	// topClass has the largest entry of all.
	topClass uint32
	// faint counts the nonzero entries below that magnitude.
	faint uint32
	precision
	// rejected is the Outcome for which the line runs natively, or Done.
	rejected uint32
	_        uint32
}

// quantum returns the most that the halves miss of a small entry, one that is below 2²³ times this.
// Of any other they miss at most 2u.
func (p *product) quantum() float32 {
	const subnormalRounding = 0x1p-25
	if p.card.Info.FlushesF16 {
		return subnormalRounding * (1 << flushedBinades)
	}
	return subnormalRounding
}

// profileLines writes every line's profile and mask, in one more pass over each operand.
func (p *product) profileLines(sides [2]side, arguments []byte) {
	p.stream.Fill(p.profiles.Slice(0, profileBytes*(p.a.lines+p.b.lines)), 0)
	p.stream.Launch(kernel.Launch{
		Kernel: profileKernel, Threads: blockThreads, Arguments: arguments,
		Blocks: (intmath.CeilDiv(p.a.lines, tileSide) + intmath.CeilDiv(p.b.lines, tileSide)) * intmath.CeilDiv(p.a.k, profileSpan),
		OnHost: func(proceed func() bool) {
			for _, s := range sides {
				s.eachLine(proceed, func(line int, entries []float32) { s.profileOnHost(line, entries, p.quantum()) })
			}
		},
	})
}

func (s side) profileOnHost(line int, entries []float32, quantum float32) {
	own, masks, scale := &onhost.View[profile](s.profiles)[line], onhost.View[uint64](s.masks), onhost.View[tally](s.tallies)[line].scale()
	for t, entry := range entries {
		mask := &masks[t/tileSide*s.lines+line]
		if t%tileSide == 0 {
			*mask = 0
		}
		x := float32(math.Abs(float64(entry * scale)))
		bits := math.Float32bits(x)
		own.notLeast = max(own.notLeast, ^bits)
		if entry == 0 {
			continue
		}
		*mask |= 1 << (t % tileSide)
		own.reach, own.end = max(own.reach, uint32(s.k-t/stripe*stripe)), uint32(min(intmath.RoundUp(t+1, stripe), s.k))
		own.mass += above(x)
		if x < faint {
			own.faint++
		}
		if bits >>= placeBits; bits > 0 {
			class := t%tileSide/stripe*4 + t%4
			own.tops[class] = max(own.tops[class], uint64(bits)<<(32+placeBits)|uint64(t))
		}
		own.precision = max(own.precision, precisionOf(x))
		if precisionOf(x) == twoHalves && x < quantum*0x1p23 {
			own.lost += above(min(x, quantum) * (lossUnits / quantum))
		}
	}
	for class, top := range own.tops {
		if top>>32 >= own.tops[own.topClass]>>32 && top > 0 {
			own.topClass = uint32(class)
		}
	}
}

// above returns an integer above x.
func above(x float32) uint64 { return uint64(math.RoundToEven(float64(x))) + 1 }

// precisionOf takes the magnitude of a nonzero entry, scaled.
func precisionOf(x float32) precision {
	const beyondHalf, minNormalHalf = 1<<(fractionBits-10) - 1, 0x1p-14
	switch {
	case math.Float32bits(x)&beyondHalf != 0 || x < minNormalHalf:
		return twoHalves
	case float32(int32(x)&^127) != x:
		return oneHalf
	}
	return eightBits
}
