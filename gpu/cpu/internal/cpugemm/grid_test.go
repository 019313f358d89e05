package cpugemm

import (
	"math"
	"testing"

	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/matrix"
)

func TestLargeProductsKeepEveryWorkerBusy(t *testing.T) {
	for _, set := range supported() {
		for _, shape := range [][2]int{{4096, 4096}, {512, 4096}, {1000, 1000}, {1, 1 << 20}, {1 << 20, 1}} {
			for _, workers := range []int{1, 2, 3, 7, 16, 24, 64} {
				g := set.f32.cheapestGrid(shape[0], shape[1], workers)
				slots := intmath.RoundUp(g.tiles(), workers)
				if 10*g.tiles() < 8*slots {
					t.Errorf("%s, %v: %d tiles for %d workers", set.name, shape, g.tiles(), workers)
				}
			}
		}
	}
}

func TestWorkspaceBoundsTheScratch(t *testing.T) {
	random := seeded()
	size := func() int { return 1 + random.IntN(1<<random.IntN(17)) }
	for trial := range 2000 {
		typ, m, n, k, threads := allTypes[trial%len(allTypes)], size(), size(), size(), 1+random.IntN(32)
		b := fastest.blockingFor(typ)
		workers := b.workers(m, n, k, threads)
		g := b.cheapestGrid(m, n, workers)
		used := int64(workers) << b.layout(typ, g.rows.longest(), g.cols.longest(), k).sizeClass(typ)
		if bound := Workspace(typ, m, n, k, threads); used > bound {
			t.Fatalf("%v %d×%d×%d on %d threads uses %d bytes, beyond %d", typ, m, n, k, threads, used, bound)
		}
	}
}

func TestWorkspaceIsSmall(t *testing.T) {
	for _, typ := range allTypes {
		if got := Workspace(typ, math.MaxInt, math.MaxInt, math.MaxInt, 4); got <= 0 || got > 4*8<<20 {
			t.Errorf("%v: 4 threads need %d bytes, want at most 8 MiB each", typ, got)
		}
	}
	if got := Workspace(matrix.F64, 8, 8, 8, 64); got > 16<<10 {
		t.Errorf("an 8×8×8 product needs %d bytes", got)
	}
}
