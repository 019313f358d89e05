// Package text reads the lines of a large text on all cores, in two passes:
// one to find the rows, and one to parse each straight into its place.
package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/matmul/matmul/internal/format/source"
)

// The head ends with whichever limit comes first, but has at least minHeadLines. Comments and rows of empty cells count only against maxHeadLines.
const headLines, headBytes, minHeadLines, maxHeadLines = 1000, 1 << 20, 4, 100_000

// Line is one without its end. Its number counts from 1.
type Line struct {
	Number int
	Text   []byte
}

// Place is where a value stands. Both numbers count from 1, and a column is a cell or a word.
type Place struct{ Line, Column int }

func (p Place) String() string { return fmt.Sprintf("line %d, column %d", p.Line, p.Column) }

// Errorf is fmt.Errorf with the place in front.
func (p Place) Errorf(format string, args ...any) error {
	return fmt.Errorf("%v: %w", p, fmt.Errorf(format, args...))
}

// Text is UTF-8 or UTF-16 whose lines end in LF, CRLF or CR.
type Text struct {
	// Head is the first lines that aren't blank, from which to tell the layout. [Text.Scan] drops it.
	Head []Line

	src      *source.Source
	surveyed []surveyed // nil until a pass has been made
}

// Open reads the head of src, of which nothing may have been read.
func Open(src *source.Source) (*Text, error) {
	if err := checkText(src); err != nil {
		return nil, err
	}
	t := &Text{src: src}
	lines, counted, size := t.Lines(), 0, 0
	for counted < headLines && len(t.Head) < maxHeadLines && (size < headBytes || counted < minHeadLines) && lines.Next() {
		if start := bytes.TrimLeft(lines.Text, " \t,;|"); len(start) > 0 && start[0] != '#' {
			counted, size = counted+1, size+len(lines.Text)
		}
		t.Head = append(t.Head, lines.Keep())
	}
	if len(t.Head) == maxHeadLines && counted == 0 {
		return nil, fmt.Errorf("the data must start within %d lines, blank ones aside; remove the comments above it", maxHeadLines)
	}
	return t, lines.Err
}

// Lines reads the lines that aren't blank, one after another. Each is valid until the next.
type Lines struct {
	Line
	// Err is why Next has returned false, or nil at the end of the text.
	Err error

	blocks blockReader
	block  block
}

// Lines starts at the first line.
func (t *Text) Lines() *Lines {
	content, err := t.src.Replay()
	return &Lines{blocks: blockReader{from: decode(content, t.src.Head)}, Err: err}
}

// Stream is [Text.Lines] for a text that is read only once, so that a pipe needn't be copied.
func Stream(src *source.Source) *Lines {
	return &Lines{blocks: blockReader{from: decode(src, src.Head)}}
}

// Next moves on, and reports whether there is a line.
func (l *Lines) Next() bool {
	for l.Err == nil {
		if len(l.block.data) == 0 {
			l.Err = l.blocks.next(&l.block)
		} else if l.Line = l.block.cutLine(); len(bytes.TrimSpace(l.Text)) > 0 {
			return true
		}
	}
	if errors.Is(l.Err, io.EOF) {
		l.Err = nil
	}
	return false
}

// Keep returns the line so that it stays valid. A long one isn't copied.
func (l *Lines) Keep() Line {
	if len(l.Text) < blockSize {
		return Line{l.Number, bytes.Clone(l.Text)}
	}
	l.block.buffer = nil
	return l.Line
}
