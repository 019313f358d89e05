// Package csv reads CSV and TSV files of numbers as people save them. It
// notes whatever it assumes, and refuses what is ambiguous.
package csv

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"
	"unicode"

	"github.com/matmul/matmul/internal/format/loss"
	"github.com/matmul/matmul/internal/format/text"
	"github.com/matmul/matmul/internal/units"
)

// NoLabel is the label column of a table that has only numbers.
const NoLabel = -1

// MaxNamed is the most columns in a table with a header or with labels, where each takes memory.
const MaxNamed = 10_000_000

// maxChecked is the longest line that Open parses.
const maxChecked = 1 << 20

// Table is a text whose layout is known and whose rows have been counted.
type Table struct {
	// Rows and Width count the rows, and the cells in each.
	Rows, Width int
	// Skipped is how many columns on the left are an index, and hold no data.
	Skipped int
	// Names has a name for each column. It is nil without a header.
	Names []string
	// TopLine is the line of the header, or else of the first row.
	TopLine int
	// Notes says what was assumed. [Table.Read] may add to it.
	Notes []string

	dialect
	numeric    []bool // as in a sample
	firstLine  int    // the first line that may be a row
	mayBeTitle int    // the first row's line, if it doesn't look like the others
	file       *text.Text
}

// LabelFinder returns the index of the labels' column, supposing that the given cells are the header.
type LabelFinder func(cells []string) int

// Open finds the layout of a file and counts its rows. labelIn is nil if all columns are numbers.
func Open(ctx context.Context, file *text.Text, labelIn LabelFinder) (*Table, error) {
	t := &Table{file: file}
	if err := t.findLayout(file.Head, labelIn); err != nil {
		return nil, err
	}
	// A fault in a small matrix is to be reported as such, and not as a wrong size.
	check := rowParser{table: t, label: NoLabel, lost: new(loss.Tally), store: func(*Row) error { return nil }}
	for _, line := range file.Head {
		if labelIn != nil || len(line.Text) > maxChecked {
			break
		}
		if _, err := check.take(0, line); err != nil {
			return nil, err
		}
	}
	return t, t.countRows(ctx)
}

func (t *Table) countRows(ctx context.Context) (err error) {
	var bare, comments atomic.Int64
	count := text.Worker{Take: func(_ int, line text.Line) (bool, error) {
		switch {
		case t.isRow(line):
			return true, nil
		case line.Number < t.firstLine:
		case t.isComment(line.Text):
			comments.Add(1)
		case t.delimiter != ' ' && bytes.IndexByte(line.Text, byte(t.delimiter)) >= 0:
			bare.Add(1)
		}
		return false, nil
	}}
	t.Rows, err = t.file.Scan(ctx, func() text.Worker { return count })
	if bare.Load() > 0 {
		t.note("skipped %s of empty cells", units.Count(int(bare.Load()), "row"))
	}
	if comments.Load() > 0 {
		t.note("skipped %s among the rows", units.Count(int(comments.Load()), "comment"))
	}
	if err == nil && t.Rows == 0 {
		return errors.New("there are no rows below the header")
	}
	return err
}

func (t *Table) isRow(line text.Line) bool {
	isFiller := func(c rune) bool { return c == rune(t.delimiter) || unicode.IsSpace(c) }
	return line.Number >= t.firstLine && len(bytes.TrimLeftFunc(line.Text, isFiller)) > 0 && !t.isComment(line.Text)
}
