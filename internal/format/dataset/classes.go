package dataset

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/matmul/matmul/internal/format/csv"
	"github.com/matmul/matmul/internal/format/text"
)

// class is a label's value, and where it first stands.
type class struct {
	text     string
	isNumber bool
	number   float64
	where    string
}

func newClass(word []byte, where string) class {
	v, _, err := csv.ParseNumber(word)
	return class{text.Word(word), err == nil, v, where}
}

// line is the place without its column.
func (c class) line() string {
	line, _, _ := strings.Cut(c.where, ",")
	return line
}

func (c class) is(other class) bool {
	if c.isNumber && other.isNumber && math.Abs(c.number) < 1<<53 { // larger integers may have been rounded to one
		return c.number == other.number
	}
	return c.text == other.text
}

func (c class) less(other class) bool {
	if c.isNumber && other.isNumber && c.number != other.number {
		return c.number < other.number
	}
	return c.text < other.text
}

// classes collects a file's two labels, in the order in which they appear, and fills Y.
type classes struct {
	set       *Set
	where     func(line int) string // the place of a line's label
	found     []class
	given     bool           // by a training set
	spellings map[string]int // indices in found
}

func newClasses(s, like *Set, where func(line int) string) *classes {
	c := &classes{set: s, where: where, given: like != nil, spellings: map[string]int{}}
	if c.given {
		c.found = []class{newClass([]byte(like.Classes[0]), ""), newClass([]byte(like.Classes[1]), "")}
	}
	return c
}

// label is a row's, as the file writes it.
type label struct {
	row, line int
	text      []byte
}

// store takes labels in the file's order, so that the first faulty one is reported.
func (c *classes) store(labels ...label) (err error) {
	for _, l := range labels {
		at, known := c.spellings[string(l.text)]
		if !known {
			next := newClass(l.text, c.where(l.line))
			if at, err = c.add(next); err != nil {
				return fmt.Errorf("%s: %w", next.where, err)
			}
			c.spellings[string(l.text)] = at
		}
		c.set.Y[l.row] = float32(at)
	}
	return nil
}

// add returns the index of a class in found.
func (c *classes) add(next class) (int, error) {
	at := slices.IndexFunc(c.found, next.is)
	if at < 0 && c.given { // Excel writes TRUE where pandas writes True
		at = slices.IndexFunc(c.found, func(known class) bool { return strings.EqualFold(known.text, next.text) })
	}
	switch missing := csv.Missing([]byte(next.text)); {
	case missing != nil:
		return 0, missing
	case math.IsNaN(next.number) || math.IsInf(next.number, 0):
		return 0, fmt.Errorf("a label must be finite, not %.40s", next.text)
	case at >= 0:
		return at, nil
	case c.given:
		return 0, fmt.Errorf("the label %.40q is neither of the training set's, %.40q and %.40q", next.text, c.found[0].text, c.found[1].text)
	case len(c.found) == 2:
		return 0, fmt.Errorf("%.40q is a third class, after %.40q (%s) and %.40q (%s), and there must be two%s",
			next.text, c.found[0].text, c.found[0].line(), c.found[1].text, c.found[1].line(), c.remedy())
	}
	c.found = append(c.found, next)
	return len(c.found) - 1, nil
}

func (c *classes) remedy() string {
	const elsewhere = "; if the labels are in another column, name it with -label"
	switch {
	case c.set.columns == nil:
		return ""
	case c.set.columns.headerUnseen:
		return elsewhere + "; a header must have a name that is no number"
	}
	return elsewhere
}

// finish makes the greater class 1.
func (c *classes) finish() error {
	if only := c.found[0]; len(c.found) == 1 {
		return fmt.Errorf("%s: every label is %.40q, so there is one class, and there must be two%s", only.where, only.text, c.remedy())
	}
	if !c.given && c.found[1].less(c.found[0]) {
		slices.Reverse(c.found)
		for i, y := range c.set.Y {
			c.set.Y[i] = 1 - y
		}
	}
	c.set.Classes = [2]string{c.found[0].text, c.found[1].text}
	return nil
}

// pending is one goroutine's labels, which wait for their turn to be stored.
type pending struct {
	classes *classes
	labels  []label
}

func (p *pending) add(row, line int, text []byte) {
	p.labels = append(p.labels, label{row, line, text})
}

func (p *pending) merge() error {
	labels := p.labels
	p.labels = labels[:0]
	return p.classes.store(labels...)
}
