package matfile

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/matmul/matmul/internal/format/text"
	"github.com/matmul/matmul/matrix"
)

// mtxBody is the entries of a Matrix Market file.
type mtxBody struct {
	mtxHeader
	lines lineReader
	reals text.NumberParser
	round rounder
	taken int // entries
	// onDisk is for [sums].
	onDisk []float64
}

func (b *mtxBody) readInto(ctx context.Context, m *matrix.Dense) (vanished int, err error) {
	if b.coordinate {
		err = b.readCoordinates(ctx, m)
	} else {
		err = fillByColumns(ctx, m, b.arrayElements())
	}
	if err != nil {
		return 0, err
	}
	// Reading to the end also verifies a gzip stream's checksum.
	switch words, err := b.lines.next(); {
	case err != nil:
		return 0, err
	case words != nil:
		return 0, b.lines.errorf("there are more entries than the %d that the header gives", b.entries)
	}
	if b.symmetry != general {
		err = mirror(ctx, m, b.symmetry == skew)
	}
	return b.round.vanished + b.reals.Vanished, err
}

// arrayElements yields an array's columns, with zeros where a symmetry lists nothing.
func (b *mtxBody) arrayElements() nextElements {
	batch := make([]float64, batchSize)
	var i, j int
	return func(dst *matrix.Dense, at, count int) error {
		for end := at + count; at < end; at += batchSize {
			values, first := batch[:min(batchSize, end-at)], j*b.rows+i
			clear(values)
			for index := range values {
				if b.symmetry == general || i > j || i == j && b.symmetry == symmetric {
					var err error
					if _, values[index], err = b.nextEntry(); err != nil {
						return err
					}
				}
				if i++; i == b.rows {
					i, j = 0, j+1
				}
			}
			if bad := b.round.store(dst, at, values); bad >= 0 {
				return atElement((first+bad)%b.rows, (first+bad)/b.rows, overflow(shortest(values[bad]), dst.Type()))
			}
		}
		return nil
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
	if b.field == patternField {
		return words, 1, nil
	}
	word := words[len(words)-1]
	switch value, err = b.reals.Parse(word); {
	case errors.Is(err, text.ErrRange):
		return nil, 0, b.lines.locate(overflow(fmt.Sprintf("%.40s", word), matrix.F64))
	case err != nil:
		return nil, 0, b.lines.locate(err)
	case b.field != realField && value-math.Trunc(value) != 0:
		return nil, 0, b.lines.errorf("%.40s is not an integer; change the banner's field to real", word)
	case b.field == unsignedField && value < 0:
		return nil, 0, b.lines.errorf("%.40s is negative; change the banner's field to integer", word)
	}
	return words, value, nil
}
