package dataset

import (
	"encoding/binary"
	"strings"
	"testing"
)

// The set that every entry of csvForms and libsvmForms holds.
var sameX, sameY = []float32{1.5, -2, 0, 4, 5, 0.25}, []float32{0, 1, 0}

const plain = "1.5,-2,0\n0,4,1\n5,0.25,0\n"

// csvForms has files, and a note that each must cause.
var csvForms = map[string]string{
	plain:                                                              "no header",
	"a,b,y\n" + plain:                                                  `label is column 3 ("y")`,
	"\ufeff" + strings.TrimSpace(plain):                                "no header",
	"RI,Na,2nd\n" + plain:                                              "line 1 is the header",
	"1st,2nd,class\n" + plain:                                          "line 1 is the header",
	"a,,y\n" + plain:                                                   "line 1 is the header",
	"# a,b,y\n" + plain:                                                "line 1 is the header",
	"#,b,y\n" + plain:                                                  "line 1 is the header",
	"a,b,Preis \x80\n" + plain:                                         `"Preis €"`,
	"a,b,Gr\xf6\xdfe\n" + plain:                                        `"Größe"`,
	"\"a,\n(kg)\",b,\"y \"\"\"\n" + plain:                              `("y \"")`,
	"My data\n" + plain:                                                "skipped 1 title line",
	"2024 final results\n\n" + plain:                                   "skipped 1 title line",
	"My data,,\n,,\na,b,y\n" + plain:                                   "line 3 is the header",
	"Rows,3\nSource,\"lab, 2\"\n\na,b,y\n" + plain:                     "skipped 2 title lines",
	"size,,result\na,b,y\n" + plain:                                    "line 2 is the header",
	"```csv\n" + plain + "```\n":                                       "1 comment",
	"1.5,-2,0\r\n\r\n0,4,1\r \r5,0.25,0\r":                             "no header",
	"1.5,-2,0,\n,,,\n0,4,1,\n# off\n5,.25,0,\n,,,\n":                   "2 rows of empty cells",
	" 15e-1 , −2 ,-1\n\"0\",\" 4\" ,+1\n5,.25,-1.0\n":                  "no header",
	"1.5,-2,no\nFALSE,4,\"yes\"\n5,0.25,no\n":                          "no header",
	"1.5,-2,9\n0,4,10\n5,0.25,9\n":                                     "no header",
	"1,5;-2;2\n0;4;4,0\n5;0,25;2\n":                                    "decimal comma",
	"sep=;\na,x;b;y\n1.5;-2;0\n0;4;1\n5;0.25;0\n":                      "semicolons",
	"\"1,5\",-2,0\n0,4,1\n5,\"0,25\",0\n":                              "decimal comma",
	"1,5\t-2\tham\n0\t4\tno ham\n5\t0,25\tham\n":                       "tabs",
	"1.5|-2|0\n0|4|1\n5|0.25|0\n":                                      "bars",
	"# a b y\n 1.5  -2 0 \n0 4\t1\n5 0.25 0\n":                         "spaces",
	",a,b,y\n7,1.5,-2,0\n3,0,4,1\n5,5,0.25,0\n":                        "left out as an index",
	",0,1,2\n0,1.5,-2,0\n1,0,4,1\n2,5,0.25,0\n":                        "left out as an index",
	"0,1,2\n" + plain:                                                  "line 1 is the header",
	"a,b,y\nu,1.5,-2,0\nv,0,4,1\nw,5,0.25,0\n":                         "left out as an index",
	",Unnamed: 0,a,b,y\n0,0,1.5,-2,0\n1,1,0,4,1\n2,2,5,0.25,0\n":       "column 2 has no name",
	"\"a\" \"b\" \"y\"\n\"4\" 1.5 -2 0\n\"2\" 0 4 1\n\"9\" 5 0.25 0\n": "left out as an index",
	inUTF16("\ufeffa\tb\t𝑦\r\n"+strings.ReplaceAll(plain, ",", "\t"), binary.LittleEndian): `"𝑦"`,
	inUTF16(plain, binary.BigEndian):                          "no header",
	"1.5,-2,! # first\n#9,9,9\n0,4,#b\n5,.25,!\n":             "1 comment",
	"1.5,-2,Class # 1\n0,4,Class # 2\n5,.25,Class # 1\n":      "no header",
	"1.5 -2 #1\n0 4 #2\n5 .25 #1\n":                           "spaces",
	"\t# of\tb\ty\n0\t1.5\t-2\t0\n1\t0\t4\t1\n2\t5\t.25\t0\n": "left out as an index",
	gzipped(plain): "no header",
}

func TestCsvAsPeopleSaveIt(t *testing.T) {
	for content, note := range csvForms {
		t.Run("", func(t *testing.T) {
			s := load(t, content, Options{})
			wantSet(t, s, sameX, sameY)
			wantNote(t, s, note)
		})
	}
}

