package exact

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"slices"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

func TestEveryCountAndSchemeMatchesBigNumbers(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		for count := 1; count <= MaxModuli(f.elementType); count++ {
			s := []*scheme{direct, sliced, strassen}[count%3]
			shape := plan.Shape{M: 1 + f.random.IntN(9), N: 1 + f.random.IntN(70), K: 1 + f.random.IntN(40)}
			widest := 200
			if s == strassen {
				widest = fastWidth
			}
			c := f.randomCase(shape, count, widest)
			in := blocking{s, shape}
			if f.random.IntN(2) == 0 {
				in.block = plan.Shape{M: 1 + shape.M/(1+f.random.IntN(2)), N: 1 + shape.N/(1+f.random.IntN(2)), K: 1 + shape.K/(1+f.random.IntN(2))}
			}
			f.check(t, c, &in)
		}
	})
}

// These shapes take several blocks of threads, and tiles on the CPU, in each direction.
func TestLongLinesAndRows(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		for _, shape := range []plan.Shape{{M: 3, N: 5, K: 1100}, {M: 2, N: 1100, K: 3}, {M: 150, N: 3, K: 70}} {
			c := f.randomCase(shape, formatOf(f.elementType).usualModuli-1, fastWidth)
			for _, s := range []*scheme{direct, sliced, strassen} {
				f.check(t, c, &blocking{s, shape})
			}
		}
	})
}

func TestAProductBeyondTheWorkspaceIsMadeInBlocks(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		f.multiplier = f.newMultiplier(t, plan.Shape{M: 1, N: 1, K: 1})
		c := f.randomCase(plan.Shape{M: 2, N: 3, K: 2000}, MaxModuli(f.elementType), 200)
		if in := f.multiplier.blockingFor(f.product(c)); in.block == c.Shape {
			t.Errorf("%v fits in %d bytes", c.Shape, f.multiplier.memory.Len())
		}
		f.check(t, c, nil)
	})
}

// The planes of these products lie more than 2³² bytes apart. Their entries repeat, so any line is known without the matrices.
func TestLargeProductsMatchAtSomeElements(t *testing.T) {
	gputest.Large(t)
	for _, shape := range []plan.Shape{{M: 16001, N: 16390, K: 16103}, {M: 255, N: 130, K: 2_000_001}} {
		eachFixture(t, func(t *testing.T, f *fixture) {
			p, noise := uniformProduct(t, f.Stream, f.elementType, shape)
			c := newCase(plan.Shape{M: 1, N: 1, K: shape.K}, p.Moduli)
			c.rowUnits[0], c.columnUnits[0] = int32(-p.Width), int32(-p.Width)
			gputest.Must(t, f.newMultiplier(t, shape).Queue(p))
			elements := []int{shape.M*shape.N - 1}
			for range 500_000 / shape.K {
				elements = append(elements, f.random.IntN(shape.M*shape.N))
			}
			for _, at := range elements {
				for l := range shape.K {
					c.a[0][l], c.b[0][l] = f.rounded(noise[(at/shape.N*shape.K+l)%len(noise)]), f.rounded(noise[(l*shape.N+at%shape.N)%len(noise)])
				}
				got := f.get(p.C.Buffer.Slice(at*p.Type.Size(), (at+1)*p.Type.Size()))
				sameBits(t, fmt.Sprint(shape, " at ", at), got[0], f.result(c, c.sum(0, 0), 0))
			}
		})
	}
}

// Each sum is x + y + z, moved by its row's unit to where the type's range begins or ends.
func TestSumsAreRoundedOnce(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		format := formatOf(f.elementType)
		for _, top := range []int{format.precision + 5, 2*format.precision + 5, capacityOf(format.maxModuli)/Bit - 40} {
			one, ulp := math.Ldexp(1, top), math.Ldexp(1, top+1-format.precision)
			var columns [][3]float64
			for _, x := range []float64{one, one + ulp, 2*one - ulp, 1.5 * one} {
				for _, y := range []float64{0, ulp / 2, -ulp / 4, -x} {
					for _, z := range []float64{0, 1, -1} {
						columns = append(columns, [3]float64{x, y, z}, [3]float64{-x, -y, -z})
					}
				}
			}
			maxExponent := format.maxField / 2
			exponents := []int{0, maxExponent - 1, maxExponent, maxExponent + 1, -maxExponent - 1, -maxExponent, 1 - maxExponent}
			for below := -3; below < 3; below++ {
				exponents = append(exponents, format.minUnit+below)
			}
			for _, exponent := range exponents {
				c := newCase(plan.Shape{M: 1, N: len(columns), K: 3}, Moduli((top+2)*Bit))
				c.width, c.rowUnits[0] = top+1, int32(exponent/2-top/2)
				unit := exponent - top - int(c.rowUnits[0])
				for j, column := range columns {
					c.columnUnits[j] = int32(unit)
					for l, entry := range column {
						c.a[0][l], c.b[j][l] = math.Ldexp(1, int(c.rowUnits[0])), math.Ldexp(entry, unit)
					}
				}
				f.check(t, c, nil)
			}
		}
	})
}

