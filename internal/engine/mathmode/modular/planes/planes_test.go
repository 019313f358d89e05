package planes

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/internal/testing/gputest"
)

// example is a product whose operands are on the host. Its padding is noise, but for the zeros that are due.
type example struct {
	Product
	a, b, c []byte
}

func newExample(m, n, k, count int, accumulate bool) example {
	e := example{Product: Product{M: m, N: n, K: k, Accumulate: accumulate}}
	moduli := []int{255, 256, 256, 253, 1, 2, 29, 129}
	for plane := range count {
		e.Moduli = append(e.Moduli, moduli[plane%len(moduli)])
	}
	a, b, c := e.layouts()
	operand := func(l Layout, seed byte) []byte {
		data := gputest.Noise(count*l.Plane, seed)
		for row := 0; row < len(data); row += l.Pitch {
			clear(data[row+k : row+intmath.RoundUp(k, Alignment)])
		}
		return data
	}
	e.a, e.b, e.c = operand(a, 1), operand(b, 2), gputest.Noise(count*c.Plane, 3)
	return e
}

// check makes the product, and compares every element whose number step divides with a plain sum.
func (e example) check(t *testing.T, r *gputest.Rig, route Route, step int) {
	t.Helper()
	gputest.Must(t, Load(r.Device, route))
	after := gputest.Noise(1024, 4)
	e.A, e.B, e.C = r.Put(e.a), r.Put(e.b), r.Put(slices.Concat(e.c, after))
	gputest.Must(t, Queue(r.Stream, route, e.Product, r.Alloc(Workspace(route, e.M, e.N, len(e.Moduli)))))
	got := r.Get(e.C)
	if !bytes.HasSuffix(got, after) {
		t.Errorf("%d×%d×%d: the bytes after C have changed", e.M, e.N, e.K)
	}
	a, b, c := e.layouts()
	for number := 0; number < len(e.Moduli)*e.M*e.N; number += step {
		plane, i, j := number/(e.M*e.N), number/e.N%e.M, number%e.N
		at, p, sum := plane*c.Plane+i*c.Pitch+j, e.Moduli[plane], 0
		if e.Accumulate {
			sum = int(e.c[at])
		}
		column := e.b[plane*b.Plane+j*b.Pitch:][:e.K]
		for term, x := range e.a[plane*a.Plane+i*a.Pitch:][:e.K] {
			sum += int(int8(x)) * int(int8(column[term]))
		}
		if want := (sum%p + p) % p; int(got[at]) != want {
			t.Fatalf("%d×%d×%d, accumulate %t: element (%d, %d) of plane %d is %d, want %d mod %d",
				e.M, e.N, e.K, e.Accumulate, i, j, plane, got[at], want, p)
		}
	}
}

// routesOf returns the routes that a rig's device can take.
func routesOf(r *gputest.Rig) []Route {
	return slices.Compact([]Route{BLAS, RouteFor(r.Device.Info())})
}

func eachRoute(t *testing.T, test func(*testing.T, *gputest.Rig, Route)) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		for _, route := range routesOf(gputest.NewRig(t, backend, 0)) {
			t.Run(route.String(), func(t *testing.T) { test(t, gputest.NewRig(t, backend, 0), route) })
		}
	})
}

func TestRaggedShapes(t *testing.T) {
	eachRoute(t, func(t *testing.T, r *gputest.Rig, route Route) {
		for _, s := range [][4]int{
			{1, 1, 1, 1}, {3, 5, 7, 8}, {17, 33, 130, 8}, {129, 258, 20, 3}, {260, 3, 515, 2}, {2, 530, 33, 4}, {6, 9, 2100, 8},
			{2, 3, 5, maxPlanes + 3}, {blasSide + 1, 2, 3, 2}, {2, blasSide + 1, 3, 2}, {2, 2, 8200, 9},
		} {
			for _, accumulate := range []bool{false, true} {
				newExample(s[0], s[1], s[2], s[3], accumulate).check(t, r, route, 1)
			}
		}
	})
}

// The sums go as far as they can each way, beyond int32. Others are nearly as large and often odd, which f32 can't hold for long.
func TestLongestSums(t *testing.T) {
	eachRoute(t, func(t *testing.T, r *gputest.Rig, route Route) {
		for _, k := range []int{1 << 16, 1<<17 + 5} {
			e, pitch := newExample(3, 3, k, 1, k%2 == 0), LayoutOf(3, k).Pitch
			for _, rows := range [][]byte{e.a, e.b} {
				for term := range k {
					rows[term], rows[pitch+term], rows[2*pitch+term] = 0x80, 0x7f, 0x7e+rows[2*pitch+term]%2
				}
			}
			e.check(t, r, route, 1)
		}
	})
}

