package matfile

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/format/source"
	"github.com/matmul/matmul/matrix"
)

var mtxSamples = map[string]struct {
	content string
	cols    int
	want    []float64
}{
	"array":             {mtx("array real general", "2 3", "1", "2", "3", "4", "5", "6"), 3, []float64{1, 3, 5, 2, 4, 6}},
	"symmetric array":   {mtx("array double symmetric", "2 2", "1", "2", "3"), 2, []float64{1, 2, 2, 3}},
	"skew array":        {mtx("array integer skew-symmetric", "3 3", "1", "0", "-3"), 3, []float64{0, -1, 0, 1, 0, 3, 0, -3, 0}},
	"smallest skew":     {mtx("array real skew-symmetric", "1 1"), 1, []float64{0}},
	"no entries":        {mtx("coordinate real general", "1 2 0"), 2, []float64{0, 0}},
	"pattern":           {mtx("coordinate pattern symmetric", "2 2 2", "2 1", "2 2"), 2, []float64{0, 1, 1, 1}},
	"unsigned":          {mtx("coordinate unsigned-integer general", "1 2 1", "+1 02 7.0"), 2, []float64{0, 7}},
	"hermitian":         {mtx("coordinate real hermitian", "2 2 1", "2 1 5"), 2, []float64{0, 5, 5, 0}},
	"upper triangle":    {mtx("coordinate real skew-symmetric", "2 2 2", "1 2 5", "1 1 0"), 2, []float64{0, 5, -5, 0}},
	"duplicates":        {mtx("coordinate real symmetric", "2 2 3", "2 1 1e9", "2 1 0.5", "2 1 -1e9"), 2, []float64{0, 0.5, 0.5, 0}},
	"number spellings":  {mtx("array real general", "1 5", "1.5D+1", "+.5", "2.", "-25d-2", "1E1"), 5, []float64{15, 0.5, 2, -0.25, 10}},
	"not finite":        {mtx("array real general", "1 5", "Inf", "-infinity", "NaN", "-nan", "-nan(ind)"), 5, []float64{inf, -inf, nan, nan, nan}},
	"shortest possible": {arrayBanner + "\n1 2\n1\n2", 2, []float64{1, 2}},
	"lone CR":           {arrayBanner + "\r1 1\r1\r", 1, []float64{1}},
	"blank lines first": {strings.Repeat("\n", 2000) + arrayBanner + "\n1 1\n1", 1, []float64{1}},
	"UTF-16":            {"\xff\xfe" + strings.Join(strings.Split(arrayBanner+"\n1 1\n7\n", ""), "\x00") + "\x00", 1, []float64{7}},
	"free format": {
		"\ufeff\r\n %matrixmarket\tMATRIX  Coordinate Real General \r\n\r\n% note\r\n 1\t2  2\r\n\r\n1 1 3 % note\r\n  %\r\n1\t2\t4\r\n\r\n% end",
		2, []float64{3, 4},
	},
}

func TestMtxSamples(t *testing.T) {
	for name, c := range mtxSamples {
		t.Run(name, func(t *testing.T) {
			for _, typ := range allTypes {
				m, _ := read(t, c.content, typ)
				wantMatrix(t, m, c.cols, c.want...)
			}
		})
	}
}

func TestMtxCommentsOfAnyLength(t *testing.T) {
	comment := "% " + strings.Repeat("9 ", 2*source.BufferSize)
	m, _ := read(t, mtx("array real general", comment, "1 2", "1 "+comment, "2")+comment, matrix.F64)
	wantMatrix(t, m, 2, 1, 2)
}

func TestMtxSumsMatchADenseReference(t *testing.T) {
	const n = 150 // several bands, the last one partial
	random := rand.New(rand.NewPCG(3, 4))
	for _, entries := range []int{100, 40000} {
		want, lines := make([]float64, n*n), []string{fmt.Sprint(n, n, entries)}
		for range entries {
			i := 1 + random.IntN(n-1)
			j, v := random.IntN(i), random.NormFloat64()
			want[i*n+j] += v
			want[j*n+i] -= v
			lines = append(lines, fmt.Sprint(i+1, j+1, v))
		}
		for _, typ := range allTypes {
			rounded, err := matrix.New(typ, n, n)
			must(t, err)
			rounded.Store(0, 0, want)
			m, _ := read(t, mtx("coordinate real skew-symmetric", lines...), typ)
			wantMatrix(t, m, n, elements(rounded)...)
		}
	}
}

func TestATriangleIsMirroredAcrossStrips(t *testing.T) {
	const n = 2*tileSize + 5
	want, lines := make([]float64, n*n), []string{fmt.Sprint(n, n)}
	for j := range n {
		for i := j + 1; i < n; i++ {
			want[i*n+j], want[j*n+i] = float64(i*n+j), -float64(i*n+j)
			lines = append(lines, fmt.Sprint(i*n+j))
		}
	}
	m, _ := read(t, mtx("array integer skew-symmetric", lines...), matrix.F32)
	wantMatrix(t, m, n, want...)
}

