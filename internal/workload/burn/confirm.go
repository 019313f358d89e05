package burn

import (
	"cmp"
	"maps"
	"slices"

	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/internal/workload/bandwidth"
)

const (
	// A slow link is measured again up to maxRetries times, alone.
	maxRetries = 5
	// maxSteps bounds the steps of each retry, and so its time.
	maxSteps = 4096
	// maxThinnings is how often more suspects than that are first measured a few at a time.
	maxThinnings = 2
)

// slowLinks are the links that stayed slow.
type slowLinks struct {
	// confirmed describes those that were measured alone.
	confirmed map[bandwidth.Pair]string
	// unconfirmed are the rest. They may only have shared a switch with others, so they are not blamed.
	unconfirmed map[bandwidth.Pair]bool
}

// confirmSlow measures the slow links again. measure runs the pairs of each step at once, and returns all links with their
// best rates.
func (r routes) confirmSlow(all []bandwidth.Link, measure func(steps [][]bandwidth.Pair) ([]bandwidth.Link, error)) (s slowLinks, err error) {
	slow, alone := r.slow(all), map[bandwidth.Pair]bool{}
	for thinnings, retries := 0, 0; len(slow) > 0 && retries < maxRetries; slow = r.slow(all) {
		suspects, width := fairOrder(slices.Collect(maps.Keys(slow)), all), 1
		if len(suspects) > maxSteps && thinnings < maxThinnings {
			thinnings++
			width = intmath.CeilDiv(len(suspects), maxSteps)
		} else {
			retries++
			suspects = suspects[:min(len(suspects), maxSteps)]
			for _, pair := range suspects {
				alone[pair] = true
			}
		}
		if all, err = measure(disjointSteps(suspects, width)); err != nil {
			return s, err
		}
	}
	s = slowLinks{slow, map[bandwidth.Pair]bool{}}
	for pair := range slow {
		if !alone[pair] {
			delete(s.confirmed, pair)
			s.unconfirmed[pair] = true
		}
	}
	return s, nil
}

// fairOrder puts every rank's slowest links first, so that one bad host's many links don't crowd out another's few.
func fairOrder(pairs []bandwidth.Pair, all []bandwidth.Link) []bandwidth.Pair {
	links := make([]bandwidth.Link, len(pairs))
	for at, pair := range pairs {
		links[at] = *linkOf(all, pair)
	}
	slices.SortFunc(links, func(a, b bandwidth.Link) int { return cmp.Or(cmp.Compare(a.GBPS, b.GBPS), a.Compare(b.Pair)) })
	// A link's place is the count of slower ones at its busier end.
	var byPlace [][]bandwidth.Pair
	slower := map[int]int{}
	for _, link := range links {
		place := max(slower[link.From], slower[link.To])
		if place == len(byPlace) {
			byPlace = append(byPlace, nil)
		}
		byPlace[place] = append(byPlace[place], link.Pair)
		slower[link.From]++
		slower[link.To]++
	}
	return slices.Concat(byPlace...)
}

// disjointSteps groups pairs into steps of at most width, in none of which a rank comes up twice.
func disjointSteps(pairs []bandwidth.Pair, width int) (steps [][]bandwidth.Pair) {
	// Steps before firstOpen are full, and a rank is free from its step in next on.
	firstOpen, next := 0, map[int]int{}
	for _, pair := range pairs {
		step := max(firstOpen, next[pair.From], next[pair.To])
		for step < len(steps) && len(steps[step]) == width {
			step++
		}
		if step == len(steps) {
			steps = append(steps, nil)
		}
		steps[step] = append(steps[step], pair)
		next[pair.From], next[pair.To] = step+1, step+1
		for firstOpen < len(steps) && len(steps[firstOpen]) == width {
			firstOpen++
		}
	}
	return steps
}
