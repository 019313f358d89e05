package matfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/format/source"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/matrix"
)

const (
	// chunkSize is how many elements are moved at a time.
	chunkSize = 64 << 10
	// panelSize is that for elements that are transposed, which is fast only for many columns together.
	panelSize = 1 << 20
)

// newArray completes stored, which gives the offset and the elements' type, with a shape in NumPy's terms.
func newArray(stored Array, shape []int, fortran bool) (Array, error) {
	switch len(shape) {
	case 0:
		return stored, errors.New("the array has 0 dimensions; a matrix has 2, and a vector 1")
	case 1:
		stored.Rows, stored.Cols, stored.vector = shape[0], 1, true
	case 2:
		stored.Rows, stored.Cols = shape[0], shape[1]
	default:
		return stored, fmt.Errorf("the array has %d dimensions; a matrix has 2, and a vector 1, but its shape is %s", len(shape), shapeText(shape))
	}
	err := checkSize(stored.Rows, stored.Cols)
	stored.Size = storedTypes[stored.Code].size
	if fortran && !stored.vector {
		stored.Rows, stored.Cols, stored.Transposed = stored.Cols, stored.Rows, true
	}
	return stored, err
}

// newArrayFile returns the file of an array whose elements content gives in order. The other arguments are File's fields.
func newArrayFile(a Array, content io.Reader, verify func() error, direct bool) *File {
	f := &File{Rows: a.Rows, Cols: a.Cols, Type: matrix.F64, Vector: a.vector, Transposed: a.Transposed, array: a, verify: verify, direct: direct}
	for _, t := range dtype.Operands[matrix.Type]() {
		if codeOf(dtype.Of(t)) == a.Code {
			f.Type = t
		}
	}
	f.fill = f.fillFromArray
	var held int64
	f.next = func(_ grid.Block, raw []byte) error {
		n, err := io.ReadFull(content, raw)
		if held += int64(n); source.EndedEarly(err) {
			return source.CutShort(a.claim(), held)
		}
		return err
	}
	if storedTypes[a.Code].decode == nil {
		f.narrowLongDoubles()
	}
	return f
}

// fillFromArray is the fill of a file that has an array.
func (f *File) fillFromArray(ctx context.Context, data []byte, t matrix.Type) error {
	a, d, size := f.array, NewDecoder(t, &f.Lost), t.Size()
	if a.Transposed == f.Transposed {
		return f.readAll(ctx, chunkSize, func(b grid.Block) error {
			return d.Decode(data[(b.Rows.From*f.Cols+b.Cols.From)*size:][:b.Len()*size], a, b, f.next)
		})
	}
	var panel []byte
	return f.readAll(ctx, panelSize, func(b grid.Block) error {
		err := d.Decode(resize(&panel, b.Len()*size), a, b, f.next)
		transposes[size](data[(b.Cols.From*f.Cols+b.Rows.From)*size:], f.Cols, panel, b.Cols.Len(), b.Rows.Len())
		return err
	})
}

// readAll has read take the array's blocks in order, and then verifies the file.
func (f *File) readAll(ctx context.Context, limit int, read func(b grid.Block) error) error {
	for _, b := range grid.Whole(f.array.Rows, f.array.Cols).Chunks(limit) {
		if err := cmp.Or(read(b), ctx.Err()); err != nil {
			return err
		}
	}
	return f.verify()
}
