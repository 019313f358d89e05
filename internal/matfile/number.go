package matfile

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unsafe"

	"github.com/matmul/matmul/matrix"
)

// parseCount reads a size or an index. It fails on one that overflows.
func parseCount(word []byte) (count int, ok bool) {
	if len(word) > 1 && word[0] == '+' {
		word = word[1:]
	}
	for _, c := range word {
		digit := int(c - '0')
		if digit > 9 || count > (math.MaxInt-digit)/10 {
			return 0, false
		}
		count = 10*count + digit
	}
	return count, true
}

// realParser reads numbers as C and Fortran print them.
type realParser struct {
	vanished int // nonzero numbers too small for float64
	scratch  []byte
}

func (p *realParser) parse(word []byte) (float64, error) {
	spelled := word
	for at, c := range word {
		if c <= '9' {
			continue
		}
		switch c {
		case 'd', 'D':
			p.scratch = append(p.scratch[:0], word...)
			p.scratch[at] = 'e'
			spelled = p.scratch
		case 'n', 'N':
			if isNaN(word) {
				return math.NaN(), nil
			}
		case '_', 'x', 'X': // Go's own syntax, which other readers take for another value
			return 0, notNumber(word)
		}
	}
	// ParseFloat keeps no reference to its argument, so it needs no copy.
	v, err := strconv.ParseFloat(unsafe.String(unsafe.SliceData(spelled), len(spelled)), 64)
	switch {
	case err == nil:
	case errors.Is(err, strconv.ErrRange):
		return 0, overflow(fmt.Sprintf("%.40s", word), matrix.F64)
	default:
		return 0, notNumber(word)
	}
	if v == 0 && hasNonzeroSignificand(spelled) {
		p.vanished++
	}
	return v, nil
}

// isNaN also knows C's "-nan" and "nan(ind)", which ParseFloat refuses.
func isNaN(word []byte) bool {
	if word[0] == '+' || word[0] == '-' {
		word = word[1:]
	}
	name, note, noted := bytes.Cut(word, []byte("("))
	return bytes.EqualFold(name, []byte("nan")) && (!noted || bytes.HasSuffix(note, []byte(")")))
}

func hasNonzeroSignificand(number []byte) bool {
	for _, c := range number {
		if c >= '1' {
			return c <= '9'
		}
	}
	return false
}

func notNumber(word []byte) error {
	if bytes.ContainsRune(word, ',') {
		return fmt.Errorf("%.40q has a comma; write numbers with a decimal point and no separators", word)
	}
	return fmt.Errorf("%.40q is not a decimal number", word)
}
