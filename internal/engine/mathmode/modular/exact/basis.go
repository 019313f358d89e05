package exact

import (
	"math"
	"math/big"
	"sync"

	"github.com/matmul/matmul/internal/intmath"
)

// As in kernels/residues.cu and kernels/rebuild.cu.
const (
	maxBytes  = 32
	groupSize = 3
	maxGroups = (maxModuli + groupSize - 1) / groupSize
	maxLimbs  = 8
)

// basis holds the constants of the Chinese remainder theorem for one count of moduli. With P for their product,
// a sum x is Σ r·P/p modulo P, where r is x/(P/p) modulo p. A's residues are divided by P/p, so that the products give r.
type basis struct {
	// scales multiply the residues of A and of B.
	scales   [2][maxModuli]int
	residues [2][maxModuli]residueModulus
	rebuild  rebuildBasis
}

// residueModulus is the kernel's struct Modulus. An integer plus 2⁶³ has the residue of its bytes times the weights.
type residueModulus struct {
	lowWeights, highWeights uint32
	bias                    uint32 // zero, less the residue of 2⁶³
	inverse                 float32
	p                       uint32
	zero                    uint32 // the bits of a float32 that is a multiple of p, a little above 2²³
}

// rebuildBasis is the kernel's struct Basis. The moduli go in groups, so that most of Σ r·P/p takes only 32 bits:
// with G for a group's product, its part is P/G times Σ r·G/p.
type rebuildBasis struct {
	factors      [maxGroups * groupSize][2]uint32 // G/p, in the low and in the high half of a word
	products     [maxGroups]uint32                // G
	inverses     [maxGroups]float32               // 1/G
	cofactors    [maxGroups][maxLimbs]uint32      // P/G
	minusProduct [maxLimbs]uint32                 // −P, in two's complement
	count        int32
}

// powers are those of 256, modulo each modulus.
var powers = func() (table [maxModuli][maxBytes]uint8) {
	for i, p := range moduli {
		table[i][0] = 1
		for b := 1; b < maxBytes; b++ {
			table[i][b] = uint8(int(table[i][b-1]) * 256 % p)
		}
	}
	return table
}()

// bases has the basis for each count, from 1.
var bases = sync.OnceValue(func() (all []*basis) {
	for count := 1; count <= maxModuli; count++ {
		all = append(all, newBasis(count))
	}
	return all
})

func newBasis(count int) *basis {
	b, product := &basis{}, big.NewInt(1)
	for _, p := range moduli[:count] {
		product.Mul(product, big.NewInt(int64(p)))
	}
	over := func(divisor int) *big.Int { return new(big.Int).Div(product, big.NewInt(int64(divisor))) }
	for i, p := range moduli[:count] {
		b.scales[0][i], b.scales[1][i] = int(new(big.Int).ModInverse(over(p), big.NewInt(int64(p))).Int64()), 1
		for side := range b.residues {
			b.residues[side][i] = newResidueModulus(i, b.scales[side][i])
		}
	}
	r := &b.rebuild
	r.count, r.minusProduct = int32(count), limbsOf(over(-1))
	for g := range intmath.CeilDiv(count, groupSize) {
		members, group := moduli[g*groupSize:min((g+1)*groupSize, count)], 1
		for _, p := range members {
			group *= p
		}
		for i, p := range members {
			r.factors[g*groupSize+i] = [2]uint32{uint32(group / p), uint32(group/p) << 16}
		}
		r.products[g], r.inverses[g], r.cofactors[g] = uint32(group), 1/float32(group), limbsOf(over(group))
	}
	return b
}

func newResidueModulus(i, scale int) residueModulus {
	p := moduli[i]
	var weights uint64
	for b, power := range powers[i][:8] {
		weights |= uint64(int(power)*scale%p) << (8 * b)
	}
	// An int8 times a byte may be added to it.
	zero := math.Float32bits(float32(intmath.RoundUp(1<<23+1<<15, p)))
	return residueModulus{
		lowWeights: uint32(weights), highWeights: uint32(weights >> 32), bias: zero + uint32(p-int(weights>>56)*128%p),
		inverse: 1 / float32(p), p: uint32(p), zero: zero,
	}
}

// limbsOf returns x in two's complement.
func limbsOf(x *big.Int) (limbs [maxLimbs]uint32) {
	for l := range limbs {
		limb := new(big.Int).Rsh(x, uint(32*l))
		limbs[l] = uint32(limb.And(limb, big.NewInt(math.MaxUint32)).Uint64())
	}
	return limbs
}
