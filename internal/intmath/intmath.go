// Package intmath rounds counts and sizes up.
package intmath

// CeilDiv returns a/b rounded up, for a positive b. It can't overflow.
func CeilDiv[T ~int | ~int64](a, b T) T {
	if a%b > 0 {
		return a/b + 1
	}
	return a / b
}

// RoundUp returns the least multiple of unit that is at least a.
func RoundUp[T ~int | ~int64](a, unit T) T { return CeilDiv(a, unit) * unit }
