package gpu

import (
	"errors"
	"fmt"

	"github.com/matmul/matmul/gpu/internal/driver"
	"github.com/matmul/matmul/internal/dtype"
)

// Scalar is a type of number that devices can combine.
type Scalar = driver.Scalar

// The scalars.
const (
	Int8     = driver.Int8
	Uint8    = driver.Uint8
	Int32    = driver.Int32
	Uint32   = driver.Uint32
	Int64    = driver.Int64
	Uint64   = driver.Uint64
	Float16  = driver.Float16
	Float32  = driver.Float32
	Float64  = driver.Float64
	BFloat16 = driver.BFloat16
)

// The 8-bit floats of the Open Compute Project, named for their bits of exponent and of fraction.
// As in NCCL, a result that is too large, or infinite, becomes the largest finite value.
const (
	Float8E4M3 = driver.Float8E4M3
	Float8E5M2 = driver.Float8E5M2
)

// Op is a way to make one number of two. Integers wrap around.
type Op = driver.Op

// The operations.
const (
	Sum     = driver.Sum
	Product = driver.Product
	Max     = driver.Max
	Min     = driver.Min
)

// Combine queues dst[i] = a[i] op b[i]; dst may be a or b. On a GPU the first
// call compiles a kernel, for which it needs NVRTC or hiprtc.
func (s *Stream) Combine(dst, a, b Buffer, t Scalar, op Op) {
	s.compute("combine", func() error {
		if op > Min {
			return fmt.Errorf("unknown operation %d", op)
		}
		return s.combine(driver.Combine{Type: t, Op: op}, dst, a, b)
	})
}

// Divide queues data[i] /= divisor, which must be positive. Integers round toward 0.
// It uses the kernel of [Stream.Combine].
func (s *Stream) Divide(data Buffer, t Scalar, divisor int) {
	s.compute("divide", func() error {
		if divisor < 1 {
			return fmt.Errorf("the divisor %d is not positive", divisor)
		}
		return s.combine(driver.Combine{Type: t, Op: driver.Quotient, Divisor: divisor}, data, data, data)
	})
}

func (s *Stream) combine(c driver.Combine, dst, a, b Buffer) error {
	if !dtype.IsScalar(c.Type) {
		return fmt.Errorf("unknown type %v", c.Type)
	}
	for _, buffer := range []Buffer{dst, a, b} {
		switch err := buffer.on(s.device); {
		case err != nil:
			return err
		case buffer.size != dst.size:
			return fmt.Errorf("%d bytes don't match %d", buffer.size, dst.size)
		case !buffer.alignedTo(c.Type.Size()) || buffer.size%c.Type.Size() != 0:
			return fmt.Errorf("not aligned for %v", c.Type)
		case buffer.Address() != dst.Address() && buffer.Overlaps(dst):
			return errors.New("the buffers overlap")
		}
	}
	c.Count = dst.size / c.Type.Size()
	if c.Count == 0 {
		return nil
	}
	c.Dst, c.A, c.B = dst.Address(), a.Address(), b.Address()
	return s.driver.Combine(c)
}
