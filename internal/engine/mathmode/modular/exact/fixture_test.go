package exact

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine/mathmode/modular/planes"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

type fixture struct {
	*gputest.Rig
	elementType matrix.Type
	route       planes.Route
	multiplier  *Multiplier
	random      *rand.Rand
}

// eachFixture runs a test for both types on each back end, by its fastest route.
func eachFixture(t *testing.T, test func(*testing.T, *fixture)) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		for _, elementType := range []matrix.Type{matrix.F32, matrix.F64} {
			t.Run(elementType.String(), func(t *testing.T) {
				f := &fixture{Rig: gputest.NewRig(t, backend, 0), elementType: elementType, random: rand.New(rand.NewPCG(1, 2))}
				f.route = planes.RouteFor(f.Device.Info())
				f.multiplier = f.newMultiplier(t, plan.Shape{M: 300, N: 300, K: 300})
				test(t, f)
			})
		}
	})
}

func (f *fixture) newMultiplier(t *testing.T, largest plan.Shape) *Multiplier {
	x, err := New(f.Stream, f.route, f.elementType, largest)
	gputest.Must(t, err)
	t.Cleanup(func() {
		gputest.Must(t, gpu.Drain(context.WithoutCancel(t.Context()), f.Stream))
		gputest.Must(t, x.Close())
	})
	return x
}

// testCase is a product on the host.
type testCase struct {
	plan.Shape
	a, b                  [][]float64 // lines
	rowUnits, columnUnits []int32
	count, width          int
	alpha, beta           float64
	mask                  []byte // 1 is wanted
}

func newCase(s plan.Shape, count int) testCase {
	lines := func(count int) (all [][]float64) {
		for range count {
			all = append(all, make([]float64, s.K))
		}
		return all
	}
	return testCase{Shape: s, a: lines(s.M), b: lines(s.N), rowUnits: make([]int32, s.M), columnUnits: make([]int32, s.N), count: count, alpha: 1}
}

// randomCase has entries as wide as the moduli allow, in lines that lie anywhere in the type's range.
func (f *fixture) randomCase(s plan.Shape, count, widest int) testCase {
	c, format := newCase(s, count), formatOf(f.elementType)
	bits := int(float64(capacityOf(count))/Bit - math.Log2(float64(s.K)))
	widthA := min(f.random.IntN(bits+1), widest)
	widthB := min(bits-widthA, widest)
	fill := func(lines [][]float64, units []int32, width int) {
		for i, line := range lines {
			unit := f.random.IntN(20) - width
			if f.random.IntN(3) == 0 {
				unit = format.minUnit + f.random.IntN(format.maxField/2-format.minUnit-width)
			}
			units[i] = int32(unit)
			for l := range line {
				smaller := f.random.IntN(2) * f.random.IntN(width+4)
				line[l] = f.rounded(math.Ldexp(1.998*f.random.Float64()-0.999, unit+width-smaller))
			}
		}
	}
	fill(c.a, c.rowUnits, widthA)
	fill(c.b, c.columnUnits, widthB)
	c.width = max(widthA, widthB)
	if f.random.IntN(2) == 0 {
		c.alpha, c.beta = f.random.NormFloat64(), float64(f.random.IntN(2))*f.random.NormFloat64()
	}
	return c
}

// cut returns the product of a part of k.
func (c testCase) cut(first, end int) testCase {
	c.a, c.b, c.K = slices.Clone(c.a), slices.Clone(c.b), end-first
	for _, lines := range [][][]float64{c.a, c.b} {
		for i := range lines {
			lines[i] = lines[i][first:end]
		}
	}
	return c
}

func inUnits(entry float64, unit int32) *big.Int {
	fraction, exponent := math.Frexp(entry)
	whole, _ := big.NewFloat(math.RoundToEven(math.Ldexp(fraction, exponent-int(unit)))).Int(nil)
	return whole
}

func (c testCase) sum(i, j int) *big.Float {
	sum := new(big.Int)
	for l := range c.K {
		term := inUnits(c.a[i][l], c.rowUnits[i])
		sum.Add(sum, term.Mul(term, inUnits(c.b[j][l], c.columnUnits[j])))
	}
	exact := new(big.Float).SetInt(sum)
	return exact.SetMantExp(exact, int(c.rowUnits[i]+c.columnUnits[j]))
}

func (f *fixture) rounded(x float64) float64 {
	if f.elementType == matrix.F32 {
		return float64(float32(x))
	}
	return x
}

// result returns what C gets in place of old. A product or sum of two f32 may be rounded to f64 first without harm.
func (f *fixture) result(c testCase, sum *big.Float, old float64) float64 {
	value, _ := sum.Float64()
	if f.elementType == matrix.F32 {
		narrow, _ := sum.Float32()
		value = float64(narrow)
	}
	value = f.rounded(float64(f.rounded(c.alpha) * value))
	if c.beta != 0 {
		value = f.rounded(value + f.rounded(float64(f.rounded(c.beta)*old)))
	}
	return value
}

