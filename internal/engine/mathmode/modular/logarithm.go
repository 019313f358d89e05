package modular

import "math/bits"

// The guard's logarithms are to base 2, in whole numbers of which logOne make a binade. kernels/guard.cu repeats this file.
const (
	logShift = 10
	logOne   = 1 << logShift
	// logGap is the most by which logBelow falls short.
	logGap = 33
)

// logBelow bounds the logarithm of a positive number from below, by the parabola of [tally]. It never falls as x grows.
func logBelow(x int64) int64 {
	zeros := bits.LeadingZeros64(uint64(x))
	head := int64(uint64(x) << zeros << 1 >> (64 - headBits))
	return int64(63-zeros)*logOne + logOfSums(head, head*(headOne-head))
}

// logOfSums converts a tally's logs and bows, rounding down.
func logOfSums(logs, bows int64) int64 {
	return logs<<(logShift-headBits) + bows>>(2*headBits+2-logShift)
}

// logOfSum bounds log₂(2ˣ + 2ʸ) from above by (x + y)/2 + 1 + 3·(x − y)²/32, and never falls as either grows.
func logOfSum(x, y int64) int64 {
	apart := min(max(x-y, y-x), 5*logOne/2) // further out, the parabola would turn
	return max(x, y) + logOne - apart*(16*logOne-3*apart)/(32*logOne)
}
