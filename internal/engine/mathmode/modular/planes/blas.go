package planes

import (
	"context"
	"math"
	"unsafe"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/host/parallel"
	"github.com/matmul/matmul/internal/intmath"
)

const (
	sumBytes = 4
	// blasSide limits a piece, and smaller ones go in batches with as many sums. On an H100, cuBLAS loses more
	// on smaller pieces than is won by keeping their sums in L2, and up to a third of its speed on larger batches.
	blasSide = 4096
	maxSums  = blasSide * blasSide

	// As in kernels/reduce.cu.
	reduceThreads, sumsPerThread = 256, 16
)

// reduceArguments is the kernel's struct ReduceArguments.
type reduceArguments struct {
	sums kernel.Address
	c    resultArguments
}

// sumsPitch returns how many sums a row of a piece takes up.
func sumsPitch(cols int) int { return intmath.RoundUp(cols, Alignment) }

func sumsBytes(m, n, count int) int {
	return sumBytes * min(min(m, blasSide)*sumsPitch(min(n, blasSide))*min(count, maxPlanes), maxSums)
}

func queueBLAS(s *gpu.Stream, p Product, scratch gpu.Buffer) {
	a, b, c := p.layouts()
	batch := min(maxSums/(min(p.M, blasSide)*sumsPitch(min(p.N, blasSide))), maxPlanes)
	for at := range p.pieces(batch, blasSide) {
		pitch := sumBytes * sumsPitch(at.cols.count)
		sums := kernel.Matrices{Address: scratch.Address(), Pitch: pitch, Step: at.rows.count * pitch}
		s.Int8Gemm(kernel.Int8Gemm{
			M: at.rows.count, N: intmath.RoundUp(at.cols.count, kernel.Int8Step), K: at.terms.count, Batch: at.planes.count,
			A: at.in(p.A, a, at.rows, at.terms), B: at.in(p.B, b, at.cols, at.terms), C: sums,
		})
		arguments := reduceArguments{kernel.AddressOf(sums.Address), p.result(at)}
		dst := at.in(p.C, c, at.rows, at.cols)
		s.Launch(kernel.Launch{
			Kernel: reduceKernel, Threads: reduceThreads, Arguments: kernel.Bytes(&arguments),
			Blocks: at.planes.count * intmath.CeilDiv(sums.Step/sumBytes, reduceThreads*sumsPerThread),
			OnHost: func(func() bool) { reduceOnHost(dst, sums, &arguments.c) },
		})
	}
}

// reduceOnHost is the CPU version of the kernel planes_reduce.
func reduceOnHost(dst, sums kernel.Matrices, c *resultArguments) {
	rows, cols := int(c.rows), int(c.columns)
	// For fails only when its context ends.
	_ = parallel.For(context.Background(), int(c.planes)*rows, intmath.CeilDiv(1<<14, cols), func() func(from, to int) {
		return func(from, to int) {
			for i := from; i < to; i++ {
				plane, row := i/rows, i%rows
				reduceRow(rowOf[uint8](dst, plane, row, cols), rowOf[int32](sums, plane, row, cols), uint32(c.largest[plane])+1, c.accumulate != 0)
			}
		}
	})
}

func rowOf[T uint8 | int32](m kernel.Matrices, plane, row, cols int) []T {
	return unsafe.Slice((*T)(unsafe.Add(m.Address, plane*m.Step+row*m.Pitch)), cols)
}

// reduceRow works as struct Modulus in kernels/prelude.h does.
func reduceRow(dst []uint8, sums []int32, p uint32, accumulate bool) {
	if !accumulate {
		clear(dst)
	}
	inverse := uint64(math.MaxUint32 / p)
	offset := uint32(inverse/2) * p
	for j, sum := range sums[:len(dst)] {
		x := uint32(sum) + offset + uint32(dst[j])
		x -= uint32(uint64(x)*inverse>>32) * p
		dst[j] = uint8(min(x, x-p))
	}
}

// Probe returns the largest square product of one plane that memory has room for, by which to time the vendor's
// library: [gpu.Stream.Int8Gemm] does 2·M·N·K operations for it. Any bytes will do. It reports false if there is no room.
func Probe(memory gpu.Buffer) (kernel.Int8Gemm, bool) {
	edge := int(math.Sqrt(float64(memory.Len() / (2 + sumBytes))))
	step := Alignment
	if edge > tileSide {
		step = tileSide
	}
	edge = min(edge-edge%step, blasSide)
	operand := func(at, size int) kernel.Matrices {
		return kernel.Matrices{Address: memory.Slice(at*edge*edge, memory.Len()).Address(), Pitch: edge * size}
	}
	return kernel.Int8Gemm{M: edge, N: edge, K: edge, Batch: 1, A: operand(0, 1), B: operand(1, 1), C: operand(2, sumBytes)}, edge > 0
}
