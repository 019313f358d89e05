package exact

import (
	"math"
	"math/bits"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/device/onhost"
	"github.com/matmul/matmul/internal/engine/mathmode/modular/planes"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/matrix"
)

// threadEntries is ENTRIES in kernels/residues.cu.
const threadEntries = 8

// operand is some rows of A or columns of B.
type operand struct {
	elementType         matrix.Type
	entries, units      gpu.Buffer
	lines, k            int
	lineStep, entryStep int
	isB                 bool
}

func (p Product) operands() (a, b operand) {
	of := func(o gpu.Operand, units gpu.Buffer, lines int, isB bool) operand {
		result := operand{elementType: p.Type, entries: o.Buffer, units: units, lines: lines, k: p.K, lineStep: 1, entryStep: 1, isB: isB}
		if o.Transposed == isB {
			result.lineStep = max(o.Stride, p.K)
		} else {
			result.entryStep = max(o.Stride, lines)
		}
		return result
	}
	return of(p.A, p.RowUnits, p.M, false), of(p.B, p.ColumnUnits, p.N, true)
}

// part returns up to lines×k of the operand, from a line and an entry on.
func (o operand) part(line, entry, lines, k int) operand {
	o.entries, o.units = from(o.entries, (line*o.lineStep+entry*o.entryStep)*o.elementType.Size()), from(o.units, line*unitBytes)
	o.lines, o.k = min(lines, o.lines-line), min(k, o.k-entry)
	return o
}

// logAcross returns log2 of the threads that a block has along k. A block of a transposed
// operand takes enough lines to read whole cache lines; the first-level cache then does the transposition.
func (o operand) logAcross(k int) int {
	const warp, cacheLine = 32, 128
	threads := warp
	if o.entryStep != 1 {
		threads = blockThreads / (cacheLine / o.elementType.Size())
	}
	return bits.Len(uint(min(threads, k/threadEntries) - 1))
}

// residuesArguments is the kernels' struct ResiduesArguments.
type residuesArguments struct {
	entries, units, planes                             kernel.Address
	lineStep, entryStep, pitch, planeStep, modulusStep int64
	lines, k, planeLines, planeK                       int32
	count, isB, wide, logAcross                        int32
	moduli                                             [maxModuli]residueModulus
	powers                                             [maxModuli][maxBytes]uint8
}

// queueResidues queues all planes of an operand, each of lines×k.
func (x *Multiplier) queueResidues(p Product, s *scheme, o operand, dst gpu.Buffer, lines, k int) {
	layout, side := planes.LayoutOf(lines, k), flag(o.isB)
	across := o.logAcross(k)
	for slice := range s.depth / s.sides {
		part, dst := o.part(0, slice*k, o.lines, k*s.sides), from(dst, slice*layout.Plane)
		arguments := residuesArguments{
			entries: addressOf(part.entries), units: addressOf(part.units), planes: addressOf(dst),
			lineStep: int64(o.lineStep), entryStep: int64(o.entryStep),
			pitch: int64(layout.Pitch), planeStep: int64(layout.Plane), modulusStep: int64(s.products * layout.Plane),
			lines: int32(part.lines), k: int32(part.k), planeLines: int32(lines), planeK: int32(k),
			count: int32(p.Moduli), isB: side, wide: flag(p.wide()), logAcross: int32(across),
			moduli: bases()[p.Moduli-1].residues[side], powers: powers,
		}
		launch := kernel.Launch{
			Kernel: formatOf(p.Type).kernels.residues, Threads: blockThreads, Arguments: kernel.Bytes(&arguments),
			Blocks: intmath.CeilDiv(lines, blockThreads>>across) * intmath.CeilDiv(k, threadEntries<<across),
			OnHost: func(proceed func() bool) { residuesOnHost(part, onhost.View[int8](dst), &arguments, s, proceed) },
		}
		if s == strassen {
			launch.Kernel = formatOf(p.Type).kernels.strassen
		}
		x.stream.Launch(launch)
	}
}

// The CPU takes tiles of lines, whose entries share cache lines if the operand is transposed.
const hostLines, hostEntries = 16, 256

