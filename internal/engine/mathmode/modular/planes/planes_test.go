package planes

import (
	"fmt"
	"testing"

	"github.com/matmul/matmul/gpu"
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
			clear(data[row+k : row+roundUp(k, Alignment)])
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
	e.A, e.B, e.C = r.Put(e.a), r.Put(e.b), r.Put(e.c)
	gputest.Must(t, Queue(r.Stream, route, e.Product, r.Alloc(Workspace(route, e.M, e.N, len(e.Moduli)))))
	got := r.Get(e.C)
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

func eachRoute(t *testing.T, test func(*testing.T, *gputest.Rig, Route)) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		r := gputest.NewRig(t, backend, 0)
		for route := range RouteFor(r.Device.Info()) + 1 {
			t.Run(fmt.Sprint("route", route), func(t *testing.T) { test(t, gputest.NewRig(t, backend, 0), route) })
		}
	})
}

func TestRaggedShapes(t *testing.T) {
	eachRoute(t, func(t *testing.T, r *gputest.Rig, route Route) {
		for _, s := range [][4]int{
			{1, 1, 1, 1}, {3, 5, 7, 8}, {17, 33, 130, 8}, {129, 258, 20, 3}, {260, 3, 515, 2}, {2, 530, 33, 4}, {6, 9, 2100, 8},
			{2, 3, 5, maxPlanes + 3}, {blasSide + 1, 2, 3, 2}, {2, blasSide + 1, 3, 2},
		} {
			for _, accumulate := range []bool{false, true} {
				newExample(s[0], s[1], s[2], s[3], accumulate).check(t, r, route, 1)
			}
		}
	})
}

// The sums go as far as they can each way, beyond int32. Those near 127² are odd, which f32 can't hold for long.
func TestLongestSums(t *testing.T) {
	eachRoute(t, func(t *testing.T, r *gputest.Rig, route Route) {
		for _, k := range []int{1 << 16, 1<<17 + 5} {
			e := newExample(2, 2, k, 1, true)
			for term := range k {
				second := LayoutOf(2, k).Pitch + term
				e.a[term], e.b[term], e.a[second], e.b[second] = 0x80, 0x80, 0x7f, 0x7f
			}
			e.check(t, r, route, 1)
		}
	})
}
