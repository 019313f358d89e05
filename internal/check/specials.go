package check

import (
	"context"
	"math"
	"slices"

	"github.com/matmul/matmul/internal/grid"
)

// maxSpecials is how many Infs of a line are kept.
const maxSpecials = 64

// entry is a value at a place along k.
type entry struct {
	Term  int
	Value float64
}

// specials has a short list of the Infs and NaNs in each line of an operand that has any.
type specials map[int][]entry

// note adds an entry to a line's list. A NaN decides the result alone, so it replaces the others.
func (s *specials) note(line int, e entry) {
	if *s == nil {
		*s = specials{}
	}
	switch list := (*s)[line]; {
	case s.hasNaN(line):
	case math.IsNaN(e.Value):
		(*s)[line] = []entry{e}
	case len(list) < maxSpecials && !slices.Contains(list, e):
		(*s)[line] = append(list, e)
	}
}

func (s *specials) hasNaN(line int) bool {
	return len((*s)[line]) > 0 && math.IsNaN((*s)[line][0].Value)
}

func (s *specials) merge(other specials) {
	for line, list := range other {
		for _, e := range list {
			s.note(line, e)
		}
	}
}

// of returns the lists of some lines.
func (s *specials) of(lines []int) specials {
	some := specials{}
	for _, line := range lines {
		if list := (*s)[line]; list != nil {
			some[line] = list
		}
	}
	return some
}

// checkSpecials requires each element whose operands hold Inf or NaN, which no checksum can test, to be the Inf or NaN
// that its non-finite terms add up to.
func (r *result) checkSpecials(ctx context.Context, b *batch) error {
	var strips []segment
	var rows []int
	for at, s := range b.strips {
		if b.row(at).special() {
			rows = append(rows, s.Row)
		}
		if b.row(at).special() || len(b.special) > 0 && slices.Contains(b.scalesOf(s.Cols), 0) {
			strips = append(strips, s)
		}
	}
	var ofA specials
	if len(rows) > 0 {
		if err := gather(ctx, r.specialsOfA, r.holdersOfRows(strips), distinct(rows), ofA.merge); err != nil {
			return err
		}
	}
	for run := range runs(strips) {
		if err := r.compareSpecials(ctx, b, ofA, strips[run.From:run.To]); err != nil {
			return err
		}
	}
	return nil
}

func (r *result) compareSpecials(ctx context.Context, b *batch, ofA specials, strips []segment) error {
	byRow, byColumn := newSpecialSums(grid.B, ofA), newSpecialSums(grid.A, b.special)
	// Neighbouring rows share their questions about a column.
	neighbours := make([]grid.Span, len(strips))
	for from, to := 0, 0; from < len(strips); from = to {
		for to = from + 1; to < len(strips) && strips[to].Row-strips[to-1].Row <= 1; {
			to++
		}
		for at := from; at < to; at++ {
			neighbours[at] = grid.Span{From: strips[from].Row, To: strips[to-1].Row + 1}
			byRow.need(strips[at].Row, strips[at].Cols)
			for j, scale := range b.scalesOf(strips[at].Cols) {
				if scale == 0 {
					byColumn.need(strips[at].Cols.From+j, neighbours[at])
				}
			}
		}
	}
	for _, sums := range []*specialSums{byRow, byColumn} {
		sums.answer = make([]float64, sums.request.length())
		if err := r.combine(ctx, &sums.request, sums.answer); err != nil {
			return err
		}
	}

	// The lists are short, so a NaN may come from other terms, and only a full recomputation can tell. Anything else is wrong.
	wrong, nans := make([][]candidate, len(strips)), make([][]candidate, len(strips))
	err := r.scratch.loop(ctx, len(strips), stripGrain(b.width), b.width, func(at int, buffer []float64) {
		s := strips[at]
		inA, ofRow, scales := ofA[s.Row] != nil, byRow.of(s.Row, s.Cols), b.scalesOf(s.Cols)
		for offset, got := range b.load(buffer, s) {
			if !inA && scales[offset] != 0 {
				continue
			}
			j := s.Cols.From + offset
			want := ofRow.at(j)
			if scales[offset] == 0 {
				want += byColumn.of(j, neighbours[at]).at(s.Row)
			}
			switch e := (candidate{position{s.Row, j}, got}); {
			case got == want || math.IsNaN(got) && math.IsNaN(want):
			case math.IsNaN(got):
				nans[at] = append(nans[at], e)
			default:
				wrong[at], nans[at] = []candidate{e}, nil
				return
			}
		}
	})
	if err != nil {
		return err
	}
	oneInEachRow := slices.CompactFunc(slices.Concat(wrong...), func(a, b candidate) bool { return a.i == b.i })
	if err := r.verify(ctx, oneInEachRow, func(int, element, []partialSum) {}); err != nil {
		return err
	}
	_, err = r.verifyUntilWrong(ctx, nans, &r.nanBudget)
	return err
}

// specialSums multiplies the Infs in lines of one operand by the other operand.
type specialSums struct {
	lists   specials
	request combination
	// items has one for a line, as a row, and some lines of the other operand.
	items  map[segment]item
	answer []float64
}

func newSpecialSums(other grid.Name, lists specials) *specialSums {
	return &specialSums{lists: lists, request: combination{Of: other}, items: map[segment]item{}}
}

// need adds to the request, unless the line's terms are known without it.
func (s *specialSums) need(line int, others grid.Span) {
	if _, known := s.items[segment{line, others}]; known || s.lists[line] == nil || s.lists.hasNaN(line) {
		return
	}
	r := &s.request
	s.items[segment{line, others}] = r.add(others, grid.UpTo(len(s.lists[line])).Plus(len(r.Terms)))
	for _, e := range slices.SortedFunc(slices.Values(s.lists[line]), func(a, b entry) int { return a.Term - b.Term }) {
		r.Terms, r.Factors = append(r.Terms, e.Term), append(r.Factors, e.Value)
	}
}

// specialLine is the sum of a line's non-finite terms with each other line from first on, or with any if there are no sums.
type specialLine struct {
	first   int
	sums    []float64
	withAny float64
}

func (s *specialSums) of(line int, others grid.Span) specialLine {
	switch {
	case s.lists[line] == nil:
		return specialLine{}
	case s.lists.hasNaN(line):
		return specialLine{withAny: math.NaN()}
	}
	sums, _ := s.items[segment{line, others}].in(s.answer)
	return specialLine{first: others.From, sums: sums}
}

func (l specialLine) at(other int) float64 {
	if l.sums == nil {
		return l.withAny
	}
	return l.sums[other-l.first]
}
