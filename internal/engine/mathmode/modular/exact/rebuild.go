package exact

import (
	"math/bits"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/device/onhost"
	"github.com/matmul/matmul/internal/engine/mathmode/modular/planes"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/matrix"
)

// rebuildArguments is the kernels' struct RebuildArguments.
type rebuildArguments struct {
	planes, rowUnits, columnUnits, mask, c kernel.Address
	pitch, planeStep, maskStride, cStride  int64
	offsets                                [maxModuli]int64
	alpha, beta                            float64
	rows, columns, planeRows, planeColumns int32
	logSides, wanted, partial              int32
	terms                                  [4]terms
	basis                                  rebuildBasis
}

// rebuildBuffers are those whose addresses are in the arguments.
type rebuildBuffers struct{ planes, rowUnits, columnUnits, mask, c gpu.Buffer }

// queueRebuild queues the block of C that starts at a row and a column, from its products of planes.
func (x *Multiplier) queueRebuild(p Product, s *scheme, products gpu.Buffer, row, column int, block plan.Shape) {
	shape := s.planeShape(block)
	layout := planes.LayoutOf(shape.M, shape.N)
	b := rebuildBuffers{
		products, from(p.RowUnits, row*unitBytes), from(p.ColumnUnits, column*unitBytes), from(p.Mask, row*p.N+column),
		from(p.C.Buffer, (row*p.strideC()+column)*p.resultBytes()),
	}
	arguments := rebuildArguments{
		planes: addressOf(b.planes), rowUnits: addressOf(b.rowUnits), columnUnits: addressOf(b.columnUnits), mask: addressOf(b.mask), c: addressOf(b.c),
		pitch: int64(layout.Pitch), planeStep: int64(layout.Plane),
		maskStride: int64(p.N), cStride: int64(p.strideC()), alpha: p.Alpha, beta: p.Beta,
		rows: int32(block.M), columns: int32(block.N), planeRows: int32(shape.M), planeColumns: int32(shape.N),
		logSides: int32(s.sides - 1), wanted: int32(p.Wanted), partial: flag(p.Partial), terms: s.terms, basis: bases()[p.Moduli-1].rebuild,
	}
	for i := range arguments.offsets {
		arguments.offsets[i] = int64(min(i, p.Moduli-1) * s.products * layout.Plane)
	}
	onHost := rebuildOnHost[float64]
	if p.Type == matrix.F32 {
		onHost = rebuildOnHost[float32]
	}
	x.stream.Launch(kernel.Launch{
		Kernel: formatOf(p.Type).kernels.rebuild[p.Moduli-1], Threads: blockThreads, Arguments: kernel.Bytes(&arguments),
		Blocks: intmath.CeilDiv(shape.M*shape.N/runColumns*s.sides*s.sides, blockThreads),
		OnHost: func(proceed func() bool) { onHost(b, &arguments, SumWords(p.Type), proceed) },
	})
}

// hostColumns is how many elements of a row the CPU rebuilds at a time.
const hostColumns = 256

// groupResidues are those of some elements, modulo the product of each group of moduli.
type groupResidues [maxGroups][hostColumns]uint32

// rebuildOnHost is the CPU version of the kernels exact_rebuild.
func rebuildOnHost[T float](b rebuildBuffers, args *rebuildArguments, sumWords int, proceed func() bool) {
	planeRows, planeColumns := int(args.planeRows), int(args.planeColumns)
	alpha, beta, mask := T(args.alpha), T(args.beta), onhost.View[uint8](b.mask)
	rowUnits, columnUnits := onhost.View[int32](b.rowUnits), onhost.View[int32](b.columnUnits)
	across := intmath.CeilDiv(planeColumns, hostColumns)
	onhost.For(int(args.rows)*across, hostGrain, proceed, func() func(int) {
		var residues groupResidues
		return func(index int) {
			row, inPlane := index/across, index%across*hostColumns
			for first, half := inPlane, 0; first < int(args.columns); first, half = first+planeColumns, half+1 {
				length := min(hostColumns, planeColumns-inPlane, int(args.columns)-first)
				residues.gather(onhost.View[uint8](b.planes)[row%planeRows*int(args.pitch)+inPlane:], length, &args.terms[row/planeRows*2+half], args)
				for e := range length {
					column := first + e
					if mask != nil && int32(mask[row*int(args.maskStride)+column]) != args.wanted {
						continue
					}
					x, exponent, at := residues.combine(e, &args.basis), int(rowUnits[row]+columnUnits[column]), row*int(args.cStride)+column
					if args.partial != 0 {
						storeSum(onhost.View[float64](b.c)[at*sumWords:][:sumWords], x, exponent)
						continue
					}
					element, result := &onhost.View[T](b.c)[at], T(alpha*nearest[T](x, exponent)) //nolint:unconvert // it forbids a fused multiply-add
					if beta != 0 {
						result += T(beta * *element) //nolint:unconvert // likewise
					}
					*element = canonical(result)
				}
			}
		}
	})
}

func (r *groupResidues) gather(src []uint8, length int, t *terms, args *rebuildArguments) {
	for i, factor := range args.basis.factors[:args.basis.count] {
		sums := r[i/groupSize][:length]
		if i%groupSize == 0 {
			for e := range sums {
				sums[e] = uint32(t.firstIsNegative) * groupSize * args.basis.products[i/groupSize]
			}
		}
		for term, plane := range t.planes[:t.count] {
			signed := factor[0]
			if term == 0 && t.firstIsNegative != 0 {
				signed = -signed
			}
			for e, residue := range src[int(args.offsets[i])+int(plane)*int(args.planeStep):][:length] {
				sums[e] += signed * uint32(residue)
			}
		}
	}
}

// combine returns an element's sum.
func (r *groupResidues) combine(e int, b *rebuildBasis) (x number) {
	words, quotient := intmath.CeilDiv(int(b.count), 8), float32(0.5)
	for g := range intmath.CeilDiv(int(b.count), groupSize) {
		quotient += float32(r[g][e]) * b.inverses[g]
		addMultiple(x[:words], r[g][e], &b.cofactors[g])
	}
	addMultiple(x[:words], uint32(quotient), &b.minusProduct)
	for w := words; w < len(x); w++ {
		x[w] = uint64(int64(x[w-1]) >> 63)
	}
	return x
}

func addMultiple(x []uint64, times uint32, limbs *[maxLimbs]uint32) {
	var carry uint64
	for w := range x {
		high, low := bits.Mul64(uint64(times), uint64(limbs[2*w])|uint64(limbs[2*w+1])<<32)
		low, first := bits.Add64(low, carry, 0)
		x[w], carry = bits.Add64(x[w], low, 0)
		carry += high + first
	}
}
