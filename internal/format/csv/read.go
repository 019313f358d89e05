package csv

import (
	"context"
	"errors"
	"fmt"

	"github.com/matmul/matmul/internal/format/loss"
	"github.com/matmul/matmul/internal/format/text"
	"github.com/matmul/matmul/internal/units"
)

const titleRemedy = `if this line holds no data, start it with "# "`

// MaxPart is the most values in a [Row] without a label.
const MaxPart = 8 << 10

// Row is a parsed line, or a part of a long one without a label. It is valid only during the call that gets it,
// but its label until the next merge.
type Row struct {
	// Index counts rows from 0, and Line counts lines from 1.
	Index, Line int
	// Values has an element for each column from From on, which lies beyond any index. That of the label means nothing.
	From   int
	Values []float64
	// Label is the text in the labels' column.
	Label []byte
}

// Sink takes one goroutine's rows.
type Sink struct {
	// Store is called at the same time as other sinks'.
	Store func(*Row) error
	// Merge is that of a [text.Worker].
	Merge func() error
}

// Read parses all rows, with text in column label, or [NoLabel].
func (t *Table) Read(ctx context.Context, label int, lost *loss.Tally, newSink func() Sink) error {
	var total decimalMark
	_, err := t.file.Scan(ctx, func() text.Worker {
		sink := newSink()
		p := &rowParser{table: t, label: label, lost: lost, store: sink.Store}
		return text.Worker{Take: p.take, Merge: func() error {
			err := total.add(p.mark)
			if p.mark = total; err != nil || sink.Merge == nil {
				return err
			}
			return sink.Merge()
		}}
	})
	if err != nil {
		return err
	}
	if total.mark == ',' {
		t.note("numbers have a decimal comma")
	}
	return total.check(t.delimiter)
}

// rowParser turns lines into its row, without allocating.
type rowParser struct {
	table *Table
	label int
	lost  *loss.Tally
	store func(*Row) error
	mark  decimalMark
	row   Row
}

func (p *rowParser) take(row int, line text.Line) (isRow bool, err error) {
	if !p.table.isRow(line) {
		return false, nil
	}
	p.row.Index, p.row.Line, p.row.From = row, line.Number, p.table.Skipped
	return true, p.parse(p.table.uncomment(line.Text))
}

func (p *rowParser) parse(rest []byte) (err error) {
	t, d, values := p.table, p.table.delimiter, p.row.Values[:0]
	for j := range t.Width {
		if len(values) == MaxPart && p.label == NoLabel {
			p.row.Values = values
			if err := p.store(&p.row); err != nil {
				return err
			}
			p.row.From, values = j, values[:0]
		}
		place := text.Place{Line: p.row.Line, Column: j + 1}
		if rest = d.skipPadding(rest); rest == nil || d == ' ' && len(rest) == 0 {
			return p.fail(place, fmt.Errorf("the row ends after %s, and the table has %d", units.Count(j, "column"), t.Width))
		}
		v, length, mark := text.Prefix(rest, d != ',')
		cell := rest[:length]
		switch isValue := j >= t.Skipped && j != p.label; {
		case isValue && length > 0 && length == len(rest):
			rest = nil
		case isValue && length > 0 && rest[length] == byte(d):
			rest = rest[length+1:]
		default:
			if cell, rest, err = d.cut(rest); err != nil {
				return p.fail(place, err)
			}
			if j == p.label {
				p.row.Label, values = cell, append(values, 0)
			}
			if !isValue {
				continue
			}
			if v, mark, err = parseValue(cell); err != nil {
				return p.fail(place, err)
			}
		}
		if values = append(values, v); mark == 0 || v == 0 {
			p.lost.Parsed(v, cell)
		}
		if mark != 0 && (mark != p.mark.mark || !p.mark.certain) {
			if err := p.mark.add(decimalMark{mark, place, cell, !couldBeGrouped(cell)}); err != nil {
				return err
			}
		}
	}
	for column := t.Width + 1; rest != nil; column++ { // only empty cells may follow
		var cell []byte
		if cell, rest, err = d.cut(rest); err == nil && len(cell) > 0 {
			err = fmt.Errorf("%.40q lies beyond the table's %s", cell, units.Count(t.Width, "column"))
		}
		if err != nil {
			return p.fail(text.Place{Line: p.row.Line, Column: column}, err)
		}
	}
	p.row.Values = values
	return p.store(&p.row)
}

func (p *rowParser) fail(place text.Place, err error) error {
	if j := place.Column - 1; p.label != NoLabel && errors.Is(err, errNotNumber) && j < len(p.table.numeric) && !p.table.numeric[j] {
		err = fmt.Errorf("%w; if this column has the labels, say so with -label %d", err, place.Column)
	} else if place.Line == p.table.mayBeTitle && !errors.Is(err, ErrMissing) && !errors.Is(err, text.ErrRange) {
		err = fmt.Errorf("%w; %s", err, titleRemedy)
	}
	return p.table.At(place, err)
}

// At puts a cell's place, and its column's name, before err.
func (t *Table) At(place text.Place, err error) error {
	if j := place.Column - 1; j < len(t.Names) && t.Names[j] != "" {
		return fmt.Errorf("%v (%.40q): %w", place, t.Names[j], err)
	}
	return place.Errorf("%w", err)
}
