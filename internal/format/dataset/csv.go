package dataset

import (
	"context"
	"fmt"
	"slices"

	"github.com/matmul/matmul/internal/format/csv"
	"github.com/matmul/matmul/internal/format/text"
)

func readCsv(ctx context.Context, file *text.Text, o Options) (*Set, error) {
	t, err := csv.Open(ctx, file, o.labelIn)
	if err != nil {
		return nil, err
	}
	s := &Set{Samples: t.Rows}
	c := &columns{width: t.Width, skipped: t.Skipped, names: t.Names, headerUnseen: t.Names == nil}
	if err := c.arrange(s, o); err != nil {
		return nil, fmt.Errorf("line %d: %w", t.TopLine, err)
	}
	if err := s.allocate(); err != nil {
		return nil, err
	}
	where := func(line int) string { return fmt.Sprintf("line %d, %s", line, c.describe(c.label)) }
	err = s.fill(o, where, func(all *classes) error {
		return t.Read(ctx, c.label, s.lost, func() csv.Sink {
			labels := &pending{classes: all}
			return csv.Sink{Merge: labels.merge, Store: func(row *csv.Row) error {
				x := s.row(row.Index)
				for feature, j := range c.features {
					if err := s.store(x, feature, row.Values[j-row.From]); err != nil {
						return t.At(text.Place{Line: row.Line, Column: j + 1}, err)
					}
				}
				labels.add(row.Index, row.Line, row.Label)
				return nil
			}}
		})
	})
	if err != nil {
		return nil, err
	}
	s.Notes = append(slices.Compact(t.Notes), s.Notes...) // each reading adds its own
	s.noteCounter()
	return s, nil
}

// labelIn is a [csv.LabelFinder]. A -label that fits nothing is refused once the header is known.
func (o Options) labelIn(cells []string) int {
	if o.Like != nil && o.Like.columns != nil {
		like := o.Like.columns
		if like.names != nil && slices.Contains(cells, like.names[like.label]) {
			return slices.Index(cells, like.names[like.label])
		}
		return max(len(cells)-like.width+like.label, 0)
	}
	if j, err := findLabel(o.Label, cells, len(cells)); err == nil {
		return j
	}
	return len(cells) - 1
}

// noteCounter points out a first column that has a name, or no header, but looks like an index.
func (s *Set) noteCounter() {
	const enough = 5
	if s.Samples < enough || s.Origin != nil && s.Origin[0] != 0 || s.X[0] != 0 && s.X[0] != 1 {
		return
	}
	for i := range s.Samples {
		if s.row(i)[0] != float32(i+int(s.X[0])) {
			return
		}
	}
	s.note("%s counts the rows, but is used as a feature", s.columns.describe(s.columns.features[0]))
}
