package plan

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/matmul/matmul/internal/grid"
)

func shardedStep(p Product, panels, rank int) *Plan {
	tiling, _ := Panels(p, panels, false)
	return p.Step(tiling, rank)
}

func TestSharesCoverEachMatrixOnceAndAreEqual(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 300 {
		p, panels := randomProduct(random, 700), 1<<random.IntN(4)
		p.Sharded, p.ReadsC, p.Near = true, false, p.Ranks()
		tiling, _ := Panels(p, panels, false)
		anyStep := p.Step(tiling, 0)
		var holders [3]map[grid.Block]int
		for rank := range p.Ranks() {
			step, pass := p.Step(tiling, rank), New(p, tiling, rank)
			for name, share := range step.Shares {
				if !slices.Equal(share.Blocks(), pass.Shares[name].Blocks()) {
					t.Fatalf("%+v, %+v: rank %d has other shares of %v from host to host", p, tiling, rank, grid.Name(name))
				}
				if holders[name] == nil {
					holders[name] = map[grid.Block]int{}
				}
				for _, b := range share.Blocks() {
					holders[name][b] = rank
				}
			}
		}
		for _, name := range grid.Names {
			whole := p.Whole(name).TransposedIf(p.Operands[name].Transposed)
			held := make([]int, whole.Len())
			for b, rank := range holders[name] {
				if !p.stored(name, rank).Covers(b) || name == grid.C && anyStep.Reducer(b.Rows.To-1, b.Cols.From) != rank {
					t.Fatalf("%+v, %+v: rank %d has %v of %v", p, tiling, rank, b, name)
				}
				for row := b.Rows.From; row < b.Rows.To; row++ {
					for col := b.Cols.From; col < b.Cols.To; col++ {
						held[row*whole.Cols.Len()+col]++
					}
				}
			}
			if slices.Min(held) != 1 || slices.Max(held) != 1 {
				t.Fatalf("%+v, %+v: elements of %v are held %d to %d times", p, tiling, name, slices.Min(held), slices.Max(held))
			}
		}
	}
}

func TestAShardedStepMovesWhatTheFormulaSays(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for range 500 {
		p := randomProduct(random, 100)
		p.Sharded, p.ReadsC, p.Near = true, false, p.Ranks()
		p.Exact = Exact{} // whose findings travel too
		// Parts that differ by one index differ by under 1%, and an axis that isn't cut may be as short as it likes.
		for axis, size := range []*int{&p.M, &p.N, &p.K} {
			if p.Grid[axis] > 1 {
				*size += 100*p.Grid[axis] + random.IntN(5000)
			}
		}
		formula := 0.0
		for _, bytes := range p.Received(p.ElementBytes()) {
			formula += bytes
		}
		for rank := range p.Ranks() {
			var moved int64
			for _, op := range shardedStep(p, 4, rank).Only(AllGather, ReduceScatter).Ops {
				moved += p.Moves(&op)
			}
			wholeElements := float64(8 * p.Ranks()) // a run can't end within an element
			if math.Abs(float64(moved)-formula) > max(0.05*formula, wholeElements) {
				t.Fatalf("%+v: rank %d receives %d bytes, and the formula gives %.0f", p, rank, moved, formula)
			}
		}
	}
}

func TestAShardedStepHoldsLittleBesideItsShares(t *testing.T) {
	for _, g := range []grid.Grid{{8, 1, 1}, {1, 8, 1}, {1, 1, 8}, {2, 2, 2}, {4, 2, 1}} {
		p := cube(8192)
		p.Grid, p.Sharded, p.Near = g, true, 8
		if step, matrix := shardedStep(p, 4, 0), 4*8192*8192; step.Held()[grid.C].To != 3*matrix/8 || step.Scratch.From > matrix/2 {
			t.Errorf("%v: the shares take %d bytes and the slots %d", g, step.Held()[grid.C].To, step.Scratch.From)
		}
	}
}