func TestBadCsvIsRefusedWithItsPlace(t *testing.T) {
	wantRefusals(t, Options{}, map[string]string{
		"":                                "empty",
		"\ufeff":                          "empty",
		"\n \n":                           "empty",
		"a,b,y\n":                         "line 1, column 1: found no row of numbers",
		"1\n0\n":                          "line 1: there is only one column",
		"a,b,y\n" + plain + "1,,0\n":      `line 5, column 2 ("b"): a value is missing`,
		plain + "1,NA,0\n":                "line 4, column 2: a value is missing (NA)",
		plain + "nan,1,0\n":               "line 4, column 1: a value is missing (NaN)",
		plain + "#N/A,1,0\n":              "line 4, column 1: a value is missing (#N/A)",
		plain + "1,2,\n":                  "line 4, column 3: a value is missing",
		plain + "1,2,?\n":                 "line 4, column 3: a value is missing (?)",
		plain + "1,2,inf\n":               "line 4, column 3: a label must be finite",
		plain + "1,-inf,0\n":              "line 4, column 2: a feature must be finite",
		plain + "1,4e38,0\n":              "line 4, column 2: 4e+38 overflows f32",
		plain + "1,1e999,0\n":             "line 4, column 2: 1e999 is too large",
		plain + "1,0x10,0\n":              `line 4, column 2: "0x10" is not a number`,
		plain + "1,2\n":                   "line 4, column 3: the row ends after 2 columns",
		plain + "1,2,0,7\n":               `line 4, column 4: "7" lies beyond`,
		plain + "1,\"2,0\n":               "line 4, column 2: the quote isn't closed",
		plain + "1,\"2\"3,0\n":            "line 4, column 2: there is text after",
		plain + "a,b,y\n" + plain:         `line 4, column 1: "a" is not a number`,
		plain + "1,2,2\n":                 `line 4, column 3: "2" is a third class, after "0" (line 1) and "1" (line 2)`,
		"1,2,1\n3,4,+1\n5,6,1.0\n":        `line 1, column 3: every label is "1"`,
		"a,b,y\nkg,m,none\n" + plain:      `line 2, column 1 ("a"): "kg" is not a number; if this line holds no data`,
		"a,b,c,y\n" + plain:               "line 1, column 4: the header has 4 names, but the rows have 3 values",
		"no,1,2\nyes,3,4\n":               "-label 1",
		"a,y,b\n1,no,2\n3,yes,4\n":        "-label 2",
		"a,y\n" + plain:                   "the header has 2 names",
		"1,5;2;0\n2.5;3;1\n":              `line 2, column 1: "2.5" and "1,5" (line 1, column 1) differ`,
		"1.234;2;0\n12.500;3;1\n":         `line 1, column 1: "1.234" may have a decimal mark or a thousands separator`,
		"1\t1,234\t0\n2\t3\t1\n":          `line 1, column 2: "1,234" may have`,
		"1;1.234,5;0\n2;3;1\n":            "without thousands separators",
		"a b\tc\ty\n1\t0\t\n\t3\t1\n":     "a value is missing",
		"%%MatrixMarket matrix\n1 1\n1\n": "Matrix Market",
		"PK\x03\x04":                      "save the sheet as CSV",
		gzipped(plain)[:25]:               "cut short",
	})
}

func TestADamagedFirstRowIsNeitherHeaderNorTitle(t *testing.T) {
	cases := map[string]string{"abc,yes\n1,yes\n2,no\n": "line 1, column 1"}
	const words = "1.5,-2,no\n0,4,yes\n5,0.25,no\n"
	for _, rest := range []string{plain, words} {
		for _, row := range []string{
			"1.5x,-2,0", "abc,-2,0", "abc,def,0", "1.5,-2", "1.5", ",-2,0", ",,0", "?,?,?", "NA,NA,no", "1.5,-2,0,7",
			"1.5;-2;0", "1.5 -2 0", "no;1.5;-2", "\"1.5,-2,0", "1.5x,-2y,", "#N/A,-2,0", "abc,-2", "nan,nan,nan",
		} {
			cases[row+"\n"+rest] = "line 1, column"
			cases["Title\n\n"+row+"\n"+rest] = "line 3, column"
			cases["a,b,y\n"+row+"\n"+rest] = "line 2, column"
		}
	}
	cases["abc,def,no\n"+words], cases["no\n"+words] = "line 1, column 1", "line 1, column 1"
	wantRefusals(t, Options{}, cases)
}

