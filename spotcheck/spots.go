package spotcheck

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/matmul/matmul/internal/parallel"
)

// spotsPerShard includes the four corners.
const spotsPerShard = 36

// checkSpots recomputes each shard's corners and some of its elements at random.
func (p *product) checkSpots(ctx context.Context, report *Report) error {
	random := rand.New(rand.NewPCG(p.seed, 1))
	var spots []element
	for _, s := range p.shards {
		spots = append(spots, p.sample(s, random)...)
	}
	err := parallel.For(ctx, len(spots), p.judgeGrain(len(spots)), func() func(from, to int) {
		judge := p.newJudge()
		return func(from, to int) {
			for at := from; at < to && ctx.Err() == nil; at++ {
				spots[at] = judge.try(spots[at].i, spots[at].j)
			}
		}
	})
	if err != nil {
		return err
	}

	var errorNorm, exactNorm float64
	var slacks []float64
	byShard := map[*shard][]element{}
	for _, e := range spots {
		if e.slack > 0 && finite(e.slack) {
			slacks = append(slacks, e.slack)
		}
		if finite(e.got) && finite(e.exact) {
			errorNorm, exactNorm = math.Hypot(errorNorm, e.got-e.exact), math.Hypot(exactNorm, e.exact)
			byShard[p.shardOf(e.i)] = append(byShard[p.shardOf(e.i)], e)
		}
	}
	for s, own := range byShard {
		s.checkPrecision(own)
	}
	if slices.Sort(slacks); len(slacks) > 0 {
		report.Slack = slacks[len(slacks)/2]
	}
	if report.Spots, report.Error = len(spots), -1; finite(errorNorm / exactNorm) {
		report.Error = errorNorm / exactNorm
	}
	return nil
}

func (p *product) sample(s *shard, random *rand.Rand) []element {
	rows := s.to - s.from
	var spots []element
	add := func(i, j int) {
		if !slices.ContainsFunc(spots, func(e element) bool { return e.i == i && e.j == j }) {
			spots = append(spots, element{i: i, j: j})
		}
	}
	if rows > 0 {
		add(s.from, 0)
		add(s.from, p.n-1)
		add(s.to-1, 0)
		add(s.to-1, p.n-1)
	}
	for len(spots) < min(spotsPerShard, rows*p.n) {
		add(s.from+random.IntN(rows), random.IntN(p.n))
	}
	return spots
}

// checkPrecision catches a shard that is slightly off everywhere. The limit on
// one element must allow for the worst luck, which is loose enough to admit TF32;
// the median of many elements need not.
func (s *shard) checkPrecision(spots []element) {
	spots = slices.DeleteFunc(spots, func(e element) bool { return e.usual == 0 })
	if len(spots) == 0 {
		return
	}
	medianError := func(scale func(element) float64) float64 {
		ratios := make([]float64, len(spots))
		for at, e := range spots {
			ratios[at] = math.Abs(e.got-e.exact) / scale(e)
		}
		slices.Sort(ratios)
		return ratios[(len(ratios)-1)/2]
	}
	excess := medianError(func(e element) float64 { return e.usual })
	if excess <= 1 {
		return
	}
	for row := s.from; row < s.to; row++ {
		s.wrongRows = append(s.wrongRows, row)
	}
	if s.example == nil || medianError(func(e element) float64 { return e.mass }) < 0x1p-10 {
		s.diagnosis = fmt.Sprintf("the typical error is %.1f times what f32 rounding allows, as if the product ran in TF32", excess)
	}
}