// These take the matrix units' fastest kernels, many rounds of clusters, and bands of squares that end short.
func TestLargeShapes(t *testing.T) {
	gputest.Large(t)
	eachRoute(t, func(t *testing.T, r *gputest.Rig, route Route) {
		newExample(4096, 4096, 4096, 8, false).check(t, r, route, 9973)
		newExample(4500, 5001, 3000, 4, true).check(t, r, route, 9973)
		newExample(2500, 700, 40, 8, true).check(t, r, route, 1)
		newExample(300, 300, 140000, 2, false).check(t, r, route, 997)
		random := rand.New(rand.NewPCG(1, 2))
		side := func() int { return 1 + random.IntN(4<<random.IntN(10)) }
		for i := range 60 {
			newExample(side(), side(), side(), 1+random.IntN(8), i%2 == 0).check(t, r, route, 101)
		}
	})
}

// A partition has fewer multiprocessors than the product has squares, so clusters come in several rounds.
func TestOnPartitions(t *testing.T) {
	gputest.Cores(t, 8)
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		for _, part := range []kernel.Partition{{Index: 2, Count: 3}, {Index: 7, Count: 8}} {
			r := gputest.NewPartitionRig(t, backend, 0, part)
			for _, route := range routesOf(r) {
				newExample(2, 2, 20000, 40, false).check(t, r, route, 1)
				newExample(2100, 260, 16, 1, true).check(t, r, route, 7)
			}
		}
	})
}

func TestProbeFitsItsMemory(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		r := gputest.NewRig(t, backend, 0)
		for size, edge := range map[int]int{0: 0, 6*16*16 - 1: 0, 6 * 16 * 16: 16, 6 * 300 * 300: 256} {
			memory := r.Put(bytes.Repeat([]byte{1}, size))
			g, fits := Probe(memory)
			if g.M != edge || fits != (edge > 0) {
				t.Fatalf("in %d bytes the probe has %d rows and reports %t, want %d rows", size, g.M, fits, edge)
			}
			if !fits {
				continue
			}
			r.Stream.Int8Gemm(g)
			if last := mem.View[int32](r.Get(memory.Slice(6*edge*edge-4, 6*edge*edge)))[0]; int(last) != edge {
				t.Errorf("the last sum of %d ones is %d", edge, last)
			}
		}
	})
}

func TestRefusals(t *testing.T) {
	for architecture, refused := range map[string]bool{"sm_52": true, "sm_60": true, "sm_61": false, "sm_120": false, "gfx90a": false, "": false} {
		if err := Supports(gpu.Info{Architecture: architecture}); (err != nil) != refused {
			t.Errorf("Supports(%q) = %v", architecture, err)
		}
	}
	r := gputest.NewRig(t, cpu.Open(), 0)
	memory := r.Alloc(1024)
	sound := Product{M: 4, N: 4, K: 4, Moduli: []int{7, 5}, A: memory, B: memory, C: memory}
	for want, change := range map[string]func(*Product){
		"impossible sizes":     func(p *Product) { p.K = 0 },
		"not all from 1":       func(p *Product) { p.Moduli = []int{7, 257} },
		"B has 127 bytes":      func(p *Product) { p.B = memory.Slice(0, 127) },
		"C is not aligned":     func(p *Product) { p.C = memory.Slice(4, 1024) },
		"scratch has 1024 byt": func(p *Product) { p.M = 9 },
	} {
		p := sound
		change(&p)
		gputest.Fails(t, Queue(r.Stream, BLAS, p, memory), want)
	}
	gputest.Fails(t, Queue(r.Stream, Fused, sound, memory), "needs a Hopper GPU")
	gputest.Fails(t, Load(r.Device, Fused), "needs a Hopper GPU")

	probe, _ := Probe(r.Alloc(4096))
	for want, change := range map[string]func(*kernel.Int8Gemm){
		"n = 3":     func(g *kernel.Int8Gemm) { g.N = 3 },
		"k = 65540": func(g *kernel.Int8Gemm) { g.K = kernel.MaxInt8Terms + 4 },
		"operand B": func(g *kernel.Int8Gemm) { g.B.Pitch += 4 },
		"operand C": func(g *kernel.Int8Gemm) { g.C.Pitch = 16 },
	} {
		g := probe
		change(&g)
		r.Refuses(want, func(s *gpu.Stream) { s.Int8Gemm(g) })
	}
}
