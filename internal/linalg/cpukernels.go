package linalg

import (
	"math"

	gonumblas "gonum.org/v1/gonum/blas/gonum"
	gonumlapack "gonum.org/v1/gonum/lapack/gonum"

	"github.com/matmul/matmul/internal/device/onhost"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/matrix"
)

func setOnCPU(dst, src Matrix, to regions, proceed func() bool) {
	if dst.Type == matrix.F32 {
		setRows[float32](dst, src, to, proceed)
	} else {
		setRows[float64](dst, src, to, proceed)
	}
}

func setRows[T float32 | float64](dst, src Matrix, to regions, proceed func() bool) {
	out, in := elements[T](dst), elements[T](src)
	down, right := dst.steps()
	srcDown, srcRight := src.steps()
	setSpan := func(row, from, end int, how fill) {
		for col := from; col < min(end, dst.Cols) && how != kept; col++ {
			value := T(how - zero)
			if how >= copied {
				value = in[row*srcDown+col*srcRight]
			}
			if how == inverted {
				value = 1 / value
			}
			out[row*down+col*right] = value
		}
	}
	onhost.For(dst.Rows, 64, proceed, func() func(int) {
		return func(row int) {
			setSpan(row, 0, row, to.lower)
			setSpan(row, row, row+1, to.diagonal)
			setSpan(row, row+1, dst.Cols, to.upper)
		}
	})
}

// eachStrip shares a matrix out to the cores, by columns.
func eachStrip(a Matrix, width int, proceed func() bool, work func(strip Matrix)) {
	onhost.Each(intmath.CeilDiv(a.Cols, width), proceed, func(at int) { work(a.block(0, at*width, a.Rows, min(width, a.Cols-at*width))) })
}

func triangleOnCPU(op Op, proceed func() bool) {
	eachStrip(op.C, 256, proceed, func(strip Matrix) {
		Op{Kind: op.Kind, Alpha: op.Alpha, A: op.A, C: strip}.OnHost(gonumblas.Implementation{})
	})
}

func choleskyOnCPU(l Matrix) {
	if a := elements[float64](l); !(gonumlapack.Implementation{}).Dpotf2(l.uplo(), l.Rows, a, l.Stride) {
		a[0] = math.NaN()
	}
}

func luOnCPU(a, pivots Matrix, first int) {
	rows := make([]int, a.Cols)
	gonumlapack.Implementation{}.Dgetf2(a.Rows, a.Cols, elements[float64](a), a.Stride, rows) // the survey finds a zero pivot
	for at, row := range rows {
		elements[float64](pivots)[at] = float64(first + row)
	}
}

func qrOnCPU(a, tau Matrix) {
	factorise, stored := gonumlapack.Implementation{}.Dgeqr2, a.Stored()
	if a.Transposed {
		factorise = gonumlapack.Implementation{}.Dgelq2
	}
	factorise(stored.Rows, stored.Cols, elements[float64](a), a.Stride, elements[float64](tau)[:a.Cols], make([]float64, a.Cols))
}

func swapOnCPU(a, pivots Matrix, first, step, count int, proceed func() bool) {
	width, others := 2048, elements[float64](pivots)
	if a.Transposed {
		width = 4 // which stay in the cache through all swaps
	}
	down, right := a.steps()
	eachStrip(a, width, proceed, func(strip Matrix) {
		data := elements[float64](strip)
		for row := first; row != first+step*count; row += step {
			gonumblas.Implementation{}.Dswap(strip.Cols, data[row*down:], right, data[int(others[row])*down:], right)
		}
	})
}

func surveyOnCPU(l, u Matrix, share float64, doubt Matrix) {
	lower, upper, sums := elements[float64](l), elements[float64](u), make([]float64, l.Rows)
	lDown, lRight := l.steps()
	uDown, uRight := u.steps()
	for i := range sums {
		pivot := math.Abs(upper[i*(uDown+uRight)])
		if !l.Unit {
			pivot *= math.Abs(lower[i*(lDown+lRight)])
		}
		if !(pivot > max(share*sums[i], minPivot) && pivot < maxPivot) {
			elements[float64](doubt)[0] = 1
		}
		for j := i + 1; j < len(sums); j++ {
			sums[j] += math.Abs(lower[j*lDown+i*lRight] * upper[i*uDown+j*uRight])
		}
	}
}
