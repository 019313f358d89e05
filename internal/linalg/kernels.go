package linalg

import (
	_ "embed" // for the kernels' source

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/device/onhost"
	"github.com/matmul/matmul/internal/intmath"
)

// As in linalg.cu.
const (
	threads, maxPanelBlocks = 128, 128
	// notesSize is the numbers in which the steps of a panel tell the next what they found.
	notesSize = 2 * (maxPanelBlocks + 1) * (panelWidth + 2)
	// A pivot outside this range is doubted, since squares or reciprocals may have left that of a float64.
	minPivot, maxPivot = 1e-250, 1e250
)

var (
	//go:embed kernels/linalg.cu
	text   string
	source = &kernel.Source{Name: "linalg", Text: text}
)

// Load compiles the kernels. On a GPU it needs NVRTC or hiprtc.
func Load(device *gpu.Device) error {
	return device.Load(kernel.Kernel{Source: source, Name: "linalg_survey"})
}

// view is the kernels' struct View.
type view struct {
	first       kernel.Address
	down, right int64
}

func (m *machine) view(a Matrix) view {
	down, right := a.steps()
	return view{kernel.AddressOf(m.memory.Address()) + kernel.Address(a.Start()), int64(down), int64(right)}
}

// onHost returns a matrix of the CPU back end as one on the host.
func (m *machine) onHost(a Matrix) Matrix {
	a.Host = onhost.View[byte](m.memory)
	return a
}

func (m *machine) launch(name string, blocks int, arguments []byte, onCPU func(proceed func() bool)) {
	if m.err == nil && blocks > 0 {
		m.stream.Launch(kernel.Launch{
			Kernel: kernel.Kernel{Source: source, Name: "linalg_" + name}, Blocks: blocks, Threads: threads, Arguments: arguments, OnHost: onCPU,
		})
	}
}

// blocksFor returns the blocks for a kernel whose threads loop over count items.
func blocksFor(count int) int { return min(intmath.CeilDiv(count, threads), 1<<16) }

// fill is what a region of a matrix is set to.
type fill int64

const (
	kept fill = iota
	zero
	one
	copied
	inverted
)

type regions struct{ lower, diagonal, upper fill }

// set fills the regions of dst, whatever its part, with constants or from the same elements of src.
func (m *machine) set(dst, src Matrix, to regions) {
	arguments := struct {
		dst, src   view
		rows, cols int64
		regions
	}{m.view(dst), m.view(src), int64(dst.Rows), int64(dst.Cols), to}
	m.launch("set_"+dst.Type.String(), blocksFor(dst.Rows*dst.Cols), kernel.Bytes(&arguments), func(proceed func() bool) {
		setOnCPU(m.onHost(dst), m.onHost(src), to, proceed)
	})
}

func (m *machine) setIdentity(a Matrix) { m.set(a, a, regions{zero, one, zero}) }

// triangle queues a [Trmm] or a [Trsm] of at most a leaf. It substitutes, since a product with an inverse would be less stable.
func (m *machine) triangle(op Op) {
	a, c, order := m.view(op.A), m.view(op.C), int64(op.A.Rows)
	if op.A.Part == Upper { // counted from its last row and column it is lower
		last := op.A.Rows - 1
		a, c = m.view(op.A.block(last, last, 1, 1)), m.view(op.C.block(last, 0, 1, 1))
		a.down, a.right, c.down = -a.down, -a.right, -c.down
	}
	arguments := struct {
		a, c         view
		order, cols  int64
		alpha        float64
		unit, solves bool
	}{a, c, order, int64(op.C.Cols), op.Alpha, op.A.Unit, op.Kind == Trsm}
	m.launch("triangle_"+op.C.Type.String(), blocksFor(op.C.Cols), kernel.Bytes(&arguments), func(proceed func() bool) {
		op.A, op.C = m.onHost(op.A), m.onHost(op.C)
		triangleOnCPU(op, proceed)
	})
}

// choleskyLeaf leaves NaN on the diagonal if the matrix is not positive definite.
func (m *machine) choleskyLeaf(l Matrix) {
	arguments := struct {
		l     view
		order int64
	}{m.view(l), int64(l.Rows)}
	m.launch("cholesky", 1, kernel.Bytes(&arguments), func(func() bool) { choleskyOnCPU(m.onHost(l)) })
}

// luPanel factorises a panel whose first row and column have the given number in the whole matrix.
func (m *machine) luPanel(a Matrix, first int, pivots, notes Matrix) {
	pivots = pivots.block(0, first, 1, a.Cols)
	m.panel("lu_step", a, pivots, notes, first, func() { luOnCPU(m.onHost(a), m.onHost(pivots), first) })
}

func (m *machine) qrPanel(a, tau, notes Matrix) {
	m.panel("qr_step", a, tau, notes, 0, func() { qrOnCPU(m.onHost(a), m.onHost(tau)) })
}

// panel takes a launch for each column and one more, since the blocks of a kernel can't wait for each other. The CPU needs only one.
func (m *machine) panel(name string, a, results, notes Matrix, first int, onCPU func()) {
	for step := range a.Cols + 1 {
		arguments := struct {
			a, results, notes       view
			rows, cols, first, step int64
		}{m.view(a), m.view(results), m.view(notes), int64(a.Rows), int64(a.Cols), int64(first), int64(step)}
		m.launch(name, min(blocksFor(a.Rows), maxPanelBlocks), kernel.Bytes(&arguments), func(func() bool) { onCPU() })
		if m.stream.Device().Info().Host {
			return
		}
	}
}

// swapRows swaps row i with row pivots[i], for each i in [from, to), or backwards.
func (m *machine) swapRows(a, pivots Matrix, from, to int, backwards bool) {
	first, step := from, 1
	if backwards {
		first, step = to-1, -1
	}
	arguments := struct {
		a, pivots                view
		cols, first, step, count int64
	}{m.view(a), m.view(pivots), int64(a.Cols), int64(first), int64(step), int64(to - from)}
	m.launch("swap_rows", blocksFor(a.Cols), kernel.Bytes(&arguments), func(proceed func() bool) {
		swapOnCPU(m.onHost(a), m.onHost(pivots), first, step, to-from, proceed)
	})
}

// roundingOf returns the share of a sum's absolute terms that rounding may account for.
func roundingOf(terms int) float64 { return float64(terms) * 0x1p-52 }

// survey sets doubt to whether any pivot of L·U is out of range, or at most that share of the terms that were subtracted from it.
// No scaling of rows or columns changes the second.
func (m *machine) survey(l, u Matrix, share float64, doubt Matrix) {
	m.set(doubt, doubt, regions{diagonal: zero})
	arguments := struct {
		l, u, doubt view
		share       float64
		unit        bool
	}{m.view(l), m.view(u), m.view(doubt), share, l.Unit}
	m.launch("survey", l.Rows, kernel.Bytes(&arguments), func(func() bool) { surveyOnCPU(m.onHost(l), m.onHost(u), share, m.onHost(doubt)) })
}