func TestEntriesAreRoundedToNearestEven(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		format := formatOf(f.elementType)
		for _, unit := range []int{format.minUnit - 2, format.minUnit, format.minUnit + 1, format.minUnit + 2, 0, format.maxField/2 - 5} {
			c := newCase(plan.Shape{M: 1, N: 65, K: 1}, 2)
			c.width, c.rowUnits[0], c.a[0][0] = 5, int32(-unit/2), math.Ldexp(1, -unit/2)
			for j := range c.b {
				c.columnUnits[j], c.b[j][0] = int32(unit), f.rounded(math.Ldexp(float64(j-32)/4, unit))
			}
			f.check(t, c, nil)
		}
	})
}

// A sum that close to half the moduli's product has the least room for error in the quotient.
func TestSumsAtTheCapacity(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		for count := 1; count <= MaxModuli(f.elementType); count++ {
			bits := float64(capacityOf(count)) / Bit
			c := newCase(plan.Shape{M: 2, N: 40, K: 2}, count)
			c.width = int(bits)/2 + 2
			half := math.Ldexp(1, int(bits)/2)
			c.a[0], c.a[1] = []float64{half, 1}, []float64{-half, -1}
			for j := range c.b {
				c.b[j] = []float64{math.Floor(f.rounded(math.Exp2(bits) / half)), -f.rounded(math.Floor(f.random.Float64() * half))}
			}
			f.check(t, c, &blocking{sliced, c.Shape})
		}
	})
}

func TestTheMaskLimitsWhatIsStored(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		for _, s := range []*scheme{direct, strassen} {
			c := f.randomCase(plan.Shape{M: 7, N: 75, K: 40}, 7, fastWidth)
			c.mask = make([]byte, c.M*c.N)
			for at := range c.mask {
				if at/c.N != 2 && at%c.N != 5 {
					c.mask[at] = []byte{0, 1, 1, 1, 1, 2}[f.random.IntN(6)]
				}
			}
			// No wanted element uses these lines, though Strassen's sums mix them with the others.
			for l, entry := range []float64{math.MaxFloat32, math.Inf(-1), math.NaN(), 1} {
				c.a[2][l], c.b[5][l] = entry, entry
			}
			c.rowUnits[2], c.columnUnits[5] = -1074, -20
			for l := 4; l < c.K; l++ {
				c.b[5][l] = -0x1p43 // which overflows 64 bits with any negative entry
			}
			f.check(t, c, &blocking{s, plan.Shape{M: 5, N: 70, K: 40}})
		}
	})
}

func TestPartialSumsOverCutsOfKRoundToTheSameBits(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		words := SumWords(f.elementType)
		for _, count := range []int{1, 7, 14, 17, MaxModuli(f.elementType)} {
			c := f.randomCase(plan.Shape{M: 3, N: 37, K: 30}, count, 200)
			c.beta = 0
			total := make([]float64, c.M*c.N*words)
			for first := 0; first < c.K; {
				end := min(first+1+f.random.IntN(15), c.K)
				for at, word := range f.partialSums(t, c.cut(first, end)) {
					total[at] += word
				}
				first = end
			}
			for at, got := range f.round(total, c.alpha) {
				sum := c.sum(at/c.N, at%c.N)
				sameBits(t, fmt.Sprint(count, " moduli, element ", at), got, f.result(c, sum, 0))
				want, _ := sum.Float64()
				sameBits(t, "its value", SumValue(total[at*words:][:words]), want)
			}
		}
	})
}

