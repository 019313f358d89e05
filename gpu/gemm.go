package gpu

import (
	"errors"
	"fmt"

	"github.com/matmul/matmul/gpu/internal/driver"
	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/matrix"
)

// Gemm is C = Alpha·op(A)·op(B) + Beta·C, where op(A) is M×K and op(B) is K×N.
// If Beta is 0, C is not read. Products of F16 and BF16 accumulate in F32.
type Gemm struct {
	Type matrix.Type
	// TF32 lets an F32 product round its inputs to 11 bits, on a device that has TF32.
	TF32 bool
	// WideC makes C of an F16 or BF16 product F32.
	WideC       bool
	M, N, K     int
	Alpha, Beta float64
	A, B, C     Operand
}

// Operand is a row-major matrix in device memory.
type Operand struct {
	Buffer Buffer
	// Stride is the distance between rows in elements; 0 means no gaps.
	Stride int
	// Transposed says that the product uses the transpose. C can't be.
	Transposed bool
}

// Gemm queues a matrix product. If M or N is 0 it does nothing; K must be positive.
func (s *Stream) Gemm(g Gemm) {
	s.compute("gemm", func() error {
		product, err := g.resolve(s.device)
		if err != nil || g.M == 0 || g.N == 0 {
			return err
		}
		return s.driver.Gemm(product)
	})
}

// Validate returns the error for which a stream of d would refuse g.
func (g Gemm) Validate(d *Device) error {
	_, err := g.resolve(d)
	return err
}

func (g Gemm) resolve(d *Device) (driver.Gemm, error) {
	var err error
	switch {
	case !dtype.IsElement(g.Type):
		err = fmt.Errorf("unknown element type %v", g.Type)
	case g.M < 0 || g.N < 0 || g.K < 1:
		err = fmt.Errorf("impossible sizes m = %d, n = %d, k = %d", g.M, g.N, g.K)
	case g.TF32 && (g.Type != matrix.F32 || !d.Info().TF32):
		err = fmt.Errorf("%s has no TF32 for %v", d.Info().Name, g.Type)
	case g.WideC && !dtype.Of(g.Type).IsNarrow():
		err = fmt.Errorf("only a product of f16 or bf16 can have a wider C, not one of %v", g.Type)
	case g.C.Transposed:
		err = errors.New("operand C can't be transposed")
	}
	if err != nil || g.M == 0 || g.N == 0 {
		return driver.Gemm{}, err
	}
	a, errA := g.A.resolve("A", d, g.Type, g.M, g.K)
	b, errB := g.B.resolve("B", d, g.Type, g.K, g.N)
	result := g.Type
	if g.WideC {
		result = matrix.F32
	}
	c, errC := g.C.resolve("C", d, result, g.M, g.N)
	return driver.Gemm{
		Type: g.Type, Result: result, TF32: g.TF32, M: g.M, N: g.N, K: g.K, Alpha: g.Alpha, Beta: g.Beta, A: a, B: b, C: c,
	}, errors.Join(errA, errB, errC)
}

// resolve checks that the operand holds a matrix that is rows×cols as the product sees it.
func (o Operand) resolve(name string, d *Device, t matrix.Type, rows, cols int) (driver.Operand, error) {
	if o.Transposed {
		rows, cols = cols, rows
	}
	if o.Stride == 0 {
		o.Stride = cols
	}
	held := o.Buffer.size / t.Size()
	err := o.Buffer.on(d)
	switch {
	case err != nil:
	case o.Stride < cols:
		err = fmt.Errorf("stride %d is less than its %d columns", o.Stride, cols)
	case held < cols || rows-1 > (held-cols)/o.Stride:
		err = fmt.Errorf("%d bytes can't hold %d×%d %v with stride %d", o.Buffer.size, rows, cols, t, o.Stride)
	case !o.Buffer.alignedTo(t.Size()):
		err = fmt.Errorf("not aligned for %v", t)
	}
	if err != nil {
		return driver.Operand{}, fmt.Errorf("operand %s: %w", name, err)
	}
	return driver.Operand{
		Address: o.Buffer.Address(), Size: ((rows-1)*o.Stride + cols) * t.Size(), Stride: o.Stride, Transposed: o.Transposed,
	}, nil
}
