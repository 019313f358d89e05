package driver

import (
	"fmt"
	"unsafe"

	"github.com/matmul/matmul/internal/dtype"
)

// Scalar is a type of number that devices can combine.
type Scalar uint8

// The scalars, in the order of NCCL's own.
const (
	Int8 Scalar = iota
	Uint8
	Int32
	Uint32
	Int64
	Uint64
	Float16
	Float32
	Float64
	BFloat16
	Float8E4M3
	Float8E5M2
)

// String returns a short name, such as "i8" or "bf16".
func (s Scalar) String() string {
	if !dtype.IsScalar(s) {
		return fmt.Sprintf("Scalar(%d)", uint8(s))
	}
	return dtype.OfScalar(s).Name
}

// Size returns the bytes in one number.
func (s Scalar) Size() int { return dtype.OfScalar(s).Size }

// Op is a way to make one number of two. Integers wrap around.
type Op uint8

// The operations, in the order of NCCL's own and of the kernel's.
const (
	Sum Op = iota
	Product
	Max
	Min
	// Quotient divides the first number by Combine.Divisor.
	Quotient
)

// Combine is Dst[i] = A[i] Op B[i]. Dst may be A or B.
type Combine struct {
	Type      Scalar
	Op        Op
	Dst, A, B unsafe.Pointer
	Count     int
	Divisor   int
}
