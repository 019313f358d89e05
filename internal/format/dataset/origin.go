package dataset

import (
	"fmt"
	"math"

	"github.com/matmul/matmul/internal/format/csv"
	"github.com/matmul/matmul/internal/format/loss"
	"github.com/matmul/matmul/matrix"
)

// store rounds a value into a row.
func (s *Set) store(x []float32, feature int, given float64) error {
	v := given
	if s.Origin != nil {
		v -= s.Origin[feature]
	}
	switch {
	case math.Abs(v) < 0x1.ffffffp127: // it rounds to a finite float32
	case math.IsNaN(v):
		return fmt.Errorf("%w (NaN)", csv.ErrMissing)
	case math.IsInf(v, 0):
		return fmt.Errorf("a feature must be finite, not %v", v)
	default:
		return fmt.Errorf("%g overflows f32, whose limit is %.6g", v, math.MaxFloat32)
	}
	if x[feature] = float32(v); x[feature] == 0 && v != 0 {
		s.lost.Vanished.Add(1)
	}
	// From 2⁵³ on, the value may have been rounded on its way here.
	if size := math.Abs(given); size > 1<<24 && given == math.Trunc(given) && (float64(x[feature]) != v || size >= 1<<53) {
		s.lost.Rounded.Add(1)
	}
	return nil
}

// fill calls parse, which stores every row. It does so again if features, such
// as times or coordinates, lie so far from 0 that f32 has blurred their differences.
func (s *Set) fill(o Options, where func(line int) string, parse func(*classes) error) error {
	if o.Like != nil {
		s.Origin = o.Like.Origin
	}
	all := newClasses(s, o.Like, where)
	s.lost = new(loss.Tally)
	if err := parse(all); err != nil {
		return err
	}
	if err := all.finish(); err != nil {
		return err
	}
	if o.Like == nil && o.Shift && s.Origin == nil {
		if s.Origin = s.findOrigins(); s.Origin != nil {
			return s.fill(o, where, parse)
		}
	}
	s.Notes = append(s.Notes, s.lost.Notes("", matrix.F32)...)
	return nil
}

// findOrigins returns the first row's value for each feature that is blurred, or nil if none is.
func (s *Set) findOrigins() (origin []float64) {
	for feature, first := range s.row(0) {
		if first != 0 && s.isBlurred(feature) {
			if origin == nil {
				origin = make([]float64, s.Features)
			}
			origin[feature] = float64(first)
		}
	}
	return origin
}

// isBlurred reports whether a feature has lost 8 bits or more to its offset.
func (s *Set) isBlurred(feature int) bool {
	const lost, large = 256, 1024 // a small feature that never varies is taken to be truly constant
	first, varies := float64(s.X[feature]), false
	for at := feature; at < len(s.X); at += s.Features {
		if math.Abs(float64(s.X[at])/first-1) > 1.0/lost {
			return false
		}
		varies = varies || float64(s.X[at]) != first
	}
	return varies || math.Abs(first) >= large
}
