package dataset

import (
	"context"
	"fmt"
	"strconv"

	"github.com/matmul/matmul/internal/hostmem"
	"github.com/matmul/matmul/internal/matfile"
	"github.com/matmul/matmul/internal/source"
	"github.com/matmul/matmul/matrix"
)

func readNpy(ctx context.Context, src *source.Source, o Options) (*Set, error) {
	s, c := new(Set), new(columns)
	m, err := matfile.ReadNpy(ctx, src, matrix.F32, func(rows, cols int) error {
		if err := checkFit(rows, cols); err != nil {
			return err
		}
		if cols > maxFeatures {
			return fmt.Errorf("%d columns are more than the limit of %d", cols, maxFeatures)
		}
		s.Samples, c.width = rows, cols
		return c.arrange(s, o)
	})
	if err != nil {
		return nil, err
	}
	elements := hostmem.View[float32](m.Bytes())
	s.X, s.Y = elements[:s.Samples*s.Features], floats(s.Samples)
	at := func(row, j int) string { return fmt.Sprintf("row %d, column %d (counted from 1)", row, j+1) }
	labels := labeller{all: newClasses(s, o.Like), where: func(row int) string { return at(row, c.label) }}
	var label []byte
	for i := range s.Samples {
		row := elements[i*c.width:][:c.width]
		for j, v := range row {
			if !isFeature(float64(v)) {
				return nil, fmt.Errorf("%s: %w", at(i+1, j), notFeature(float64(v)))
			}
		}
		label = strconv.AppendFloat(label[:0], float64(row[c.label]), 'g', -1, 32)
		if err := labels.label(i, i+1, label); err != nil {
			return nil, err
		}
		// The features close up in place, so the array is held only once.
		x := s.row(i)
		copy(x, row[:c.label])
		copy(x[c.label:], row[c.label+1:])
	}
	if err := labels.Merge(); err != nil {
		return nil, err
	}
	return s, labels.all.finish()
}
