package kernel

import "unsafe"

// Int8Gemm is a batch of products C = A·Bᵀ for the vendor's BLAS. A is M×K and B is N×K, both of int8, and C is
// of int32. All are row-major. The rules below are cuBLAS's, without which it refuses or leaves the matrix units idle.
type Int8Gemm struct {
	// N and K are multiples of [Int8Step], and K is at most [MaxInt8Terms].
	M, N, K, Batch int
	A, B, C        Matrices
}

// Matrices is an operand of an [Int8Gemm], in device memory. All three fields are multiples of [Int8Alignment].
type Matrices struct {
	Address unsafe.Pointer
	// Pitch is the bytes from one row to the next, and Step from one matrix to the next.
	Pitch, Step int
}

const (
	// Int8Step divides N and K of an [Int8Gemm].
	Int8Step = 4
	// Int8Alignment is the bytes to which the rows of [Matrices] are aligned.
	Int8Alignment = 16
	// MaxInt8Terms is the longest sum of an [Int8Gemm]. It stays within ±2³⁰.
	MaxInt8Terms = 1 << 16
)
