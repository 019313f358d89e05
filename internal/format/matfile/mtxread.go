package matfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/format/text"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/matrix"
)

// entryLayouts describes an entry by its number of words.
var entryLayouts = [...]string{1: "one value", 2: "a row and a column", 3: "a row, a column and a value"}

// file is for a reader that has read the size line.
func (r *mtxReader) file() *File {
	f := &File{Rows: r.rows, Cols: r.cols, Type: matrix.F64}
	r.lost = &f.Lost
	if r.coordinate {
		f.terms = r.entries * (1 + int(math.Abs(r.mirror)))
		f.fill = func(ctx context.Context, data []byte, t matrix.Type) error {
			return r.addEntries(ctx, newSums(f, data, t))
		}
		return f
	}
	f.array, f.next, f.verify = Plain(matrix.F64, r.cols, r.rows), r.nextColumns, r.verifyEnd
	f.array.Transposed = true
	f.fill = func(ctx context.Context, data []byte, t matrix.Type) error {
		if err := f.fillFromArray(ctx, data, t); err != nil || r.mirror == 0 {
			return err
		}
		return r.mirrorTriangle(ctx, data, t)
	}
	return f
}

// nextColumns is the [BlockReader] of an array's transpose. It gives zeros where a symmetry lists nothing.
func (r *mtxReader) nextColumns(b grid.Block, raw []byte) (err error) {
	clear(raw)
	for j, values := b.Rows.From, mem.View[float64](raw); j < b.Rows.To; j, values = j+1, values[b.Cols.Len():] {
		first := b.Cols.From
		if r.mirror != 0 {
			first = max(first, j+int(1-r.mirror)/2) // a skew triangle lacks the diagonal
		}
		for i := first; i < b.Cols.To; i++ {
			if values[i-b.Cols.From], err = r.nextEntry(); err != nil {
				return err
			}
		}
	}
	return nil
}

// mirrorTriangle fills the upper triangle from the lower, in strips that stay in the cache.
func (r *mtxReader) mirrorTriangle(ctx context.Context, data []byte, to matrix.Type) error {
	n, t := r.rows, dtype.Of(to)
	for left := 0; left < n && ctx.Err() == nil; left += tileSize {
		for i := left; i < n; i++ {
			for j := left; j < min(left+tileSize, i); j++ {
				v := r.mirror*t.Get(data[(i*n+j)*t.Size:]) + 0 // which turns -0 into 0
				if t.Kind != dtype.Float && v > t.Max {
					return Plain(to, n, n).locate(grid.Whole(n, n), j*n+i, overflow(fmt.Sprint(v), to))
				}
				t.Put(data[(j*n+i)*t.Size:], v)
			}
		}
	}
	return ctx.Err()
}

// nextEntry returns the value of the next entry, and leaves its words.
func (r *mtxReader) nextEntry() (value float64, err error) {
	if !r.nextWords() {
		return 0, cmp.Or(r.Err, r.errorf("the file ends after %d of %d entries", r.taken, r.entries))
	}
	if len(r.words) != r.width {
		return 0, r.expected(entryLayouts[r.width])
	}
	if r.taken++; r.pattern {
		return 1, nil
	}
	word := r.words[r.width-1]
	switch value, err = text.ParseNumber(word); {
	case errors.Is(err, text.ErrRange):
		return 0, r.locate(overflow(fmt.Sprintf("%.40s", word), matrix.F64))
	case err != nil:
		return 0, r.locate(err)
	case r.integer && value-math.Trunc(value) != 0:
		return 0, r.errorf("%.40s is not an integer; change the banner's field to real", word)
	case r.unsigned && value < 0:
		return 0, r.errorf("%.40s is negative; change the banner's field to integer", word)
	}
	r.lost.Parsed(value, word)
	return value, nil
}

// verifyEnd reads what follows the entries, which also verifies a compressed stream's checksum.
func (r *mtxReader) verifyEnd() error {
	if r.nextWords() {
		return r.errorf("there are more entries than the %d that the header gives", r.entries)
	}
	return r.Err
}
