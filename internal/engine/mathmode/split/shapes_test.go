package split_test

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"math"
	"math/bits"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine"
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/internal/engine/mathmode/split"
	"github.com/matmul/matmul/internal/engine/pipeline"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/grid"
)

// BenchmarkShapes sets [split.Auto] beside native f32 on each shape of the CSV file that MATMUL_SHAPES
// names, with the columns set, m, n, k, trans_a and trans_b. It reports the shape that comes
// closest to being 5% and 5 µs slower, as its time and that allowance.
func BenchmarkShapes(b *testing.B) {
	s, shapes := benchmarkStream(b), readShapes(b)
	var most [3]int
	for _, g := range shapes {
		most = [3]int{max(most[0], g.M*g.K), max(most[1], g.K*g.N), max(most[2], g.M*g.N)}
	}
	x, y, c := noise(b, s, most[0]).Buffer, noise(b, s, most[1]).Buffer, noise(b, s, most[2]).Buffer
	worst, allowed, splits := time.Duration(0), time.Duration(1), 0
	var worstShape string
	for b.Loop() {
		splits = 0
		for _, g := range shapes {
			g.A.Buffer, g.B.Buffer, g.C.Buffer = x, y, c
			ours, native, fallback := race(b, s, g)
			if limit := native + max(native/20, 5*time.Microsecond); float64(ours)/float64(limit) > float64(worst)/float64(allowed) {
				worst, allowed, worstShape = ours, limit, fmt.Sprintf("%d×%d×%d, %v", g.M, g.N, g.K, cmp.Or(fallback.Reason, "split"))
			}
			if fallback.Reason == "" {
				splits++
			}
		}
	}
	b.Log("the worst is", worstShape)
	b.ReportMetric(worst.Seconds()*1e6, "worst-µs")
	b.ReportMetric(allowed.Seconds()*1e6, "allowed-µs")
	b.ReportMetric(float64(splits), "split")
	b.ReportMetric(float64(len(shapes)), "shapes")
}

// measure returns the rates that a command for g would find.
func measure(b *testing.B, s *gpu.Stream, g gpu.Gemm) mathmode.Card {
	b.Helper()
	comm, err := collective.NewGroup(1).JoinLocal(b.Context(), 0, s.Device())
	must(b, err)
	rank := engine.NewRank(comm, engine.Streams{Of: [...]*gpu.Stream{s, s, s, s}}, pipeline.Options{})
	planner := engine.NewPlanner(engine.Config{Math: split.Auto, Devices: []gpu.Info{s.Device().Info()}})
	must(b, rank.Replace(planner.ProbeBytes(engine.Request{Product: plan.Product{Layout: grid.Layout{M: g.M, N: g.N, K: g.K}}, Free: math.MaxInt64})))
	planner, err = planner.Measure(b.Context(), rank)
	must(b, cmp.Or(err, rank.Close(), comm.Close(b.Context())))
	return planner.Card(0)
}

// race returns median times by the device's clock, of products that alternate and start on an idle stream.
func race(b *testing.B, s *gpu.Stream, g gpu.Gemm) (ours, native time.Duration, fallback mathmode.Outcome) {
	b.Helper()
	x, err := split.Auto.New(s, measure(b, s, g), plan.Shape{M: g.M, N: g.N, K: g.K})
	must(b, err)
	defer func() { must(b, x.Close()) }()
	var events [2]*gpu.Event
	for at := range events {
		events[at], err = s.Device().NewTimedEvent()
		keep(b, events[at], err)
	}
	var times [2][]time.Duration
	// Short products get more repetitions, since the time to launch one varies by more than 5 µs.
	for repetition, begun := 0, time.Now(); repetition < 2*15 || repetition < 2*150 && time.Since(begun) < 30*time.Millisecond; repetition++ {
		side := bits.OnesCount(uint(repetition)) % 2 // with no period, which the host's other work could fall in with
		if s.Record(events[0]); side == 0 {
			fallback, err = x.Gemm(b.Context(), g)
		} else {
			s.Gemm(g)
		}
		s.Record(events[1])
		// Sync would sleep, and a host that has slept is slow to launch the next product.
		for idle := false; !idle && err == nil; {
			idle, err = s.Idle()
		}
		must(b, err)
		elapsed, err := events[1].Since(events[0])
		must(b, err)
		times[side] = append(times[side], elapsed)
	}
	median := func(all []time.Duration) time.Duration { return slices.Sorted(slices.Values(all))[len(all)/2] }
	return median(times[0]), median(times[1]), fallback
}

func readShapes(b *testing.B) (shapes []gpu.Gemm) {
	b.Helper()
	path := os.Getenv("MATMUL_SHAPES")
	if path == "" {
		b.Skip("MATMUL_SHAPES names no file")
	}
	file, err := os.Open(path)
	keep(b, file, err)
	rows, err := csv.NewReader(file).ReadAll()
	must(b, err)
	if len(rows) < 2 || !slices.Equal(rows[0], []string{"set", "m", "n", "k", "trans_a", "trans_b"}) {
		b.Fatalf("%s lacks the header or has no shape", path)
	}
	for _, row := range rows[1:] {
		g := gpu.Gemm{Alpha: 1, A: gpu.Operand{Transposed: row[4] == "true"}, B: gpu.Operand{Transposed: row[5] == "true"}}
		for at, size := range []*int{&g.M, &g.N, &g.K} {
			*size, err = strconv.Atoi(row[1+at])
			must(b, err)
		}
		shapes = append(shapes, g)
	}
	return shapes
}
