package check

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/units"
)

// maxTraced is the most wrong rows of a block that are traced to partial sums.
const maxTraced = 64

// blame turns the findings into faults. Where k is whole, a block is one rank's work.
func (r *result) blame(ctx context.Context) error {
	for _, first := range slices.Sorted(maps.Keys(r.findings)) {
		switch f := r.findings[first]; {
		case len(f.wrongRows) == 0:
		case r.parts[grid.K] == 1:
			r.addFault(first, f.detail(r.Origin), f.wrongRows...)
		default:
			if err := r.blameGroup(ctx, first, f); err != nil {
				return err
			}
		}
	}
	return nil
}

// cause is why an element is wrong: a rank's partial sum, or else what came after the partial sums.
type cause struct {
	element
	rank  int
	later bool
}

// blameGroup traces a block's worst rows to the ranks that add to it. Its other wrong rows go with the commonest cause.
func (r *result) blameGroup(ctx context.Context, first int, f *findings) error {
	group := slices.Collect(indices(grid.UpTo(r.parts[grid.K]).Plus(first)))
	wrongSpots, causes, err := r.findCauses(ctx, group, f)
	if err != nil {
		return err
	}
	details, rows, traced := map[int]string{}, map[int][]int{}, map[int]bool{}
	name := func(rank int, detail string, wrongRows ...int) {
		details[rank], rows[rank] = cmp.Or(details[rank], detail), append(rows[rank], wrongRows...)
	}
	for rank, detail := range wrongSpots {
		name(rank, detail)
	}
	for _, c := range causes {
		if !c.later {
			name(c.rank, c.describe(r.Origin)+"; the error is in this rank's partial sum", c.i)
		}
		traced[c.i] = true
	}
	culprits := slices.Sorted(maps.Keys(details))
	for _, c := range causes {
		if c.later {
			const later = "; no partial sum has the error, so it arose in the ReduceScatter or after it, and this rank added up the element"
			name(r.partials.Reducer(c.i, c.j), c.describe(r.Origin)+later, c.i)
		}
	}
	rest := slices.DeleteFunc(distinct(f.wrongRows), func(row int) bool { return traced[row] })
	switch {
	case len(culprits) > 0:
		// A rank with wrong spots is presumably wrong throughout.
		weight := func(rank int) int { return min(len(wrongSpots[rank]), 1)*math.MaxInt32 + len(rows[rank]) }
		name(slices.MaxFunc(culprits, func(a, b int) int { return cmp.Compare(weight(a), weight(b)) }), "", rest...)
	case len(details) > 0:
		for rank := range details {
			name(rank, "", rest...)
		}
	default:
		for _, rank := range group {
			name(rank, f.detail(r.Origin)+"; "+units.Ranges("rank", group)+" add to it, and the check can't tell which erred", rest...)
		}
	}
	for rank, detail := range details {
		if len(rows[rank]) > 0 {
			r.addFault(rank, detail, rows[rank]...)
		}
	}
	return nil
}

// findCauses returns what is wrong with the spots of a group's partial sums, and the causes of the block's worst elements.
func (r *result) findCauses(ctx context.Context, group []int, f *findings) (wrongSpots map[int]string, causes []cause, err error) {
	if r.partials == nil {
		return nil, nil, nil
	}
	replies, err := r.askGroup(ctx, group, nil)
	if err != nil {
		return nil, nil, err
	}
	wrongSpots = map[int]string{}
	for at, reply := range replies {
		if reply.WrongSpots != "" {
			wrongSpots[group[at]] = reply.WrongSpots
		}
	}
	if r.SpotsOnly { // the wrong elements are spots, and those of the partial sums were judged
		for _, e := range f.wrong {
			if len(wrongSpots) == 0 && !r.RoundedAsOne {
				causes = append(causes, cause{element: e, later: true})
			}
		}
		return wrongSpots, causes, nil
	}
	x, known := r.keptProbe(r.parts.Index(grid.N, group[0])), slices.Clone(f.wrong)
	var strips []segment
	for _, row := range r.worstRows(known, x.cols.Len()) {
		for strip := range x.count() {
			strips = append(strips, segment{row, x.columns(strip)})
		}
	}
	for run := range runs(strips) {
		more, err := r.trace(ctx, group, x, strips[run.From:run.To], known)
		if err != nil {
			return nil, nil, err
		}
		causes = append(causes, more...)
	}
	return wrongSpots, causes, nil
}

// worstRows returns the rows of the elements that are furthest off, as many as can be recomputed in O(n²). It sorts the elements.
func (r *result) worstRows(wrong []element, cols int) (rows []int) {
	budget := min(max(maxExaminedTerms/r.Layout.K/(cols+verifyCost*verifiedPerStrip*maxKeptStrips), minExamined), maxTraced)
	// NaN comes first in this order.
	slices.SortStableFunc(wrong, func(a, b element) int {
		return cmp.Compare(a.limit/math.Abs(a.got-a.exact), b.limit/math.Abs(b.got-b.exact))
	})
	for _, e := range wrong {
		if len(rows) < budget && !slices.Contains(rows, e.i) {
			rows = append(rows, e.i)
		}
	}
	return distinct(rows)
}

func (r *result) askGroup(ctx context.Context, group []int, strips []segment) ([]keptReply, error) {
	replies := make([]keptReply, len(group))
	return replies, each(ctx, len(group), func(ctx context.Context, at int) (err error) {
		replies[at], err = r.kept.Call(ctx, r.Peers.Of(group[at]), keptRequest{r.round, group[at], strips})
		return err
	})
}
