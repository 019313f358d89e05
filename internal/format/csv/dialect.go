package csv

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/matmul/matmul/internal/format/text"
)

// sample is the head of a text, split in one dialect.
type sample struct {
	dialect
	records []record
	width   int      // of most rows
	rows    []record // those of that width that have values
	numeric []bool   // whether at least half of each column's cells are numbers
	score   int      // how many characters of the rows are in numbers
	labelIn LabelFinder
}

// sniff finds the delimiter that leaves the most in numbers, unless Excel's sep= line names one.
func sniff(head []text.Line, hashWords bool) sample {
	if named := sepLine.FindSubmatch(head[0].Text); named != nil {
		return newSample(dialect{delimiter(named[1][0]), hashWords}, head[1:])
	}
	best := newSample(dialect{',', hashWords}, head)
	for _, d := range []delimiter{'\t', ';', '|', ' '} {
		if linesWith(d.characters(), head) == 0 {
			continue
		}
		s := newSample(dialect{d, hashWords}, head)
		better := s.width > 1 && s.score > best.score
		// Where most lines have another delimiter than the comma, spaces lie within cells, as in 1 234,5.
		if d == ' ' && best.delimiter != ',' && 2*linesWith(best.characters(), head) > len(best.records) {
			better = best.delimiter == '\t' && s.isAligned(best)
		}
		if better {
			best = s
		}
	}
	return best
}

var sepLine = regexp.MustCompile(`(?i)^"?sep="?([,\t;| ])`)

func linesWith(characters string, lines []text.Line) (count int) {
	for _, line := range lines {
		if bytes.ContainsAny(line.Text, characters) {
			count++
		}
	}
	return count
}

// isAligned reports whether tabs are mere white space. It must not swallow the empty cells of a TSV file, so they
// have to give even rows, and a header to match, where single tabs don't.
func (s sample) isAligned(tabs sample) bool {
	lines := slices.DeleteFunc(slices.Clone(s.records), func(r record) bool { return r.comment })
	lines = lines[max(slices.IndexFunc(lines, record.hasValues)-1, 0):]
	if slices.ContainsFunc(lines, func(r record) bool { return r.width != s.width }) {
		return false
	}
	sameTabs, sameGaps, gaps, mixed := true, true, false, false
	lines = slices.DeleteFunc(slices.Clone(tabs.records), func(r record) bool {
		return r.comment || !r.hasValues() && !slices.ContainsFunc(r.cells, isSeveralNumbers)
	})
	for _, r := range lines {
		mixed = mixed || slices.ContainsFunc(r.cells, isSeveralNumbers)
		sameTabs = sameTabs && bytes.Count(r.text, []byte("\t")) == bytes.Count(lines[0].text, []byte("\t"))
		sameGaps = sameGaps && slices.EqualFunc(r.kinds, lines[0].kinds, func(a, b kind) bool { return (a == empty) == (b == empty) })
		gaps = gaps || r.count(empty) > 0
	}
	return gaps && (sameGaps || !sameTabs) || !gaps && mixed
}

// inThousands matches one number with spaces in it, such as 1 234,5.
var inThousands = regexp.MustCompile(`^[-+]?\d{1,3}( \d{3})+([.,]\d+)?$`)

func isSeveralNumbers(cell string) bool {
	words := strings.Fields(cell)
	return len(words) > 1 && !inThousands.MatchString(cell) && !slices.ContainsFunc(words, func(word string) bool { return kindOf([]byte(word)) != number })
}

func newSample(d dialect, head []text.Line) sample {
	s := sample{dialect: d, records: d.records(head)}
	// Rows vote on the width, and a line of names breaks a tie.
	votes := map[int]int{}
	for _, r := range s.records {
		if r.hasValues() {
			votes[r.width] += 2
		} else if !r.comment {
			votes[r.width] |= 1
		}
	}
	for width, count := range votes {
		if count > 1 && (count > votes[s.width] || count == votes[s.width] && width > s.width) {
			s.width = width
		}
	}
	s.rows = slices.DeleteFunc(slices.Clone(s.records), func(r record) bool { return !r.hasValues() || r.width != s.width })
	for j := range min(s.width, maxSampled) {
		count := 0
		for _, r := range s.rows {
			// Commas don't score, so that "1, 2" and "1 ,2" aren't split at the space.
			if cell := r.cells[j]; r.kinds[j] == number && !strings.HasSuffix(cell, ",") {
				count, s.score = count+1, s.score+len(cell)-strings.Count(cell, ",")
			}
		}
		s.numeric = append(s.numeric, 2*count >= len(s.rows))
	}
	return s
}
