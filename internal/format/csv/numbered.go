package csv

import (
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/matmul/matmul/internal/format/text"
)

// below returns the rows after r, or none if r isn't as wide as they are.
func (s sample) below(r record) []record {
	return slices.DeleteFunc(slices.Clone(s.rows), func(row record) bool { return row.line <= r.line || r.width != s.width })
}

// isNumberedHeader recognises numbers after an index's empty name, and 0,1,2, which pandas
// writes for columns without names, but which is also the first row of many a matrix.
func (s sample) isNumberedHeader(r record) (bool, error) {
	below, names, label, labelled := s.below(r), r.cells, 0, s.labelIn != nil
	if labelled {
		// Labels that were joined to such columns are named by a word, or by a second 0.
		label = s.labelIn(names)
		others := slices.Delete(slices.Clone(names), label, label+1)
		if r.kinds[label] == word || names[label] == "0" && len(others) > 2 && slices.Contains(others, "0") {
			names = others
		}
	}
	fractions := slices.ContainsFunc(below, func(row record) bool { return slices.ContainsFunc(row.cells, hasMark) })
	switch index := column(below, 0); {
	case len(below) == 0:
	case r.kinds[0] == empty:
		isIndex := distinct(index) == len(index) && !holdsData(below)
		return isIndex && (countsFrom(0, names[1:]) || len(index) > 1 && countsFrom(0, index) || !s.numeric[0] && year.MatchString(r.cells[1])), nil
	case !countsFrom(0, names):
	case labelled && r.width > 2 && !s.holdsLabel(r) && (distinct(column(below, label)) > 1 || r.kinds[label] == word && s.numeric[label]):
		return true, nil // read as a row, it would add a third class, or a word to labels that are numbers
	case r.count(word) == 0 && (r.width > 2 && (labelled || fractions) || labelled && fractions):
		return false, text.Place{Line: r.line, Column: 1}.Errorf(
			`%.20q may be a row, or the column numbers that pandas writes; if it is no row, start it with "# ", or else write its 0 as 0.0`, r.text)
	}
	return false, nil
}

func countsFrom(first int, cells []string) bool {
	for at, cell := range cells[:min(len(cells), maxSampled-2)] { // a very wide record lacks the cells before its last
		if cell != strconv.Itoa(first+at) {
			return false
		}
	}
	return len(cells) > 0
}

var whole, year = regexp.MustCompile(`^\d+$`), regexp.MustCompile(`^(19|20)\d\d$`)

// mayBeNames reports whether the first row's numbers are unlike those below: it alone rises evenly,
// or it has different whole numbers above fractions, or years above other numbers.
func (s sample) mayBeNames(r record) bool {
	const enough = 3
	below := s.below(r)
	if len(below) > 0 && (countsFrom(0, r.cells) || risesEvenly(r) && !risesEvenly(below[0]) && (len(below) >= enough || s.labelIn != nil)) {
		return true
	}
	if len(below) < enough {
		return false
	}
	unlike := 0
	for j, cell := range r.cells {
		if !whole.MatchString(cell) {
			return false
		}
		isYear := year.MatchString(cell)
		if !slices.ContainsFunc(below, func(row record) bool { return !hasMark(row.cells[j]) && (!isYear || year.MatchString(row.cells[j])) }) {
			unlike++
		}
	}
	return 2*unlike >= len(r.cells) && 2*distinct(r.cells) > len(r.cells)
}

// risesEvenly reports whether r is like 1,2,3 or 400.5,401,401.5.
func risesEvenly(r record) bool {
	at := func(j int) float64 {
		v, _, _ := ParseNumber([]byte(r.cells[j]))
		return v
	}
	even := len(r.cells) > 2 && at(1) > at(0)
	for j := 2; even && j < min(len(r.cells), maxSampled-1); j++ {
		even = math.Abs((at(j)-at(j-1))/(at(1)-at(0))-1) < 1e-6
	}
	return even
}
