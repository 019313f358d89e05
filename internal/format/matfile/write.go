package matfile

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/matmul/matmul/internal/format/atomicfile"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/matrix"
)

// Stored is a matrix whose elements lie row after row from the start of Data, as those of a [matrix.Dense] do.
type Stored struct {
	Type       matrix.Type
	Rows, Cols int
	Data       io.ReaderAt
	// vector makes its one row a 1-D array.
	vector bool
}

func inMemory(m *matrix.Dense) Stored {
	rows, cols := m.Dims()
	return Stored{Type: m.Type(), Rows: rows, Cols: cols, Data: bytes.NewReader(m.Bytes())}
}

// each passes use the elements in pieces of modest size, so a writer that fails ends it promptly. They come row after row, or column after column.
func (m Stored) each(byColumns bool, use func(elements []byte) error) error {
	a, limit := Plain(m.Type, m.Rows, m.Cols), chunkSize
	if byColumns {
		limit = 4 * panelSize // each row of a block is a read of its own
	}
	var rows, columns []byte
	for _, b := range grid.Whole(m.Rows, m.Cols).TransposedIf(byColumns).Chunks(limit) {
		elements := resize(&rows, b.Len()*a.Size)
		if err := a.readBlock(m.Data, b.TransposedIf(byColumns), elements); err != nil {
			return err
		}
		if byColumns {
			elements = resize(&columns, len(elements))
			transposes[a.Size](elements, b.Cols.Len(), rows, b.Rows.Len(), b.Cols.Len())
		}
		if err := use(elements); err != nil {
			return err
		}
	}
	return nil
}

// CheckOutput reports what would keep [Write] from writing path, so that a
// caller can refuse before it does the work. It leaves nothing behind.
func CheckOutput(path string) error {
	if _, _, err := formatOf(path); err != nil {
		return err
	}
	return atomicfile.Check(path)
}

// Write saves m, whole or not at all, in the format that path ends in: .npy, .safetensors,
// .mtx, .csv or .tsv, in any case, and perhaps .gz. If ctx ends, so does Write,
// with the cause.
func Write(ctx context.Context, path string, m *matrix.Dense) error {
	return inMemory(m).Write(ctx, path)
}

// Write is [Write] for elements that needn't be in memory.
func (m Stored) Write(ctx context.Context, path string) error {
	format, gzipped, err := formatOf(path)
	if err != nil {
		return err
	}
	return atomicfile.Write(ctx, path, func(w io.Writer) error {
		if !gzipped {
			return m.encode(w, format)
		}
		zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // products hardly compress, so a higher level would only cost time
		if err := m.encode(zipped, format); err != nil {
			return err
		}
		return zipped.Close()
	})
}

// WriteVector is [Write] for a 1×n matrix, which .npy and .safetensors hold as a 1-D array.
func WriteVector(ctx context.Context, path string, m *matrix.Dense) error {
	row := inMemory(m)
	if row.Rows != 1 {
		return fmt.Errorf("can't write %s: a %d×%d matrix is not a row", path, row.Rows, row.Cols)
	}
	row.vector = true
	return row.Write(ctx, path)
}

// formatOf returns the extension that decides the format.
func formatOf(path string) (format string, gzipped bool, err error) {
	name, gzipped := strings.CutSuffix(strings.ToLower(path), ".gz")
	if format = filepath.Ext(name); !slices.Contains([]string{".npy", ".safetensors", ".mtx", ".csv", ".tsv"}, format) {
		err = fmt.Errorf("can't write %s: the name must end in .npy, .safetensors, .mtx, .csv or .tsv, with or without .gz", path)
	}
	return format, gzipped, err
}

func (m Stored) encode(w io.Writer, format string) error {
	switch format {
	case ".mtx":
		return m.writeMtx(w)
	case ".csv":
		return m.writeValues(w, false, ',')
	case ".tsv":
		return m.writeValues(w, false, '\t')
	}
	return m.writeBinary(w, format)
}
