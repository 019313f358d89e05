package intmath

import (
	"math"
	"testing"
)

func TestRoundingUp(t *testing.T) {
	for _, c := range []struct{ a, b, quotient, multiple int }{
		{0, 4, 0, 0}, {1, 4, 1, 4}, {4, 4, 1, 4}, {5, 4, 2, 8}, {-3, 4, 0, 0}, {2, math.MaxInt, 1, math.MaxInt},
	} {
		if quotient, multiple := CeilDiv(c.a, c.b), RoundUp(c.a, c.b); quotient != c.quotient || multiple != c.multiple {
			t.Errorf("%+v: got %d and %d", c, quotient, multiple)
		}
	}
}
