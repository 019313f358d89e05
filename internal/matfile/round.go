package matfile

import (
	"fmt"
	"math"
	"strconv"

	"github.com/matmul/matmul/matrix"
)

// batchSize is how many values are converted at a time; they stay in the cache.
const batchSize = 8 << 10

// rounder stores float64 values in a matrix and notes what they lose.
type rounder struct {
	vanished int
	rounded  [batchSize]float64
}

// store puts values in dst from element at on, counted along the rows. It
// returns the index of the first value that overflows, or -1.
func (r *rounder) store(dst *matrix.Dense, at int, values []float64) int {
	_, cols := dst.Dims()
	dst.Store(at/cols, at%cols, values)
	if dst.Type() == matrix.F64 {
		return -1
	}
	rounded := r.rounded[:len(values)]
	dst.Load(rounded, at/cols, at%cols)
	for index, v := range rounded {
		if size := math.Abs(v); size == 0 && values[index] != 0 {
			r.vanished++
		} else if size > math.MaxFloat64 && v != values[index] {
			return index
		}
	}
	return -1
}

// overflow describes a finite value, given as text, that t can't hold.
func overflow(value string, t matrix.Type) error {
	remedy := "use a wider -dtype"
	if t == matrix.F64 {
		remedy = "no -dtype is wider, so scale the matrix"
	}
	return fmt.Errorf("%s overflows %v, whose limit is %.6g; %s", value, t, t.Max(), remedy)
}

func shortest(v float64) string { return strconv.FormatFloat(v, 'g', -1, 64) }

// atElement adds the position of the element in row i and column j.
func atElement(i, j int, err error) error {
	return fmt.Errorf("row %d, column %d (counted from 1): %w", i+1, j+1, err)
}
