package exact

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine/mathmode/modular/planes"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/matrix"
)

var h100 = gpu.Info{Memory: 79 << 30, Cores: 132}

func plannerFor(info gpu.Info, route planes.Route, t matrix.Type, largest plan.Shape) planner {
	return planner{route, int(Workspace(info, route, t, largest)), info.Cores}
}

func productOf(t matrix.Type, s plan.Shape, count, width int) Product {
	return Product{Gemm: gpu.Gemm{Type: t, M: s.M, N: s.N, K: s.K}, Moduli: count, Width: width}
}

func TestTheWorkspaceIsBoundedNeverFallsAndHoldsABlock(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	side := func() int { return int(math.Exp2(random.Float64() * float64(13+18*random.IntN(2)))) }
	for range 2000 {
		info, limit := h100, h100.Memory/8
		if random.IntN(3) == 0 {
			info.Host, limit = true, 256<<20
		}
		route, elementType := planes.Route(random.IntN(2)), []matrix.Type{matrix.F32, matrix.F64}[random.IntN(2)]
		s := plan.Shape{M: side(), N: side(), K: side()}
		bytes, m, n, k := Workspace(info, route, elementType, s), float64(s.M), float64(s.N), float64(s.K)
		if bytes > limit || float64(bytes) > 30*(m*k+n*k+m*n)+65<<20 {
			t.Fatalf("%v takes %d bytes", s, bytes)
		}
		larger := s
		*[]*int{&larger.M, &larger.N, &larger.K}[random.IntN(3)] += side()
		if more := Workspace(info, route, elementType, larger); more < bytes {
			t.Fatalf("%v takes %d bytes, and %v only %d", s, bytes, larger, more)
		}
		if random.IntN(10) == 0 {
			x, count := plannerFor(info, route, elementType, s), 1+random.IntN(MaxModuli(elementType))
			if in := x.blockingFor(productOf(elementType, larger, count, 50)); in.scheme == nil || !x.fits(in, count) {
				t.Fatalf("%v with %d moduli gets %v in %d bytes", larger, count, in, bytes)
			}
		}
	}
}

func TestBlockingsOnAnH100(t *testing.T) {
	cube := func(n int) plan.Shape { return plan.Shape{M: n, N: n, K: n} }
	for _, c := range []struct {
		shape plan.Shape
		width int
		want  blocking
	}{
		{cube(4096), 55, blocking{direct, cube(4096)}},
		{cube(8191), 55, blocking{strassen, cube(8191)}},
		{cube(8192), 70, blocking{direct, cube(8192)}},
		{cube(16384), 55, blocking{strassen, plan.Shape{M: 16384, N: 4096, K: 16384}}}, // no residue is made twice
		{plan.Shape{M: 256, N: 256, K: 4_000_000}, 55, blocking{sliced, plan.Shape{M: 256, N: 256, K: 1_333_760}}},
	} {
		got := plannerFor(h100, planes.Fused, matrix.F64, c.shape).blockingFor(productOf(matrix.F64, c.shape, 14, c.width))
		if got != c.want {
			t.Errorf("%v gets %d products in blocks of %v, want %d and %v", c.shape, got.products, got.block, c.want.products, c.want.block)
		}
	}
}
