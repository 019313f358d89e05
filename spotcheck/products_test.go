package spotcheck_test

import (
	"math"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
	"github.com/matmul/matmul/spotcheck"
)

func check(t *testing.T, a, b, c *matrix.Dense, options spotcheck.Options) spotcheck.Report {
	t.Helper()
	report, err := spotcheck.Check(t.Context(), a, b, c, options)
	gputest.Must(t, err)
	return report
}

// multiply uses the CPU back end, which shares no arithmetic with the check.
func multiply(t *testing.T, a, b *matrix.Dense, tf32 bool) *matrix.Dense {
	t.Helper()
	r := gputest.NewRig(t, cpu.Open(), 0)
	m, k := a.Dims()
	_, n := b.Dims()
	c, err := matrix.New(a.Type(), m, n)
	gputest.Must(t, err)
	g := gpu.Gemm{Type: a.Type(), TF32: tf32, M: m, N: n, K: k, Alpha: 1}
	g.A.Buffer, g.B.Buffer, g.C.Buffer = r.Put(a.Bytes()), r.Alloc(len(b.Bytes())), r.Alloc(len(c.Bytes()))
	inPlace, err := r.Device.Pin(b.Bytes()) // which saves a copy of a large B
	gputest.Must(t, err)
	defer func() { gputest.Must(t, inPlace.Close()) }()
	r.Stream.Upload(g.B.Buffer, inPlace)
	r.Stream.Gemm(g)
	copy(c.Bytes(), r.Get(g.C.Buffer))
	return c
}

// order is a way in which a kernel may add: term t goes to lane t/block mod lanes,
// and the lanes are added at the end.
type order struct {
	name         string
	block, lanes int
	unfused      bool
}

var orders = []order{
	{"sequential", 1, 1, false},
	{"sequential without FMA", 1, 1, true},
	{"2 lanes", 1, 2, false},
	{"16 lanes", 1, 16, false},
	{"128 lanes", 1, 128, false},
	{"sliced", 8, 2, false},
	{"split k", 256, 64, false},
}

// inOrder multiplies as a kernel with that order would. Types that use matrix
// units truncate at every term, which is worse than any real one.
func inOrder(a, b *matrix.Dense, o order) *matrix.Dense {
	round := func(v float64) float64 { return float64(float32(v)) }
	switch t := dtype.Of(a.Type()); {
	case t == dtype.F64:
		round = func(v float64) float64 { return v }
	case t.IsNarrow():
		round = func(v float64) float64 {
			return float64(float32(math.Float64frombits(math.Float64bits(v) &^ (1<<29 - 1))))
		}
	}
	m, k := a.Dims()
	_, n := b.Dims()
	return gputest.Matrix(a.Type(), m, n, func(i, j int) (total float64) {
		sums := make([]float64, o.lanes)
		for t := range k {
			if sum := &sums[t/o.block%o.lanes]; o.unfused {
				*sum = round(*sum + round(float64(a.At(i, t)*b.At(t, j))))
			} else {
				*sum = round(math.FMA(a.At(i, t), b.At(t, j), *sum))
			}
		}
		for _, sum := range sums {
			total = round(total + sum)
		}
		return total
	})
}
