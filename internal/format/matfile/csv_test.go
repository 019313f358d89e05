package matfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/matmul/matmul/matrix"
)

func TestCsvGivesItsSizeAndSaysWhatWasAssumed(t *testing.T) {
	for _, c := range []struct {
		content, note string
		cols          int
		want          []float64
	}{
		{"1,2\n3,4\n", "no header", 2, []float64{1, 2, 3, 4}},
		{"1,2,\n3,4,\n", "empty cells after column 2", 2, []float64{1, 2, 3, 4}},
		{"7", "no header", 1, []float64{7}},
		{"x\n1\n2\n", "line 1 is the header", 1, []float64{1, 2}},
		{"% done,rest\n1,2\n", "line 1 is the header", 2, []float64{1, 2}},
		{"Title\n\n;a;b\nr1;1,234;NaN\nr2;-inf;4\n", "decimal comma", 2, []float64{1.234, nan, -inf, 4}},
		{",0,1\n0,1,2\n1,3,4\n", "index", 2, []float64{1, 2, 3, 4}},
		{"0,1,2\n3,4,5\n", "line 1 is taken for a row", 3, []float64{0, 1, 2, 3, 4, 5}},
		{"1 2\n#3 4\n  # 7\n5 6#8\n", "2 comments", 2, []float64{1, 2, 5, 6}},
		{"#made today, by hand, twice\n#9,9\n1,2 # one, or 2\n5,6#\n", "2 title lines", 2, []float64{1, 2, 5, 6}},
		{"1\t2\t# a\n3\t4\n", "tabs", 2, []float64{1, 2, 3, 4}},
		{",a,b\n1,1,2\n#2,3,4\n# off\n3,5,6\n", "index", 2, []float64{1, 2, 3, 4, 5, 6}},
		{"#NX 2\n1 2\n#TODO\n#####\n3 4\n", "2 comments", 2, []float64{1, 2, 3, 4}},
		{",Item #,# of\n#1,1,2\n#2,3,4\n", "index", 2, []float64{1, 2, 3, 4}},
		{"1.5 2\t3\n4\f5\t6\n", "spaces", 3, []float64{1.5, 2, 3, 4, 5, 6}},
		{"1\t\t2\n300\t4\n", "spaces", 2, []float64{1, 2, 300, 4}},
		{"\t1\t2\n\t3\t4\n", "spaces", 2, []float64{1, 2, 3, 4}},
		{strings.Repeat("\r\n", 1<<18) + "1,2", "no header", 2, []float64{1, 2}},
		{strings.Repeat("# a\n,\n", 1001) + "1,2", "1001 title lines", 2, []float64{1, 2}},
		{"1,2" + strings.Repeat("\n,", 100_001), "100001 rows of empty cells", 2, []float64{1, 2}},
		{"My data 2024\n1\t2\t3\n4\t5\t6\n", "tabs", 3, []float64{1, 2, 3, 4, 5, 6}},
		{"Rows,1\n#id,b\n1,2\n", "line 2 is the header", 2, []float64{1, 2}},
		{"2019,2020\n.5,.5\n.5,.5\n.5,.5\n", "may be names", 2, []float64{2019, 2020, .5, .5, .5, .5, .5, .5}},
		{"2019,2021\n5,6\n7,8\n9,9\n", "may be names", 2, []float64{2019, 2021, 5, 6, 7, 8, 9, 9}},
		{"1,2,3\n7,0,7\n7,0,7\n7,0,7\n", "may be names", 3, []float64{1, 2, 3, 7, 0, 7, 7, 0, 7, 7, 0, 7}},
		{"4.1,4.2,4.3\n.5,0,7\n7,0,7\n7,0,7\n", "may be names", 3, []float64{4.1, 4.2, 4.3, .5, 0, 7, 7, 0, 7, 7, 0, 7}},
		{",2019,2020\n0,1,2\n1,3,4\n", "line 1 is the header", 2, []float64{1, 2, 3, 4}},
		{",2019,2020\nUS,1,2\nUK,3,4\n", "line 1 is the header", 2, []float64{1, 2, 3, 4}},
		{"1\n#TODO\n#note!\n#1/2\n2\n", "3 comments", 1, []float64{1, 2}},
		{"1.0e+00 2.0e+00\n3.0e+00 4.0e+00\n", "spaces", 2, []float64{1, 2, 3, 4}},
	} {
		f := open(t, save(t, c.content))
		if f.Cols != c.cols || f.Rows*f.Cols != len(c.want) || f.Type != matrix.F64 {
			t.Errorf("%q: got %d×%d of %v", c.content, f.Rows, f.Cols, f.Type)
		}
		m, err := f.Read(t.Context(), matrix.F64)
		must(t, err)
		if wantMatrix(t, m, c.cols, c.want...); !strings.Contains(strings.Join(f.Notes, "\n"), c.note) {
			t.Errorf("%q: the notes %q lack %q", c.content, f.Notes, c.note)
		}
	}
}