func TestLabelChoosesTheColumn(t *testing.T) {
	const content = ",a,Class,b\n0,1.5,b,-2\n1,0,g,4\n2,5,b,0.25\n"
	for _, label := range []string{"Class", "class", "3"} {
		s := load(t, content, Options{Label: label})
		if wantSet(t, s, sameX, sameY); s.Classes != [2]string{"b", "g"} {
			t.Errorf("got the classes %q", s.Classes)
		}
	}
	wantSet(t, load(t, "b,1.5,-2\ng,0,4\nb,5,0.25\n", Options{Label: "1"}), sameX, sameY)
	wantSet(t, load(t, "1.5,-2,#A/B\n0,4,#WOW!\n5,0.25,#A/B\n", Options{}), sameX, sameY)
	wantSet(t, load(t, "#b,1.5,-2\n#g,0,4\n#b,5,0.25\n", Options{Label: "1"}), sameX, sameY)
	for label, want := range map[string]string{"0": "from 1 to 4", "5": "from 1 to 4", "1": "is the index", "z": `has "" "a" "Class" "b"`} {
		wantRefusals(t, Options{Label: label}, map[string]string{content: want})
	}
	wantRefusals(t, Options{Label: "y"}, map[string]string{plain: "no header", "y,a,y\n" + plain: "both column 1 and column 3"})
	wantRefusals(t, Options{Label: "1"}, map[string]string{"0,1,2\n0,1.5,2\n1,2,3\n": "may be a row, or the column numbers"})
}

func TestAHeaderOfNumbersIsNeverASampleInSilence(t *testing.T) {
	sorted := func(row string) string { return strings.Repeat("1,"+row+"\n", 1001) + "0," + row + "\n" }
	const doubt = "may be a row, or the column numbers"
	wantRefusals(t, Options{Label: "1"}, map[string]string{
		"0,1,2\n" + sorted("2.5,0.1"): doubt, "0,1,2\n" + sorted("7,9"): doubt, "0,1\n" + sorted("2.5"): doubt,
		"0,0,1,2\n" + sorted("7,9,8"): doubt, // pandas.concat of labels and features that have no names
	})
	wantRefusals(t, Options{}, map[string]string{"0,1,2,0\n7,9,8,0\n5,6,4,1\n": doubt})
	wantSet(t, load(t, ",0,1,0\n0,1.5,-2,0\n1,0,4,1\n2,5,0.25,0\n", Options{}), sameX, sameY)
	wantSet(t, load(t, ",0,1,2\n7,0,1.5,-2\n2,1,0,4\n9,0,5,0.25\n", Options{Label: "2"}), sameX, sameY) // a shuffled index
	for _, header := range []string{"1,2,3\n", "0,450,460\n"} {
		wantNote(t, load(t, header+sorted("2.5,0.1"), Options{Label: "1"}), "may be names")
	}
	if s := load(t, "y,0,1\n"+sorted("2.5,0.1"), Options{Label: "y"}); s.Samples != 1002 {
		t.Errorf("got %d samples", s.Samples)
	}
}

func TestLargeIntegers(t *testing.T) {
	for _, content := range []string{"16777217,0\n2,1\n", "0 1:9007199254740993\n1 1:2\n", npy("False", "(2, 2)", 1<<24+1, 0, 1<<25, 1)} {
		wantNote(t, load(t, content, Options{}), "1 large integer rounded in f32")
	}
	if s := load(t, "1700000001,0\n1700000002,1\n", Options{Shift: true}); strings.Contains(strings.Join(s.Notes, ""), "rounded") {
		t.Errorf("got %q, though the origin keeps every digit", s.Notes)
	}
	wantSet(t, load(t, "1,9007199254740993\n2,9007199254740992\n", Options{}), []float32{1, 2}, []float32{1, 0})
}

func TestAColumnThatCountsIsNoted(t *testing.T) {
	wantNote(t, load(t, "id,y\n1,0\n2,1\n3,0\n4,1\n5,1\n", Options{}), `column 1 ("id") counts the rows`)
}

func TestCsvTestFilesFollowTheTrainingSet(t *testing.T) {
	o := Options{Like: load(t, "y,a,b\nyes,1,2\nno,3,4\n", Options{Label: "y"})}
	for _, content := range []string{"y,a,b\nyes,7,8\n", "B,Y,A\n8,yes,7\n", ",a,b,y\n0,7,8,yes\n", "yes,7,8\n", "yes 1:7 2:8\n"} {
		wantSet(t, load(t, content, o), []float32{7, 8}, []float32{1})
	}
	wantRefusals(t, o, map[string]string{
		"y,a,c\nyes,7,8\n":     `line 1: the header lacks the training set's column 3 ("b")`,
		"y,a,b,c\nyes,7,8,9\n": `column 4 ("c") is not in the training set`,
		"y,a,a,b\nyes,7,8,9\n": "has the name of column 2",
		"yes,7,8,9\n":          "3 columns besides the label, and the training set has 2 features",
		"y,a,b\nmaybe,7,8\n":   `line 2, column 1 ("y"): the label "maybe" is neither`,
		"yes 3:1\n":            "line 1, column 2: the index 3 lies beyond",
	})
}
