package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/matmul/matmul/internal/intmath"
)

const (
	// MaxInText is how many ranks or faults fit a screen.
	MaxInText = 8

	screenWidth = 80
	labelWidth  = 11
)

// WriteText writes the document for a terminal.
func (d *Document) WriteText(w io.Writer) error {
	var s screen
	for _, b := range d.text {
		switch {
		case b.Facts != nil:
			s.fact(b.Facts[0].Label, b.Facts[0].Text)
		case b.Table != nil && b.Table.square:
			s.square(*b.Table)
		case b.Table != nil:
			s.table(b.Table.TextColumns, b.Table.cells())
		case b.verdictLabel != "":
			s.verdict(b.verdictLabel, d.Verdict, d.Verbose)
		case b.notes:
			for _, note := range d.Notes {
				s.fact("note", note)
			}
		default:
			fmt.Fprintln(&s)
		}
	}
	_, err := io.WriteString(w, s.String())
	return err
}

type screen struct{ strings.Builder }

func (s *screen) verdict(label string, v Verdict, verbose bool) {
	s.fact(label, v.String())
	faults := slices.DeleteFunc(slices.Clone(v.Faults), func(f Fault) bool { return f.Line == "" })
	for at, fault := range faults {
		if at == cmp.Or(v.MaxFaults, MaxInText) && !verbose {
			s.fact("", fmt.Sprintf("and %d more; -v lists all", len(faults)-at))
			break
		}
		s.fact(fault.Label, fault.Line)
	}
}

// fact writes a label and a text that wraps beside it.
func (s *screen) fact(label, text string) {
	line := fmt.Sprintf("%-*s", labelWidth-1, label)
	for word := range strings.SplitSeq(Plain(text), " ") {
		if width := utf8.RuneCountInString(line); width >= labelWidth && width+1+utf8.RuneCountInString(word) > screenWidth {
			fmt.Fprintln(s, line)
			line = strings.Repeat(" ", labelWidth-1)
		}
		line += " " + word
	}
	fmt.Fprintln(s, line)
}

// table writes rows after a blank line. The first textColumns are flush left, the others flush right.
func (s *screen) table(textColumns int, rows [][]string) {
	widths := make([]int, len(rows[0]))
	widths[0] = labelWidth - 2
	for _, row := range rows {
		for column, cell := range row {
			widths[column] = max(widths[column], utf8.RuneCountInString(cell))
		}
	}
	fmt.Fprintln(s)
	for _, row := range rows {
		var line strings.Builder
		for column, cell := range row {
			if column < textColumns {
				fmt.Fprintf(&line, "%-*s  ", widths[column], cell)
			} else {
				fmt.Fprintf(&line, "%*s  ", widths[column]+1, cell)
			}
		}
		fmt.Fprintln(s, strings.TrimRight(line.String(), " "))
	}
}

// square writes a table in as many groups of equally wide columns as the screen needs.
func (s *screen) square(t Table) {
	const gap = 3
	rows, size := t.cells(), len(t.Rows)
	widest := len(strconv.Itoa(size))
	for _, row := range rows {
		for _, cell := range row[1:] {
			widest = max(widest, utf8.RuneCountInString(cell))
		}
	}
	maxColumns := max((screenWidth-labelWidth+2)/(widest+gap), 1)
	groups := intmath.CeilDiv(size, maxColumns)
	for first, each := 1, intmath.CeilDiv(size, groups); first <= size; first += each {
		group := make([][]string, len(rows))
		for at, row := range rows {
			group[at] = []string{row[0]}
			for _, cell := range row[first:min(first+each, size+1)] {
				group[at] = append(group[at], fmt.Sprintf("%*s", widest, cell))
			}
		}
		s.table(1, group)
	}
}

// cells returns the head and the rows, safe to print.
func (t Table) cells() (rows [][]string) {
	for _, row := range slices.Concat([][]string{t.Head}, t.Rows) {
		plain := make([]string, len(row))
		for column, cell := range row {
			plain[column] = Plain(cell)
		}
		rows = append(rows, plain)
	}
	return rows
}