func TestBadCsvIsRefused(t *testing.T) {
	wantOpenRefuses(t, []refusal{
		{"0,1,2\n0.5,4,5\n", "line 1, column 1: \"0,1,2\" may be a row"},
		{"0;1;2\n0,5;4;5\n", "may be a row"},
		{"1,2\n#####,4\n", "line 2, column 1"},
		{"1;2\n#NV;4\n", "line 2, column 1"},
		{"1\n#SPILL!\n2\n", "line 2, column 1"},
		{"1,2\n3,-1.#IND00\n", "line 2, column 2"},
		{"1 234,5\t2\n3 456,5\t4\n", `"1 234,5" is not a number`},
		{"1,2\n#N/A,4\n", "line 2, column 1: a value is missing"},
		{"1 2\n3 #DIV/0!\n", "line 2, column 2: a value is missing"},
		{"1\t\t2\n3\t4\t5\n", "line 1, column 2: a value is missing"},
		{"1\t\t2\n\t4\t5\n", "line 1, column 2: a value is missing"},
		{"a\tb\tc\n1\t\t2\n", "line 2, column 2"},
		{strings.Repeat("#\n", 100_001) + "1\n", "within 100000 lines"},
		{"1.2x\n3\n4\n", "line 1, column 1"},
		{"x\nNA\n3\n", "line 2, column 1"},
		{"x\n3\n\"\"\n4\n", "line 3, column 1 (\"x\"): a value is missing"},
		{",0,1\n0.5,1,2\n0.7,3,4\n", "line 1, column 1: a value is missing"},
		{",5,7\nUS,1,2\nUK,3,4\n", "line 1, column 1: a value is missing"},
		{",5,7\n0,1,2\n9,3,4\n", "line 1, column 1: a value is missing"},
		{"1, 2,3\n4, 5\n", "line 2, column 3"},
	})
	wantReadRefuses(t, matrix.F64, []refusal{{strings.Repeat("1,2\n", 2000) + "1\n", "line 2001, column 2"}})
}

func TestASpreadsheetsErrorIsNeverACommentOrATitle(t *testing.T) {
	const missing = ", column 1: a value is missing"
	for _, cell := range []string{"#N/A N/A", "#NA", "#NV", "#N/D", "#Н/Д", "#CALC!", "#Div/0!", "#¡DIV/0!", "#\xbfNOMBRE?", "#GETTING_DATA"} {
		wantOpenRefuses(t, []refusal{
			{"1\n" + cell + "\n2\n", "line 2" + missing},
			{cell + "\n1\n2\n", "line 1" + missing},
			{"1,2\n" + cell + "," + cell + "\n", "line 2" + missing},
			{"1 2\n" + cell + " 3\n4 5\n", "line 2" + missing},
		})
	}
}

func TestCommentsAndTitlesMayStartLikeErrorsOrNumbers(t *testing.T) {
	contents := []string{"#N/A values dropped\n1,2\n3,4\n"}
	for _, comment := range []string{"#T/K", "#T/K Cp/J", "#I/O timings per node", "#WARNING! do not edit", "#NA means none", "#!!!", "#1!"} {
		contents = append(contents, comment+"\n1 2\n3 4\n", "1 2\n"+comment+"\n3 4\n", "1 2 "+comment+"\n3 4\n")
	}
	for _, title := range []string{"2D map", "64 GPU run", "2024년 결과", "2024-01-15 results", "#WARNING!", "#TODO?"} {
		contents = append(contents, title+"\n1,2\n3,4\n")
	}
	for _, content := range contents {
		m, _ := read(t, content, matrix.F64)
		wantMatrix(t, m, 2, 1, 2, 3, 4)
	}
	wantOpenRefuses(t, []refusal{{"12345.678 metres\n1\n2\n", "line 1, column 1"}, {"12 kg\n1\n2\n", "line 1, column 1"}})
}

func TestOrdinaryFirstRowsGetNoNote(t *testing.T) {
	for _, content := range []string{"1,2,3\n4,5,6\n7,8,9\n2,0,1\n", "0,0\n.5,.5\n.5,.5\n.5,.5\n", "2019,7\n2020,3\n2021,5\n2022,1\n"} {
		if notes := open(t, save(t, content)).Notes; len(notes) != 1 {
			t.Errorf("%q: got the notes %q", content, notes)
		}
	}
}

func TestRowsWiderThanTheSampleOfThem(t *testing.T) {
	const cols = 70_000
	var names, row []byte
	want := make([]float64, 2*cols)
	for j := range cols {
		names, row = fmt.Appendf(names, ",c%d", j), fmt.Appendf(row, ",%d", j+5)
		want[j], want[cols+j] = float64(j+5), float64(j+5)
	}
	content := fmt.Sprintf("%s\n0%s\n1%s\n", names, row, row)
	m, _ := read(t, content, matrix.F32)
	wantMatrix(t, m, cols, want...)
	wantReadRefuses(t, matrix.F16, []refusal{{content, `line 2, column 65517 ("c65515"): 65520 overflows`}})
}
