package matfile

import (
	"context"

	"github.com/matmul/matmul/matrix"
)

// readCoordinates fills m, or under a symmetry its lower triangle.
func (b *mtxBody) readCoordinates(ctx context.Context, m *matrix.Dense) error {
	totals := newSums(m, b.onDisk)
	var listed bitSet
	if b.symmetry != general {
		listed = newBitSet(b.rows * b.cols)
	}
	for b.taken < b.entries {
		if b.taken%batchSize == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		i, j, value, err := b.nextCoordinate()
		if err != nil {
			return err
		}
		switch {
		case b.symmetry == skew && i == j && value != 0:
			return b.lines.errorf("a skew-symmetric matrix has zeros on its diagonal, not %g", value)
		case b.symmetry == general || i == j:
		case listed.has(j*b.cols + i):
			// Mirroring both would double them, which the writer can hardly have meant.
			return b.lines.errorf("both (%d, %d) and its mirror image are listed; "+
				"list one triangle, or change the banner's symmetry to general", i+1, j+1)
		default:
			listed.add(i*b.cols + j)
			if i < j && b.symmetry == skew {
				value = -value
			}
			i, j = max(i, j), min(i, j)
		}
		if err := totals.add(i*b.cols+j, value); err != nil {
			return err
		}
	}
	return totals.store(ctx, &b.round)
}

// nextCoordinate returns the next entry, with its position counted from 0.
func (b *mtxBody) nextCoordinate() (i, j int, value float64, err error) {
	words, value, err := b.nextEntry()
	if err != nil {
		return 0, 0, 0, err
	}
	if i, err = b.parseIndex(words[0], "row", b.rows); err != nil {
		return 0, 0, 0, err
	}
	j, err = b.parseIndex(words[1], "column", b.cols)
	return i, j, value, err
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

type bitSet []uint64

func newBitSet(size int) bitSet  { return make(bitSet, size/64+1) }
func (s bitSet) add(at int)      { s[at/64] |= 1 << (at % 64) }
func (s bitSet) has(at int) bool { return s[at/64]&(1<<(at%64)) != 0 }
