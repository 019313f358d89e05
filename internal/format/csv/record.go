package csv

import (
	"bytes"
	"errors"
	"slices"

	"github.com/matmul/matmul/internal/format/text"
)

const (
	// maxNameLines is how many lines a quoted name or title may span.
	maxNameLines = 8
	// maxSampled is how many cells of a line tell the layout.
	maxSampled = 1 << 16
)

// kind is what a cell looks like.
type kind uint8

const (
	empty    kind = iota
	number        // also Inf, NaN, true and false
	doubtful      // NA or 12kg: a damaged value, or a name among better ones
	word
)

// record is a non-blank line of the head, joined with the following lines if a quoted cell spans them.
type record struct {
	line, lastLine int
	text           []byte
	comment        bool
	width          int      // without the empty cells at the end
	cells          []string // all of those, or else the first of them and the last
	kinds          []kind
}

func (r record) count(k kind) (n int) {
	for _, its := range r.kinds {
		if its == k {
			n++
		}
	}
	return n
}

func (r record) filled() int { return len(r.cells) - r.count(empty) }

// hasValues reports whether r could be a row.
func (r record) hasValues() bool { return !r.comment && slices.Contains(r.kinds, number) }

// records splits lines.
func (d dialect) records(lines []text.Line) (all []record) {
	for at := 0; at < len(lines); at++ {
		r := record{line: lines[at].Number, text: d.uncomment(lines[at].Text), comment: d.isComment(lines[at].Text)}
		if start := d.skipPadding(r.text); isSpacedHash(start) {
			r.text = bytes.TrimLeft(start, "# ")
		}
		err := r.split(d.delimiter, r.text)
		joined := r.text
		for last := at + 1; errors.Is(err, errOpenQuote) && !r.comment && last < min(len(lines), at+maxNameLines); last++ {
			joined = slices.Concat(joined, []byte(" "), lines[last].Text)
			if err = r.split(d.delimiter, joined); err == nil {
				r.text, at = joined, last
			}
		}
		if err != nil { // a stray quote must not hide the row's numbers
			_ = r.split(d.delimiter, bytes.ReplaceAll(r.text, []byte(`"`), []byte("'")))
		}
		if r.lastLine = lines[at].Number; r.width > 0 {
			all = append(all, r)
		}
	}
	return all
}

// split sets the width, the cells and their kinds.
func (r *record) split(d delimiter, line []byte) (err error) {
	var cells [][]byte
	r.width, r.cells, r.kinds = 0, nil, nil
	for count, rest := 1, line; rest != nil; count++ {
		var cell []byte
		if cell, rest, err = d.cut(rest); err != nil {
			return err
		}
		if count <= maxSampled {
			cells = append(cells, cell)
		}
		// In a single column, pandas writes a missing value as "".
		if len(cell) > 0 || count == 1 && rest == nil && bytes.ContainsRune(line, '"') {
			r.width, cells[len(cells)-1] = count, cell
		}
	}
	for _, cell := range cells[:min(r.width, maxSampled)] {
		// Under the wrong delimiter, one cell is the whole line.
		cell = cell[:min(len(cell), maxNumber+1)]
		r.cells, r.kinds = append(r.cells, text.Word(cell)), append(r.kinds, kindOf(cell))
	}
	return nil
}

func kindOf(cell []byte) kind {
	if len(cell) == 0 {
		return empty
	}
	if _, _, err := parseValue(cell); err == nil || errors.Is(err, text.ErrRange) {
		return number
	}
	_, length, _ := text.Prefix(bytes.TrimLeft(cell, "'($€£<>~"), false)
	if length > 0 || missingNumber(cell) != nil || len(bytes.Trim(cell, "-.")) == 0 {
		return doubtful
	}
	return word
}
