package matfile

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/matrix"
)

// npyAlignment is what NumPy makes the data's offset a multiple of.
const npyAlignment = 64

// Npy is a .npy file to be written: a header, and the elements after it. A type that NumPy lacks is widened to f32.
type Npy struct {
	Header []byte
	Array
	from *dtype.Traits
}

// IsPlainNpy reports whether [Write] makes path an uncompressed .npy file.
func IsPlainNpy(path string) bool { return strings.EqualFold(filepath.Ext(path), ".npy") }

// NewNpy returns the file that [Write] makes of a matrix.
func NewNpy(t matrix.Type, rows, cols int) (Npy, error) {
	return newNpy(t, rows, cols, npyShape(rows, cols))
}

func npyShape(rows, cols int) string { return fmt.Sprintf("(%d, %d)", rows, cols) }

func newNpy(t matrix.Type, rows, cols int, shape string) (Npy, error) {
	n := Npy{Array: Plain(t, rows, cols), from: dtype.Of(t)}
	if n.Code == "" {
		if n.from.Accumulator() != dtype.F32 {
			return n, fmt.Errorf("a .npy file can't hold %v", t)
		}
		t, n.Array = matrix.F32, Plain(matrix.F32, rows, cols)
	}
	n.Header = formatNpyHeader(dtype.Of(t), shape)
	n.Offset = int64(len(n.Header))
	return n, checkSize(rows, cols)
}

// Encode returns a matrix's elements as the file holds them. If they must be widened, that is done in buffer, which grows to fit.
func (n Npy) Encode(elements []byte, buffer *[]byte) []byte {
	if n.from.NumPy != "" {
		return elements
	}
	size := len(elements) / n.from.Size * n.Size
	if len(*buffer) < size {
		*buffer = mem.Alloc(size)
	}
	n.from.Decode32(mem.View[float32]((*buffer)[:size]), elements)
	return (*buffer)[:size]
}

// npyEncoder writes a matrix as an array of the given shape.
func npyEncoder(shape string) encoder {
	return func(w io.Writer, m Stored) error {
		n, err := newNpy(m.Type, m.Rows, m.Cols, shape)
		if err != nil {
			return err
		}
		if _, err := w.Write(n.Header); err != nil {
			return err
		}
		var wide []byte
		return m.each(false, func(block *matrix.Dense) error {
			_, err := w.Write(n.Encode(block.Bytes(), &wide))
			return err
		})
	}
}

func formatNpyHeader(t *dtype.Traits, shape string) []byte {
	order := '<'
	if hostBigEndian {
		order = '>'
	}
	const start = npyMagic + "\x01\x00"
	text := fmt.Sprintf("{'descr': '%c%s', 'fortran_order': False, 'shape': %s, }", order, t.NumPy, shape)
	unpadded := len(start) + 2 + len(text) + 1
	text += strings.Repeat(" ", npyAlignment-unpadded%npyAlignment) + "\n"
	return append(le.AppendUint16([]byte(start), uint16(len(text))), text...)
}
