package split

import (
	"cmp"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/device/onhost"
)

// product is one call of [multiplier.multiply].
type product struct {
	*multiplier
	a, b operand
	c    result
}

func (x *multiplier) newProduct(g gpu.Gemm) *product {
	tallies := x.findings.Slice(alignment, alignment+tallyBytes*(g.M+g.N))
	return &product{
		multiplier: x,
		a:          newOperand(g.A, g.M, g.K, !g.A.Transposed, tallies.Slice(0, tallyBytes*g.M)),
		b:          newOperand(g.B, g.N, g.K, g.B.Transposed, tallies.Slice(tallyBytes*g.M, tallies.Len())),
		c:          result{g.C.Buffer, cmp.Or(g.C.Stride, g.N), float32(g.Alpha), float32(g.Beta)},
	}
}

// verdictOnHost and refused read the verdict, for a CPU kernel.
func (p *product) verdictOnHost() *verdict { return &onhost.View[verdict](p.verdict)[0] }

func (p *product) refused() bool { return p.verdictOnHost().outcome != uint32(Done) }

// operand is A or B as lines of k entries. Entry t of line l is element l·lineStep + t·entryStep.
type operand struct {
	entries, tallies              gpu.Buffer
	lines, k, lineStep, entryStep int
	linesAreRows                  bool // in memory
}

func newOperand(o gpu.Operand, lines, k int, linesAreRows bool, tallies gpu.Buffer) operand {
	if linesAreRows {
		return operand{o.Buffer, tallies, lines, k, cmp.Or(o.Stride, k), 1, true}
	}
	return operand{o.Buffer, tallies, lines, k, 1, cmp.Or(o.Stride, lines), false}
}

// operandArguments is the kernels' struct Operand.
type operandArguments struct {
	entries, tallies              kernel.Address
	lines, k, lineStep, entryStep int64
}

func (o operand) arguments() operandArguments {
	return operandArguments{
		addressOf(o.entries), addressOf(o.tallies), int64(o.lines), int64(o.k), int64(o.lineStep), int64(o.entryStep),
	}
}

// at points to an entry, for a CPU kernel.
func (o operand) at(line, t int) *float32 {
	return &onhost.View[float32](o.entries)[line*o.lineStep+t*o.entryStep]
}

// load copies the entries of a line, for a CPU kernel.
func (o operand) load(dst []float32, line int) {
	entries := onhost.View[float32](o.entries)[line*o.lineStep:]
	for t := range o.k {
		dst[t] = entries[t*o.entryStep]
	}
}

// eachLine passes every line's entries to visit, on all cores, for a CPU kernel.
func (o operand) eachLine(proceed func() bool, visit func(line int, entries []float32)) {
	onhost.For(o.lines, lineGrain, proceed, func() func(int) {
		entries := make([]float32, o.k)
		return func(line int) {
			o.load(entries, line)
			visit(line, entries)
		}
	})
}

// result is C, and how a product enters it.
type result struct {
	elements    gpu.Buffer
	stride      int
	alpha, beta float32
}

// resultArguments is the kernels' struct Result.
type resultArguments struct {
	elements    kernel.Address
	stride      int64
	alpha, beta float32
}

func (r result) arguments() resultArguments {
	return resultArguments{addressOf(r.elements), int64(r.stride), r.alpha, r.beta}
}

// store undoes the lines' scales on a sum and puts it in C, for a CPU kernel.
func (p *product) store(row, column int, sum float32) {
	unscale := onhost.View[tally](p.a.tallies)[row].unscale() * onhost.View[tally](p.b.tallies)[column].unscale()
	element := &onhost.View[float32](p.c.elements)[row*p.c.stride+column]
	value := p.c.alpha * (sum * unscale)
	if p.c.beta != 0 {
		value += p.c.beta * *element
	}
	*element = value
}

func addressOf(b gpu.Buffer) kernel.Address { return kernel.AddressOf(b.Address()) }

// lineGrain is the lines that a CPU worker takes at a time, since neighbouring columns share cache lines.
const lineGrain = 16
