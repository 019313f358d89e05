package matfile

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/filemap"
	"github.com/matmul/matmul/matrix"
)

const (
	// maxGap is the most bytes between two rows of a block that cost less to read than another call does.
	maxGap = 2 << 10
	// maxSpan is the most that is read at once for rows with such gaps.
	maxSpan = 256 << 10
)

// Array says where and how a file holds a matrix's elements, row after row, so that blocks of it can be read and written.
type Array struct {
	Rows, Cols int
	// Offset is that of the first element, and Size that of each, in bytes.
	Offset int64
	Size   int
	// Code is NumPy's for the elements' type, such as "f4", or the name of a type that NumPy lacks.
	Code      string
	BigEndian bool
	// Transposed says that the user knows the rows as columns.
	Transposed bool
	// Exponent is that of the power of two by which a [Decoder] divides the values. [File.Quantise] sets it.
	Exponent int
	// vector says that the user knows its one row or column as a 1-D array.
	vector bool
}

// BlockReader fills raw with a block's elements as they are stored, row after row.
type BlockReader func(b grid.Block, raw []byte) error

// Plain returns the array that the bytes of a [matrix.Dense] are.
func Plain(t matrix.Type, rows, cols int) Array {
	return Array{Rows: rows, Cols: cols, Size: t.Size(), Code: codeOf(dtype.Of(t)), BigEndian: hostBigEndian}
}

// Bytes returns the size of all the elements.
func (a Array) Bytes() int64 { return int64(a.Rows) * int64(a.Cols) * int64(a.Size) }

// Map returns all the elements as [filemap.Map] does, if they are those of a matrix of type t, and aligned for it.
// Otherwise, or if that fails, it returns nil. Reading may then still work, or says why not.
func (a Array) Map(file *os.File, t matrix.Type) (data []byte) {
	if a.Code == codeOf(dtype.Of(t)) && a.BigEndian == hostBigEndian && a.Offset%int64(a.Size) == 0 {
		data, _ = filemap.Map(file, a.Offset, int(a.Bytes()))
	}
	return data
}

// In returns the reader of any block of the array in a file.
func (a Array) In(file io.ReaderAt) BlockReader {
	return func(b grid.Block, raw []byte) error { return a.readBlock(file, b, raw) }
}

func (a Array) readBlock(file io.ReaderAt, b grid.Block, raw []byte) error {
	read := func(data []byte, offset int64) (int, error) {
		n, err := file.ReadAt(data, offset)
		if errors.Is(err, io.EOF) {
			err = errors.New("the file was cut short while it was in use; leave it alone until the run ends")
		}
		return n, err
	}
	width, stride := b.Cols.Len()*a.Size, a.Cols*a.Size
	if width == stride || stride-width > maxGap || stride > maxSpan/2 {
		return a.eachRun(b, raw, read)
	}
	height := min(maxSpan/stride, b.Rows.Len())
	buffer := make([]byte, height*stride)
	for top := b.Rows.From; top < b.Rows.To; top += height {
		span := buffer[:(min(height, b.Rows.To-top)-1)*stride+width]
		if _, err := read(span, a.offsetOf(top, b.Cols.From)); err != nil {
			return err
		}
		for at := 0; at < len(span); at += stride {
			raw = raw[copy(raw, span[at:at+width]):]
		}
	}
	return nil
}

// WriteBlock is the reverse of a [BlockReader]. It touches no other bytes.
func (a Array) WriteBlock(file io.WriterAt, b grid.Block, raw []byte) error {
	return a.eachRun(b, raw, file.WriteAt)
}

// eachRun calls move for each part of a block that has no gaps in the file.
func (a Array) eachRun(b grid.Block, raw []byte, move func(data []byte, offset int64) (int, error)) error {
	height := 1
	if b.Cols.Len() == a.Cols {
		height = b.Rows.Len()
	}
	size := height * b.Cols.Len() * a.Size
	for row := b.Rows.From; row < b.Rows.To; row, raw = row+height, raw[size:] {
		if _, err := move(raw[:size], a.offsetOf(row, b.Cols.From)); err != nil {
			return err
		}
	}
	return nil
}

func (a Array) offsetOf(row, col int) int64 { return a.Offset + int64((row*a.Cols+col)*a.Size) }

// claim is the header's size in words, for errors.
func (a Array) claim() string {
	b := grid.Whole(a.Rows, a.Cols).TransposedIf(a.Transposed)
	return fmt.Sprintf("the header claims %d×%d elements in %d bytes", b.Rows.Len(), b.Cols.Len(), a.Bytes())
}

// locate adds the position of the element with the given index in a block.
func (a Array) locate(b grid.Block, index int, err error) error {
	i, j := b.Rows.From+index/b.Cols.Len(), b.Cols.From+index%b.Cols.Len()
	if a.Transposed {
		i, j = j, i
	}
	return fmt.Errorf("row %d, column %d (counted from 1): %w", i+1, j+1, err)
}
