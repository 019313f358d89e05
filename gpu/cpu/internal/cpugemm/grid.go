package cpugemm

import (
	"math"

	"github.com/matmul/matmul/internal/intmath"
)

const (
	// packCost is how many multiply-adds take as long as moving one element
	// between memory and the caches.
	packCost = 32
	// minShare is the minimum number of multiply-adds worth starting a goroutine for.
	minShare = 1 << 21
)

// span is the count indices that begin at from.
type span struct{ from, count int }

// cut divides length indices into nearly equal parts, at multiples of unit.
type cut struct{ length, unit, parts int }

// cutAtMost returns the cut with the fewest parts of at most limit indices,
// rounded up to whole units.
func cutAtMost(length, unit, limit int) cut {
	return cut{length, unit, max(1, intmath.CeilDiv(length, intmath.RoundUp(limit, unit)))}
}

func (c cut) units() int { return intmath.CeilDiv(c.length, c.unit) }

// longest returns the size of the largest part, in whole units.
func (c cut) longest() int { return intmath.CeilDiv(c.units(), c.parts) * c.unit }

func (c cut) part(i int) span {
	each, extra := c.units()/c.parts, c.units()%c.parts
	start := func(i int) int { return (i*each + min(i, extra)) * c.unit }
	return span{start(i), min(start(i+1), c.length) - start(i)}
}

// grid divides C into tiles of whole patches.
type grid struct{ rows, cols cut }

func (g grid) tiles() int { return g.rows.parts * g.cols.parts }

func (g grid) tile(i int) (rows, cols span) {
	return g.rows.part(i / g.cols.parts), g.cols.part(i % g.cols.parts)
}

// cost estimates the time for each step along K. Every tile packs its own
// operands, which favours few square tiles, but no worker should be left idle.
func (g grid) cost(workers int) float64 {
	rows, cols := float64(g.rows.longest()), float64(g.cols.longest())
	return float64(intmath.CeilDiv(g.tiles(), workers)) * (rows*cols + packCost*(rows+cols))
}

// cheapestGrid returns the grid on which workers finish an m×n result soonest.
func (b blocking) cheapestGrid(m, n, workers int) grid {
	coarsest := grid{cutAtMost(m, b.rows, b.tile), cutAtMost(n, b.cols, b.tile)}
	best, lowest := coarsest, math.Inf(1)
	for moreRows := range min(workers, coarsest.rows.units()-coarsest.rows.parts+1) {
		for moreCols := range min(workers/(moreRows+1), coarsest.cols.units()-coarsest.cols.parts+1) {
			g := coarsest
			g.rows.parts += moreRows
			g.cols.parts += moreCols
			if cost := g.cost(workers); cost < lowest {
				best, lowest = g, cost
			}
		}
	}
	return best
}

// workers returns how many of threads a product can keep busy.
func (b blocking) workers(m, n, k, threads int) int {
	patches := float64(intmath.CeilDiv(m, b.rows)) * float64(intmath.CeilDiv(n, b.cols))
	work := patches * float64(b.rows*b.cols) * (float64(k) + packCost)
	return int(max(1, min(float64(threads), patches, work/minShare)))
}
