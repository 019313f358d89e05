// Package split multiplies f32 matrices on f16 matrix units, as accurately as
// f32 does. docs/dev/bounds.md has the method and its bounds.
//
// A line is a row of A or a column of B. A product surveys the lines, asks the
// guard whether halves will do, scales each line and cuts its entries into a high
// and a low f16 half, and adds low·high + high·low + high·high in short runs.
//
// The guard speaks for all lines at once. If it fears few terms or a wide range, a review
// profiles the lines and judges each element. The lines that it rejects are repaired in native f32.
//
// Beside each GPU kernel's launch is a CPU kernel in Go, which the CPU back end runs.
package split

import "fmt"

// Route is the math mode. It says when to split, and what multiplies the halves.
type Route uint8

const (
	// Auto splits where that is faster: with the fused kernel on Hopper, and with
	// the back end's own GEMM elsewhere. The CPU splits all but tiny products.
	Auto Route = iota
	// Vendor splits at any size, and uses the back end's own GEMM.
	Vendor
	// Always splits at any size, with the fused kernel on Hopper and its CPU version on the CPU.
	Always
)

// Outcome says how a product was made. With any but Done, native f32 made some or all of it.
type Outcome uint8

// Where the guard has several reasons it gives the last. kernels/prelude.h repeats the values.
const (
	// Done means that the halves were multiplied.
	Done Outcome = iota
	// Small means that splitting can't pay at this size on this device.
	Small
	// Biased means that what the halves leave out adds up along k.
	Biased
	// Wide means that entries far below their line's largest may decide an element.
	Wide
	// Sparse means that an element may have too few nonzero terms; see [MinTerms].
	Sparse
	// Extreme means that a result or a scale may leave the normal range of f32.
	Extreme
	// NotFinite means that an operand holds Inf or NaN.
	NotFinite
)

// String returns a phrase for a report.
func (o Outcome) String() string {
	phrases := [...]string{
		Done:      "split into f16 halves",
		Small:     "splitting can't pay at this size on this device",
		Biased:    "the halves' rounding errors would add up",
		Wide:      "a row or column spans too wide a range",
		Sparse:    "too few nonzero terms",
		Extreme:   "values near overflow or underflow",
		NotFinite: "an operand holds Inf or NaN",
	}
	if int(o) >= len(phrases) {
		return fmt.Sprintf("Outcome(%d)", uint8(o))
	}
	return phrases[o]
}