// integers are some entries of a line in its units. Each is value·256^bytes.
type integers struct {
	values [hostEntries]int64
	bytes  [hostEntries]uint8
}

// residuesOnHost is the CPU version of the kernels in residues.cu. It doesn't shuffle B's lines, and nor does rebuildOnHost expect that.
func residuesOnHost(o operand, dst []int8, args *residuesArguments, s *scheme, proceed func() bool) {
	lines, k := int(args.planeLines), int(args.planeK)
	across := intmath.CeilDiv(k, hostEntries)
	onhost.For(intmath.CeilDiv(lines, hostLines)*across, hostGrain, proceed, func() func(int) {
		var quadrants [4]integers
		var sum integers
		return func(tile int) {
			first, firstLine := tile%across*hostEntries, tile/across*hostLines
			length := min(hostEntries, k-first)
			for line := firstLine; line < min(firstLine+hostLines, lines); line++ {
				at := dst[line*int(args.pitch)+first:]
				if s != strassen {
					sum.load(o, line, first, length, args.wide != 0)
					sum.store(at, length, args)
					continue
				}
				for q := range quadrants {
					lineHalf, kHalf := q/2, q%2
					if o.isB {
						lineHalf, kHalf = kHalf, lineHalf
					}
					quadrants[q].load(o, line+lineHalf*lines, first+kHalf*k, length, false)
				}
				for plane, f := range strassenSums {
					for e := range length {
						sum.values[e] = f[0]*quadrants[0].values[e] + f[1]*quadrants[1].values[e] + f[2]*quadrants[2].values[e] + f[3]*quadrants[3].values[e]
					}
					if o.isB {
						plane = strassenPlaneForB[plane]
					}
					sum.store(at[plane*int(args.planeStep):], length, args)
				}
			}
		}
	})
}

// load rounds entries to their line's unit. What lies outside the operand is 0.
func (x *integers) load(o operand, line, first, length int, wide bool) {
	clear(x.values[:length])
	if line >= o.lines {
		return
	}
	unit, f32, f64 := int(onhost.View[int32](o.units)[line]), onhost.View[float32](o.entries), []float64(nil)
	if o.elementType == matrix.F64 {
		f64 = onhost.View[float64](o.entries)
	}
	for e := range min(length, o.k-first) {
		var entry float64
		if at := line*o.lineStep + (first+e)*o.entryStep; f64 != nil {
			entry = f64[at]
		} else {
			entry = float64(f32[at])
		}
		word := math.Float64bits(entry)
		field := int(word >> 52 & 0x7ff)
		mantissa, shift := word&(1<<52-1)|uint64(min(field, 1))<<52, max(field, 1)-1075-unit
		left := max(shift, 0)
		if wide {
			x.bytes[e], left = uint8(left/8%maxBytes), left%8
		}
		sign := int64(word) >> 63
		// A line that is too wide must not overflow Strassen's sums, through which it would reach other lines' elements.
		magnitude := shiftToNearest(mantissa, max(-shift, 0)) << left & (1<<fastWidth - 1)
		x.values[e] = (int64(magnitude) ^ sign) - sign
	}
}

// store writes the residues for each modulus.
func (x *integers) store(dst []int8, length int, args *residuesArguments) {
	for i, scale := range bases()[args.count-1].scales[args.isB][:args.count] {
		p, row := int64(moduli[i]), dst[i*int(args.modulusStep):][:length]
		// An integer over p, modulo 1 and in 64 bits, is the residue over p.
		step := math.MaxUint64 / uint64(p)
		low, high := step*uint64(scale), step*uint64(int64(scale)<<32%p)
		for e, value := range x.values[:length] {
			fraction := uint64(uint32(value))*low + uint64(value>>32)*high
			row[e] = int8((int64(fraction)>>32*p + 1<<31) >> 32)
		}
		if args.wide != 0 {
			for e, residue := range row {
				fraction := uint64(int64(residue)*int64(powers[i][x.bytes[e]])) * step
				row[e] = int8((int64(fraction)>>32*p + 1<<31) >> 32)
			}
		}
	}
}
