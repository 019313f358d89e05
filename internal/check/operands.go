package check

import (
	"context"
	"math"
	"slices"
	"sort"

	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/intmath"
)

// operandQueries reach the lines of the operands: the rows of A and the columns of B, which both run along k.
type operandQueries struct {
	lines *query[linesRequest]
	// across takes the roles of lines and terms the other way round, so it finds columns of A and rows of B.
	across   *query[linesRequest]
	combined *query[*combination]
}

func (c *Checker) registerOperands() {
	c.lines = newQuery(c, "check.lines", func(ctx context.Context, r linesRequest, dst []float64) error {
		return c.copyLines(ctx, c.byLines(r.Of), r, dst)
	})
	c.across = newQuery(c, "check.across", func(ctx context.Context, r linesRequest, dst []float64) error {
		return c.copyLines(ctx, c.byLines(r.Of).transposedIf(true), r, dst)
	})
	c.combined = newQuery(c, "check.combined", c.addCombination)
}

// byLines returns an operand with its lines as rows.
func (c *Checker) byLines(name grid.Name) *pieces {
	if name == grid.A {
		return &c.a
	}
	return c.b.transposedIf(true)
}

// holdersOfLines returns the processes that may hold some terms of some lines.
func (c *Checker) holdersOfLines(name grid.Name, lines, terms grid.Span) []int {
	return c.holders(name, grid.Block{Rows: lines, Cols: terms}.TransposedIf(name == grid.B))
}

// linesRequest asks for the same terms of some ascending lines, one line after another.
type linesRequest struct {
	Of    grid.Name
	Lines []int
	Terms grid.Span
}

func (r linesRequest) hull() grid.Span {
	return grid.Span{From: r.Lines[0], To: r.Lines[len(r.Lines)-1] + 1}
}

func (c *Checker) fetchLines(ctx context.Context, r linesRequest, dst []float64) error {
	return c.lines.ask(ctx, c.holdersOfLines(r.Of, r.hull(), r.Terms), r, dst[:len(r.Lines)*r.Terms.Len()])
}

func (c *Checker) copyLines(ctx context.Context, p *pieces, r linesRequest, dst []float64) error {
	length := r.Terms.Len()
	if !p.flipped {
		return c.scratch.loop(ctx, len(r.Lines), tileElements/length, 0, func(at int, _ []float64) {
			p.loadRow(dst[at*length:], segment{r.Lines[at], r.Terms})
		})
	}
	// One line touches every stored row, so all go down the rows together.
	const rows = 32 // few enough that their pages stay at hand
	return c.scratch.loop(ctx, intmath.CeilDiv(length, rows), 128/len(r.Lines), 0, func(group int, _ []float64) {
		for part, place := range p.within(grid.Block{Rows: r.hull(), Cols: grid.UpTo(rows).Plus(r.Terms.From + group*rows).Within(r.Terms)}) {
			for at := sort.SearchInts(r.Lines, part.Rows.From); at < len(r.Lines) && r.Lines[at] < part.Rows.To; at++ {
				line, first := dst[at*length+part.Cols.From-r.Terms.From:][:part.Cols.Len()], place.Offset+r.Lines[at]-part.Rows.From
				for t := range line {
					line[t] = p.scale * p.Get(p.data[(first+t*place.Stride)*p.Size:])
				}
			}
		}
	})
}

// combination asks for sparse vectors times some lines of an operand. For B, that recomputes a strip where B is.
type combination struct {
	Of    grid.Name
	Items []item
	// Terms are the places of the vectors' entries along k, ascending within an item, and Factors are the entries.
	Terms   []int
	Factors []float64
}

// item is one vector times some lines. Its answer is Σa·b for each line, and then Σ|a||b| for each, from Offset on.
type item struct {
	Lines, Entries grid.Span
	Offset         int
}

// add appends an item, and returns it.
func (c *combination) add(lines, entries grid.Span) item {
	c.Items = append(c.Items, item{lines, entries, c.length()})
	return c.Items[len(c.Items)-1]
}

// length returns that of the answer.
func (c *combination) length() int {
	if len(c.Items) == 0 {
		return 0
	}
	last := c.Items[len(c.Items)-1]
	return last.Offset + 2*last.Lines.Len()
}

