package matfile

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/matmul/matmul/internal/dtype"
)

func (m Stored) writeMtx(w io.Writer) error {
	banner := arrayBanner
	if dtype.Of(m.Type).Kind != dtype.Float {
		banner = strings.Replace(banner, "real", "integer", 1)
	}
	if _, err := fmt.Fprintf(w, "%s\n%d %d\n", banner, m.Rows, m.Cols); err != nil {
		return err
	}
	return m.writeValues(w, true, '\n')
}

func (m Stored) writeValues(w io.Writer, byColumns bool, delimiter byte) error {
	var text []byte
	t, batch, written := dtype.Of(m.Type), make([]float64, batchSize), 0
	return m.each(byColumns, func(elements []byte) error {
		for data := range slices.Chunk(elements, batchSize*t.Size) {
			values := batch[:len(data)/t.Size]
			t.Decode(values, data)
			for _, v := range values {
				text = appendValue(text, v, t)
				if written == 0 && v == 0 && t.Kind == dtype.Float && !byColumns { // above fractions, a row of 0,1,2 would look like the header that pandas writes
					text = append(text, ".0"...)
				}
				if written++; written%m.Cols == 0 {
					text = append(text, '\n')
				} else {
					text = append(text, delimiter)
				}
			}
			if _, err := w.Write(text); err != nil {
				return err
			}
			text = text[:0]
		}
		return nil
	})
}

// appendValue uses float64's digits for every float type, so that a reader gets the
// same value whichever type it reads into.
func appendValue(text []byte, v float64, t *dtype.Traits) []byte {
	switch {
	case t.Kind != dtype.Float:
		return strconv.AppendInt(text, int64(v), 10)
	case math.IsNaN(v):
		return append(text, "nan"...)
	case math.IsInf(v, 1):
		return append(text, "inf"...)
	case math.IsInf(v, -1):
		return append(text, "-inf"...)
	}
	return strconv.AppendFloat(text, v, 'g', -1, 64)
}
