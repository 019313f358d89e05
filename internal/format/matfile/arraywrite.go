package matfile

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/matrix"
)

// npyAlignment is what NumPy makes the data's offset a multiple of.
const npyAlignment = 64

// Binary is a .npy or .safetensors file to be written: a header, and the elements after it.
type Binary struct {
	Header []byte
	Array
	// widened is the matrix's type if NumPy lacks it, so that the file holds f32, and otherwise nil.
	widened *dtype.Traits
}

// IsPlainBinary reports whether [Write] makes path an uncompressed .npy or .safetensors file.
func IsPlainBinary(path string) bool {
	format, gzipped, _ := formatOf(path)
	return !gzipped && (format == ".npy" || format == ".safetensors")
}

// Binary returns the file that [Stored.Write] makes under a name for which [IsPlainBinary] holds. It doesn't use m.Data.
func (m Stored) Binary(path string) (n Binary, err error) {
	if err := checkSize(m.Rows, m.Cols); err != nil {
		return n, err
	}
	n.Array = Plain(m.Type, m.Rows, m.Cols)
	name, shape, tuple := "C", []int{m.Rows, m.Cols}, fmt.Sprintf("(%d, %d)", m.Rows, m.Cols)
	if m.vector {
		name, shape, tuple = "weights", shape[1:], fmt.Sprintf("(%d,)", m.Cols)
	}
	t := dtype.Of(m.Type)
	switch format, _, _ := formatOf(path); {
	case format == ".npy" && t.NumPy == "":
		n = Binary{formatNpyHeader(dtype.F32, tuple), Plain(matrix.F32, m.Rows, m.Cols), t}
	case format == ".npy":
		n.Header = formatNpyHeader(t, tuple)
	case hostBigEndian:
		err = errors.New("a big-endian machine can't write .safetensors; use .npy")
	default:
		n.Header, err = formatTensorHeader(name, n.Array, shape)
	}
	n.Offset = int64(len(n.Header))
	return n, err
}

// Encode returns a matrix's elements as the file holds them. If they must be widened, that is done in buffer, which grows to fit.
func (n Binary) Encode(elements []byte, buffer *[]byte) []byte {
	if n.widened == nil {
		return elements
	}
	wide := resize(buffer, len(elements)/n.widened.Size*n.Size)
	n.widened.Decode32(mem.View[float32](wide), elements)
	return wide
}

func (m Stored) writeBinary(w io.Writer, format string) error {
	n, err := m.Binary(format)
	if err != nil {
		return err
	}
	if _, err := w.Write(n.Header); err != nil {
		return err
	}
	var wide []byte
	return m.each(false, func(elements []byte) error {
		_, err := w.Write(n.Encode(elements, &wide))
		return err
	})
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
