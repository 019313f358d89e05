package matfile

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/matrix"
)

var (
	allTypes = dtype.OwnResults[matrix.Type]()
	inf, nan = math.Inf(1), math.NaN()
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func npyWithHeader(version byte, header, data string) string {
	length := le.AppendUint32(nil, uint32(len(header)))
	if version == 1 {
		length = length[:2]
	}
	return npyMagic + string([]byte{version, 0}) + string(length) + header + data
}

func npy(descr, fortran, shape, data string) string {
	return npyWithHeader(1, fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n", descr, fortran, shape), data)
}

func pack[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64](values ...T) string {
	data, _ := binary.Append(nil, le, values)
	return string(data)
}

// mtx makes a file from the end of its banner and its other lines.
func mtx(kind string, lines ...string) string {
	return "%%MatrixMarket matrix " + kind + "\n" + strings.Join(lines, "\n") + "\n"
}

func gzipped(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(content))
	_ = w.Close()
	return out.String()
}

// save uses a name that says nothing of the format.
func save(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func open(t *testing.T, path string) *File {
	t.Helper()
	f, err := Open(t.Context(), path)
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	return f
}

func read(t *testing.T, content string, typ matrix.Type) (m *matrix.Dense, vanished int) {
	t.Helper()
	f := open(t, save(t, content))
	m, err := f.Read(t.Context(), typ)
	must(t, err)
	return asKnown(t, f, m), int(f.Lost.Vanished.Load())
}

// asKnown undoes [File.Transposed].
func asKnown(t *testing.T, f *File, m *matrix.Dense) *matrix.Dense {
	t.Helper()
	if !f.Transposed {
		return m
	}
	known, err := matrix.New(m.Type(), f.Cols, f.Rows)
	must(t, err)
	for at := range f.Rows * f.Cols {
		known.Set(at%f.Cols, at/f.Cols, m.At(at/f.Cols, at%f.Cols))
	}
	return known
}

func elements(m *matrix.Dense) []float64 {
	rows, cols := m.Dims()
	values := make([]float64, rows*cols)
	m.Load(values, 0, 0)
	return values
}

// identical tells the zeros apart, and takes all NaNs for one.
func identical(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

func wantMatrix(t *testing.T, m *matrix.Dense, cols int, want ...float64) {
	t.Helper()
	_, gotCols := m.Dims()
	if got := elements(m); gotCols != cols || !slices.EqualFunc(got, want, identical) {
		t.Errorf("%v: got %d columns of %v, want %d of %v", m.Type(), gotCols, got[:min(len(got), 20)], cols, want[:min(len(want), 20)])
	}
}

func wantError(t *testing.T, err error, path, want string) {
	t.Helper()
	if err == nil || strings.Count(err.Error(), path) != 1 || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want the path once and %q", err, want)
	}
}

// refusal is a file, and part of the error that it must cause.
type refusal struct{ content, want string }

func wantOpenRefuses(t *testing.T, cases []refusal) {
	t.Helper()
	for _, c := range cases {
		path := save(t, c.content)
		_, err := Open(t.Context(), path)
		wantError(t, err, path, c.want)
	}
}

func wantReadRefuses(t *testing.T, typ matrix.Type, cases []refusal) {
	t.Helper()
	for _, c := range cases {
		path := save(t, c.content)
		_, err := open(t, path).Read(t.Context(), typ)
		wantError(t, err, path, c.want)
	}
}

func cancelled(t *testing.T, cause error) context.Context {
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	return ctx
}
