package shard

// Chunks cuts the pieces as [grid.Block.Chunks] does.
func (m *Matrix) Chunks(limit int) (chunks []Piece) {
	for _, p := range m.Pieces {
		for _, b := range p.Chunks(limit) {
			chunks = append(chunks, p.Part(b))
		}
	}
	return chunks
}

// Packed returns the bytes of a piece, or nil if there are gaps between its rows. A chunk of what [New] returns has none.
func (m *Matrix) Packed(p Piece) []byte {
	if p.Rows.Len() > 1 && p.Stride != p.Cols.Len() {
		return nil
	}
	size := m.Type.Size()
	return m.Data[p.Offset*size:][:p.Len()*size]
}
