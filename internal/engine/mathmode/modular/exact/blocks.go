package exact

import (
	"iter"
	"math"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine/mathmode/modular/planes"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/matrix"
)

const (
	// minSide is that of the smallest block, which every workspace holds with the most moduli.
	minSide            = 32
	hostWorkspace      = 256 << 20
	maxBytesPerElement = 30
	// maxBlockElements, in each of a block's A, B and C, keeps the kernels' threads within 32 bits.
	maxBlockElements = 1 << 30
	// alignment is where each part of the workspace starts, as an allocation would.
	alignment = 256
)

// Workspace returns the bytes of device memory that a [Multiplier] takes. It never falls as a size grows.
func Workspace(info gpu.Info, route planes.Route, t matrix.Type, largest plan.Shape) int64 {
	limit := info.Memory / 8
	if info.Host || limit == 0 {
		limit = hostWorkspace
	}
	// A longer side fills any workspace.
	m, n, k := min(largest.M, maxBlockElements), min(largest.N, maxBlockElements), min(largest.K, maxBlockElements)
	elements := float64(m)*float64(k) + float64(n)*float64(k) + float64(m)*float64(n)
	if elements > float64(limit) {
		return limit
	}
	whole := blocking{direct, plan.Shape{M: max(m, 1), N: max(n, 1), K: max(k, 1)}}
	size := whole.sizes(route, formatOf(t).usualModuli)
	if strassenPays(whole.block) {
		whole.scheme = strassen
	}
	larger := whole.sizes(route, formatOf(t).usualModuli)
	bytes := min(max(size.planes(), larger.planes()), maxBytesPerElement*int(elements)) + max(size.scratch, larger.scratch)
	least := blocking{direct, plan.Shape{M: minSide, N: minSide, K: minSide}}.sizes(route, MaxModuli(t))
	return min(int64(max(bytes, least.planes()+least.scratch)), limit)
}

// strassenPays reports whether an eighth of the products takes longer than 3/4 more planes do. On an H100 it does from about n = 7500.
func strassenPays(s plan.Shape) bool {
	return 1/float64(s.M)+1/float64(s.N)+1/float64(s.K) < 3.0/7500
}

// blocking is how a product is made: in blocks of up to a shape, each by a scheme.
type blocking struct {
	*scheme
	block plan.Shape
}

// sizes are the bytes of a workspace's parts.
type sizes struct{ a, b, c, scratch int }

func (s sizes) planes() int { return s.a + s.b + s.c }

func (b blocking) sizes(route planes.Route, count int) sizes {
	s, total := b.planeShape(b.block), count*b.products
	bytes := func(rows, cols int) int { return intmath.RoundUp(total*planes.LayoutOf(rows, cols).Plane, alignment) }
	return sizes{bytes(s.M, s.K), bytes(s.N, s.K), bytes(s.M, s.N), planes.Workspace(route, s.M, s.N, total)}
}

// planner chooses blockings for a device and the bytes of a workspace.
type planner struct {
	route        planes.Route
	bytes, cores int
}

func (x planner) fits(b blocking, count int) bool {
	m, n, k := b.block.M, intmath.RoundUp(b.block.N, minSide), intmath.RoundUp(b.block.K, minSide)
	if max(m, n, k) > maxBlockElements || max(m*k, n*k, m*n) > maxBlockElements {
		return false
	}
	size := b.sizes(x.route, count)
	return size.planes()+size.scratch <= x.bytes
}

// blockingFor returns the quickest blocking that fits in the workspace.
func (x planner) blockingFor(p Product) blocking {
	schemes := []*scheme{direct, sliced}
	if !p.wide() && strassenPays(p.shape()) {
		schemes = append(schemes, strassen)
	}
	var best blocking
	least := math.Inf(1)
	for _, s := range schemes {
		for b := range x.blockings(s, p) {
			if cost := x.cost(b, p); cost < least && (s != strassen || strassenPays(b.block)) {
				best, least = b, cost
			}
		}
	}
	return best
}

// blockings yields the whole product if it fits, and else the widest block that does for each height and depth.
func (x planner) blockings(s *scheme, p Product) iter.Seq[blocking] {
	return func(yield func(blocking) bool) {
		for m := range blockSides(p.M) {
			for k := range blockSides(p.K) {
				for n := range blockSides(p.N) {
					b := blocking{s, plan.Shape{M: m, N: n, K: k}}
					if !x.fits(b, p.Moduli) {
						continue
					}
					if !yield(b) || b.block == p.shape() {
						return
					}
					break
				}
			}
		}
	}
}

// blockSides yields the lengths that cut a side into 1, 2, 3, 4, 6, 9, … parts, in whole tiles where they are long.
func blockSides(length int) iter.Seq[int] {
	const tile = 512 // two of the int8 kernels', for Strassen's halves
	return func(yield func(int) bool) {
		for parts := 1; ; parts += max(parts/2, 1) {
			side := intmath.RoundUp(intmath.CeilDiv(length, parts), minSide)
			if side > tile {
				side = intmath.RoundUp(side, tile)
			}
			if !yield(min(side, length)) || side == minSide {
				return
			}
		}
	}
}

// cost estimates a product's time, as the bytes that the device's memory would move in it. The rates are an H100's.
func (x planner) cost(b blocking, p Product) float64 {
	const operationsPerByte, bytesPerLaunch, tileRows, tileColumns = 450, 10e6, 128, 256
	down, across, deep := intmath.CeilDiv(p.M, b.block.M), intmath.CeilDiv(p.N, b.block.N), intmath.CeilDiv(p.K, b.block.K)
	blocks, s, total := float64(down*across*deep), b.planeShape(b.block), p.Moduli*b.products
	// Residues are made again unless the last block had the same ones.
	timesA, timesB := across, down
	if deep == 1 {
		timesA = 1
	}
	if deep == 1 && across == 1 {
		timesB = 1
	}
	m, n, k := float64(p.M), float64(p.N), float64(p.K)
	planeBytes := float64(total) / float64(b.sides*b.depth)
	residues := (m*float64(timesA) + n*float64(timesB)) * k * (float64(p.Type.Size()) + planeBytes)
	results := 2 * m * n * float64(deep*total) / float64(b.sides*b.sides)
	tiles := total * intmath.CeilDiv(s.M, tileRows) * intmath.CeilDiv(s.N, tileColumns)
	idle := max(1, float64(x.cores)/float64(tiles))
	products := 2 * m * n * k * planeBytes / float64(b.sides) * idle / operationsPerByte
	return residues + results + products + blocks*float64(2+2*b.depth/b.sides)*bytesPerLaunch
}
