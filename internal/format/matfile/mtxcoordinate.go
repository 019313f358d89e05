package matfile

import (
	"context"
)

// addEntries adds up those of a coordinate file, and their mirror images.
func (r *mtxReader) addEntries(ctx context.Context, totals *sums) error {
	var listed bitSet
	if r.mirror != 0 {
		listed = make(bitSet, r.rows*r.cols/64+1)
	}
	for r.taken < r.entries {
		if r.taken%batchSize == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		value, err := r.nextEntry()
		if err != nil {
			return err
		}
		i, j, err := r.place(value, listed)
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
	if err := totals.sweep(ctx, true); err != nil {
		return err
	}
	return r.verifyEnd()
}

// place returns the row and the column of the latest entry, counted from 0. With a symmetry, it keeps them in listed.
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

type bitSet []uint64

func (s bitSet) add(at int)      { s[at/64] |= 1 << (at % 64) }
func (s bitSet) has(at int) bool { return s[at/64]&(1<<(at%64)) != 0 }