func TestRoundTakesTheMostPartsAndPlainTermsAndNaN(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		words := SumWords(f.elementType)
		bits := (words - firstLimb) * limbBits
		var ones number
		for bit := range bits {
			ones[bit/64] |= 1 << (bit % 64)
		}
		part, total := make([]float64, words), make([]float64, words)
		storeSum(part, ones, -bits)
		for range MaxParts {
			for w := range total {
				total[w] += part[w]
			}
		}
		plain := make([]float64, words)
		plain[plainWord], part[plainWord] = -2.5, 0.25
		sums, want := slices.Concat(total, make([]float64, words), plain, part), []float64{2 * MaxParts, 0, -5, 2.5}
		for w := range words {
			broken := slices.Clone(part)
			broken[w] = math.NaN()
			sums, want = append(sums, broken...), append(want, canonical(math.NaN()))
		}
		for at, got := range f.round(sums, 2) {
			sameBits(t, fmt.Sprint("sum ", at), got, want[at])
		}
	})
}

func TestPlainSumsHoldTheNativeProduct(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		c := newCase(plan.Shape{M: 21, N: 19, K: 3}, 1)
		for _, line := range slices.Concat(c.a, c.b) {
			for l := range line {
				line[l] = float64(1 + f.random.IntN(99))
			}
		}
		small := *f.multiplier
		small.memory = small.memory.Slice(0, 512)
		words, stride := SumWords(f.elementType), c.N+2
		for range 4 { // with other transposes
			g, want := f.product(c).Gemm, slices.Repeat([]float64{-1}, c.M*stride*words)
			g.C = gpu.Operand{Buffer: f.Put(bytesOf(want)), Stride: stride}
			gputest.Must(t, small.QueuePlain(g))
			for at := range c.M * c.N {
				sum := want[(at/c.N*stride+at%c.N)*words:][:words]
				clear(sum)
				sum[plainWord], _ = c.sum(at/c.N, at%c.N).Float64()
			}
			if !bytes.Equal(f.Get(g.C.Buffer), bytesOf(want)) {
				t.Errorf("wrong sums with transposes %v and %v", g.A.Transposed, g.B.Transposed)
			}
		}
	})
}

func TestBadProductsAreRefused(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		good := f.product(newCase(plan.Shape{M: 2, N: 2, K: 2}, 1))
		good.C.Buffer = f.Alloc(32)
		gputest.Must(t, f.multiplier.check(good))
		for want, corrupt := range map[string]func(*Product){
			"moduli, not 0":    func(p *Product) { p.Moduli = 0 },
			"moduli, not 33":   func(p *Product) { p.Moduli = 33 },
			"300 bits":         func(p *Product) { p.Width = 300 },
			"the units":        func(p *Product) { p.RowUnits = p.RowUnits.Slice(0, 4) },
			"mask of 3 bytes":  func(p *Product) { p.Mask = p.RowUnits.Slice(0, 3) },
			"the partial sums": func(p *Product) { p.Partial = true },
			"not for f16":      func(p *Product) { p.Type = matrix.F16 },
			"operand A":        func(p *Product) { p.K = 100 },
		} {
			p := good
			corrupt(&p)
			gputest.Fails(t, f.multiplier.Queue(p), want)
		}
		good.N = 0
		gputest.Must(t, f.multiplier.Queue(good))
		_, err := New(f.Stream, f.route, matrix.BF16, plan.Shape{})
		gputest.Fails(t, err, "not of bf16")
	})
}

func TestCapacitiesAreJustUnderHalfTheProduct(t *testing.T) {
	product := big.NewInt(1)
	for i, p := range moduli {
		if new(big.Int).GCD(nil, nil, product, big.NewInt(int64(p))).Int64() != 1 {
			t.Errorf("%d has a factor in common with an earlier modulus", p)
		}
		value, _ := product.Mul(product, big.NewInt(int64(p))).Float64()
		capacity := capacityOf(i + 1)
		// It must not be so near a step of 1/256 that another processor's logarithms could round it the other way.
		if room := math.Log2(value/2) - float64(capacity)/Bit; room < 1.0/512+1e-9 || room > 3.0/512-1e-9 {
			t.Errorf("%d moduli leave %v bits", i+1, room)
		}
		if Moduli(capacity) != i+1 || Moduli(capacity+1) != i+2 {
			t.Errorf("the capacity of %d moduli takes %d, and more takes %d", i+1, Moduli(capacity), Moduli(capacity+1))
		}
	}
	for _, elementType := range []matrix.Type{matrix.F32, matrix.F64} {
		if capacityOf(MaxModuli(elementType)) >= (SumWords(elementType)-firstLimb)*limbBits*Bit {
			t.Errorf("the limbs of %v can't hold its widest sum", elementType)
		}
	}
}
