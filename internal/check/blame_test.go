package check

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

// faultyJob is a random job in which every rank has work, and k is cut unless the seed is a multiple of 4.
func faultyJob(t *testing.T, seed uint64) *job {
	j := randomJob(seed, 6, 400)
	for more := uint64(1); j.Grid[grid.K] == 1 && seed%4 != 0; more++ {
		j = randomJob(seed+more<<32, 6, 400)
	}
	j.varyPaths(t)
	j.a, j.b = gputest.Uniform.Operands(j.typ, j.M, j.N, j.K, seed)
	if j.typ != matrix.F16 { // checksums must see small columns beside large ones
		for at := range j.K * j.N {
			j.b.Set(at/j.N, at%j.N, math.Ldexp(j.b.At(at/j.N, at%j.N), at%j.N%5*10))
		}
	}
	return j.multiply()
}

// corrupt makes an element of a row of a rank's partial sum NaN, or flips the top bit of the significand of a large one.
func (j *job) corrupt(rank, row int, nan bool) {
	partial, victim, largest := j.partials[rank], 0, -1.0
	for range 40 {
		_, col := j.anyOf(rank)
		if size := math.Ldexp(math.Abs(partial.At(row, col)), -col%5*10); size > largest {
			victim, largest = col, size
		}
	}
	v := math.Float64frombits(math.Float64bits(partial.At(row, victim)) ^ 1<<51)
	if nan {
		v = math.NaN()
	}
	partial.Set(row, victim, v)
}

func TestOneWrongElementOfAPartialSumNamesJustItsRank(t *testing.T) {
	gputest.CollectRarely(t)
	found := 0
	for seed := range uint64(seeds * 48) {
		j := faultyJob(t, seed)
		rank := j.IntN(j.Grid.Ranks())
		row, _ := j.anyOf(rank)
		j.corrupt(rank, row, seed%3 == 0)
		report := j.reduce().check(t)
		if report.Faults == nil && seed%3 != 0 && (j.typ == matrix.BF16 || j.TF32) { // the flip may be within their rounding
			continue
		}
		if found++; blamed(report) != fmt.Sprintf("%d: row %d", rank, row) || strings.Contains(report.Faults[0].Detail, "ReduceScatter") {
			t.Errorf("%v, rank %d, row %d: %+v", j, rank, row, report)
		}
	}
	if found < seeds*46 {
		t.Errorf("only %d faults were found", found)
	}
}

func TestTwoWrongRanksAreBothNamed(t *testing.T) {
	for seed := range uint64(seeds * 16) {
		j := faultyJob(t, 4*seed+1)
		row, col := j.anyOf(j.IntN(j.Grid.Ranks()))
		group := j.groupAt(row, col)
		ranks := slices.Delete(group, 1, len(group)-1)
		for at, rank := range ranks {
			if seed%3 > 0 { // in the same row, and not the same element
				_, col = j.anyOf(rank)
			}
			size := math.Sqrt(float64(j.K)) * math.Abs(j.b.At(0, col)+j.b.At(1, col)*math.Copysign(1, j.b.At(0, col)*j.b.At(1, col)))
			if j.partials[rank].Set(row, col, j.partials[rank].At(row, col)+size); at == 0 && seed%2 == 0 {
				j.partials[rank].Set(row, col, math.NaN())
			}
		}
		if report := j.reduce().check(t); !slices.Equal(named(report), ranks) {
			t.Errorf("%v, ranks %v: %+v", j, ranks, report)
		}
	}
}

func TestARankThatLostSomeRowsIsNamed(t *testing.T) {
	for seed := range uint64(seeds * 16) {
		j := faultyJob(t, seed)
		rank := j.IntN(j.Grid.Ranks())
		row, _ := j.anyOf(rank)
		b := j.Block(grid.C, rank)
		for i := row; i < b.Rows.To && (i == row || seed%2 == 0); i++ {
			j.partials[rank].Store(i, b.Cols.From, make([]float64, b.Cols.Len()))
		}
		if report := j.reduce().check(t); !slices.Equal(named(report), []int{rank}) {
			t.Errorf("%v, rank %d, row %d: %+v", j, rank, row, report)
		}
	}
}

func TestARankThatRanInTF32IsNamed(t *testing.T) {
	for at, k := range []int{16, 500, 32768} {
		for _, spotsOnly := range []bool{false, true} {
			j := plainJob(grid.Grid{1, 2, 4}, matrix.F32, 8, 16, k)
			j.SpotsOnly, j.sharded = spotsOnly, at != 1
			report := j.multiply(5).reduce().check(t)
			if blamed(report) != "5: rows 0–7" || !strings.Contains(report.Faults[0].Detail, "TF32") {
				t.Errorf("%v: %+v", j, report)
			}
		}
	}
}

func TestAnErrorAfterThePartialSumsBlamesNoRanksProduct(t *testing.T) {
	for seed := range uint64(seeds * 24) {
		j := faultyJob(t, 4*seed+1).reduce()
		row, col := j.anyOf(j.IntN(j.Grid.Ranks()))
		j.c.Set(row, col, []float64{math.NaN(), math.Inf(-1), j.typ.Max() / 2, j.c.At(row, col) + 8*math.Ldexp(1, col%5*10)}[seed%4])
		report, want := j.check(t), []int{j.holder(row, col)}
		if !slices.Equal(named(report), want) || !strings.Contains(report.Faults[0].Detail, "in the ReduceScatter or after it") {
			t.Errorf("%v, C[%d, %d], ranks %v: %+v", j, row, col, want, report)
		}
	}
}

// Whatever the data, and however slight the error, a rank whose partial sum is right isn't said to have computed wrongly.
func TestNoInnocentRankIsNamedOnAnyData(t *testing.T) {
	gputest.CollectRarely(t)
	for seed := range uint64(seeds * 3 * len(gputest.Patterns)) {
		j, pattern := faultyJob(t, 4*seed+1), gputest.Patterns[int(seed)%len(gputest.Patterns)]
		j.a, j.b = pattern.Operands(j.typ, j.M, j.N, j.K, seed)
		rank, guilty := j.IntN(j.Grid.Ranks()), -1
		row, col := j.anyOf(rank)
		factor := 1 + math.Pow(2, 4-float64(j.typ.Precision())*j.Float64())
		if j.multiply().reduce(); seed%2 == 0 {
			j.c.Set(row, col, j.c.At(row, col)*factor)
		} else {
			j.partials[rank].Set(row, col, j.partials[rank].At(row, col)*factor)
			guilty = rank
			j.reduce()
		}
		for _, fault := range j.check(t).Faults {
			later := strings.Contains(fault.Detail, "ReduceScatter")
			if later && guilty >= 0 || !later && fault.Rank != guilty && !strings.Contains(fault.Detail, "can't tell") {
				t.Errorf("%s, %v, rank %d: %+v", pattern.Name, j, guilty, fault)
			}
		}
	}
}
