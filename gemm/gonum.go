package gemm

import (
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/matmul/matmul/internal/grid"
)

// Dense returns a view of m that shares its elements.
func Dense(m *mat.Dense) Matrix[float64] {
	if m == nil {
		return Matrix[float64]{}
	}
	return rawView(m)
}

func rawView(m mat.RawMatrixer) Matrix[float64] {
	raw := m.RawMatrix()
	return Strided(raw.Rows, raw.Cols, raw.Stride, raw.Data)
}

// Mul sets dst to a·b as [mat.Dense.Mul] does, but returns an error where that
// panics. An empty dst gets its size, and dst may be a or b. Dense matrices, their
// slices and their transposes are used where they lie; other kinds are copied first.
func (d *Devices) Mul(ctx context.Context, dst *mat.Dense, a, b mat.Matrix) error {
	if dst == nil {
		return errors.New("gemm: dst is nil")
	}
	p, err := productOf(a, b)
	if err != nil {
		return fmt.Errorf("gemm: %w", err)
	}
	m, _ := p.views[grid.A].dims()
	_, n := p.views[grid.B].dims()
	sized := dst.IsEmpty()
	if sized {
		if err := hostHolds(denseBytes(m, n)); err != nil {
			return fmt.Errorf("gemm: %w", err)
		}
		dst.ReuseAs(m, n)
	}
	p.views[grid.C] = Dense(dst).v
	if err = d.mul(ctx, dst, p); err != nil && sized {
		dst.Reset()
	}
	return err
}

func (d *Devices) mul(ctx context.Context, dst *mat.Dense, p product) error {
	if err := p.check(d); err != nil {
		return err
	}
	result := dst
	if c := p.views[grid.C]; p.aliased() {
		if err := hostHolds(denseBytes(c.rows, c.cols)); err != nil {
			return fmt.Errorf("gemm: %w", err)
		}
		result = mat.NewDense(c.rows, c.cols, nil)
		p.views[grid.C] = Dense(result).v
	}
	_, err := d.multiply(ctx, p)
	if err == nil && result != dst {
		dst.Copy(result)
	}
	return err
}

func denseBytes(rows, cols int) float64 { return 8 * float64(rows) * float64(cols) }

// productOf returns a·b, still without its C.
func productOf(a, b mat.Matrix) (p product, err error) {
	defer func() {
		if cause := recover(); cause != nil { // a nil pointer may hide in any kind of matrix
			err = fmt.Errorf("a matrix is nil or broken: %v", cause)
		}
	}()
	m, k := a.Dims()
	rowsB, n := b.Dims()
	switch {
	case rowsB != k:
		return p, fmt.Errorf("%w: A is %d×%d and B is %d×%d", mat.ErrShape, m, k, rowsB, n)
	case min(m, n, k) == 0:
		return p, mat.ErrZeroLength
	}
	p.alpha = 1
	if p.views[grid.A], err = viewOf(a); err == nil {
		p.views[grid.B], err = viewOf(b)
	}
	return p, err
}

func viewOf(m mat.Matrix) (view, error) {
	switch m := m.(type) {
	case mat.RawMatrixer:
		return rawView(m).v, nil
	case mat.Untransposer:
		v, err := viewOf(m.Untranspose())
		return v.transpose(), err
	}
	if err := hostHolds(denseBytes(m.Dims())); err != nil {
		return view{}, err
	}
	return Dense(mat.DenseCopyOf(m)).v, nil
}
