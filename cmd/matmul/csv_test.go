package main

import "testing"

func TestCsvGoesInAndOut(t *testing.T) {
	inFolder(t, map[string]string{
		"a.csv":      "\ufeffPrices\r\n\r\nx;y\r\n1,5;2\r\n3;4\r\n",
		"b.tsv":      "1\t0\n10\t-1\n",
		"ragged.csv": "1,2,3\n4,5\n",
	})
	matmul(t, "-a a.csv -b b.tsv -o c.csv").expect(t, 0, "in f64", "PASSED")
	if got := read(t, "c.csv"); got != "21.5,-2\n43,-4\n" {
		t.Errorf("c.csv holds %q", got)
	}
	matmul(t, "-a ragged.csv -b b.tsv").expect(t, 2, "ragged.csv: line 2, column 3")
}
