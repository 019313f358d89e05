package units

import "testing"

func TestWording(t *testing.T) {
	for _, c := range [][2]string{
		{Bytes(1023), "1023 B"},
		{Bytes(12 << 30), "12.0 GiB"},
		{Bytes(0x1p80), "1e+06 EiB"},
		{Count(1, "rank"), "1 rank"},
		{Count(0, "rank"), "0 ranks"},
		{Ranges("row", []int{5}), "row 5"},
		{Ranges("row", []int{0, 1, 2, 3, 7}), "rows 0–3, 7"},
		{Ranges("row", []int{0, 2, 4, 6, 8, 10, 12, 14}), "rows 0, 2, 4, 6, 8, 10, … (8 in all)"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
