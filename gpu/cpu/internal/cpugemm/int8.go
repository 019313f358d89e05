package cpugemm

import (
	"sync"
	"unsafe"

	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/matrix"
)

// exactTerms is how many products of two int8 add up exactly in f32: 1024·128² is 2²⁴.
const exactTerms = 1024

// int8Side is the side of the tiles of C that are summed in f32.
const int8Side = 1024

var int8Tiles = sync.Pool{New: func() any { return new(mem.Alloc(4 * int8Side * int8Side)) }}

// MultiplyInt8 computes g exactly, with the f32 kernels. Threads and proceed are as for [Multiply].
func MultiplyInt8(g kernel.Int8Gemm, threads int, proceed func() bool) {
	tile := int8Tiles.Get().(*[]byte)
	defer int8Tiles.Put(tile)
	for i := range g.Batch {
		for top := 0; top < g.M; top += int8Side {
			for left := 0; left < g.N; left += int8Side {
				for from := 0; from < g.K; from += exactTerms {
					if !proceed() {
						return
					}
					m, n, k := min(int8Side, g.M-top), min(int8Side, g.N-left), min(exactTerms, g.K-from)
					p := Product{
						Type: matrix.F32, Result: matrix.F32, M: m, N: n, K: k, Alpha: 1, TransB: true, C: *tile, LDC: n,
					}
					a := int8Operand(part(g.A, i, top, from, m, k), g.A.Pitch, false)
					b := int8Operand(part(g.B, i, left, from, n, k), g.B.Pitch, true)
					runOn(fastest.f32, p, a, b, nil, threads, proceed)
					for row := range m {
						addRun(mem.View[int32](part(g.C, i, top+row, 4*left, 1, 4*n)), mem.View[float32](*tile)[row*n:], from == 0)
					}
				}
			}
		}
	}
}

// part returns the bytes that span some rows of matrix i, from the byte at left on.
func part(m kernel.Matrices, i, top, left, rows, width int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(m.Address, i*m.Step+top*m.Pitch+left)), (rows-1)*m.Pitch+width)
}

func int8Operand(data []byte, pitch int, transposed bool) operand[float32] {
	return newOperand(data, 1, pitch, transposed, func(dst []float32, src []byte) {
		for i, x := range src[:len(dst)] {
			dst[i] = float32(int8(x))
		}
	})
}

func addRun(sums []int32, run []float32, first bool) {
	if first {
		clear(sums)
	}
	for j, x := range run[:len(sums)] {
		sums[j] += int32(x)
	}
}
