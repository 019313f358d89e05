package frame

import "testing"

func TestEveryFlippedBitIsNoticed(t *testing.T) {
	f := append(make([]byte, Header), "some data"...)
	Seal(f)
	if Size(f) != len(f) || !Intact(f) || !Intact(f[:Header]) {
		t.Fatalf("%v is not what was sealed", f)
	}
	for bit := range 8 * len(f) {
		f[bit/8] ^= 1 << (bit % 8)
		if Intact(f) {
			t.Errorf("bit %d went unnoticed", bit)
		}
		f[bit/8] ^= 1 << (bit % 8)
	}
}
