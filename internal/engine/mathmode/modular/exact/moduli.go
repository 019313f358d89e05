package exact

import (
	"math"
	"slices"

	"github.com/matmul/matmul/matrix"
)

const maxModuli = 32

// moduli are pairwise coprime, and a product takes the first few. With 249 and 245 in place of 255 and 217 the first
// 14 hold more, and the kernels' residues, which may be one step from the nearest to 0, fit in int8.
var moduli = [maxModuli]int{
	256, 253, 251, 249, 247, 245, 241, 239, 233, 229, 227, 223, 211, 199, 197, 193,
	191, 181, 179, 173, 167, 163, 157, 151, 149, 139, 137, 131, 127, 113, 109, 107,
}

// Bit is one bit in the fixed-point units of [Moduli].
const Bit = 1 << 16

// capacities are log2 of half the product of the first 1, 2, … moduli, rounded down to 1/256 after taking off 1/512.
// That margin lets rebuilding find the nearest multiple of the product in float32.
var capacities = func() (c [maxModuli]int) {
	bits := -1 - 1.0/512
	for i, p := range moduli {
		bits += math.Log2(float64(p))
		c[i] = int(bits*256) * (Bit / 256)
	}
	return c
}()

// capacityOf returns the bits, in units of [Bit], that a count of moduli holds: any sum of magnitude up to 2^bits.
func capacityOf(count int) int { return capacities[count-1] }

// Moduli returns the least count whose capacity is at least bits. If there is none, the result exceeds any [MaxModuli].
func Moduli(bits int) int {
	at, _ := slices.BinarySearch(capacities[:], bits)
	return at + 1
}

// MaxModuli returns the most moduli for a product of F32 or F64.
func MaxModuli(t matrix.Type) int { return formatOf(t).maxModuli }
