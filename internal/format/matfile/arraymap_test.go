//go:build unix

package matfile

import (
	"archive/zip"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/matrix"
)

func mapSmallFiles(t *testing.T) {
	t.Helper()
	if hostBigEndian {
		t.Skip("the fixtures are little-endian")
	}
	usual := minMapped
	minMapped = 1
	t.Cleanup(func() { minMapped = usual })
}

// npyAt makes a file whose data starts at the given offset.
func npyAt(offset int, descr, fortran, shape, data string) string {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }", descr, fortran, shape)
	return npyWithHeader(1, fmt.Sprintf("%-*s\n", offset-11, header), data)
}

func tensorAt(offset int) string {
	return safetensors(fmt.Sprintf("%-*s", offset-8, "{"+entry("w", "BF16", "2,2", 0, 8)+"}"), pack[uint16](0x3f80, 0x4000, 0x4040, 0x4080))
}

var mappable = npyAt(128, "<f4", "False", "(2, 2)", pack[float32](1, 2, 3, 4))

func TestOnlyWhatNeedsNoConversionIsMapped(t *testing.T) {
	if m, _ := read(t, mappable, matrix.F32); m.Mapped() {
		t.Error("a small file was mapped")
	}
	mapSmallFiles(t)
	bigEndian, _ := binary.Append(nil, binary.BigEndian, []float32{1, 2, 3, 4})
	for name, c := range map[string]struct {
		content string
		typ     matrix.Type
		maps    bool
	}{
		"f32":             {mappable, matrix.F32, true},
		"f64":             {npyAt(80, "<f8", "False", "(2, 2)", pack(1.0, 2, 3, 4)), matrix.F64, true},
		"f16":             {npyAt(82, "<f2", "False", "(2, 2)", pack[uint16](0x3c00, 0x4000, 0x4200, 0x4400)), matrix.F16, true},
		"trailing data":   {mappable + "more", matrix.F32, true},
		"a tensor":        {tensorAt(4200), matrix.BF16, true},
		"an odd tensor":   {tensorAt(4201), matrix.BF16, false},
		"a stored member": {zipped(zip.Store, "ww.npy", mappable), matrix.F32, true},
		"an odd member":   {zipped(zip.Store, "w.npy", mappable), matrix.F32, false},
		"deflated":        {zipped(zip.Deflate, "ww.npy", mappable), matrix.F32, false},
		"widened":         {mappable, matrix.F64, false},
		"integers":        {npyAt(128, "<i8", "False", "(2, 2)", pack[int64](1, 2, 3, 4)), matrix.F64, false},
		"big-endian":      {npyAt(128, ">f4", "False", "(2, 2)", string(bigEndian)), matrix.F32, false},
		"misaligned":      {npyAt(84, "<f8", "False", "(2, 2)", pack(1.0, 2, 3, 4)), matrix.F64, false},
		"gzipped":         {gzipped(mappable) + gzipped("") + gzipped("") + gzipped(""), matrix.F32, false}, // long enough to map
		"Matrix Market":   {mtx("array real general", "2 2", "1", "3", "2", "4"), matrix.F64, false},
	} {
		f := open(t, save(t, c.content))
		foretold := f.Maps(c.typ)
		m, err := f.Read(t.Context(), c.typ)
		must(t, errors.Join(err, f.Close()))
		if foretold != c.maps || m.Mapped() != c.maps {
			t.Errorf("%s: Maps says %v and Mapped %v, want %v", name, foretold, m.Mapped(), c.maps)
		}
		wantMatrix(t, m, 2, 1, 2, 3, 4)
	}
}

func TestAMappedMemberIsComparedWithItsChecksum(t *testing.T) {
	mapSmallFiles(t)
	damaged := strings.Replace(zipped(zip.Store, "ww.npy", mappable), pack[float32](4), pack[float32](5), 1)
	wantReadRefuses(t, matrix.F32, []refusal{{damaged, "checksum"}})
}

func TestAMappedVectorMayBeARow(t *testing.T) {
	mapSmallFiles(t)
	f := open(t, save(t, npyAt(128, "<f4", "True", "(3,)", pack[float32](1, 2, 3))))
	f.AsRow()
	m, err := f.Read(t.Context(), matrix.F32)
	if must(t, err); !m.Mapped() {
		t.Error("not mapped")
	}
	wantMatrix(t, m, 3, 1, 2, 3)
}

func TestAResultMayReplaceAMappedFile(t *testing.T) {
	mapSmallFiles(t)
	path := save(t, "") + ".npy"
	must(t, os.WriteFile(path, []byte(mappable), 0o644))
	a, err := open(t, path).Read(t.Context(), matrix.F32)
	must(t, err)
	must(t, Write(t.Context(), path, newMatrix(t, matrix.F32, 1, 9)))
	wantMatrix(t, a, 2, 1, 2, 3, 4)
	c, err := open(t, path).Read(t.Context(), matrix.F32)
	if must(t, err); !a.Mapped() || !c.Mapped() {
		t.Error("not mapped")
	}
	wantMatrix(t, c, 1, 9)
}

func TestAMappedMatrixCannotBeChanged(t *testing.T) {
	mapSmallFiles(t)
	m, _ := read(t, mappable, matrix.F32)
	defer func() {
		if recover() == nil {
			t.Error("Set did not panic")
		}
	}()
	m.Set(0, 0, 5)
}

func TestAFileThatCannotBeMappedIsRead(t *testing.T) {
	mapSmallFiles(t)
	path := save(t, npyAt(128, "<f4", "False", "(1000, 1000)", string(make([]byte, 4e6))))
	f := open(t, path)
	must(t, os.Truncate(path, 2e6))
	if f.Maps(matrix.F32) {
		t.Error("Maps promised what the file no longer has")
	}
	_, err := f.Read(t.Context(), matrix.F32)
	wantError(t, err, path, "holds only")
}

func TestAHugeFileTakesNoMemory(t *testing.T) {
	const n = 1 << 14
	path := save(t, string(formatNpyHeader(dtype.F32, fmt.Sprintf("(%d, %d)", n, n))))
	must(t, os.Truncate(path, 128+4*n*n)) // a hole, which takes no room on disk
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	m, err := open(t, path).Read(t.Context(), matrix.F32)
	must(t, err)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 || m.At(n-1, n-1) != 0 {
		t.Errorf("allocated %d bytes, and the last element is %g", used, m.At(n-1, n-1))
	}
}

func TestAFileInFortranOrderIsMappedAsItsTranspose(t *testing.T) {
	mapSmallFiles(t)
	f := open(t, save(t, npyAt(128, "<f4", "True", "(2, 3)", pack[float32](1, 4, 2, 5, 3, 6))))
	m, err := f.Read(t.Context(), matrix.F32)
	if must(t, err); !m.Mapped() || !f.Transposed {
		t.Errorf("mapped %v, transposed %v", m.Mapped(), f.Transposed)
	}
	wantMatrix(t, m, 2, 1, 4, 2, 5, 3, 6)
}
