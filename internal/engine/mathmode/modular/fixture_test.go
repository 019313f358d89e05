package modular

import (
	"bytes"
	"context"
	"math"
	"strings"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
	"github.com/matmul/matmul/spotcheck"
)

var types = []matrix.Type{matrix.F64, matrix.F32}

// fixture is a multiplier of each type on a device, for one test.
type fixture struct {
	*gputest.Rig
	of map[matrix.Type]*multiplier
	t  *testing.T
}

func newFixture(t *testing.T, backend *gpu.Backend, route Route, m, n, k int) fixture {
	t.Helper()
	rig := gputest.NewRig(t, backend, 0)
	f := fixture{rig, map[matrix.Type]*multiplier{}, t}
	for _, typ := range types {
		x, err := route.New(rig.Stream, mathmode.Card{Info: rig.Device.Info(), Type: typ}, plan.Shape{M: m, N: n, K: k})
		gputest.Must(t, err)
		t.Cleanup(func() {
			gputest.Must(t, gpu.Drain(context.WithoutCancel(t.Context()), rig.Stream))
			gputest.Must(t, x.Close())
		})
		f.of[typ] = x.(*multiplier)
	}
	return f
}

// onCPU returns the fixture whose bits every other must give.
func onCPU(t *testing.T, m, n, k int) fixture {
	t.Helper()
	return newFixture(t, cpu.Open(), Auto, m, n, k)
}

// eachDevice leaves the CPU's lazy and shuffled streams out of a test that varies only the data.
func eachDevice(t *testing.T, test func(*testing.T, *gpu.Backend)) {
	t.Helper()
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		if strings.Contains(t.Name(), "/lazy") || strings.Contains(t.Name(), "/shuffled") {
			t.Skip("other tests cover this order")
		}
		test(t, backend)
	})
}

// placement is how a matrix lies in its buffer: after offset elements, with gap between rows.
type placement struct {
	offset, gap int
	transposed  bool
}

// put uploads a matrix with NaN all around it.
func (f fixture) put(m *matrix.Dense, p placement) gpu.Operand {
	if p == (placement{}) {
		return gpu.Operand{Buffer: f.Put(m.Bytes())}
	}
	if p.transposed {
		m = transpose(m)
	}
	rows, cols := m.Dims()
	stride := cols + p.gap
	stored := gputest.Matrix(m.Type(), 1, p.offset+rows*stride, func(_, index int) float64 {
		if index -= p.offset; index >= 0 && index%stride < cols {
			return m.At(index/stride, index%stride)
		}
		return math.NaN()
	})
	buffer := f.Put(stored.Bytes())
	return gpu.Operand{Buffer: buffer.Slice(m.Type().Size()*p.offset, buffer.Len()), Stride: stride, Transposed: p.transposed}
}

// gemm uploads the operands of C = A·B, and a C full of NaN.
func (f fixture) gemm(a, b *matrix.Dense, ofA, ofB placement) gpu.Gemm {
	m, k := a.Dims()
	_, n := b.Dims()
	c := f.Alloc(a.Type().Size() * m * n)
	f.Stream.Fill(c, 0xff)
	return gpu.Gemm{Type: a.Type(), M: m, N: n, K: k, Alpha: 1, A: f.put(a, ofA), B: f.put(b, ofB), C: gpu.Operand{Buffer: c}}
}

// result is a product, and how it was made.
type result struct {
	mathmode.Outcome
	c *matrix.Dense
}

func (f fixture) get(g gpu.Gemm) *matrix.Dense {
	f.t.Helper()
	c, err := matrix.New(g.Type, g.M, g.N)
	gputest.Must(f.t, err)
	copy(c.Bytes(), f.Get(g.C.Buffer))
	return c
}

func (f fixture) run(g gpu.Gemm) result {
	f.t.Helper()
	outcome, err := f.of[g.Type].Gemm(f.t.Context(), g)
	gputest.Must(f.t, err)
	return result{outcome, f.get(g)}
}

func (f fixture) product(a, b *matrix.Dense) result {
	f.t.Helper()
	return f.run(f.gemm(a, b, placement{}, placement{}))
}

// verdict returns the last one for a type.
func (f fixture) verdict(typ matrix.Type) verdict {
	f.t.Helper()
	v, err := f.of[typ].mailbox.Receive(f.t.Context())
	gputest.Must(f.t, err)
	return v
}

// same requires equal outcomes, and equal bits unless the BLAS ran.
func same(t *testing.T, name string, got, want result) {
	t.Helper()
	if got.Outcome != want.Outcome {
		t.Errorf("%s: got %+v, want %+v", name, got.Outcome, want.Outcome)
	}
	if want.Native == 0 && !bytes.Equal(got.c.Bytes(), want.c.Bytes()) {
		t.Errorf("%s: the bits differ", name)
	}
}

// verify requires that c passes the ordinary check.
func verify(t *testing.T, name string, a, b, c *matrix.Dense) spotcheck.Report {
	t.Helper()
	report, err := spotcheck.Check(t.Context(), a, b, c, spotcheck.Options{})
	gputest.Must(t, err)
	for _, fault := range report.Faults {
		t.Errorf("%s: %s", name, fault.Detail)
	}
	return report
}

func transpose(m *matrix.Dense) *matrix.Dense {
	rows, cols := m.Dims()
	return gputest.Matrix(m.Type(), cols, rows, func(i, j int) float64 { return m.At(j, i) })
}

// span is a half-open range of indices.
type span struct{ from, to int }

func block(m *matrix.Dense, rows, cols span) *matrix.Dense {
	return gputest.Matrix(m.Type(), rows.to-rows.from, cols.to-cols.from, func(i, j int) float64 { return m.At(rows.from+i, cols.from+j) })
}
