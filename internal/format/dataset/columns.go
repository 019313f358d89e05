package dataset

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/matmul/matmul/internal/format/csv"
	"github.com/matmul/matmul/internal/units"
)

// columns says what each column of a table is for. Indices count from 0.
type columns struct {
	width, skipped int
	names          []string // nil without a header
	headerUnseen   bool     // the format may have one, but none was found
	label          int
	features       []int // the column of each feature
}

// arrange finds the label and the features, and sets them in s.
func (c *columns) arrange(s *Set, o Options) (err error) {
	if c.width-c.skipped < 2 {
		return errors.New("there is only one column, and a sample needs features and a label")
	}
	if c.width > csv.MaxNamed {
		return fmt.Errorf("%d columns are more than the limit of %d", c.width, csv.MaxNamed)
	}
	var like *columns
	if o.Like != nil {
		like = o.Like.columns
	}
	switch {
	case like != nil && like.names != nil && c.names != nil && !slices.EqualFunc(c.names[c.skipped:], like.names[like.skipped:], strings.EqualFold):
		err = c.matchNames(like, s)
	case o.Like != nil && c.width-c.skipped-1 != o.Like.Features:
		err = fmt.Errorf("there are %s besides the label, and the training set has %s",
			units.Count(c.width-c.skipped-1, "column"), units.Count(o.Like.Features, "feature"))
	case like != nil:
		c.labelAt(like.label - like.skipped + c.skipped)
	default:
		var label int
		if label, err = findLabel(o.Label, c.names, c.width); err == nil && label < c.skipped {
			err = fmt.Errorf("-label %s is the index, which has no name; columns count from the file's first", o.Label)
		}
		c.labelAt(label)
	}
	if err != nil {
		return err
	}
	s.columns, s.Features = c, len(c.features)
	s.note("the label is %s", c.describe(c.label))
	return nil
}

// labelAt makes all other columns features, from left to right.
func (c *columns) labelAt(label int) {
	c.label = label
	for j := c.skipped; j < c.width; j++ {
		if j != label {
			c.features = append(c.features, j)
		}
	}
}

func (c *columns) describe(j int) string {
	if c.names == nil || c.names[j] == "" {
		return fmt.Sprintf("column %d", j+1)
	}
	return fmt.Sprintf("column %d (%.40q)", j+1, c.names[j])
}

// findLabel returns the column that -label means. A number within the table is always a position.
func findLabel(label string, names []string, width int) (int, error) {
	if label = strings.TrimSpace(label); label == "" {
		return width - 1, nil
	}
	number, notNumber := strconv.Atoi(label)
	if notNumber == nil && 1 <= number && number <= width {
		return number - 1, nil
	}
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		matches := func(name string) bool { return same(name, label) }
		if first := slices.IndexFunc(names, matches); first >= 0 {
			if second := slices.IndexFunc(names[first+1:], matches); second >= 0 {
				return 0, fmt.Errorf("-label %s names both column %d and column %d; give the number", label, first+1, first+second+2)
			}
			return first, nil
		}
	}
	switch {
	case notNumber == nil:
		return 0, fmt.Errorf("-label %s is no column; they are numbered from 1 to %d", label, width)
	case names == nil:
		return 0, fmt.Errorf("-label %s is a name, but there is no header; give the column's number, from 1 to %d", label, width)
	}
	return 0, fmt.Errorf("-label %s is not in the header, which has %s", label, listed(names))
}

func listed(names []string) string {
	const shown = 12
	list := strings.Trim(fmt.Sprintf("%.40q", names[:min(len(names), shown)]), "[]")
	if len(names) > shown {
		list += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return list
}

// matchNames takes the training set's columns in any order and case.
func (c *columns) matchNames(like *columns, s *Set) error {
	unmatched := map[string]int{}
	for j := c.skipped; j < c.width; j++ {
		name := strings.ToLower(c.names[j])
		if first, twice := unmatched[name]; twice {
			return fmt.Errorf("%s has the name of column %d, so neither can be matched with the training set's", c.describe(j), first+1)
		}
		unmatched[name] = j
	}
	for _, theirs := range append(slices.Clone(like.features), like.label) {
		name := strings.ToLower(like.names[theirs])
		j, found := unmatched[name]
		if !found {
			return fmt.Errorf("the header lacks the training set's %s", like.describe(theirs))
		}
		delete(unmatched, name)
		c.features = append(c.features, j)
	}
	if len(unmatched) > 0 {
		return fmt.Errorf("%s is not in the training set", c.describe(slices.Min(slices.Collect(maps.Values(unmatched)))))
	}
	c.label, c.features = c.features[len(like.features)], c.features[:len(like.features)]
	s.note("the columns are in another order than the training set's, and were matched by name")
	return nil
}
