package check

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/parallel"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

// seeds multiplies the number of random cases. Raise it after changing a bound.
const seeds = 1

func TestRightProductsPassOnEveryGrid(t *testing.T) {
	gputest.CollectRarely(t)
	for seed := range uint64(seeds * 3 * len(gputest.Patterns)) {
		j, pattern := randomJob(seed, 1, 400), gputest.Patterns[int(seed)%len(gputest.Patterns)]
		j.varyPaths(t)
		j.a, j.b = pattern.Operands(j.typ, j.M, j.N, j.K, seed)
		got := j.multiply().reduce().check(t)
		if got.Faults != nil {
			t.Fatalf("%s, %v: %+v", pattern.Name, j, got)
		}
		// Where the pieces are changes nothing that is found.
		j.processes, j.transposed = 1, [2]bool{}
		want := j.check(t)
		if got.Spots != want.Spots || got.Overflowed != want.Overflowed || got.Recomputed != want.Recomputed || math.Abs(got.Error-want.Error) > 1e-9*math.Abs(want.Error) {
			t.Fatalf("%s, %v: got %+v, but in one process %+v", pattern.Name, j, got, want)
		}
	}
}

func TestLongSumsPassInManyPartsAndAnyOrder(t *testing.T) {
	for seed := range uint64(seeds * 3 * len(gputest.Patterns)) {
		j, pattern := randomJob(seed, 1, 3), gputest.Patterns[int(seed)%len(gputest.Patterns)]
		j.Grid, j.K = grid.Grid{1, 1, int(2 * math.Pow(64, j.Float64()))}, int(math.Pow(50_000, math.Sqrt(j.Float64())))
		j.processes, j.tile, j.truncates = 1, j.K, j.TF32 || j.typ.Size() < 4
		j.a, j.b = pattern.Operands(j.typ, j.M, j.N, j.K, seed)
		if report := j.multiply().reduce().check(t); report.Faults != nil {
			t.Errorf("%s, %v: %+v", pattern.Name, j, report)
		}
	}
}

func TestEveryElementIsCovered(t *testing.T) {
	gputest.CollectRarely(t)
	for _, cheap := range []float64{-1, 1 << 28} {
		set(t, &MaxCheapTerms, cheap)
		j := plainJob(grid.Grid{1, 2, 3}, matrix.F32, 3, 19, 30)
		j.tile = 4
		checkers := j.multiply().reduce().newCheckers(t)
		for at := range j.M * j.N {
			row, col := at/j.N, at%j.N
			right := j.c.At(row, col)
			j.c.Set(row, col, right+0.01)
			if got, want := blamed(j.checkWith(t, checkers)), fmt.Sprintf("%d: row %d", j.holder(row, col), row); got != want {
				t.Errorf("C[%d, %d]: blamed %q, want %q", row, col, got, want)
			}
			j.c.Set(row, col, right)
		}
	}
}

func TestAResultWithAPieceMissingIsAnError(t *testing.T) {
	j := plainJob(grid.Grid{2, 1, 1}, matrix.F32, 4, 4, 4)
	checkers := j.multiply().reduce().newCheckers(t)
	j.shares[grid.C][1] = nil
	err := parallel.Each(t.Context(), 2, func(ctx context.Context, process int) error {
		_, err := checkers[process].Check(ctx, j.held(grid.C, process), nil)
		return err
	})
	if err == nil || !strings.Contains(err.Error(), "8 of C's 16 elements") {
		t.Errorf("got %v", err)
	}
}

func TestElementsThatInfOrNaNDecideAreCheckedOnEveryGrid(t *testing.T) {
	for seed := range uint64(seeds * 16) {
		j := randomJob(seed, 8, 200)
		j.varyPaths(t)
		j.a, j.b = gputest.Positive.Operands(j.typ, j.M, j.N, j.K, seed)
		row, col := j.IntN(j.M), j.IntN(j.N)
		special := []float64{math.Inf(1), math.NaN()}[j.IntN(2)]
		if j.IntN(2) == 0 {
			j.a.Set(row, j.IntN(j.K), special)
		} else {
			j.b.Set(j.IntN(j.K), col, special)
		}
		j.multiply().reduce().c.Set(row, col, []float64{1, math.Inf(-1)}[j.IntN(2)])
		report := j.check(t)
		if !slices.Equal(named(report), j.groupAt(row, col)) || !slices.Equal(report.Faults[0].Rows, []int{row}) {
			t.Fatalf("%v, C[%d, %d]: %+v", j, row, col, report)
		}
		if j.Grid[grid.K] > 1 && !strings.Contains(report.Faults[0].Detail, "can't tell") {
			t.Errorf("%v: %+v", j, report)
		}
	}
}

