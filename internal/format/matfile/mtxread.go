package matfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/matmul/matmul/internal/format/text"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/matrix"
)

// entryLayouts describes an entry by its number of words.
var entryLayouts = [...]string{1: "one value", 2: "a row and a column", 3: "a row, a column and a value"}

func (r *mtxReader) file() *File {
	f := &File{Rows: r.rows, Cols: r.cols, Type: matrix.F64}
	r.lost = &f.Lost
	if !r.coordinate && r.mirror == 0 { // all the elements, column after column
		f.array, f.next, f.verify = Plain(matrix.F64, r.cols, r.rows), r.nextBlock, r.verifyEnd
		f.array.Transposed = true
		return f
	}
	if f.terms = r.entries; r.mirror != 0 {
		f.terms *= 2
	}
	f.scatter = func(ctx context.Context, data []byte, t matrix.Type) error {
		return r.addEntries(ctx, newSums(f, data, t))
	}
	return f
}

func (r *mtxReader) nextBlock(_ grid.Block, raw []byte) (err error) {
	values := mem.View[float64](raw)
	for at := 0; at < len(values) && err == nil; at++ {
		values[at], err = r.nextEntry()
	}
	return err
}

// addEntries adds up all of them, and their mirror images.
func (r *mtxReader) addEntries(ctx context.Context, totals *sums) error {
	var listed bitSet
	if r.coordinate && r.mirror != 0 {
		listed = make(bitSet, r.rows*r.cols/64+1)
	}
	below := int(1-r.mirror) / 2 // how far below the diagonal a triangle's columns start
	for i, j := below-1, 0; r.taken < r.entries; {
		if r.taken%batchSize == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		value, err := r.nextEntry()
		if err == nil && r.coordinate {
			i, j, err = r.place(value, listed)
		} else if i++; i == r.rows {
			i, j = j+1+below, j+1
		}
		if err == nil && r.mirror != 0 && i != j {
			err = totals.add(ctx, term{j*r.cols + i, r.mirror * value})
		}
		if err == nil {
			err = totals.add(ctx, term{i*r.cols + j, value})
		}
		if err != nil {
			return err
		}
	}
	if err := totals.flush(ctx); err != nil {
		return err
	}
	return r.verifyEnd()
}

// place returns the row and the column of a coordinate entry, counted from 0. With a symmetry, it keeps them in listed.
func (r *mtxReader) place(value float64, listed bitSet) (i, j int, err error) {
	if i, err = r.parseIndex(r.words[0], "row", r.rows); err == nil {
		j, err = r.parseIndex(r.words[1], "column", r.cols)
	}
	switch {
	case err != nil || r.mirror == 0:
	case i == j && r.mirror < 0 && value != 0:
		err = r.errorf("a skew-symmetric matrix has zeros on its diagonal, not %g", value)
	case i != j && listed.has(j*r.cols+i):
		// Mirroring both would double them, which the writer can hardly have meant.
		err = r.errorf("both (%d, %d) and its mirror image are listed; list one triangle, or change the banner's symmetry to general", i+1, j+1)
	default:
		listed.add(i*r.cols + j)
	}
	return i, j, err
}

func (r *mtxReader) parseIndex(word []byte, axis string, limit int) (int, error) {
	switch index, ok := parseCount(word); {
	case ok && index == 0:
		return 0, r.errorf("the %s is 0, but Matrix Market counts from 1", axis)
	case !ok || index > limit:
		return 0, r.errorf("the %s %.40q is not a whole number from 1 to %d", axis, word, limit)
	default:
		return index - 1, nil
	}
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

type bitSet []uint64

func (s bitSet) add(at int)      { s[at/64] |= 1 << (at % 64) }
func (s bitSet) has(at int) bool { return s[at/64]&(1<<(at%64)) != 0 }
