package exact

import (
	"github.com/matmul/matmul/internal/engine/mathmode/modular/planes"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/intmath"
)

// maxTerms is as in kernels/rebuild.cu.
const maxTerms = 8

// scheme is a way to make a block's product, for one modulus, from products of planes.
type scheme struct {
	// products is how many planes each modulus has. They lie one after another.
	products int
	// sides is the parts into which m and n are cut, and depth those of k.
	sides, depth int
	// terms are for each quadrant of C, row by row.
	terms [4]terms
}

// terms is the kernel's struct Terms: the planes whose sum is a part of C.
type terms struct {
	count, firstIsNegative int32
	planes                 [maxTerms]int32
}

var (
	direct = &scheme{products: 1, sides: 1, depth: 1, terms: [4]terms{{count: 1}}}
	// sliced cuts k, to give every multiprocessor work when C is small.
	sliced = &scheme{products: maxTerms, sides: 1, depth: maxTerms, terms: [4]terms{{maxTerms, 0, [maxTerms]int32{0, 1, 2, 3, 4, 5, 6, 7}}}}
	// strassen takes one of Strassen's steps.
	strassen = &scheme{products: 7, sides: 2, depth: 2, terms: [4]terms{
		{4, 1, [maxTerms]int32{4, 0, 3, 6}}, {2, 0, [maxTerms]int32{2, 4}}, {2, 0, [maxTerms]int32{1, 3}}, {4, 1, [maxTerms]int32{1, 0, 2, 5}},
	}}

	// strassenSums are the factors of A's quadrants, row by row, in each plane. B has the same sums, in the planes of strassenPlaneForB.
	strassenSums      = [7][4]int64{{1, 0, 0, 1}, {0, 0, 1, 1}, {1, 0, 0, 0}, {0, 0, 0, 1}, {1, 1, 0, 0}, {-1, 0, 1, 0}, {0, 1, 0, -1}}
	strassenPlaneForB = [7]int{0, 6, 1, 4, 5, 3, 2}
)

// planeShape returns the shape of a block's products of planes. They are padded with zeros.
func (s *scheme) planeShape(block plan.Shape) plan.Shape {
	return plan.Shape{
		M: intmath.CeilDiv(block.M, s.sides), N: intmath.RoundUp(intmath.CeilDiv(block.N, s.sides), bandColumns), K: intmath.RoundUp(intmath.CeilDiv(block.K, s.depth), planes.Alignment),
	}
}

// planeModuli returns the modulus of each plane.
func (s *scheme) planeModuli(count int) []int {
	each := make([]int, count*s.products)
	for plane := range each {
		each[plane] = moduli[plane/s.products]
	}
	return each
}
