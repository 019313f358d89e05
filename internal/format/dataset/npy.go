package dataset

import (
	"context"
	"fmt"
	"strconv"

	"github.com/matmul/matmul/internal/format/matfile"
	"github.com/matmul/matmul/internal/format/source"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/matrix"
)

func readNpy(ctx context.Context, src *source.Source, o Options) (*Set, error) {
	f, err := matfile.OpenNpy(src)
	if err != nil {
		return nil, err
	}
	t, copies := matrix.F32, 1
	if f.Type.Precision() > t.Precision() {
		t, copies = matrix.F64, 3 // the f64 array, which is twice as large, is held beside the f32 features
	}
	if err := checkFit(f.Rows, copies*f.Cols); err != nil {
		return nil, err
	}
	s, c := &Set{Samples: f.Rows}, &columns{width: f.Cols}
	if err := c.arrange(s, o); err != nil {
		return nil, err
	}
	m, err := f.Load(ctx, t)
	if err != nil {
		return nil, err
	}
	s.Y = floats(s.Samples)
	if m.Type() == matrix.F32 {
		// The features are packed together in place, so the array is held only once.
		// They are f32 already, so no shift could save a digit.
		s.X, o.Shift = mem.View[float32](m.Bytes())[:s.Samples*s.Features], false
	} else {
		s.X = floats(s.Samples * s.Features)
	}
	at := func(row, j int) string { return fmt.Sprintf("row %d, column %d (counted from 1)", row, j+1) }
	return s, s.fill(o, func(row int) string { return at(row, c.label) }, func(all *classes) error {
		row := make([]float64, c.width)
		var text []byte
		for i := range s.Samples {
			m.Load(row, i, 0)
			for feature, j := range c.features {
				if err := s.store(s.row(i), feature, row[j]); err != nil {
					return fmt.Errorf("%s: %w", at(i+1, j), err)
				}
			}
			text = strconv.AppendFloat(text[:0], row[c.label], 'g', -1, 8*m.Type().Size())
			if err := all.store(label{i, i + 1, text}); err != nil {
				return err
			}
		}
		return nil
	})
}
