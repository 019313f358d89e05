package grid

// Chunks cuts b into blocks of at most limit elements, in the order of its rows. Each is whole rows of b, or part of one row.
func (b Block) Chunks(limit int) (chunks []Block) {
	if b.Len() == 0 {
		return nil
	}
	height := max(limit/b.Cols.Len(), 1)
	for top := b.Rows.From; top < b.Rows.To; top += height {
		for left := b.Cols.From; left < b.Cols.To; left += limit {
			chunks = append(chunks, Block{Span{top, top + height}, Span{left, left + limit}}.Within(b))
		}
	}
	return chunks
}
