package text

import (
	"bytes"
	"fmt"
	"io"
	"runtime/debug"

	"github.com/matmul/matmul/internal/format/source"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/units"
)

// maxLine keeps a text without line ends from filling the memory.
const maxLine = 1 << 30

// blockSize stays in a core's cache. Tests lower it.
var blockSize = 256 << 10

// block is whole lines, which end in LF or CRLF.
type block struct {
	index  int
	line   int    // the number of the first line in data
	data   []byte // the lines that are left
	buffer []byte // the memory of data, which the next block may use again
}

// cutLine takes the first line out of data.
func (b *block) cutLine() Line {
	line, rest, _ := bytes.Cut(b.data, []byte{'\n'})
	b.line, b.data = b.line+1, rest
	return Line{b.line - 1, bytes.TrimSuffix(line, []byte{'\r'})}
}

// blockReader cuts a text at the same places each time.
type blockReader struct {
	from          io.Reader
	rest          []byte // the start of the next block
	blocks, lines int
	ended         bool
}

// next returns io.EOF at the end of the text.
func (r *blockReader) next(b *block) (err error) {
	data, end := b.buffer[:0], 0
	data = append(data, r.rest...)
	for end == 0 && !r.ended {
		if data, err = r.grow(data); err != nil {
			return err
		}
		n, err := io.ReadFull(r.from, data[len(data):][:blockSize])
		if r.ended = source.EndedEarly(err); err != nil && !r.ended {
			return err
		}
		start := max(len(data)-1, 0) // a CR that came last is still undecided
		data = data[:len(data)+n]
		endLinesAtCR(data[start:])
		if r.ended {
			end = len(data)
		} else if last := bytes.LastIndexByte(data[start:], '\n'); last >= 0 {
			end = start + last + 1
		}
	}
	if end == 0 {
		return io.EOF
	}
	*b = block{index: r.blocks, line: r.lines + 1, data: data[:end], buffer: data}
	r.rest = append(r.rest[:0], data[end:]...)
	r.blocks++
	r.lines += bytes.Count(b.data, []byte{'\n'})
	return nil
}

// grow makes room for blockSize more bytes. It takes large steps, since each leaves a copy behind, and untouched room costs nothing.
func (r *blockReader) grow(data []byte) ([]byte, error) {
	const factor, large = 8, 32 << 20
	need := len(data) + blockSize
	if need <= cap(data) {
		return data, nil
	}
	size, reason := min(factor*len(data)+2*blockSize, maxLine+blockSize), "which is the limit"
	if size >= large {
		debug.FreeOSMemory() // an earlier pass has left a line as long
		if free, total := mem.Usage(); total > 0 && free/2 < int64(size) {
			size, reason = int(free/2), "and too little memory is free for more"
		}
	}
	if size < need {
		return nil, fmt.Errorf("line %d is longer than %s, %s; save the data as .npy", r.lines+1, units.Bytes(float64(len(data))), reason)
	}
	return append(make([]byte, 0, size), data...), nil
}

// endLinesAtCR turns into LF each CR that something other than LF follows.
func endLinesAtCR(data []byte) {
	for {
		at := bytes.IndexByte(data, '\r')
		if at < 0 || at == len(data)-1 {
			return
		}
		if data[at+1] != '\n' {
			data[at] = '\n'
		}
		data = data[at+1:]
	}
}
