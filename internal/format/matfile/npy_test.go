package matfile

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/format/source"
	"github.com/matmul/matmul/matrix"
)

// longDouble pads with junk, as NumPy may.
func longDouble(significand uint64, signAndExponent uint16) string {
	return pack(significand) + pack(signAndExponent) + "\x01\x02\x03\x04\xf0\x3f"
}

func TestNpyTypesInBothByteOrders(t *testing.T) {
	for _, c := range []struct {
		code, data string
		natural    matrix.Type
		want       []float64
	}{
		{"b1", "\x00\x01\x02", matrix.F64, []float64{0, 1, 1}},
		{"i1", pack[int8](-128, 127), matrix.F64, []float64{-128, 127}},
		{"u1", pack[uint8](255, 1), matrix.F64, []float64{255, 1}},
		{"i2", pack[int16](-300, 2), matrix.F64, []float64{-300, 2}},
		{"u2", pack[uint16](65535, 2), matrix.F64, []float64{65535, 2}},
		{"i4", pack[int32](math.MinInt32, 2), matrix.F64, []float64{math.MinInt32, 2}},
		{"u4", pack[uint32](math.MaxUint32, 2), matrix.F64, []float64{math.MaxUint32, 2}},
		{"i8", pack[int64](math.MinInt64, 2), matrix.F64, []float64{math.MinInt64, 2}},
		{"u8", pack[uint64](math.MaxUint64, 2), matrix.F64, []float64{0x1p64, 2}},
		{"f2", pack[uint16](0x3e00, 0xfc00, 0x7e00, 1), matrix.F16, []float64{1.5, -inf, nan, 0x1p-24}},
		{"f4", pack(1.5, float32(inf), float32(nan)), matrix.F32, []float64{1.5, inf, nan}},
		{"f8", pack(0.1, -inf, nan), matrix.F64, []float64{0.1, -inf, nan}},
		{"f12", longDouble(3<<62, longBias)[:12], matrix.F64, []float64{1.5}},
		{
			"f16", longDouble(0, 0) + longDouble(3<<62, 0x8000|longBias) + longDouble(1<<63, 0xffff) + longDouble(3<<62, 0x7fff) +
				longDouble(1<<63|1, longBias-1075) + longDouble(1<<63, 0x8000|longBias+1023),
			matrix.F64, []float64{0, -1.5, -inf, nan, 0x1p-1074, -0x1p1023},
		},
	} {
		t.Run(c.code, func(t *testing.T) {
			swapped := []byte(c.data)
			for element := range slices.Chunk(swapped, len(c.data)/len(c.want)) {
				slices.Reverse(element)
			}
			for order, data := range map[string]string{"<": c.data, ">": string(swapped)} {
				content := npy(order+c.code, "False", fmt.Sprintf("(1, %d)", len(c.want)), data)
				if got := open(t, save(t, content)).Type; got != c.natural {
					t.Errorf("the natural type is %v, want %v", got, c.natural)
				}
				for _, typ := range []matrix.Type{c.natural, matrix.F64} {
					m, _ := read(t, content, typ)
					wantMatrix(t, m, len(c.want), c.want...)
				}
			}
		})
	}
}

func TestNpyHeaderSpellings(t *testing.T) {
	for _, header := range []string{
		"{'descr': '|u1', 'fortran_order': False, 'shape': (1L, 2L), }    \n",
		`{"shape":(1,2,),"fortran_order":False,"descr":"u1"}`,
		"{ u'fortran_order' : True ,\n u'shape': ( 1 , 2 ), u'descr': u'=u1' }\n",
	} {
		for version := byte(1); version <= 3; version++ {
			m, _ := read(t, npyWithHeader(version, header, "\x01\x02 and a second array"), matrix.F32)
			wantMatrix(t, m, 2, 1, 2)
		}
	}
}

func TestNpyTypesByTheirOtherNames(t *testing.T) {
	for descr, data := range map[string]string{
		"'float32'": pack[float32](1), "'>f'": "\x3f\x80\x00\x00", "'double'": pack(1.0), "'e'": pack[uint16](0x3c00), "'?'": "\x07",
		"'b'": "\x01", "'<q'": pack[int64](1), "'uint16'": pack[uint16](1), "'bfloat16'": pack[uint16](0x3f80), "('<i4', ())": pack[int32](1),
		"('<i4', (1,),)": pack[int32](1), "'>(1,)i2'": "\x00\x01", "'1u1'": "\x01", "'<f04'": pack[float32](1),
	} {
		m, _ := read(t, npyWithHeader(1, "{'descr': "+descr+", 'fortran_order': False, 'shape': (1,)}", data), matrix.F64)
		wantMatrix(t, m, 1, 1)
	}
}

