package gemm

import (
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/matmul/matmul/internal/plan"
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
	if dst == nil || isNil(a) || isNil(b) {
		return errors.New("gemm: a matrix is nil")
	}
	m, k := a.Dims()
	rowsB, n := b.Dims()
	switch {
	case rowsB != k:
		return fmt.Errorf("gemm: %w: A is %d×%d and B is %d×%d", mat.ErrShape, m, k, rowsB, n)
	case min(m, n, k) == 0:
		return fmt.Errorf("gemm: %w", mat.ErrZeroLength)
	}
	sized := dst.IsEmpty()
	if sized {
		if err := hostHolds(float64(m) * float64(n) * 8); err != nil {
			return fmt.Errorf("gemm: %w", err)
		}
		dst.ReuseAs(m, n)
	}
	err := d.mul(ctx, dst, product{views: [3]view{viewOf(a), viewOf(b), Dense(dst).v}, alpha: 1})
	if err != nil && sized {
		dst.Reset()
	}
	return err
}

func (d *Devices) mul(ctx context.Context, dst *mat.Dense, p product) error {
	if err := p.check(d); err != nil {
		return err
	}
	result := dst
	if p.aliased() {
		result = mat.NewDense(p.views[plan.C].rows, p.views[plan.C].cols, nil)
		p.views[plan.C] = Dense(result).v
	}
	_, err := d.multiply(ctx, p)
	if err == nil && result != dst {
		dst.Copy(result)
	}
	return err
}

func isNil(m mat.Matrix) bool {
	dense, isDense := m.(*mat.Dense)
	return m == nil || isDense && dense == nil
}

func viewOf(m mat.Matrix) view {
	switch m := m.(type) {
	case mat.RawMatrixer:
		return rawView(m).v
	case mat.Untransposer:
		return viewOf(m.Untranspose()).transpose()
	}
	return Dense(mat.DenseCopyOf(m)).v
}
