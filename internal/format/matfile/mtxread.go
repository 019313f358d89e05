package matfile

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/matmul/matmul/internal/format/loss"
	"github.com/matmul/matmul/internal/format/text"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/matrix"
)

// mtxBody is the entries of a Matrix Market file.
type mtxBody struct {
	mtxHeader
	lines lineReader
	lost  *loss.Tally
	taken int // entries
}

func (b *mtxBody) file() *File {
	f := &File{Rows: b.rows, Cols: b.cols, Type: matrix.F64}
	b.lost = &f.Lost
	if !b.coordinate && b.mirror == 0 { // all the elements, column after column
		f.array, f.next, f.verify = Plain(matrix.F64, b.cols, b.rows), b.nextBlock, b.verifyEnd
		f.array.Transposed = true
		return f
	}
	if f.terms = b.entries; b.mirror != 0 {
		f.terms *= 2
	}
	f.scatter = func(ctx context.Context, data []byte, t matrix.Type) error {
		return b.addEntries(ctx, newSums(f, data, t))
	}
	return f
}

func (b *mtxBody) nextBlock(_ grid.Block, raw []byte) (err error) {
	values := mem.View[float64](raw)
	for at := 0; at < len(values) && err == nil; at++ {
		_, values[at], err = b.nextEntry()
	}
	return err
}

// addEntries adds up all of them, and their mirror images.
func (b *mtxBody) addEntries(ctx context.Context, totals *sums) error {
	var listed bitSet
	if b.coordinate && b.mirror != 0 {
		listed = make(bitSet, b.rows*b.cols/64+1)
	}
	below := int(1-b.mirror) / 2 // how far below the diagonal a triangle's columns start
	for i, j := below-1, 0; b.taken < b.entries; {
		if b.taken%batchSize == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		words, value, err := b.nextEntry()
		if err == nil && b.coordinate {
			i, j, err = b.place(words, value, listed)
		} else if i++; i == b.rows {
			i, j = j+1+below, j+1
		}
		if err == nil && b.mirror != 0 && i != j {
			err = totals.add(ctx, term{j*b.cols + i, b.mirror * value})
		}
		if err == nil {
			err = totals.add(ctx, term{i*b.cols + j, value})
		}
		if err != nil {
			return err
		}
	}
	if err := totals.flush(ctx); err != nil {
		return err
	}
	return b.verifyEnd()
}

// place returns the row and the column of a coordinate entry, counted from 0. With a symmetry, it keeps them in listed.
func (b *mtxBody) place(words [][]byte, value float64, listed bitSet) (i, j int, err error) {
	if i, err = b.parseIndex(words[0], "row", b.rows); err == nil {
		j, err = b.parseIndex(words[1], "column", b.cols)
	}
	switch {
	case err != nil || b.mirror == 0:
	case i == j && b.mirror < 0 && value != 0:
		err = b.lines.errorf("a skew-symmetric matrix has zeros on its diagonal, not %g", value)
	case i != j && listed.has(j*b.cols+i):
		// Mirroring both would double them, which the writer can hardly have meant.
		err = b.lines.errorf("both (%d, %d) and its mirror image are listed; list one triangle, or change the banner's symmetry to general", i+1, j+1)
	default:
		listed.add(i*b.cols + j)
	}
	return i, j, err
}

func (b *mtxBody) parseIndex(word []byte, axis string, limit int) (int, error) {
	switch index, ok := parseCount(word); {
	case ok && index == 0:
		return 0, b.lines.errorf("the %s is 0, but Matrix Market counts from 1", axis)
	case !ok || index > limit:
		return 0, b.lines.errorf("the %s %.40q is not a whole number from 1 to %d", axis, word, limit)
	default:
		return index - 1, nil
	}
}

// nextEntry returns the words of the next entry, and its value.
func (b *mtxBody) nextEntry() (words [][]byte, value float64, err error) {
	switch words, err = b.lines.next(); {
	case err != nil:
		return nil, 0, err
	case words == nil:
		return nil, 0, b.lines.errorf("the file ends after %d of %d entries", b.taken, b.entries)
	case len(words) != b.wordsPerEntry():
		return nil, 0, b.lines.expected(entryLayouts[b.wordsPerEntry()])
	}
	b.taken++
	if b.pattern {
		return words, 1, nil
	}
	word := words[len(words)-1]
	switch value, err = text.ParseNumber(word); {
	case errors.Is(err, text.ErrRange):
		return nil, 0, b.lines.locate(overflow(fmt.Sprintf("%.40s", word), matrix.F64))
	case err != nil:
		return nil, 0, b.lines.locate(err)
	case b.integer && value-math.Trunc(value) != 0:
		return nil, 0, b.lines.errorf("%.40s is not an integer; change the banner's field to real", word)
	case b.unsigned && value < 0:
		return nil, 0, b.lines.errorf("%.40s is negative; change the banner's field to integer", word)
	}
	b.lost.Parsed(value, word)
	return words, value, nil
}

// verifyEnd reads what follows the entries, which also verifies a compressed stream's checksum.
func (b *mtxBody) verifyEnd() error {
	words, err := b.lines.next()
	if words != nil {
		return b.lines.errorf("there are more entries than the %d that the header gives", b.entries)
	}
	return err
}

type bitSet []uint64

func (s bitSet) add(at int)      { s[at/64] |= 1 << (at % 64) }
func (s bitSet) has(at int) bool { return s[at/64]&(1<<(at%64)) != 0 }