func TestAVectorIsAColumnOrARow(t *testing.T) {
	content := npy("|u1", "True", "(3,)", "\x01\x02\x03")
	column, _ := read(t, content, matrix.F32)
	wantMatrix(t, column, 1, 1, 2, 3)

	vector := open(t, save(t, content))
	vector.AsRow()
	vector.AsRow()
	row, err := vector.Read(t.Context(), matrix.F32)
	must(t, err)
	wantMatrix(t, row, 3, 1, 2, 3)

	tall := open(t, save(t, npy("|u1", "False", "(3, 1)", "\x01\x02\x03")))
	if tall.AsRow(); !vector.Vector || tall.Vector || tall.Rows != 3 {
		t.Errorf("got %+v and %+v", vector, tall)
	}
}

func TestNpyOrdersAcrossTilesAndChunks(t *testing.T) {
	for _, size := range [][2]int{{2, 3}, {33, 65}, {1030, 1025}, {panelSize + 3, 2}} {
		rows, cols := size[0], size[1]
		want, byRows, byColumns := make([]float64, rows*cols), make([]float32, rows*cols), make([]float32, rows*cols)
		for at := range want {
			want[at], byRows[at], byColumns[at%cols*rows+at/cols] = float64(at), float32(at), float32(at)
		}
		for fortran, data := range map[string][]float32{"False": byRows, "True": byColumns} {
			content := npy("<f4", fortran, fmt.Sprintf("(%d, %d)", rows, cols), pack(data...))
			for _, typ := range []matrix.Type{matrix.F32, matrix.F64} {
				src, err := source.New(strings.NewReader(content), int64(len(content)))
				must(t, err)
				f, err := OpenNpy(src)
				must(t, err)
				m, err := f.Load(t.Context(), typ)
				must(t, err)
				wantMatrix(t, m, cols, want...)
			}
		}
	}
}

func TestNpyHeadersThatAreRefused(t *testing.T) {
	typed := func(descr string) string { return npy(descr, "False", "(1, 1)", pack(0.0, 0)) }
	shaped := func(shape string) string { return npy("<f8", "False", shape, pack(0.0, 0)) }
	wantOpenRefuses(t, []refusal{
		{typed("<c16"), "complex"},
		{typed("|O"), "Python objects"},
		{typed("<U3"), "strings"},
		{typed("<M8[ns]"), "datetimes"},
		{typed("<V2"), "raw bytes"},
		{typed("<f3"), `"<f3" is unknown`},
		{typed(""), "unknown"},
		{typed("2f4"), "unknown"},
		{typed("i0"), "unknown"},
		{npyWithHeader(3, "{'descr': [('é', '<f8')], 'fortran_order': False, 'shape': (1,)}", ""), "structured"},
		{shaped("()"), "0 dimensions"},
		{shaped("(1, 1, 2)"), "3 dimensions"},
		{shaped("(0, 3)"), "no elements"},
		{shaped("(4294967296, 4294967296)"), "too large"},
		{shaped("(99999999999999999999,)"), "too large"},
		{shaped("(-1, 2)"), "malformed"},
		{shaped("(1,), 'shape': (2,)"), "malformed"},
		{shaped("(1,, 2)"), "malformed"},
		{shaped("(1, 2), 'extra': True"), "malformed"},
		{npy("<f8", "'yes'", "(1,)", pack(0.0)), "malformed"},
		{npyWithHeader(1, "{'descr': '<f8', 'shape': (1,)}", pack(0.0)), "malformed"},
		{npyWithHeader(4, "{}", ""), "version 4.0"},
		{npyMagic + "\x02\x00\xff\xff\xff\xff", "4294967295 bytes long"},
		{shaped("(1,)")[:20], "ends within"},
		{shaped("(3, 1)"), "3×1 elements in 24 bytes, but the file holds only 16"},
		{gzipped(shaped("(1000, 1000)")), "8000000 bytes, but"},
	})
}

func TestNpyDataThatIsRefused(t *testing.T) {
	wantReadRefuses(t, matrix.F64, []refusal{
		{gzipped(npy("<f8", "False", "(3,)", pack(0.0, 0))), "24 bytes, but the file holds only 16"},
		{npy("<f16", "False", "(1, 2)", longDouble(0, 0)+longDouble(1<<63, longBias+1024)), "column 2 (counted from 1): 1.79769e+308 overflows f64"},
		// 1.5 and about 0.1 as IEEE quadruples.
		{npy("<f16", "False", "(1,)", pack[uint64](0, 0x3fff8000_00000000)), "not in x86's format"},
		{npy("<f16", "False", "(1,)", pack[uint64](0x19999999_9999999a, 0x3ffb9999_99999999)), "not in x86's format"},
	})
}
