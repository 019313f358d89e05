package dataset

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"unsafe"
)

func TestNpyHoldsTheLabelsInAColumn(t *testing.T) {
	wantSet(t, load(t, npy("False", "(3, 3)", 1.5, -2, -1, 0, 4, 1, 5, 0.25, -1), Options{}), sameX, sameY)
	wantSet(t, load(t, gzipped(npy("True", "(3, 3)", 1.5, 0, 5, 2, 4, 2, -2, 4, 0.25)), Options{Label: "2"}), sameX, sameY)
	wantSet(t, load(t, npy("False", "(1, 3)", 7, 8, 1), Options{Like: load(t, sparse, Options{})}), []float32{7, 8}, []float32{1})
	wantRefusals(t, Options{}, map[string]string{
		npy("False", "(2,)", 0, 1):                     "only one column",
		npy("False", "(2, 2)", 1, 0, math.NaN(), 1):    "row 2, column 1 (counted from 1): a value is missing",
		npy("False", "(2, 2)", 1, 0, 1e300, 1):         "row 2, column 1 (counted from 1): 1e+300 overflows f32",
		npy("False", "(3, 2)", 1, 0, 1, 1, 1, 2):       `row 3, column 2 (counted from 1): "2" is a third class, after "0" (row 1) and "1" (row 2), and`,
		npy("False", "(2, 2)", 1, 0, 1):                "cut short",
		npy("False", "(4, 2)", 1, 3, 1, 3, 1, 3, 1, 3): "one class",
	})
}

func withFreeMemory(t testing.TB, bytes int64) {
	actual := freeMemory
	freeMemory = func() int64 { return bytes }
	t.Cleanup(func() { freeMemory = actual })
}

func TestWhatCannotFitIsRefused(t *testing.T) {
	withFreeMemory(t, 20)
	wantRefusals(t, Options{}, map[string]string{
		sparse + "1 1:1 1000000:1\n":             "line 4, column 3: with the feature index 1000000, 4 samples of 1000000 features need 15.3 MiB",
		plain:                                    "of host memory",
		npy("False", "(3, 2)", 1, 0, 1, 1, 1, 0): "of host memory",
	})
}

// randomFiles returns a set as the lines of CSV and of LIBSVM, long enough for several blocks.
func randomFiles(seed uint64) (x, y []float32, csv, libsvm []string) {
	random := rand.New(rand.NewPCG(seed, 7))
	features := 1 + random.IntN(40)
	spellings := [2][]string{{"-1", "-1.0"}, {"1", "+1", "1.0"}}
	for i, samples := 0, 60000/features; i < samples; i++ {
		// The second class starts late, so that the workers meet the two in different orders.
		class := int(seed % 2)
		if i > samples/2 {
			class = random.IntN(2)
		}
		label := spellings[class][random.IntN(len(spellings[class]))]
		cells, pairs := "", label
		for j := range features {
			var v float32
			if i == 0 || random.IntN(4) > 0 {
				v = float32(random.NormFloat64() * math.Pow(10, float64(random.IntN(40)-20)))
				pairs += fmt.Sprintf(" %d:%g", j+1, float64(v))
			}
			cells += fmt.Sprintf("%g,", float64(v))
			x = append(x, v)
		}
		y, csv, libsvm = append(y, float32(class)), append(csv, cells+label), append(libsvm, pairs)
	}
	return x, y, csv, libsvm
}

func TestRandomSetsSurviveEachFormat(t *testing.T) {
	for seed, end := range []string{"\n", "\r\n", "\r", "\n\n"} {
		x, y, csv, libsvm := randomFiles(uint64(seed))
		german := strings.NewReplacer(",", ";", ".", ",").Replace(strings.Join(csv, end))
		for _, content := range []string{strings.Join(csv, end), german, gzipped(strings.Join(libsvm, end))} {
			s := load(t, content, Options{})
			if wantSet(t, s, x, y); uintptr(unsafe.Pointer(&s.X[0]))%uintptr(os.Getpagesize()) != 0 {
				t.Error("X doesn't start on a page")
			}
		}
	}
}

func TestTheFirstFaultOfALargeFileIsReported(t *testing.T) {
	_, _, csv, libsvm := randomFiles(1)
	at := len(csv) * 3 / 4
	third := append(append([]string{}, libsvm[:at]...), "5 1:1", "6 1:1")
	for i := at; i < len(csv); i++ {
		csv[i] = "x" + csv[i]
	}
	wantRefusals(t, Options{}, map[string]string{
		strings.Join(csv, "\r\n"): fmt.Sprintf("line %d, column 1: ", at+1),
		strings.Join(third, "\n"): fmt.Sprintf(`line %d, column 1: "5" is a third class`, at+1),
	})
}

func TestDecimalMarksMustAgreeAcrossBlocks(t *testing.T) {
	content := "1,5;0\n" + strings.Repeat("1234567;1\n", 60000) + "2.5;1\n"
	wantRefusals(t, Options{}, map[string]string{content: `line 60002, column 1: "2.5" and "1,5" (line 1, column 1) differ`})
}

func TestReadStopsWithTheContext(t *testing.T) {
	cause := errors.New("interrupted")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	if _, err := Read(ctx, save(t, plain), Options{}); !errors.Is(err, cause) {
		t.Errorf("got %v, want %v", err, cause)
	}
}
