package grid

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestGroupsHaveOneBlockAndTheBlocksMakeUpTheProduct(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		l := Layout{Grid{1 + random.IntN(4), 1 + random.IntN(4), 1 + random.IntN(4)}, 1 + random.IntN(9), 1 + random.IntN(9), 1 + random.IntN(9)}
		terms := 0
		for rank := range l.Grid.Ranks() {
			terms += l.Block(C, rank).Len() * l.Span(K, rank).Len()
			for _, name := range Names {
				position := random.IntN(l.Grid.Sharers(name))
				if member := l.Grid.Member(name, rank, position); l.Grid.Position(name, member) != position || l.Block(name, member) != l.Block(name, rank) {
					t.Fatalf("%v: rank %d is not at %d in rank %d's group for %v", l, member, position, rank, name)
				}
			}
		}
		if terms != l.M*l.N*l.K {
			t.Fatalf("%v: the ranks have %d terms", l, terms)
		}
	}
}

func TestARunHasItsElementsInOrder(t *testing.T) {
	b := Whole(4, 3).Plus(10, 20)
	for from := range 14 {
		for to := from; to < 14; to++ {
			next, blocks := from, b.Run(Span{from, to})
			for _, piece := range blocks {
				if first := (piece.Rows.From-10)*3 + piece.Cols.From - 20; first != next || !b.Covers(piece) || piece.Rows.Len() > 1 && piece.Cols != b.Cols {
					t.Fatalf("[%d, %d): %v", from, to, blocks)
				}
				next += piece.Len()
			}
			if next != max(from, min(to, 12)) || len(blocks) > 3 {
				t.Fatalf("[%d, %d): %v", from, to, blocks)
			}
		}
	}
}

func TestAutoMovesLeast(t *testing.T) {
	f32, bf16 := [3]int{4, 4, 4}, [3]int{2, 2, 4}
	for _, c := range []struct {
		m, n, k int
		cluster Cluster
		want    Grid
	}{
		{8192, 8192, 8192, Cluster{Ranks: 8, PerHost: 8, ElementBytes: f32}, Grid{2, 2, 2}},
		{8192, 8192, 8192, Cluster{Ranks: 8, PerHost: 8, ElementBytes: f32, WholeK: true}, Grid{4, 2, 1}},
		{8192, 8192, 8192, Cluster{Ranks: 7, PerHost: 7, ElementBytes: f32}, Grid{7, 1, 1}},
		{8192, 8192, 8192, Cluster{Ranks: 4096, PerHost: 8, ElementBytes: f32}, Grid{16, 16, 16}},
		{8192, 8192, 8192, Cluster{Ranks: 32, PerHost: 8, ElementBytes: bf16}, Grid{4, 4, 2}},
		{1024, 1024, 1_000_000, Cluster{Ranks: 8, PerHost: 8, ElementBytes: f32}, Grid{1, 1, 8}},
		{1, 9000, 8000, Cluster{Ranks: 8, PerHost: 8, ElementBytes: f32}, Grid{1, 4, 2}},
		{100_000, 64, 64, Cluster{Ranks: 8, PerHost: 8, ElementBytes: f32}, Grid{8, 1, 1}},
		{2, 2, 2, Cluster{Ranks: 8, PerHost: 8, ElementBytes: [3]int{0, 0, 4}}, Grid{2, 2, 2}},
		// Of the three that move as much, this one keeps the largest group on a host.
		{8192, 8192, 8192, Cluster{Ranks: 16, PerHost: 4, ElementBytes: f32}, Grid{2, 2, 4}},
	} {
		if l, err := Auto.Layout(c.m, c.n, c.k, c.cluster); err != nil || l.Grid != c.want {
			t.Errorf("%+v: got %v, %v", c, l.Grid, err)
		}
	}
}

func TestGridsAreReadAsTyped(t *testing.T) {
	for text, want := range map[string]string{
		"rows": "6×1×1", "Cols": "1×6×1", "k": "1×1×6", "2x3x1": "2×3×1", "1X2X3": "1×2×3", "3×1×2": "3×1×2",
		"2x2x2": "needs 8 ranks, but there are 6", "2x3": "such as", "": "such as", "0x2x3": "such as", "-2x-3x1": "such as", "1x2x3x1": "such as",
	} {
		choice, err := Parse(text)
		var l Layout
		if err == nil {
			l, err = choice.Layout(9, 9, 9, Cluster{Ranks: 6})
		}
		if got := fmt.Sprint(l.Grid, err); !strings.Contains(got, want) || (err == nil) != strings.Contains(want, "×") {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("2x4x1")
	f.Add("99999999999999999999x1x1")
	f.Fuzz(func(t *testing.T, text string) {
		if choice, err := Parse(text); err == nil && choice.Ranks() != 0 {
			if again, err := Parse(choice.fixed.String()); err != nil || again != choice || choice.Ranks() < 1 {
				t.Errorf("%q gives %v, and then %v, %v", text, choice, again, err)
			}
		}
	})
}
