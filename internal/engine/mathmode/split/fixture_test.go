package split

import (
	"context"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
	"github.com/matmul/matmul/spotcheck"
)

// fixture is a multiplier on a device, for one test.
type fixture struct {
	*gputest.Rig
	*multiplier
	t *testing.T
	// native is the share of the last product that ran natively.
	native *float64
}

func newFixture(t *testing.T, backend *gpu.Backend, route Route, m, n, k int) fixture {
	t.Helper()
	rig := gputest.NewRig(t, backend, 0)
	x, err := newMultiplier(rig.Stream, mathmode.Card{Info: rig.Device.Info()}, route, m, n, k)
	gputest.Must(t, err)
	t.Cleanup(func() {
		gputest.Must(t, gpu.Drain(context.WithoutCancel(t.Context()), rig.Stream))
		gputest.Must(t, x.Close())
	})
	return fixture{rig, x, t, new(float64)}
}

var routeNames = [...]string{Auto: "auto", Vendor: "vendor", Always: "always"}

// eachRoute runs test on every back end, with both ways to multiply halves.
func eachRoute(t *testing.T, test func(*testing.T, *gpu.Backend, Route)) {
	t.Helper()
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		for _, route := range []Route{Always, Vendor} {
			t.Run(routeNames[route], func(t *testing.T) { test(t, backend, route) })
		}
	})
}

// skipOtherOrders leaves the CPU's lazy and shuffled streams out of a test that varies only the data.
func skipOtherOrders(t *testing.T) {
	t.Helper()
	if strings.Contains(t.Name(), "/lazy") || strings.Contains(t.Name(), "/shuffled") {
		t.Skip("other tests cover this order")
	}
}

// placement is how a matrix lies in its buffer: after offset elements, with gap between rows.
type placement struct {
	offset, gap int
	transposed  bool
}

// put uploads a matrix with NaN all around it.
func (f fixture) put(m *matrix.Dense, p placement) gpu.Operand {
	rows, cols := m.Dims()
	at := m.At
	if p.transposed {
		rows, cols, at = cols, rows, func(i, j int) float64 { return m.At(j, i) }
	}
	stride := cols + p.gap
	stored := gputest.Matrix(matrix.F32, 1, p.offset+rows*stride, func(_, index int) float64 {
		if index -= p.offset; index >= 0 && index%stride < cols {
			return at(index/stride, index%stride)
		}
		return math.NaN()
	})
	buffer := f.Put(stored.Bytes())
	return gpu.Operand{Buffer: buffer.Slice(4*p.offset, buffer.Len()), Stride: stride, Transposed: p.transposed}
}

// get downloads what put uploaded, and requires that its gaps are untouched.
func (f fixture) get(c gpu.Operand, rows, cols int) *matrix.Dense {
	f.t.Helper()
	stored := mem.View[float32](f.Get(c.Buffer))
	for index, value := range stored {
		if index%c.Stride >= cols && !math.IsNaN(float64(value)) {
			f.t.Fatalf("the gap after row %d of C was written", index/c.Stride)
		}
	}
	return gputest.Matrix(matrix.F32, rows, cols, func(i, j int) float64 { return float64(stored[i*c.Stride+j]) })
}

// plain uploads the operands of C = A·B, and a C full of NaN.
func (f fixture) plain(left, right *matrix.Dense) gpu.Gemm {
	m, k := left.Dims()
	_, n := right.Dims()
	c := gpu.Operand{Buffer: f.Alloc(4 * m * n), Stride: n}
	f.Stream.Fill(c.Buffer, 0xff)
	return gpu.Gemm{M: m, N: n, K: k, Alpha: 1, A: gpu.Operand{Buffer: f.Put(left.Bytes())}, B: gpu.Operand{Buffer: f.Put(right.Bytes())}, C: c}
}

func (f fixture) run(g gpu.Gemm) (Outcome, *matrix.Dense) {
	f.t.Helper()
	outcome, native, err := f.multiply(f.t.Context(), g)
	gputest.Must(f.t, err)
	*f.native = native
	return outcome, f.get(g.C, g.M, g.N)
}

// checked multiplies, and requires that the result passes the ordinary f32 check.
func (f fixture) checked(name string, left, right *matrix.Dense) Outcome {
	f.t.Helper()
	outcome, c := f.run(f.plain(left, right))
	f.check(name+", "+outcome.String(), left, right, c)
	return outcome
}

// check requires that c passes the ordinary f32 check.
func (f fixture) check(name string, left, right, c *matrix.Dense) {
	f.t.Helper()
	report, err := spotcheck.Check(f.t.Context(), left, right, c, spotcheck.Options{})
	gputest.Must(f.t, err)
	for _, fault := range report.Faults {
		f.t.Errorf("%s: %s", name, fault.Detail)
	}
}

func wide(m *matrix.Dense) *mat.Dense {
	rows, cols := m.Dims()
	values := make([]float64, rows*cols)
	m.Load(values, 0, 0)
	return mat.NewDense(rows, cols, values)
}

// relativeError returns ‖got − want‖ / ‖want‖.
func relativeError(got *matrix.Dense, want *mat.Dense) float64 {
	difference := wide(got)
	difference.Sub(difference, want)
	return mat.Norm(difference, 2) / mat.Norm(want, 2)
}
