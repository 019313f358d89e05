package dataset

import (
	"encoding/binary"
	"testing"
)

const sparse = "-1 1:1.5 2:-2\n+1 2:4\n-1 1:5 2:0.25\n"

// libsvmForms has files, and a note that each must cause.
var libsvmForms = map[string]string{
	sparse:                             "indices from 1",
	"2 0:1.5 1:-2\n4 1:4\n2 0:5 1:.25": "indices from 0",
	"0 qid:1 1:1.5 2:-2\n1 qid:1 2:4\n0 qid:2 1:5 2:0.25\n":                             "qid is ignored",
	"\ufeff# made, by hand\r\n0\t2:-2  1:1.5 # 0:1\r\n\r\n 1 2:4 \r0.0 1:5 2:25D-2\r\n": "indices from 1",
	inUTF16("\ufeff"+sparse, binary.LittleEndian):                                       "LIBSVM",
	gzipped(sparse): "LIBSVM",
}

func TestLibsvmAsPeopleSaveIt(t *testing.T) {
	for content, note := range libsvmForms {
		s := load(t, content, Options{})
		wantSet(t, s, sameX, sameY)
		wantNote(t, s, note)
	}
	s := load(t, "+1\n-1\n1 2:3\n", Options{})
	if wantSet(t, s, []float32{0, 0, 0, 0, 0, 3}, []float32{1, 0, 1}); s.Classes != [2]string{"-1", "+1"} {
		t.Errorf("got the classes %q", s.Classes)
	}
}

func TestBadLibsvmIsRefusedWithItsPlace(t *testing.T) {
	cases := map[string]string{
		"1 1:1\n1 1:2\n":     "one class",
		"1 qid:1\n0 qid:2\n": "no line has a feature",
		"My data\n" + sparse: "line 1, column 2: expected index:value",
		"Title\n" + sparse:   `"Title" (line 1)`,
	}
	for line, want := range map[string]string{
		"1 1:1 2:":                   "column 3: a value is missing",
		"1 1: 2:1":                   "column 2: a value is missing",
		"1 1:nan":                    "column 2: a value is missing",
		"1 1:1e39":                   "column 2: 1e+39 overflows f32",
		"1 1:1,5":                    `column 2: "1,5" has a comma`,
		"1 1:2:3":                    `column 2: "2:3" is not a decimal number`,
		"1 1:1 2":                    "column 3: expected index:value",
		"1 -1:1":                     "column 2: expected index:value",
		"1:1 2:1":                    "column 1: the label is missing",
		"1,2 1:1":                    `column 1: "1,2" is a list of labels`,
		"0 1:1":                      `column 1: "0" is a third class`,
		"1 2147483647:1":             "column 2: the feature index 2147483647 is too large",
		"1 18446744073709551617:1.0": "column 2: the feature index 18446744073709551617 is too large",
	} {
		cases[sparse+line] = "line 4, " + want
	}
	wantRefusals(t, Options{}, cases)
	wantRefusals(t, Options{Label: "y"}, map[string]string{sparse: "doesn't apply to LIBSVM"})
}

func TestLibsvmTestFilesFollowTheTrainingSet(t *testing.T) {
	fromOne, fromZero := Options{Like: load(t, sparse, Options{})}, Options{Like: load(t, "0 0:1\n1 1:1\n", Options{})}
	wantSet(t, load(t, "1.0 1:7\n", fromOne), []float32{7, 0}, []float32{1})
	wantSet(t, load(t, "0 1:7\n", fromZero), []float32{0, 7}, []float32{0})
	wantSet(t, load(t, "7,8,-1\n", fromOne), []float32{7, 8}, []float32{0})
	more := load(t, "1 2:7 3:1 60000000:1\n-1\n", fromOne)
	wantSet(t, more, []float32{0, 7, 0, 0}, []float32{1, 0})
	wantNote(t, more, "indices above 2, up to 60000000, are ignored")
	wantRefusals(t, fromOne, map[string]string{
		"1 0:1\n": "line 1, column 2: the index is 0",
		"0 1:1\n": `line 1, column 1: the label "0" is neither of the training set's, "-1" and "+1"`,
	})
}

func TestARepeatedIndexIsRefused(t *testing.T) {
	const want = "line 4: the index 2 stands twice"
	wantRefusals(t, Options{}, map[string]string{sparse + "1 2:1 2:1": want, sparse + "1 2:1 1:1 3:1 2:1": want})
}