func TestASmallElementOfASparseProductIsCheckedOnAGrid(t *testing.T) {
	const n = 300
	j := plainJob(grid.Grid{2, 2, 1}, matrix.F32, n, n, n)
	j.a = gputest.Matrix(j.typ, n, n, func(row, col int) float64 { return map[int]float64{0: 1e12, 1: 1}[col-row] })
	j.b, j.transposed = j.a, [2]bool{true, true}
	j.multiply().reduce().c.Set(149, 151, -1)
	if report := j.check(t); blamed(report) != "1: row 149" || !report.Recomputed {
		t.Errorf("got %+v", report)
	}
}

func TestSpotsDoNotDependOnTheChunksOfK(t *testing.T) {
	j := plainJob(grid.Grid{2, 1, 2}, matrix.F32, 10, 10, 3000)
	j.SpotsOnly = true
	want := j.multiply().reduce().check(t)
	set(t, &MaxVector, 1<<11)
	if got := j.check(t); got.Faults != nil || got.Spots != 72 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOriginMovesWhatAReportNames(t *testing.T) {
	j := plainJob(grid.Grid{1, 2, 1}, matrix.F64, 9, 9, 9)
	j.origin = [2]int{100, 200}
	j.multiply().reduce().c.Set(3, 7, 50)
	if report := j.check(t); blamed(report) != "1: row 103" || !strings.HasPrefix(report.Faults[0].Detail, "C[103, 207] is 50 but") {
		t.Errorf("got %+v", report)
	}
}

// Doubling the sizes makes blocks four times as large, and vectors twice.
func TestOnlyVectorsTravel(t *testing.T) {
	set(t, &MaxCheapTerms, -1)
	for _, g := range []grid.Grid{{4, 1, 1}, {1, 4, 1}, {1, 1, 4}, {2, 2, 2}} {
		received := func(n int) (most float64) {
			j := plainJob(g, matrix.F32, 1, 1, 1)
			j.M, j.N, j.K, j.tile, j.transposed = n, n, n, n/2, [2]bool{g[grid.N] > 1, g[grid.M] > 1}
			// With all rows alike the product is quick to make.
			one := plainJob(grid.Grid{1, 1, g[grid.K]}, j.typ, 1, n, n).multiply().reduce()
			repeated := func(row *matrix.Dense) *matrix.Dense {
				all, err := matrix.Wrap(row.Type(), n, n, slices.Repeat(row.Bytes(), n))
				gputest.Must(t, err)
				return all
			}
			j.a, j.b, j.c = repeated(one.a), one.b, repeated(one.c)
			for rank := range g.Ranks() {
				j.partials = append(j.partials, repeated(one.partials[g.Index(grid.K, rank)]))
			}
			j.c.Set(5, 5, 1000)
			if report := j.check(t); len(report.Faults) != 1 {
				t.Errorf("%v: %+v", j, report)
			}
			for _, peers := range j.peers {
				most = max(most, float64(peers.Received()))
			}
			return most
		}
		const n = 512
		small, large := received(n), received(2*n)
		if large > 2.6*small || large > 128*8*2*n {
			t.Errorf("%v: a process received %.0f bytes at n = %d, and %.0f at twice that", g, small, n, large)
		}
	}
}

// A short k makes it cheap to recompute every element, and B far smaller than C.
func TestRecomputingEveryElementSendsLessThanC(t *testing.T) {
	set(t, &MaxVector, 1<<15)
	for _, size := range [][2]int{{512, 512}, {128, 8192}} {
		j := plainJob(grid.Rows(4), matrix.F64, size[0], size[1], 4)
		row, col := j.anyOf(2)
		j.multiply().reduce().c.Set(row, col, 1000)
		if report := j.check(t); blamed(report) != fmt.Sprintf("2: row %d", row) || !report.Recomputed {
			t.Errorf("%v: %+v", j, report)
		}
		if got, share := j.peers[1].Received(), len(j.c.Bytes())/4; int(got) > share/2 {
			t.Errorf("%v: a process received %d bytes, and its share of C has %d", j, got, share)
		}
	}
}

func TestWhatAProcessReceivesGrowsNoFasterThanTheRanks(t *testing.T) {
	set(t, &MaxCheapTerms, -1)
	for axis := range 3 {
		received := func(ranks int) float64 {
			g := grid.Grid{1, 1, 1}
			g[axis] = ranks
			j := plainJob(g, matrix.F32, 48, 48, 48)
			if report := j.multiply().reduce().check(t); report.Faults != nil {
				t.Errorf("%v: %+v", j, report)
			}
			return float64(j.peers[0].Received())
		}
		if few, many := received(6), received(24); many > 5*few {
			t.Errorf("axis %d: %.0f bytes from 6 ranks, and %.0f from 24", axis, few, many)
		}
	}
}
