// Package exact multiplies matrices whose lines are rounded to whole multiples of a unit, and rounds each sum once.
// A line is a row of A or a column of B, and its unit is a power of two.
//
// It takes the integers' residues modulo some small numbers, has package planes multiply those, and rebuilds the sums
// by the Chinese remainder theorem. So the bits depend on neither the device, the count of moduli nor the blocks.
package exact

import (
	"errors"
	"fmt"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine/mathmode/modular/planes"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/matrix"
)

const (
	// fastWidth is the greatest [Product.Width] at which entries, and Strassen's sums of two, fit in 64 bits.
	fastWidth = 62
	// maxWidth is the greatest [Product.Width].
	maxWidth = 8 * maxBytes

	unitBytes = 4
)

// Product is C = Alpha·S + Beta·C. S is the exact product of A and B once their entries are rounded to whole units, itself rounded
// to the type; an exact 0 is +0. Alpha, Beta, both products and their sum are each rounded to the type too. All round to nearest even.
//
// An element that is stored must have finite lines within Width, and a sum within the capacity of Moduli. Other lines may hold anything.
type Product struct {
	gpu.Gemm
	// RowUnits has an int32 for each row of A, and ColumnUnits for each column of B: the exponent of its unit, within ±4000.
	RowUnits, ColumnUnits gpu.Buffer
	// Moduli is their count, from 1 to [MaxModuli].
	Moduli int
	// Width says that every entry's magnitude is below 2^Width units.
	Width int
	// Mask is empty, or has M×N bytes without gaps. Then only the elements whose byte is Wanted are stored.
	Mask   gpu.Buffer
	Wanted byte
	// Partial makes C take partial sums of [SumWords] each, and its stride count them. Alpha and Beta don't apply.
	Partial bool
}

func (p Product) shape() plan.Shape { return plan.Shape{M: p.M, N: p.N, K: p.K} }

func (p Product) wide() bool { return p.Width > fastWidth }

func (p Product) strideC() int { return max(p.C.Stride, p.N) }

func (p Product) resultBytes() int {
	if p.Partial {
		return SumWords(p.Type) * wordBytes
	}
	return p.Type.Size()
}

// Multiplier queues products of one type on one stream.
type Multiplier struct {
	planner
	stream      *gpu.Stream
	elementType matrix.Type
	memory      gpu.Buffer
}

// New loads the kernels for F32 or F64, and allocates the [Workspace]. Products beyond the largest shape take more blocks.
func New(s *gpu.Stream, route planes.Route, t matrix.Type, largest plan.Shape) (*Multiplier, error) {
	if t != matrix.F32 && t != matrix.F64 {
		return nil, fmt.Errorf("exact products are of f32 or f64, not of %v", t)
	}
	d := s.Device()
	if err := planes.Load(d, route); err != nil {
		return nil, err
	}
	if err := formatOf(t).kernels.load(d); err != nil {
		return nil, err
	}
	memory, err := d.Alloc(int(Workspace(d.Info(), route, t, largest)))
	if err != nil {
		return nil, fmt.Errorf("workspace for residues: %w", err)
	}
	return &Multiplier{planner{route, memory.Len(), d.Info().Cores}, s, t, memory}, nil
}

// Close frees the workspace. The stream must have finished the products.
func (x *Multiplier) Close() error { return x.memory.Close() }

// Queue queues p, and doesn't wait. Errors of the device stick to the stream.
func (x *Multiplier) Queue(p Product) error {
	if err := x.check(p); err != nil {
		return fmt.Errorf("exact product: %w", err)
	}
	if p.M == 0 || p.N == 0 {
		return nil
	}
	return x.queue(p, x.blockingFor(p))
}

func (x *Multiplier) check(p Product) error {
	if err := x.checkGemm(p); err != nil || p.M == 0 || p.N == 0 {
		return err
	}
	switch {
	case p.Moduli < 1 || p.Moduli > MaxModuli(p.Type):
		return fmt.Errorf("%v takes 1 to %d moduli, not %d", p.Type, MaxModuli(p.Type), p.Moduli)
	case p.Width > maxWidth:
		return fmt.Errorf("entries of %d bits are wider than %d", p.Width, maxWidth)
	case !holds(p.RowUnits, p.M, unitBytes) || !holds(p.ColumnUnits, p.N, unitBytes):
		return fmt.Errorf("the units are not %d and %d aligned int32", p.M, p.N)
	case p.Mask.Len() != 0 && p.Mask.Len()/p.N < p.M:
		return fmt.Errorf("a mask of %d bytes can't cover %d×%d", p.Mask.Len(), p.M, p.N)
	}
	return nil
}

func (x *Multiplier) checkGemm(p Product) error {
	if p.Type != x.elementType {
		return fmt.Errorf("the multiplier is for %v, not for %v", x.elementType, p.Type)
	}
	if err := p.Validate(x.stream.Device()); err != nil || p.M == 0 || p.N == 0 {
		return err
	}
	if p.Partial && !holds(p.C.Buffer, ((p.M-1)*p.strideC()+p.N)*SumWords(p.Type), wordBytes) {
		return errors.New("operand C is too small for the partial sums, or not aligned for f64")
	}
	return nil
}

func holds(b gpu.Buffer, count, size int) bool {
	return b.Len()/size >= count && uintptr(b.Address())%uintptr(size) == 0
}

// carve shares out the workspace for a blocking and a count of moduli. The product lacks only its sizes.
func (x *Multiplier) carve(in blocking, count int) (product planes.Product, scratch gpu.Buffer) {
	size := in.sizes(x.route, count)
	return planes.Product{
		Moduli: in.planeModuli(count),
		A:      x.memory.Slice(0, size.a), B: x.memory.Slice(size.a, size.a+size.b), C: x.memory.Slice(size.a+size.b, size.planes()),
	}, from(x.memory, size.planes())
}

// queue goes through the blocks of C row by row, and for each through those of k.
func (x *Multiplier) queue(p Product, in blocking) error {
	product, scratch := x.carve(in, p.Moduli)
	a, b := p.operands()
	keepsA := in.block.K >= p.K
	keepsB := keepsA && in.block.N >= p.N
	for row := 0; row < p.M; row += in.block.M {
		for column := 0; column < p.N; column += in.block.N {
			var block plan.Shape
			for entry := 0; entry < p.K; entry += in.block.K {
				rows, columns := a.part(row, entry, in.block.M, in.block.K), b.part(column, entry, in.block.N, in.block.K)
				block = plan.Shape{M: rows.lines, N: columns.lines, K: rows.k}
				shape := in.planeShape(block)
				if column == 0 || !keepsA {
					x.queueResidues(p, in.scheme, rows, product.A, shape.M, shape.K)
				}
				if row == 0 || !keepsB {
					x.queueResidues(p, in.scheme, columns, product.B, shape.N, shape.K)
				}
				product.M, product.N, product.K, product.Accumulate = shape.M, shape.N, shape.K, entry > 0
				if err := planes.Queue(x.stream, x.route, product, scratch); err != nil {
					return err
				}
			}
			x.queueRebuild(p, in.scheme, product.C, row, column, block)
		}
	}
	return x.stream.Err()
}
