package dtype

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/host/mem"
)

// each runs test on every row of the given kinds.
func each(t *testing.T, test func(*testing.T, *Traits), kinds ...Kind) {
	for _, row := range All() {
		if kinds == nil || slices.Contains(kinds, row.Kind) {
			t.Run(row.Name, func(t *testing.T) { test(t, row) })
		}
	}
}

// word returns aligned room for one number.
func word(row *Traits) []byte { return make([]byte, 8)[:row.Size] }

// encode returns the bits of v. It fails unless all the codec's ways to store v agree.
func encode(t *testing.T, row *Traits, v float64) uint64 {
	one, many, single := word(row), word(row), word(row)
	row.Put(one, v)
	row.Encode(many, []float64{v})
	row.Encode32(single, []float32{float32(v)})
	if !bytes.Equal(one, many) || float64(float32(v)) == v && !bytes.Equal(one, single) {
		t.Fatalf("%g: Put gives %x, Encode %x and Encode32 %x", v, one, many, single)
	}
	return binary.LittleEndian.Uint64(one[:8])
}

// decode returns the value of a bit pattern. It fails unless all the codec's ways to read it agree.
func decode(t *testing.T, row *Traits, bits uint64) float64 {
	data, many, single := word(row), make([]float64, 1), make([]float32, 1)
	binary.LittleEndian.PutUint64(data[:8], bits)
	one := row.Get(data)
	row.Decode(many, data)
	row.Decode32(single, data)
	if cmp.Compare(one, many[0]) != 0 || cmp.Compare(float32(one), single[0]) != 0 { // to which NaNs are equal
		t.Fatalf("%#x: Get gives %g, Decode %g and Decode32 %g", bits, one, many[0], single[0])
	}
	return one
}

func TestRowsAreComplete(t *testing.T) {
	names := map[string]*Traits{}
	each(t, func(t *testing.T, row *Traits) {
		if row.Name == "" || names[row.Name] != nil || row.Kind == 0 || row.Size == 0 || row.Codec == nil {
			t.Errorf("the row is incomplete, or its name is taken: %#v", *row)
		}
		names[row.Name] = row
		if sum := row.Accumulator(); sum.IsNarrow() || sum.Precision < row.Precision || sum.Max < row.Max {
			t.Errorf("%v can't hold its sums", sum)
		}
	})
}

func TestEachNameMeansOneType(t *testing.T) {
	each(t, func(t *testing.T, row *Traits) {
		for name := range strings.FieldsSeq(row.Name + " " + strings.ToUpper(row.aliases)) {
			for _, other := range All() {
				if other.IsCalled(name) != (other == row) {
					t.Errorf("IsCalled(%q) is wrong for %v", name, other)
				}
			}
		}
	})
}

func TestAMissingEntryIsAnErrorThatNamesTheType(t *testing.T) {
	entries := map[*Traits]int{F32: 0}
	if _, err := Lookup("a BLAS", entries, F32); err != nil {
		t.Error(err)
	}
	if _, err := Lookup("a BLAS", entries, BF16); err == nil || err.Error() != "a BLAS has no entry for the type bf16" {
		t.Errorf("got %v", err)
	}
}

func TestRunsOfNumbersSurviveAndStayInBounds(t *testing.T) {
	each(t, func(t *testing.T, row *Traits) {
		want, data := []float64{3, 0, 1, 96, 7}, mem.Alloc(6*row.Size)
		got, singles := make([]float64, 6), make([]float32, len(want))
		row.Encode(data, want)
		row.Decode32(singles, data)
		clear(data[:len(want)*row.Size])
		row.Encode32(data, singles)
		row.Decode(got, data)
		if !slices.Equal(got, append(want, 0)) {
			t.Errorf("%v became %v", want, got)
		}
	})
}

func TestFloatsHaveTheStatedRangeAndPrecision(t *testing.T) {
	each(t, func(t *testing.T, row *Traits) {
		fraction := uint64(1)<<(row.Precision-1) - 1
		inf := uint64(1)<<(8*row.Size-1) - 1 - fraction
		one := inf >> 1 &^ fraction
		largest, overflow, beyond := inf-1, inf, math.Inf(1)
		if row == E4M3 {
			largest = 0x7e // it has numbers where the others have Inf
		}
		if row.Size == 1 {
			overflow, beyond = largest, row.Max
		}
		for bits, want := range map[uint64]float64{
			1: row.MinPositive(), fraction + 1: row.MinNormal, one: 1, one + 1: 1 + 2*row.UnitRoundoff(), overflow: beyond, largest: row.Max,
		} {
			if got := decode(t, row, bits); got != want || encode(t, row, want) != bits {
				t.Errorf("%#x is %g, and %g is %#x", bits, got, want, encode(t, row, want))
			}
		}
		for v, want := range map[float64]uint64{row.Max * 1e200: overflow, row.MinPositive() * 1e-200: 0} {
			if got := encode(t, row, v); got != want {
				t.Errorf("%g is %#x, want %#x", v, got, want)
			}
		}
		for _, nan := range []uint32{0x7f800001, 0x7fffffff, 0xffc00000} {
			data := word(row)
			row.Encode32(data, []float32{math.Float32frombits(nan)})
			if got := row.Get(data); !math.IsNaN(got) {
				t.Errorf("NaN %#x became %g", nan, got)
			}
		}
	}, Float)
}

func TestMidpointsRoundOnceToEven(t *testing.T) {
	each(t, func(t *testing.T, row *Traits) {
		if row == F64 {
			t.Skip("no float64 lies between two of its values")
		}
		sign, largest := uint64(1)<<(8*row.Size-1), encode(t, row, row.Max)
		random := rand.New(rand.NewPCG(1, 2))
		for low := range min(largest, 1<<15) { // every value of a 16-bit type, and a sample of a wider one's
			if largest > 1<<15 {
				low = random.Uint64N(largest)
			}
			value := decode(t, row, low)
			mid := (value + decode(t, row, low+1)) / 2
			for v, want := range map[float64]uint64{
				value:                      low,
				math.Nextafter(mid, 0):     low,
				mid:                        low + low&1,
				math.Nextafter(mid, 1e300): low + 1,
			} {
				if got, negated := encode(t, row, v), encode(t, row, -v); got != want || negated != want|sign {
					t.Fatalf("±%g is %#x, %#x; want %#x", v, got, negated, want)
				}
			}
		}
	}, Float)
}

func TestIntegersTruncateAndWrap(t *testing.T) {
	each(t, func(t *testing.T, row *Traits) {
		ones := ^uint64(0) >> (64 - 8*row.Size)
		if got := decode(t, row, 1<<row.Precision-1); got != row.Max {
			t.Errorf("the largest value is %g, not %g", got, row.Max)
		}
		if encode(t, row, 2.9) != 2 || encode(t, row, -1.9) != ones || encode(t, row, 1<<40+5) != (1<<40+5)&ones {
			t.Error("a value didn't round toward 0, or didn't wrap around")
		}
		if got := decode(t, row, ones); (got < 0) != (row.Kind == Signed) {
			t.Errorf("all ones are %g", got)
		}
	}, Signed, Unsigned)
}
