package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/matmul/matmul/internal/format/text"
)

func readLibsvm(ctx context.Context, file *text.Text, o Options) (*Set, error) {
	if o.Like == nil && o.Label != "" && o.Label != "1" {
		return nil, fmt.Errorf("-label %s doesn't apply to LIBSVM, where the label starts each line", o.Label)
	}
	s := new(Set)
	found, err := s.survey(ctx, file)
	if err != nil {
		return nil, err
	}
	if err := s.countFeatures(found, o.Like); err != nil {
		return nil, err
	}
	if err := s.allocate(); err != nil {
		if o.Like == nil {
			err = found.highestAt.Errorf("with the feature index %d, %w", found.highest, err)
		}
		return nil, err
	}
	if found.queries {
		s.note("qid is ignored")
	}
	where := func(line int) string { return text.Place{Line: line, Column: 1}.String() }
	return s, s.fill(o, where, func(all *classes) error {
		for row := range s.Samples {
			for feature, origin := range s.Origin {
				s.row(row)[feature] = float32(0 - origin) // if the line lacks it
			}
		}
		_, err := file.Scan(ctx, func() text.Worker {
			labels := &pending{classes: all}
			var l libsvmLine
			return text.Worker{Merge: labels.merge, Take: func(row int, line text.Line) (bool, error) {
				err := l.parse(line, func(index int, value []byte) error { return s.storeValue(row, index-s.firstIndex, value) })
				if l.label != nil {
					labels.add(row, line.Number, l.label)
				}
				return l.label != nil, err
			}}
		})
		return err
	})
}

// indices is what the first pass finds out about a LIBSVM file's pairs.
type indices struct {
	highest int
	// highestAt and zeroAt are where those indices first stand. Their lines are 0 if none does.
	highestAt, zeroAt text.Place
	queries           bool
}

// add takes an index that stands later than those before.
func (all *indices) add(index int, place text.Place) {
	if index > all.highest {
		all.highest, all.highestAt = index, place
	} else if index == 0 {
		all.zeroAt = cmp.Or(all.zeroAt, place)
	}
}

// survey is the first pass. It counts the samples, and checks all but the values.
func (s *Set) survey(ctx context.Context, file *text.Text) (all indices, err error) {
	s.Samples, err = file.Scan(ctx, func() text.Worker {
		var own indices
		var l libsvmLine
		return text.Worker{Take: func(_ int, line text.Line) (bool, error) {
			err := l.parse(line, func(index int, _ []byte) error { own.add(index, l.place); return nil })
			return l.label != nil, err
		}, Merge: func() error {
			all.add(own.highest, own.highestAt)
			all.add(0, own.zeroAt)
			all.queries = all.queries || l.hasQuery
			return nil
		}}
	})
	return all, err
}

// countFeatures settles the first index and the number of features.
func (s *Set) countFeatures(found indices, like *Set) error {
	hasZero := found.zeroAt.Line > 0
	switch {
	case like != nil && like.columns == nil: // whether a test file happens to use index 0 must not move its features
		s.firstIndex = like.firstIndex
	case !hasZero:
		s.firstIndex = 1
	}
	s.note("LIBSVM, with indices from %d", s.firstIndex)
	s.Features = found.highest + 1 - s.firstIndex
	switch {
	case hasZero && s.firstIndex == 1:
		return found.zeroAt.Errorf("the index is 0, but the training set's count from 1")
	case like == nil && s.Features == 0:
		return errors.New("no line has a feature")
	case like == nil:
		return nil
	case s.Features > like.Features && like.columns != nil:
		return found.highestAt.Errorf("the index %d lies beyond the training set's %d features", found.highest, like.Features)
	case s.Features > like.Features:
		s.note("indices above %d, up to %d, are ignored, since the training set has none", like.Features-1+s.firstIndex, found.highest)
	}
	s.Features = like.Features
	return nil
}

// storeValue ignores a feature that the training set lacks.
func (s *Set) storeValue(row, feature int, value []byte) error {
	v, err := text.ParseNumber(value)
	if err != nil || feature >= s.Features {
		return err
	}
	if v == 0 {
		s.lost.Parsed(v, value)
	}
	return s.store(s.row(row), feature, v)
}