func TestMtxParsingAllocatesNothingPerLine(t *testing.T) {
	content := mtx("coordinate real general", "1 1 10000", strings.Repeat("1 1 1.2345678901234567890123456789012345D-3\n", 10000))
	allocations := testing.AllocsPerRun(1, func() {
		f, err := openContent(content, source.UnknownSize)
		must(t, err)
		_, err = f.Read(t.Context(), matrix.F64)
		must(t, err)
	})
	if allocations > 100 {
		t.Errorf("%v allocations for 10000 lines", allocations)
	}
}

func TestMtxHeadersThatAreRefused(t *testing.T) {
	wantOpenRefuses(t, []refusal{
		{mtx("coordinate complex general", "1 1 1", "1 1 1 0"), "line 1: the file holds complex"},
		{"%%MatrixMarket vector array real general\n1\n1\n", `line 1: the object is "vector"`},
		{mtx("dense real general"), `line 1: the format is "dense"`},
		{mtx("array float general"), `line 1: the field is "float"`},
		{mtx("array real upper"), `line 1: the symmetry is "upper"`},
		{mtx("array real"), "line 1: the banner must name"},
		{mtx("array pattern general"), "line 1: a pattern"},
		{arrayBanner, "ends before its size line"},
		{mtx("array real general", "1 1 1", "1"), "line 2: expected an array's size line"},
		{mtx("coordinate real general", "% note", "1 1"), "line 3: expected a size line"},
		{mtx("array real general", "-1 1"), `line 2: the size "-1"`},
		{mtx("array real general", "18446744073709551617 1", "1"), "line 2: the size"},
		{mtx("coordinate real general", "0 3 0"), "line 2: a 0×3 matrix has no elements"},
		{mtx("coordinate real general", "2147483647 2147483647 0"), "too large"},
		{mtx("coordinate real symmetric", "2 3 0"), "line 2: a matrix with a symmetry must be square"},
		{mtx("coordinate real general", "9 9 9223372036854775807"), "line 2: the size"},
		{mtx("coordinate real general", "9 9 20", "1 1 1"), "line 2: the size line claims 20 entries, which take at least 120 bytes, but the file holds only 59"},
		{gzipped(mtx("array real general", "1000 1000", "1")), "gzipped bytes hold at most"},
	})
}

func TestMtxEntriesThatAreRefused(t *testing.T) {
	entry := func(line string) string { return mtx("coordinate real general", "2 3 1", line, "% padding") }
	wantReadRefuses(t, matrix.F32, []refusal{
		{entry("0 1 1"), "line 3: the row is 0"},
		{entry("3 1 1"), `line 3: the row "3" is not a whole number from 1 to 2`},
		{entry("1 4 1"), `line 3: the column "4" is not a whole number from 1 to 3`},
		{entry("1.5 1 1"), `line 3: the row "1.5"`},
		{entry("1 1"), `line 3: expected a row, a column and a value, found "1 1"`},
		{entry("1 1 1 0"), "line 3: expected a row, a column and a value"},
		{entry("1 1 1,5"), `line 3: "1,5" has a comma`},
		{entry("1 1 1_000"), "not a decimal number"},
		{entry("1 1 0x1p4"), "not a decimal number"},
		{entry("1 1 50%"), "not a decimal number"},
		{entry("1 1 1d2d"), "not a decimal number"},
		{entry("1 1 nano"), "not a decimal number"},
		{entry("1 1 1\x00"), "not a decimal number"},
		{entry("1 1 " + strings.Repeat("1", source.BufferSize)), "line 3: 1111111111111111111111111111111111111111 overflows"},
		{entry(""), "line 4: the file ends after 0 of 1 entries"},
		{entry("1 1 1\n2 2 2"), "line 4: there are more entries than the 1"},
		{mtx("array real general", "2 2", "1 2", "3 4"), "line 3: expected one value"},
		{mtx("array real symmetric", "2 2", "1", "2", "2", "3"), "line 6: there are more entries than the 3"},
		{mtx("array integer general", "1 1", "1.5"), "line 3: 1.5 is not an integer"},
		{mtx("array unsigned-integer general", "1 1", "-1"), "line 3: -1 is negative"},
		{mtx("coordinate pattern general", "1 1 1", "1 1 5"), "line 3: expected a row and a column"},
		{mtx("coordinate real skew-symmetric", "2 2 1", "2 2 5"), "line 3: a skew-symmetric matrix has zeros on its diagonal"},
		{mtx("coordinate real symmetric", "2 2 2", "2 1 5", "1 2 5"), "line 4: both (1, 2) and its mirror image"},
	})
}
