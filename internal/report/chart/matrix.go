package chart

import (
	"fmt"
	"html/template"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/matmul/matmul/internal/intmath"
)

// Matrix is a square chart of a value for pairs, such as the bandwidth from one rank to another.
// One that is too large is drawn in blocks, each of which has the lowest of its values.
type Matrix struct {
	// Size is the number of rows, and of columns. Both count from 0.
	Size int
	// Rows and Columns say what those are, and Unit what the values are in.
	Rows, Columns, Unit string
	// Names, unless nil, has one for each row, which is shown beside its number.
	Names []string
	// Cells may leave pairs out.
	Cells []Cell
	// HighIsWorse has a block show its highest value.
	HighIsWorse bool
	// Alarm is what the legend calls the cells that are Bad.
	Alarm string
}

// Cell is the value of a pair. If that is NaN or negative, the cell stays blank.
type Cell struct {
	Row, Column int
	Value       float64
	// Bad marks the cell with a frame and a cross.
	Bad bool
}

type matrixView struct {
	Matrix
	// Side is the number of blocks across, and Block the rows in each.
	Side, Block int
	Ticks       []tick
	// RowTicks are the Ticks with the rows' names, which take NameWidth more characters.
	RowTicks  []tick
	NameWidth int
	Shades    [shades]shadeView
	Texts     []cellView
	Marks     string
	// Crowded says that the numbers don't fit a narrow screen.
	Crowded bool
}

type shadeView struct{ Path, UpTo string }

type cellView struct {
	X, Y  percent
	Shade int
	Text  string
}

const shades = 5

// HTML draws the chart.
func (m Matrix) HTML() (template.HTML, error) {
	if m.Size < 1 || len(m.Cells) == 0 {
		return render("nothing", 0)
	}
	const maxBlocks, maxNumbered = 64, 16
	view := matrixView{Matrix: m, Block: intmath.CeilDiv(m.Size, maxBlocks), Crowded: m.Size > maxNumbered/2}
	view.Side = intmath.CeilDiv(m.Size, view.Block)
	centre := func(block int) percent { return percent(100 * (float64(block) + 0.5) / float64(view.Side)) }
	for block, stride := 0, intmath.CeilDiv(view.Side, maxNumbered); block < view.Side; block += stride {
		t := tick{centre(block), strconv.Itoa(block * view.Block), view.Crowded && len(view.Ticks)%2 == 1}
		view.Ticks = append(view.Ticks, t)
		if m.Names != nil {
			name := shortName(m.Names[block*view.Block])
			t.Label, view.NameWidth = name+" · "+t.Label, max(view.NameWidth, utf8.RuneCountInString(name)+2)
		}
		view.RowTicks = append(view.RowTicks, t)
	}

	blocks, highest := m.worstOfBlocks(view.Block, view.Side)
	var (
		paths [shades]strings.Builder
		marks strings.Builder
	)
	for at, b := range blocks {
		row, column, numbered := at/view.Side, at%view.Side, m.Size <= maxNumbered
		text := cellView{X: centre(column), Y: centre(row)}
		if b.Value >= 0 {
			text.Shade, text.Text = min(int(shades*(b.Value/highest)), shades-1), brief(b.Value)
			fmt.Fprintf(&paths[text.Shade], "M%d %dh1v1h-1z", column, row)
		}
		switch {
		case b.Bad && numbered:
			fmt.Fprintf(&marks, "M%d %dh1v1h-1z", column, row)
			text.Text = "✕" + text.Text
		case b.Bad:
			fmt.Fprintf(&marks, "M%d %dl1 1m0-1l-1 1", column, row)
		}
		if numbered && text.Text != "" {
			view.Texts = append(view.Texts, text)
		}
	}
	for shade := range view.Shades {
		view.Shades[shade] = shadeView{paths[shade].String(), brief(highest * float64(shade+1) / shades)}
	}
	view.Marks = marks.String()
	return render("matrix", view)
}

// shortName cuts the middle out of a long name, since hosts' names differ at either end.
func shortName(name string) string {
	const kept = 8
	if letters := []rune(name); len(letters) > 2*kept+1 {
		return string(letters[:kept]) + "…" + string(letters[len(letters)-kept:])
	}
	return name
}

// worstOfBlocks returns the blocks row by row, with NaN for those without a value, and a positive bound on the values.
func (m Matrix) worstOfBlocks(block, side int) (blocks []Cell, highest float64) {
	blocks = make([]Cell, side*side)
	for at := range blocks {
		blocks[at].Value = math.NaN()
	}
	for _, cell := range m.Cells {
		b := &blocks[cell.Row/block*side+cell.Column/block]
		b.Bad = b.Bad || cell.Bad
		if !drawable(cell.Value) || cell.Value < 0 {
			continue
		}
		if math.IsNaN(b.Value) || cell.Value > b.Value == m.HighIsWorse {
			b.Value = cell.Value
		}
	}
	for _, b := range blocks {
		if b.Value > highest {
			highest = b.Value
		}
	}
	if highest == 0 {
		highest = 1
	}
	return blocks, highest
}

// brief writes a value in the four characters or so that a cell has room for.
func brief(v float64) string {
	digits := 3
	if v < 1 {
		digits = 2
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', digits, 64), 64) // it was just written
	return number(rounded)
}
