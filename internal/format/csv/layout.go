package csv

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/matmul/matmul/internal/format/text"
	"github.com/matmul/matmul/internal/units"
)

// findLayout fills in all that the head of the text tells.
func (t *Table) findLayout(head []text.Line, labelIn LabelFinder) error {
	if len(head) == 0 {
		return errEmpty
	}
	s := sniff(head, false)
	if linesWith("#", head) > 0 {
		if words := sniff(head, true); s.width == 0 || !s.numeric[0] || words.hasHashWords(labelIn != nil) {
			s = words
		}
	}
	if s.width == 0 {
		return s.noValues()
	}
	s.labelIn, t.dialect, t.Width, t.numeric = labelIn, s.dialect, s.width, s.numeric
	if s.delimiter != ',' {
		t.note("cells are separated by %s", delimiterNames[s.delimiter])
	}
	titles, hasHeader, err := s.divide()
	if err != nil {
		return err
	}
	top, rows := s.records[titles], s.records[titles:]
	t.TopLine, t.firstLine = top.line, top.line
	if hasHeader {
		rows, t.firstLine = rows[1:], top.lastLine+1
	}
	if rows[0].width != s.width || rows[0].count(word) > min(rows[0].count(number), 1) {
		t.mayBeTitle = rows[0].line
	}
	if s.delimiter != ' ' && bytes.HasSuffix(bytes.TrimRight(rows[0].text, " "), []byte{byte(s.delimiter)}) {
		t.note("the empty cells after column %d are ignored", s.width)
	}
	if titles > 0 {
		t.note("skipped %s above the table, from line %d: %.40q", units.Count(titles, "title line"), s.records[0].line, s.records[0].text)
	}
	if hasHeader {
		return t.takeNames(top, rows)
	}
	if s.mayBeNames(top) {
		t.note("line %d is taken for a row, though its numbers may be names; %s", top.line, titleRemedy)
	}
	t.note("there is no header")
	return nil
}

// hasHashWords reports whether there is an index, or every label starts with #.
func (s sample) hasHashWords(labelled bool) bool {
	return slices.ContainsFunc(s.records, func(r record) bool { return r.kinds[0] == empty && r.width == s.width }) ||
		labelled && !slices.ContainsFunc(s.rows, func(r record) bool { return !strings.HasPrefix(r.cells[len(r.cells)-1], "#") })
}

var errEmpty = errors.New("the file is empty")

func (s sample) noValues() error {
	if len(s.records) == 0 {
		return errEmpty
	}
	last := s.records[len(s.records)-1]
	return text.Place{Line: last.line, Column: 1}.Errorf("found no row of numbers, only text such as %.40q", last.text)
}

// divide returns how many records are titles, and whether a header follows them. What is
// in doubt becomes a row, where it is either read or refused, and never lost.
func (s sample) divide() (titles int, hasHeader bool, err error) {
	first := slices.IndexFunc(s.records, s.startsRows)
	if first < 0 {
		first = slices.IndexFunc(s.records, record.hasValues)
	}
	if first == 0 || !s.isFullHeader(s.records[first-1]) {
		if numbered, err := s.isNumberedHeader(s.records[first]); numbered || err != nil {
			return first, true, err
		}
	}
	if header := s.findHeader(first); header >= 0 {
		return header, true, nil
	}
	if damaged := slices.IndexFunc(s.records[:first], s.mayBeDamagedRow); damaged >= 0 {
		return damaged, false, nil
	}
	if first > 0 {
		r := s.records[first-1]
		pair := r.filled() == 2 && r.lastLine+1 == s.records[first].line && !bytes.Contains(r.text, []byte(", "))
		if !r.comment && s.delimiter != ' ' && (pair || r.filled() > 2) {
			place := text.Place{Line: r.line, Column: min(r.width, s.width) + 1}
			err = place.Errorf("the header has %s, but the rows have %s; %s", units.Count(r.filled(), "name"), units.Count(s.width, "value"), titleRemedy)
		}
	}
	return first, false, err
}

// startsRows reports whether r is certainly a row, whatever follows it.
func (s sample) startsRows(r record) bool {
	if r.comment || r.width != s.width {
		return mayBeRow(r)
	}
	for j, k := range r.kinds {
		if k != number && s.numeric[j] {
			return mayBeRow(r) || r.count(number) > 1
		}
	}
	return r.hasValues()
}

// mayBeRow tells 1,2 from a title such as Samples,270 or 2024.
func mayBeRow(r record) bool { return !r.comment && r.kinds[0] == number && r.count(number) > 1 }

// mayBeDamagedRow reports whether a line that no header follows looks more like a row than like a title.
func (s sample) mayBeDamagedRow(r record) bool {
	if r.comment || s.width > 1 && r.width == 1 && spreadsheetError.Match(r.text) { // #WARNING! alone is no row of a wider table
		return false
	}
	for d := range delimiterNames {
		if other := (dialect{d, true}).records([]text.Line{{Text: r.text}}); len(other) == 1 && other[0].width == s.width && other[0].count(number) >= max(len(other[0].cells)-1, 1) {
			return true
		}
	}
	return r.hasValues() || s.holdsLabel(r) || r.kinds[0] == empty && r.count(word) == 0 ||
		r.kinds[0] == doubtful && (len(r.cells) > 1 || !isPhrase(r.cells[0]))
}

var nonLetter, dateAndWord = regexp.MustCompile(`\PL`), regexp.MustCompile(`^[^.]* .*\pL{4}`)

// isPhrase tells titles such as 2D map and 2024-01-15 results from 12 kg and 12345.678 metres.
func isPhrase(cell string) bool {
	mostlyLetters := 2*len(nonLetter.ReplaceAllString(cell, "")) >= len(cell)
	return Missing([]byte(cell)) == nil && (mostlyLetters && strings.Contains(cell, " ") || dateAndWord.MatchString(cell))
}

func (t *Table) note(format string, args ...any) {
	t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
}