func bytesOf[T int32 | float32 | float64](values []T) []byte {
	data, _ := binary.Append(nil, binary.NativeEndian, values) // never fails for these types
	return data
}

func valuesOf[T float](data []byte) []float64 {
	elements := make([]T, len(data)/binary.Size(T(0)))
	_, _ = binary.Decode(data, binary.NativeEndian, elements) // never fails for these types
	values := make([]float64, len(elements))
	for at, element := range elements {
		values[at] = float64(element)
	}
	return values
}

// put returns elements that start at an odd multiple of their size, and end with their allocation.
func (f *fixture) put(values []float64) gpu.Buffer {
	data := bytesOf(values)
	if f.elementType == matrix.F32 {
		narrow := make([]float32, len(values))
		for at, value := range values {
			narrow[at] = float32(value)
		}
		data = bytesOf(narrow)
	}
	size := f.elementType.Size()
	return from(f.Put(append(make([]byte, size), data...)), size)
}

func (f *fixture) get(b gpu.Buffer) []float64 {
	if f.elementType == matrix.F32 {
		return valuesOf[float32](f.Get(b))
	}
	return valuesOf[float64](f.Get(b))
}

// operand stores lines either way round, with NaN in any gaps.
func (f *fixture) operand(lines [][]float64, isB bool) gpu.Operand {
	transposed, gap := f.random.IntN(2) == 0, f.random.IntN(3)
	stride, lineStep, entryStep := len(lines)+gap, 1, len(lines)+gap
	if transposed == isB {
		stride, lineStep, entryStep = len(lines[0])+gap, len(lines[0])+gap, 1
	}
	values := slices.Repeat([]float64{math.NaN()}, (len(lines)-1)*lineStep+(len(lines[0])-1)*entryStep+1)
	for i, line := range lines {
		for l, entry := range line {
			values[i*lineStep+l*entryStep] = entry
		}
	}
	return gpu.Operand{Buffer: f.put(values), Stride: stride * min(gap, 1), Transposed: transposed}
}

// product has all but C.
func (f *fixture) product(c testCase) Product {
	p := Product{
		Gemm:     gpu.Gemm{Type: f.elementType, M: c.M, N: c.N, K: c.K, Alpha: c.alpha, Beta: c.beta, A: f.operand(c.a, false), B: f.operand(c.b, true)},
		RowUnits: f.Put(bytesOf(c.rowUnits)), ColumnUnits: f.Put(bytesOf(c.columnUnits)), Moduli: c.count, Width: c.width, Wanted: 1,
	}
	if c.mask != nil {
		p.Mask = f.Put(c.mask)
	}
	return p
}

// check compares all of C, with its gaps, to the reference. The blocking may be nil, for the multiplier's own choice.
func (f *fixture) check(t *testing.T, c testCase, in *blocking) {
	t.Helper()
	p, stride := f.product(c), c.N+f.random.IntN(3)
	want := slices.Repeat([]float64{canonical(math.NaN())}, (c.M-1)*stride+c.N)
	if c.beta != 0 {
		for at := range want {
			want[at] = f.rounded(f.random.NormFloat64())
		}
	}
	p.C = gpu.Operand{Buffer: f.put(want), Stride: stride}
	if in == nil {
		gputest.Must(t, f.multiplier.Queue(p))
	} else {
		gputest.Must(t, f.multiplier.queue(p, *in))
	}
	name := fmt.Sprintf("%v with %d moduli and %d bits, in %v", c.Shape, c.count, c.width, in)
	for at, got := range f.get(p.C.Buffer) {
		if i, j := at/stride, at%stride; j < c.N && (c.mask == nil || c.mask[i*c.N+j] == 1) {
			want[at] = f.result(c, c.sum(i, j), want[at])
		}
		sameBits(t, name, got, want[at])
	}
}

func (f *fixture) partialSums(t *testing.T, c testCase) []float64 {
	p := f.product(c)
	p.Partial, p.C.Buffer = true, f.Put(gputest.Noise(c.M*c.N*SumWords(f.elementType)*wordBytes, 1))
	gputest.Must(t, f.multiplier.queue(p, blocking{direct, plan.Shape{M: 2, N: 20, K: 10}}))
	return valuesOf[float64](f.Get(p.C.Buffer))
}

func (f *fixture) round(sums []float64, alpha float64) []float64 {
	dst := f.Alloc(len(sums) / SumWords(f.elementType) * f.elementType.Size())
	Round(f.Stream, f.elementType, dst, f.Put(bytesOf(sums)), alpha)
	return f.get(dst)
}

func sameBits(t *testing.T, name string, got, want float64) {
	t.Helper()
	if math.Float64bits(got) != math.Float64bits(want) {
		t.Fatalf("%s: got %x, want %x", name, got, want)
	}
}
