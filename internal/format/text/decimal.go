package text

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unsafe"
)

// ErrRange is the error of a number beyond the range of float64.
var ErrRange = errors.New("too large for any type")

// ParseNumber returns the value of a whole word as C and Fortran print it, which may be Inf or NaN.
func ParseNumber(word []byte) (float64, error) {
	if v, length, _ := Prefix(word, false); length > 0 && length == len(word) {
		return v, nil
	}
	if isNaN(word) {
		return math.NaN(), nil
	}
	var buffer [64]byte
	spelled := append(buffer[:0], word...)
	if at := bytes.IndexAny(word, "dD"); at >= 0 {
		spelled[at] = 'e'
	}
	// Go's own syntax has _ and x, which other readers take for another value.
	switch v, err := parseFloat(spelled); {
	case bytes.ContainsRune(word, ','):
		return 0, fmt.Errorf("%.40q has a comma; write numbers with a decimal point and no separators", word)
	case errors.Is(err, strconv.ErrSyntax) || bytes.ContainsAny(word, "_xX"):
		return 0, fmt.Errorf("%.40q is not a decimal number", word)
	case err != nil:
		return 0, fmt.Errorf("%.40s is %w", word, ErrRange)
	default:
		return v, nil
	}
}

// isNaN also knows C's "-nan" and "nan(ind)", which ParseFloat refuses.
func isNaN(word []byte) bool {
	start, _ := sign(word, 0)
	name, note, noted := bytes.Cut(word[start:], []byte("("))
	return bytes.EqualFold(name, []byte("nan")) && (!noted || bytes.HasSuffix(note, []byte(")")))
}

// exactPowers are the powers of ten that a float64 holds exactly.
var exactPowers = [...]float64{
	1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

// Prefix reads the ordinary number that text starts with, in one pass and
// correctly rounded. It returns its length, and its decimal mark or 0; comma
// allows that as one. A length of 0 leaves the text to [ParseNumber].
func Prefix(text []byte, comma bool) (v float64, length int, mark byte) {
	at, negative := sign(text, 0)
	start := at
	significand, at := digits(text, at, 0)
	count, exponent := at-start, 0
	if at < len(text) && (text[at] == '.' || comma && text[at] == ',') {
		mark, start = text[at], at+1
		significand, at = digits(text, start, significand)
		count, exponent = count+at-start, start-at
	}
	if count == 0 {
		return 0, 0, 0
	}
	if at < len(text) && text[at]|0x20 == 'e' {
		start, down := sign(text, at+1)
		var power uint64
		if power, at = digits(text, start, 0); at == start || at > start+3 {
			return 0, 0, 0
		}
		if down {
			exponent -= int(power)
		} else {
			exponent += int(power)
		}
	}
	switch {
	case count > 19 || significand >= 1<<53 || max(exponent, -exponent) >= len(exactPowers):
		v, err := parseFloat(text[:at])
		if err != nil || v == 0 {
			return 0, 0, 0
		}
		return v, at, mark
	// Both operands are exact, so the one operation rounds correctly.
	case exponent < 0:
		v = float64(int64(significand)) / exactPowers[-exponent]
	default:
		v = float64(int64(significand)) * exactPowers[exponent]
	}
	if negative {
		v = -v
	}
	return v, at, mark
}

func sign(text []byte, at int) (next int, negative bool) {
	if at < len(text) && (text[at] == '-' || text[at] == '+') {
		return at + 1, text[at] == '-'
	}
	return at, false
}

// digits appends the digits from text[at] on to value, which may wrap around.
func digits(text []byte, at int, value uint64) (uint64, int) {
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		value = 10*value + uint64(text[at]-'0')
	}
	return value, at
}

// parseFloat needs no copy, since ParseFloat keeps no reference to its argument.
func parseFloat(text []byte) (float64, error) {
	return strconv.ParseFloat(unsafe.String(unsafe.SliceData(text), len(text)), 64)
}