// grain returns how many items a goroutine takes at a time.
func (c *combination) grain() int {
	items := max(len(c.Items), 1)
	return tileElements / max(c.length()/items, 1) / max(len(c.Terms)/items, 8)
}

// in returns the item's parts of an answer.
func (it item) in(answer []float64) (exact, absSum []float64) {
	count := it.Lines.Len()
	return answer[it.Offset:][:count], answer[it.Offset+count:][:count]
}

func (c *Checker) combine(ctx context.Context, r *combination, dst []float64) error {
	var lines, terms grid.Span
	for _, it := range r.Items {
		if it.Entries.Len() > 0 {
			lines, terms = hull(lines, it.Lines), hull(terms, grid.Span{From: r.Terms[it.Entries.From], To: r.Terms[it.Entries.To-1] + 1})
		}
	}
	holders := c.holdersOfLines(r.Of, lines, terms)
	if c.isSpread() && terms.Len() > 0 {
		// Each holder's answer may be as long as dst, so a few terms of the operand itself are less to send.
		if used := distinct(slices.Clone(r.Terms)); len(used)*lines.Len() <= min(len(dst)*len(holders), MaxVector) {
			return c.combineHere(ctx, holders, linesRequest{r.Of, used, lines}, r, dst)
		}
		defer mem.CollectAfter(16 * len(r.Terms) * len(holders))
	}
	return c.combined.ask(ctx, holders, r, dst)
}

// combineHere fetches what a combination needs of the operand, and then makes it.
func (c *Checker) combineHere(ctx context.Context, holders []int, needed linesRequest, r *combination, dst []float64) error {
	terms, lines := needed.Lines, needed.Terms
	values := c.scratch.get(len(terms) * lines.Len())
	defer c.scratch.put(values)
	if err := c.across.ask(ctx, holders, needed, values); err != nil {
		return err
	}
	clear(dst)
	return c.scratch.loop(ctx, len(r.Items), r.grain(), 0, func(at int, _ []float64) {
		it := r.Items[at]
		exact, absSum := it.in(dst)
		for e := range indices(it.Entries) {
			addTerms(exact, absSum, r.Factors[e], values[sort.SearchInts(terms, r.Terms[e])*lines.Len()+it.Lines.From-lines.From:][:len(exact)])
		}
	})
}

func (c *Checker) addCombination(ctx context.Context, r *combination, dst []float64) error {
	p := c.byLines(r.Of).transposedIf(true)
	// Terms that are stored side by side are cheaper to read together, even with some that aren't needed.
	maxStep, elements := 1, tileElements/8
	if p.flipped {
		maxStep, elements = 16, tileElements
	}
	return c.scratch.loop(ctx, len(r.Items), r.grain(), tileElements, func(at int, buffer []float64) {
		it := r.Items[at]
		exact, absSum := it.in(dst)
		for from, to := it.Entries.From, 0; from < it.Entries.To; from = to {
			for to = from + 1; to < it.Entries.To && r.Terms[to]-r.Terms[to-1] <= maxStep; {
				to++
			}
			terms, factors := r.Terms[from:to], r.Factors[from:to]
			for _, place := range p.within(grid.Block{Rows: grid.Span{From: terms[0], To: r.Terms[to-1] + 1}, Cols: it.Lines}) {
				tiles := p.tiles(place, elements)
				for index := range tiles.count() {
					stored := tiles.at(index)
					tile, values := stored.TransposedIf(p.flipped), p.load(buffer, stored)
					first, width := tile.Cols.From-it.Lines.From, tile.Cols.Len()
					for e := sort.SearchInts(terms, tile.Rows.From); e < len(terms) && terms[e] < tile.Rows.To; e++ {
						addTerms(exact[first:], absSum[first:], factors[e], values[(terms[e]-tile.Rows.From)*width:][:width])
					}
				}
			}
		}
	})
}

func addTerms(exact, absSum []float64, factor float64, values []float64) {
	exact, absSum = exact[:len(values)], absSum[:len(values)]
	for j, v := range values {
		exact[j] += factor * v
		absSum[j] += math.Abs(factor * v)
	}
}
