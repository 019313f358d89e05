package csv

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/matmul/matmul/internal/format/text"
)

// findHeader returns the index of the header among the records before the first row, or -1. Of consecutive lines of names
// the top one is the header, so that a row of words below it is an error and not skipped.
func (s sample) findHeader(first int) int {
	header := -1
	for at, r := range slices.Backward(s.records[:first]) {
		if header >= 0 && r.lastLine+1 != s.records[header].line {
			break
		}
		if (!r.comment || header < 0 && r.text[0] == '#') && s.isFullHeader(r) { // #id may be a name
			header = at
		}
	}
	if header >= 0 || first == 0 {
		return header
	}
	r := s.records[first-1]
	if r.comment && slices.ContainsFunc(s.records[:first], s.mayBeDamagedRow) {
		return -1
	}
	gaps := r.width == s.width && 2*r.filled() > len(r.cells) && s.areNames(r, 0)
	if gaps || r.width == s.width-1 && !r.comment && s.areNames(r, 1) && s.rowsAreNamed() {
		return first - 1
	}
	return -1
}

// isFullHeader reports whether r names every column, but perhaps an index.
func (s sample) isFullHeader(r record) bool {
	return r.width == s.width && !slices.Contains(r.kinds[1:], empty) && s.areNames(r, 0)
}

// areNames reports whether r, moved right by shift, has words and no numbers over the columns of numbers.
func (s sample) areNames(r record, shift int) bool {
	marks := 0 // cells that look like a missing value; one may still be a name, as Na is
	for _, cell := range r.cells {
		if cell != "" && missingNumber([]byte(cell)) != nil {
			marks++
		}
	}
	if slices.Contains(r.kinds, number) || marks > r.count(word) || s.holdsLabel(r) {
		return false
	}
	for j, k := range r.kinds {
		if k == word && s.numeric[min(j+shift, len(s.numeric)-1)] {
			return true
		}
	}
	// In a table with labels, names such as 1st or 2theta are accepted if another name is a plain word.
	return s.labelIn != nil && r.count(word) > 0 && r.count(doubtful) > 0 && marks == 0
}

// holdsLabel reports whether r has a row's label in the labels' column.
func (s sample) holdsLabel(r record) bool {
	if s.labelIn == nil || r.width != s.width && r.filled() != 1 {
		return false
	}
	j, label := s.labelIn(s.rows[0].cells), r.cells[len(r.cells)-1] // for a row that has lost all but its label
	if r.width == s.width {
		j = s.labelIn(r.cells)
		label = r.cells[j]
	}
	return slices.ContainsFunc(s.rows, func(row record) bool { return row.line != r.line && row.cells[j] == label })
}

// rowsAreNamed reports whether the first column looks like R's row names: all different, and quoted, or words, or
// consecutive numbers.
func (s sample) rowsAreNamed() bool {
	names := column(s.rows, 0)
	quoted := !slices.ContainsFunc(s.rows, func(r record) bool { return r.text[0] != '"' || bytes.Count(r.text, []byte(`"`)) >= 2*s.width })
	return distinct(names) == len(names) && (quoted || !s.numeric[0] || countsFrom(1, names) && s.width > 2 && len(names) > 1)
}

func (t *Table) takeNames(header record, rows []record) error {
	if t.Width > MaxNamed {
		return fmt.Errorf("line %d: the header has %d names, and the limit is %d; remove it", header.line, t.Width, MaxNamed)
	}
	if t.TopLine, t.Names = header.line, header.cells; header.width > maxSampled {
		t.Names = make([]string, header.width, t.Width)
		for j, rest := 0, header.text; j < header.width; j++ {
			var name []byte
			name, rest, _ = t.cut(rest)
			t.Names[j] = text.Word(name)
		}
	}
	if len(t.Names) < t.Width {
		t.Names = slices.Insert(t.Names, 0, "")
	} else if t.Width > 1 && t.Names[0] == "" && holdsData(rows) {
		return fmt.Errorf("line %d, column 1: it has no name, like an index, but its values don't look like one; name it, or remove it", header.line)
	}
	t.note("line %d is the header", header.line)
	// An index that pandas has read as a column and saved again is "Unnamed: 0".
	for t.Skipped < t.Width-1 && (t.Skipped == 0 && t.Names[0] == "" || strings.HasPrefix(t.Names[t.Skipped], "Unnamed: 0")) {
		t.Skipped++
		t.note("column %d has no name, and is left out as an index", t.Skipped)
	}
	return nil
}

// holdsData reports whether the first cells include fractions, or have so few values that they may be labels.
func holdsData(rows []record) bool {
	const enough = 5
	rows = slices.DeleteFunc(slices.Clone(rows), func(r record) bool { return r.comment })
	return len(rows) >= enough && distinct(column(rows, 0)) <= 2 ||
		slices.ContainsFunc(rows, func(r record) bool { return r.kinds[0] == number && hasMark(r.cells[0]) })
}

func column(rows []record, j int) (cells []string) {
	for _, r := range rows {
		cells = append(cells, r.cells[j])
	}
	return cells
}

func distinct(cells []string) int { return len(slices.Compact(slices.Sorted(slices.Values(cells)))) }

func hasMark(cell string) bool { return strings.ContainsAny(cell, ".,") }
