package grid

// Span is the indices [From, To).
type Span struct{ From, To int }

// UpTo returns the indices below length.
func UpTo(length int) Span { return Span{0, length} }

// Len returns the number of indices.
func (s Span) Len() int { return s.To - s.From }

// Has reports whether index is in s.
func (s Span) Has(index int) bool { return s.From <= index && index < s.To }

// Overlaps reports whether the spans have an index in common.
func (s Span) Overlaps(other Span) bool { return s.Within(other).Len() > 0 }

// Covers reports whether other lies in s.
func (s Span) Covers(other Span) bool { return s.From <= other.From && other.To <= s.To }

// Within returns the part of s that lies in limits, which may be empty.
func (s Span) Within(limits Span) Span {
	from := min(max(s.From, limits.From), limits.To)
	return Span{from, max(min(s.To, limits.To), from)}
}

// Plus returns s moved by an offset.
func (s Span) Plus(offset int) Span { return Span{s.From + offset, s.To + offset} }

// Block is a rectangle of a matrix.
type Block struct{ Rows, Cols Span }

// Whole returns all of a matrix.
func Whole(rows, cols int) Block { return Block{UpTo(rows), UpTo(cols)} }

// Len returns the number of elements.
func (b Block) Len() int { return b.Rows.Len() * b.Cols.Len() }

// Covers reports whether other lies in b.
func (b Block) Covers(other Block) bool {
	return b.Rows.Covers(other.Rows) && b.Cols.Covers(other.Cols)
}

// Within returns the part of b that lies in limits, which may be empty.
func (b Block) Within(limits Block) Block {
	return Block{b.Rows.Within(limits.Rows), b.Cols.Within(limits.Cols)}
}

// Plus returns b moved down and to the right.
func (b Block) Plus(rows, cols int) Block { return Block{b.Rows.Plus(rows), b.Cols.Plus(cols)} }

// TransposedIf returns the same elements' place in the transposed matrix, or else b.
func (b Block) TransposedIf(transposed bool) Block {
	if transposed {
		return Block{b.Cols, b.Rows}
	}
	return b
}

// Run returns some of b's elements, counted row by row, as at most three blocks:
// the end of a row, whole rows, and the start of a row.
func (b Block) Run(elements Span) (blocks []Block) {
	width := b.Cols.Len()
	for at, end := elements.From, min(elements.To, b.Len()); at < end; {
		row, col := at/width, at%width
		next := Block{Span{row, row + 1}, Span{col, min(width, col+end-at)}}
		if col == 0 && end-at >= width {
			next.Rows.To = end / width
		}
		blocks, at = append(blocks, next.Plus(b.Rows.From, b.Cols.From)), at+next.Len()
	}
	return blocks
}
