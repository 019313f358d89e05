package exact

import (
	"fmt"
	"math"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/device/onhost"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/matrix"
)

// A partial sum is some f64 words, and stands for plain + Σ limb·2^(40·index + exponent). All but the first are
// whole numbers, small enough to add exactly over MaxParts. As in kernels/rebuild.cu.
const (
	plainWord = iota
	// exponentWord is (exponent + exponentBias)·2^rankBits + 1. In a total, the low bits count the parts that gave an exponent.
	exponentWord
	firstLimb

	limbBits, rankBits, exponentBias = 40, 14, 1 << 13
	wordBytes                        = 8

	// MaxParts is the most partial sums that add up exactly.
	MaxParts = 1 << (53 - limbBits)
)

// SumWords returns how many f64 make up a partial sum of a product of F32 or F64.
func SumWords(t matrix.Type) int { return firstLimb + formatOf(t).sumLimbs }

// SumValue returns a partial sum, to about f64's precision.
func SumValue(words []float64) float64 { return sumValue[float64](words) }

func storeSum(words []float64, x number, exponent int) {
	negative := x.takeSign()
	words[plainWord], words[exponentWord] = 0, float64((exponent+exponentBias)<<rankBits+1)
	for l := range words[firstLimb:] {
		limb := int64(x.bitsFrom(l*limbBits) & (1<<limbBits - 1))
		if negative {
			limb = -limb
		}
		words[firstLimb+l] = float64(limb)
	}
}

// sumValue returns NaN for words that no partial sums add up to.
func sumValue[T float](words []float64) T {
	var x number
	var carry int64
	for l := 0; l*limbBits < 64*len(x); l++ {
		carry >>= limbBits
		if firstLimb+l < len(words) {
			limb := words[firstLimb+l]
			if !(math.Abs(limb) <= 0x1p53) {
				return T(math.NaN())
			}
			carry += int64(limb)
		}
		bits, w, within := uint64(carry)&(1<<limbBits-1), l*limbBits/64, l*limbBits%64
		x[w] |= bits << within
		if w+1 < len(x) {
			x[w+1] |= bits >> (64 - within)
		}
	}
	word := words[exponentWord]
	if math.IsNaN(word) || word < 0 || word >= 0x1p45 {
		return T(math.NaN())
	}
	ranks, exponents := int(word)%(1<<rankBits), int(word)>>rankBits
	value := nearest[T](x, exponents/max(ranks, 1)-exponentBias)
	if words[plainWord] == 0 {
		return value // which may be −0
	}
	return T(float64(value) + words[plainWord])
}

// roundArguments is the kernels' struct RoundArguments.
type roundArguments struct {
	sums, elements kernel.Address
	count          int64
	alpha          float64
}

// Round queues alpha times each complete sum, as an element of dst. The stream is any of a device that has a [Multiplier]
// for t. The bits are those that [Multiplier.Queue] stores if beta is 0. It panics unless dst has room.
func Round(s *gpu.Stream, t matrix.Type, dst, sums gpu.Buffer, alpha float64) {
	words, onHost := SumWords(t), roundOnHost[float64]
	if t == matrix.F32 {
		onHost = roundOnHost[float32]
	}
	total := sums.Len() / (words * wordBytes)
	for first := 0; first < total; first += maxBlockElements {
		count := min(total-first, maxBlockElements)
		dst, sums := dst.Slice(first*t.Size(), (first+count)*t.Size()), from(sums, first*words*wordBytes)
		s.Launch(kernel.Launch{
			Kernel: formatOf(t).kernels.round, Blocks: intmath.CeilDiv(count, blockThreads), Threads: blockThreads,
			Arguments: kernel.Bytes(&roundArguments{addressOf(sums), addressOf(dst), int64(count), alpha}),
			OnHost:    func(proceed func() bool) { onHost(dst, onhost.View[float64](sums), words, alpha, proceed) },
		})
	}
}

func roundOnHost[T float](dst gpu.Buffer, sums []float64, words int, alpha float64, proceed func() bool) {
	elements := onhost.View[T](dst)
	onhost.For(intmath.CeilDiv(len(elements), hostColumns), hostGrain, proceed, func() func(int) {
		return func(run int) {
			for at := run * hostColumns; at < min((run+1)*hostColumns, len(elements)); at++ {
				elements[at] = canonical(T(alpha) * sumValue[T](sums[at*words:][:words]))
			}
		}
	})
}

// plainArguments is the kernels' struct PlainArguments.
type plainArguments struct {
	elements, sums        kernel.Address
	rows, columns, stride int64
}

// QueuePlain queues the BLAS's A·B as partial sums that have only the plain term.
// g.C takes the sums, and its stride counts them. Alpha and Beta don't apply.
func (x *Multiplier) QueuePlain(g gpu.Gemm) error {
	p := Product{Gemm: g, Partial: true}
	if err := x.checkGemm(p); err != nil {
		return fmt.Errorf("partial sums: %w", err)
	}
	size, onHost := g.Type.Size(), plainOnHost[float64]
	if g.Type == matrix.F32 {
		onHost = plainOnHost[float32]
	}
	room := min(x.memory.Len()/size, maxBlockElements/SumWords(g.Type))
	width := min(g.N, max(int(math.Sqrt(float64(room))), room/max(g.M, 1)))
	a, b := p.operands()
	for column := 0; column < g.N; column += width {
		for row := 0; row < g.M; row += room / width {
			rows, columns := a.part(row, 0, room/width, g.K), b.part(column, 0, width, g.K)
			x.stream.Gemm(gpu.Gemm{
				Type: g.Type, M: rows.lines, N: columns.lines, K: g.K, Alpha: 1, C: gpu.Operand{Buffer: x.memory},
				A: gpu.Operand{Buffer: rows.entries, Stride: a.lineStep * a.entryStep, Transposed: g.A.Transposed},
				B: gpu.Operand{Buffer: columns.entries, Stride: b.lineStep * b.entryStep, Transposed: g.B.Transposed},
			})
			sums := from(g.C.Buffer, (row*p.strideC()+column)*p.resultBytes())
			arguments := plainArguments{addressOf(x.memory), addressOf(sums), int64(rows.lines), int64(columns.lines), int64(p.strideC())}
			x.stream.Launch(kernel.Launch{
				Kernel: formatOf(g.Type).kernels.plain, Threads: blockThreads, Arguments: kernel.Bytes(&arguments),
				Blocks: intmath.CeilDiv(rows.lines*columns.lines*SumWords(g.Type), blockThreads),
				OnHost: func(proceed func() bool) {
					onHost(onhost.View[float64](sums), x.memory, &arguments, SumWords(g.Type), proceed)
				},
			})
		}
	}
	return x.stream.Err()
}

func plainOnHost[T float](sums []float64, src gpu.Buffer, args *plainArguments, words int, proceed func() bool) {
	columns := int(args.columns)
	onhost.For(int(args.rows), hostGrain, proceed, func() func(int) {
		return func(row int) {
			dst := sums[row*int(args.stride)*words:][:columns*words]
			clear(dst)
			for column, element := range onhost.View[T](src)[row*columns:][:columns] {
				dst[column*words+plainWord] = float64(element)
			}
		}
	})
}
