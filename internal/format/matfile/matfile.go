// Package matfile reads and writes matrices in NumPy's .npy format, in safetensors, in Matrix
// Market's and as CSV or TSV, plain or gzipped. It also reads .npz and bzip2.
package matfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"sync"

	"github.com/matmul/matmul/internal/format/loss"
	"github.com/matmul/matmul/internal/format/scratch"
	"github.com/matmul/matmul/internal/format/source"
	"github.com/matmul/matmul/matrix"
)

// File is a matrix file whose header has been read.
type File struct {
	// Rows and Cols are the matrix's size. Their product fits an int.
	Rows, Cols int
	// Type is the stored type if an operand can have that, and otherwise F64, as it is for all integers in a .npy file.
	Type matrix.Type
	// Vector says that the file is a 1-D array, which is presented as a column.
	Vector bool
	// Transposed says that an array in Fortran order is presented as its transpose, which lies row after row.
	// Errors still give rows and columns as NumPy does.
	Transposed bool
	// Notes says what was assumed about a CSV file. It is complete after [File.Read].
	Notes []string
	// Lost counts what reading has lost to rounding.
	Lost loss.Tally
	// Others counts the other arrays in a .npz or .safetensors file.
	Others int

	path string
	src  *source.Source
	read bool

	// fill puts all the elements in data, which holds zeros, as a matrix of type t. terms is how many values it must add up.
	fill  func(ctx context.Context, data []byte, t matrix.Type) error
	terms int

	// A format that has its elements in order has an array. next gives its blocks one after another, and verify then
	// reads on to the checksum, if there is one. direct says that the array lies in the opened file itself.
	array  Array
	next   BlockReader
	verify func() error
	direct bool

	// space is nil unless [File.Blocks] has made a copy.
	space    *scratch.Space
	spooling sync.Once
	spoolErr error
}

// minMapped is the size of the smallest array that is mapped. A smaller one costs
// little to copy, and a copy can be pinned and is safe from writers. Tests lower it.
var minMapped int64 = 64 << 20

// Open reads the header of a file or pipe, whose format it tells from the
// content, or counts the rows of a CSV file. It allocates nothing large, so the
// caller can refuse a size first. The address is as for [ParseAddress]. If ctx ends, so does Open, with the cause.
func Open(ctx context.Context, address string) (*File, error) {
	at := ParseAddress(address)
	src, err := source.Open(ctx, at.Path)
	if err != nil {
		return nil, failure(ctx, at.Path, err)
	}
	defer context.AfterFunc(ctx, src.Interrupt)()
	f, err := readHeader(ctx, src, at)
	if err != nil {
		_ = src.Close()
		return nil, failure(ctx, address, err)
	}
	f.path, f.src = address, src
	return f, nil
}

// Load is [File.Read] for a caller that has the file's source, and so names the file and watches ctx. It never maps.
func (f *File) Load(ctx context.Context, t matrix.Type) (m *matrix.Dense, err error) {
	if m, err = matrix.New(t, f.Rows, f.Cols); err == nil {
		err = f.fill(ctx, m.Bytes(), t)
	}
	return m, err
}

// AsRow presents a [File.Vector] as a row. It leaves a matrix as it is.
func (f *File) AsRow() {
	if f.Vector {
		f.Rows, f.Cols = 1, f.Rows*f.Cols
		f.array.Rows, f.array.Cols = f.Rows, f.Cols
	}
}

// Maps reports whether [File.Read] maps the file for type t, and so allocates nothing. It tries the mapping, so the answer
// is certain.
func (f *File) Maps(t matrix.Type) bool { return f.mapping(t) != nil }

func (f *File) mapping(t matrix.Type) []byte {
	if !f.direct || f.array.Bytes() < minMapped {
		return nil
	}
	return f.array.Map(f.Opened(), t)
}

// Read returns the matrix rounded to t. A value that t can't hold is an error. If ctx ends, so does
// Read, with the cause. A file can be read only once.
//
// Where [File.Maps] says so, the matrix is [matrix.Dense.Mapped]. It then stays
// valid until the process ends, whether or not the File is closed.
func (f *File) Read(ctx context.Context, t matrix.Type) (m *matrix.Dense, err error) {
	f.roundsTo(t)
	err = f.consume(ctx, func() (err error) {
		if mapped := f.mapping(t); mapped == nil {
			m, err = f.Load(ctx, t)
		} else if err = f.verify(); err == nil {
			m, err = matrix.Wrap(t, f.Rows, f.Cols, mapped)
		}
		return err
	})
	f.freeSpace()
	return m, err
}

// roundsTo tells Lost the type in which the values end, which is the first that is named.
func (f *File) roundsTo(t matrix.Type) { f.Lost.Precision = cmp.Or(f.Lost.Precision, t.Precision()) }

// consume calls read, which reads the content, unless that has been done.
func (f *File) consume(ctx context.Context, read func() error) error {
	if f.read {
		return source.Naming(f.path, errors.New("the file has already been read"))
	}
	f.read = true
	defer context.AfterFunc(ctx, f.src.Interrupt)()
	return failure(ctx, f.path, read())
}

// failure is how reading ended, for the user.
func failure(ctx context.Context, path string, err error) error {
	if err == nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return source.Naming(path, err)
}

// Opened returns the file or pipe itself.
func (f *File) Opened() *os.File { return f.src.File }

// Close releases the file. It may be called more than once.
func (f *File) Close() error {
	f.freeSpace()
	return f.src.Close()
}

func (f *File) freeSpace() {
	f.spooling.Do(func() {}) // waits for a copy that is being made
	if f.space != nil {
		f.space.Close()
	}
}

// checkSize refuses a matrix with no elements, or with so many that a count of
// their bytes, in any stored type, could overflow.
func checkSize(rows, cols int) error {
	switch {
	case rows == 0 || cols == 0:
		return fmt.Errorf("a %d×%d matrix has no elements", rows, cols)
	case rows > math.MaxInt/widestElement/cols:
		return fmt.Errorf("a %d×%d matrix is too large to address", rows, cols)
	}
	return nil
}
