// Package loss counts the values that a file loses to rounding, beyond their last digits.
package loss

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"sync/atomic"

	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/matrix"
)

// Tally may be counted in by several goroutines.
type Tally struct {
	// Precision is the bits in the significand of the type that is read into. At 0, integers aren't looked at.
	Precision int
	// Vanished counts the nonzero values that became 0, and Rounded the integers that became others.
	Vanished, Rounded atomic.Int64
}

// Integer counts one of the given magnitude, if it doesn't fit.
func (t *Tally) Integer(magnitude uint64) {
	if t.Precision > 0 && bits.Len64(magnitude)-bits.TrailingZeros64(magnitude) > t.Precision {
		t.Rounded.Add(1)
	}
}

// Parsed counts a word whose value is v, if it was too small for a float64, or is written as an integer that doesn't fit.
func (t *Tally) Parsed(v float64, word []byte) {
	size := math.Abs(v)
	if size != 0 && (t.Precision == 0 || size < float64(int64(1)<<t.Precision)) {
		return
	}
	switch word = bytes.TrimPrefix(word, []byte("−")); {
	case size == 0:
		if len(word) >= len("1e-400") && startsNonzero(bytes.TrimLeft(word, "+-0.,")) {
			t.Vanished.Add(1)
		}
	case len(bytes.TrimLeft(word, "+-0123456789")) > 0: // not written as an integer
	case size < 1<<53:
		t.Integer(uint64(size))
	default:
		exact, _ := new(big.Int).SetString(string(bytes.TrimLeft(word, "+-")), 10)
		if exact.BitLen()-int(exact.TrailingZeroBits()) > t.Precision {
			t.Rounded.Add(1)
		}
	}
}

func startsNonzero(digits []byte) bool {
	return len(digits) > 0 && '1' <= digits[0] && digits[0] <= '9'
}

// Notes returns a warning for each count that isn't 0. whose follows the count, as in " of A".
func (t *Tally) Notes(whose string, into matrix.Type) (notes []string) {
	if count := int(t.Vanished.Load()); count > 0 {
		notes = append(notes, fmt.Sprintf("%s%s rounded to 0 in %v", units.Count(count, "nonzero value"), whose, into))
	}
	if count := int(t.Rounded.Load()); count > 0 {
		notes = append(notes, fmt.Sprintf("%s%s rounded in %v, which has every integer only up to %d",
			units.Count(count, "large integer"), whose, into, int64(1)<<into.Precision()))
	}
	return notes
}
