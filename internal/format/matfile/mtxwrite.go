package matfile

import (
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/matmul/matmul/matrix"
)

func writeMtx(w io.Writer, m Stored) error {
	if _, err := fmt.Fprintf(w, "%s\n%d %d\n", arrayBanner, m.Rows, m.Cols); err != nil {
		return err
	}
	return m.each(true, func(block *matrix.Dense) error { return writeColumns(w, block) })
}

func writeColumns(w io.Writer, m *matrix.Dense) error {
	rows, cols := m.Dims()
	var text []byte
	batch := make([]float64, min(rows, batchSize))
	for j := range cols {
		for top := 0; top < rows; top += batchSize {
			// Fetching apart from formatting lets a column's cache misses overlap.
			values := batch[:min(batchSize, rows-top)]
			for i := range values {
				values[i] = m.At(top+i, j)
			}
			for _, v := range values {
				text = append(appendReal(text, v), '\n')
			}
			if _, err := w.Write(text); err != nil {
				return err
			}
			text = text[:0]
		}
	}
	return nil
}

// appendReal uses float64's digits for every type, so that a reader gets the
// same value whichever type it reads into.
func appendReal(text []byte, v float64) []byte {
	switch {
	case math.IsNaN(v):
		return append(text, "nan"...)
	case math.IsInf(v, 1):
		return append(text, "inf"...)
	case math.IsInf(v, -1):
		return append(text, "-inf"...)
	}
	return strconv.AppendFloat(text, v, 'g', -1, 64)
}
