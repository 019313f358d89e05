package modular

import (
	"math/bits"
	"unsafe"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/device/onhost"
)

// The kernels repeat these.
const (
	// bins is how many binades, from a line's greatest down, have their squares added up.
	bins = 12
	// An entry's head is the first headBits of its fraction, which is all of its value that the bounds use.
	headBits = 8
	headOne  = 1 << headBits
	// Entries are dealt into buckets by a hash of the first hashedBits of their fractions. Those that agree so far may round alike.
	bucketBits, hashedBits = 3, 20
	buckets                = 1 << bucketBits
	// A tally's exponents are the type's biased ones plus subnormalRoom, so those of all bits lie between 0 and maxExponent.
	subnormalRoom = 64
	maxExponent   = 4096

	tallyBytes = int(unsafe.Sizeof(tally{}))
)

// tally is what the survey learns of a line or of a part of it, and the kernels' struct Tally.
// Tallies merge exactly and in any order, and the zero value has no entries.
type tally struct {
	entries uint64
	// top is the greatest entry's exponent, and fineness is maxExponent less that of the lowest set bit.
	top, fineness uint64
	nonzeros      uint64
	// log₂(2ᵉ·(1 + f)) ≥ e + f + f·(1 − f)/4. Over the nonzeros, logs is Σ(e + f)·headOne and bows Σf·(1 − f)·headOne².
	logs, bows uint64
	// squares[d] adds the squares of the significands, rounded up and times headOne, of the entries with exponent top − d.
	// As each bin is one binade, scaling a line by a power of two moves no entry to another.
	squares [bins]uint64
	// counts has the nonzeros in each bucket.
	counts [buckets]uint64
}

// add counts a nonzero magnitude, given as the bits of a type with that long a fraction.
func (t *tally) add(magnitude uint64, fractionBits int) {
	shift := max(fractionBits+1-bits.Len64(magnitude), 0) // which makes a subnormal number normal
	magnitude <<= shift & 63
	key := magnitude>>((fractionBits-headBits)&63) + uint64(subnormalRoom-shift)<<headBits
	exponent, head := key>>headBits, key%headOne
	if exponent > t.top {
		t.raise(exponent)
	}
	if depth := t.top - exponent; depth < bins {
		t.squares[depth] += (headOne + head + 1) * (headOne + head + 1)
	}
	belowTop := fractionBits - min(bits.TrailingZeros64(magnitude), fractionBits)
	t.fineness = max(t.fineness, maxExponent-exponent+uint64(belowTop))
	t.nonzeros++
	t.logs += key
	t.bows += head * (headOne - head)
	t.counts[bucketOf(uint32(magnitude>>((fractionBits-hashedBits)&63))%(1<<hashedBits))]++
}

// bucketOf multiplies twice, since once would deal evenly spaced values evenly.
func bucketOf(fraction uint32) uint32 {
	const golden = 0x9e3779b1
	mixed := fraction * golden
	return (mixed ^ mixed>>15) * golden >> (32 - bucketBits)
}

// raise moves the bins to a greater top.
func (t *tally) raise(top uint64) {
	rise := min(top-t.top, bins)
	copy(t.squares[rise:], t.squares[:])
	clear(t.squares[:rise])
	t.top = top
}

func (t *tally) merge(other tally) {
	top := max(t.top, other.top)
	t.raise(top)
	other.raise(top)
	for bin, sum := range other.squares {
		t.squares[bin] += sum
	}
	for bucket, count := range other.counts {
		t.counts[bucket] += count
	}
	t.fineness = max(t.fineness, other.fineness)
	t.entries += other.entries
	t.nonzeros += other.nonzeros
	t.logs += other.logs
	t.bows += other.bows
}

// parts are the tallies of each part of some lines. That of a line's part p is number p·stride + line.
type parts struct {
	tallies              gpu.Buffer
	lines, count, stride int
}

// partsArguments is the kernels' struct Parts.
type partsArguments struct {
	tallies              kernel.Address
	lines, count, stride int64
}

func (p parts) arguments() partsArguments {
	return partsArguments{addressOf(p.tallies), int64(p.lines), int64(p.count), int64(p.stride)}
}

// merged returns the tally of a whole line, for a CPU kernel.
func (p parts) merged(line int) (all tally) {
	for part := range p.count {
		all.merge(onhost.View[tally](p.tallies)[part*p.stride+line])
	}
	return all
}
