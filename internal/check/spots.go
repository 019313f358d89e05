package check

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/intmath"
)

const (
	// spotsPerBlock includes the four corners.
	spotsPerBlock = 36
	// Rows and columns of more than maxShortLine terms are costly to send, so a block's spots share longLinesPerBlock of each.
	maxShortLine, longLinesPerBlock = 1 << 15, 8
)

type spotQueries struct {
	// spotSums returns the partial sums of the spots in a rank's block of C, over its part of k.
	spotSums lazy[[]partialSum]
}

func (c *Checker) registerSpots() {
	own := memoize(func(ctx context.Context, _ int) (map[int][]partialSum, error) { return c.recomputeSpots(ctx) })
	c.spotSums = fromHome(c, "check.spots", c.host, func(ctx context.Context, rank int) ([]partialSum, error) {
		sums, err := own(ctx, 0)
		return sums[rank], err
	})
}

// sample chooses the corners of a rank's block of C, and some of its elements at random. All of its group choose the same.
func (c *Checker) sample(rank int) []position {
	b, lines := c.blockOfC(rank), spotsPerBlock
	if b.Len() == 0 {
		return nil
	}
	if c.part(grid.K, 0).Len() > maxShortLine {
		lines = longLinesPerBlock
	}
	// Blocks above one another have the same columns, since reading one touches every row of B.
	random := c.random(forRows, rank/c.parts[grid.K])
	rows := choose(random, b.Rows, max(lines, intmath.CeilDiv(spotsPerBlock, b.Cols.Len())))
	cols := choose(c.random(forColumns, c.parts.Index(grid.N, rank)), b.Cols, max(lines, intmath.CeilDiv(spotsPerBlock, len(rows))))
	var spots []position
	for at := 0; len(spots) < min(spotsPerBlock, b.Len()); at++ {
		spot := position{rows[at%len(rows)], cols[random.IntN(len(cols))]}
		if at < 4 {
			spot = position{rows[at/2%len(rows)], cols[at%2%len(cols)]}
		}
		if !slices.Contains(spots, spot) {
			spots = append(spots, spot)
		}
	}
	return spots
}

// choose returns the first and last of some indices, and then others at random, up to count in all.
func choose(random *rand.Rand, s grid.Span, count int) []int {
	chosen := slices.Compact([]int{s.From, s.To - 1})
	for len(chosen) < min(count, s.Len()) {
		if index := s.From + random.IntN(s.Len()); !slices.Contains(chosen, index) {
			chosen = append(chosen, index)
		}
	}
	return chosen
}

// recomputeSpots does so for the ranks that this process hosts. Those with the same part of k share their passes over it.
func (c *Checker) recomputeSpots(ctx context.Context) (map[int][]partialSum, error) {
	spots, ranks := make([][]position, c.parts[grid.K]), make([][]int, c.parts[grid.K])
	for _, rank := range c.ranksHere(c.host) {
		part := c.parts.Index(grid.K, rank)
		for _, spot := range c.sample(rank) {
			spots[part], ranks[part] = append(spots[part], spot), append(ranks[part], rank)
		}
	}
	byRank := map[int][]partialSum{}
	for part, ranks := range ranks {
		err := c.evaluate(ctx, spots[part], only(part), func(at int, sums []partialSum) { byRank[ranks[at]] = append(byRank[ranks[at]], sums[0]) })
		if err != nil {
			return nil, err
		}
	}
	return byRank, nil
}

// prepareSpots has the host of each group's first rank put together the spots of its block.
func (c *Checker) prepareSpots(ctx context.Context) error {
	c.spots, c.partialSpots = map[int][]reference{}, map[int][]reference{}
	for _, rank := range c.ranksHere(c.host) {
		if _, err := c.spotSums(ctx, rank); err != nil {
			return err
		}
		if c.parts.Position(grid.C, rank) == 0 {
			spots, err := c.spotsOf(ctx, &c.arithmetic, rank, c.parts[grid.K])
			if err != nil {
				return err
			}
			c.spots[rank] = spots
		}
	}
	if c.parts[grid.K] == 1 {
		return nil
	}
	for _, rank := range c.ranksHere(c.Peers.Of) {
		spots, err := c.spotsOf(ctx, &c.ofPartial, rank, 1)
		if err != nil {
			return err
		}
		c.partialSpots[rank] = spots
	}
	return nil
}

// spotsOf returns the spots of the sum of some neighbouring ranks' products.
func (c *Checker) spotsOf(ctx context.Context, a *arithmetic, first, ranks int) (spots []reference, err error) {
	byRank := make([][]partialSum, ranks)
	err = each(ctx, ranks, func(ctx context.Context, at int) (err error) {
		byRank[at], err = c.spotSums(ctx, first+at)
		return err
	})
	if err != nil {
		return nil, err
	}
	sums := make([]partialSum, ranks)
	for spot, at := range c.sample(first) {
		for rank := range sums {
			sums[rank] = byRank[rank][spot]
		}
		spots = append(spots, a.newReference(at, sums...))
	}
	return spots, nil
}

// judgeSpots compares the spots of a block with their values, and returns them with what is wrong.
func (a *arithmetic) judgeSpots(spots []reference, values []float64, rows grid.Span) (elements []element, f *findings) {
	f = &findings{}
	for at, spot := range spots {
		if elements = append(elements, a.judge(spot, values[at])); elements[at].wrong {
			f.markWrong(elements[at])
		}
	}
	f.checkPrecision(elements, rows)
	return elements, f
}

// checkSpots judges the sampled elements of C.
func (r *result) checkSpots(ctx context.Context) error {
	var slacks []float64
	for _, rank := range slices.Sorted(maps.Keys(r.spots)) {
		segments, values := make([]segment, len(r.spots[rank])), make([]float64, len(r.spots[rank]))
		for at, spot := range r.spots[rank] {
			segments[at] = segment{spot.i, only(spot.j)}
		}
		if err := r.fetchSegments(ctx, segments, values); err != nil {
			return err
		}
		elements, f := r.judgeSpots(r.spots[rank], values, r.span(grid.M, rank))
		r.findings[rank] = f
		for _, e := range elements {
			r.report.Spots, slacks = r.report.Spots+1, append(slacks, e.slack)
			if e.overflows && r.SpotsOnly {
				r.report.Overflowed++
			}
			if finite(e.got) && finite(e.exact) {
				r.report.ErrorNorm, r.report.ExactNorm = math.Hypot(r.report.ErrorNorm, e.got-e.exact), math.Hypot(r.report.ExactNorm, e.exact)
			}
			if share := math.Abs(e.got-e.exact) / e.limit; finite(share) {
				r.report.Worst = max(r.report.Worst, share)
			}
		}
	}
	r.report.Slack = medianSlack(slacks)
	return nil
}
