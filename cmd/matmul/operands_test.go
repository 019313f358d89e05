package main

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
)

// npy returns a file of float32 values.
func npy(fortran, shape string, values ...float32) string {
	header := fmt.Sprintf("%-117s\n", fmt.Sprintf("{'descr': '<f4', 'fortran_order': %s, 'shape': %s, }", fortran, shape))
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return "\x93NUMPY\x01\x00\x76\x00" + header + string(data)
}

// operandFiles has one 2×3 matrix in three ways, and a vector.
var operandFiles = map[string]string{
	"x.csv": "1,2,3\n4,5,6\n", "x.npy": npy("False", "(2, 3)", 1, 2, 3, 4, 5, 6), "f.npy": npy("True", "(2, 3)", 1, 4, 2, 5, 3, 6),
	"v.npy": npy("False", "(3,)", 1, 0, -1),
}

const gramOfX = "17,22,27\n22,29,36\n27,36,45\n"

func TestTransposesAndFortranOrder(t *testing.T) {
	inFolder(t, operandFiles)
	for line, want := range map[string]string{
		"-a x.csv -b x.csv -transa":                          gramOfX,
		"-a f.npy -b ./f.npy -transa -grid 1x1x2 -sharded":   gramOfX,
		"-a x.npy -b f.npy -transa -grid cols -gpus 2":       gramOfX,
		"-a f.npy -b x.npy -transb":                          "14,32\n32,77\n",
		"-a x.npy -b f.npy -transb":                          "14,32\n32,77\n",
		"-a f.npy -b v.npy -transb":                          "-2\n-2\n",
		"-a v.npy -b f.npy -transa -transb":                  "-2,-2\n",
		"-a v.npy -b v.npy -transa -grid k -gpus 3 -sharded": "2\n",
	} {
		o := matmul(t, line+" -runs 0 -o c.csv -json").expect(t, 0)
		if got := read(t, "c.csv"); got != want || o.decode(t).Runs != 0 {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	matmul(t, "-a f.npy -b v.npy -runs 1 -json").expect(t, 0, `"trans_a": false`)
	matmul(t, "-a x.npy -b f.npy").expect(t, 2, "A (x.npy) is 2×3 and B (f.npy) is 2×3", "match with -transa or with -transb")
	matmul(t, "-a f.npy -b v.npy -transa").expect(t, 2, "A (the transpose of f.npy, which is 2×3) is 3×2", "match without -transa")
}

func TestAGeneratedTransposeHasTheSeedsValues(t *testing.T) {
	inFolder(t, nil)
	// With k = 1, A is a column or a row of the same values.
	matmul(t, "-m 5 -n 4 -k 1 -runs 0 -o plain.csv").expect(t, 0)
	matmul(t, "-m 5 -n 4 -k 1 -runs 0 -transa -transb -o turned.csv").expect(t, 0)
	if read(t, "plain.csv") != read(t, "turned.csv") || strings.Count(read(t, "plain.csv"), ",") != 15 {
		t.Errorf("got\n%sand\n%s", read(t, "plain.csv"), read(t, "turned.csv"))
	}
}

func TestGridAndRunsFlags(t *testing.T) {
	if p := matmul(t, "-n 20 -grid 2x1x3 -runs 1 -json").expect(t, 0).decode(t); len(p.Ranks) != 6 {
		t.Errorf("a fixed grid got %d ranks", len(p.Ranks))
	}
	matmul(t, "-n 20 -grid k -sharded -runs 1 -scale 1,2").expect(t, 0, "1×1×2", "at each count")
	for line, want := range map[string]string{
		"-grid 2x2x1 -gpus 3":    "needs 4 ranks, but there are 3",
		"-grid 2x2":              "such as 2x4x1",
		"-grid 2x2x1 -scale 1,4": "use -grid rows, cols, k or auto",
		"-runs 0 -scale 1,2":     "-runs 0 makes none",
		"-runs -1":               "0 or more",
	} {
		matmul(t, "-n 20 "+line).expect(t, 2, want)
	}
}
