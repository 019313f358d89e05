// Package planes multiplies planes of int8 residues, and reduces each product by its plane's modulus.
package planes

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/intmath"
)

const (
	// Alignment is the bytes to which every buffer and every row is aligned, at least.
	Alignment  = kernel.Int8Alignment
	maxModulus = 256
	// maxSide keeps rows and pitches within the 32 bits in which libraries and kernels count them.
	maxSide = math.MaxInt32 &^ (tileSide - 1)

	cacheLine = 128
)

// Layout says where the bytes of some planes are: plane·Plane + row·Pitch + column.
type Layout struct{ Pitch, Plane int }

// LayoutOf returns the layout of planes of rows×cols bytes. Neither field shrinks as rows or cols grow.
func LayoutOf(rows, cols int) Layout {
	pitch := intmath.RoundUp(cols, Alignment)
	if cols > 4*cacheLine {
		pitch = intmath.RoundUp(cols, cacheLine)
	}
	return Layout{Pitch: pitch, Plane: intmath.RoundUp(rows, kernel.Int8Step) * pitch}
}

// Product is C = A·Bᵀ mod p, for each plane and its modulus p.
type Product struct {
	M, N, K int
	// Moduli has one for each plane, from 1 to 256.
	Moduli []int
	// A is laid out as LayoutOf(M, K), and B as LayoutOf(N, K). They hold any int8. Each row has
	// zeros from K up to the next multiple of [Alignment]; other padding may hold anything.
	A, B gpu.Buffer
	// C is laid out as LayoutOf(M, N), and gets bytes in [0, p). Its padding may be overwritten.
	C gpu.Buffer
	// Accumulate adds the product to what C holds, mod p.
	Accumulate bool
}

// Route is a way to make products.
type Route int

const (
	// BLAS has the vendor's library make int32 sums, which a kernel then reduces.
	BLAS Route = iota
	// Fused multiplies and reduces in one kernel, on Hopper.
	Fused
)

// RouteFor returns the fastest route on a device. [BLAS] works wherever [Supports] has no objection.
func RouteFor(info gpu.Info) Route {
	if info.Architecture == "sm_90" {
		return Fused
	}
	return BLAS
}

// String returns "blas" or "fused".
func (r Route) String() string {
	if r == Fused {
		return "fused"
	}
	return "blas"
}

// check returns an error if a device can't take the route.
func (r Route) check(info gpu.Info) error {
	if r == Fused && RouteFor(info) != Fused {
		return fmt.Errorf("the fused kernel needs a Hopper GPU, which %s is not", info.Name)
	}
	return Supports(info)
}

// Supports returns an error if the device can't multiply int8.
func Supports(info gpu.Info) error {
	// cuBLAS needs the dp4a instruction, which came with compute capability 6.1. rocBLAS has int8 on all of its GPUs.
	var capability int
	if _, notNVIDIA := fmt.Sscanf(info.Architecture, "sm_%d", &capability); notNVIDIA == nil && capability < 61 {
		return fmt.Errorf("%s has no int8 products: they need compute capability 6.1, and it has %d.%d", info.Name, capability/10, capability%10)
	}
	return nil
}

// Workspace returns the bytes of scratch for products of up to m×n in up to count planes.
func Workspace(route Route, m, n, count int) int {
	if route == Fused {
		return 0
	}
	return sumsBytes(m, n, count)
}

// Load compiles and loads a route's kernels.
func Load(d *gpu.Device, route Route) error {
	if err := route.check(d.Info()); err != nil {
		return err
	}
	if route == Fused {
		return d.Load(fusedKernel)
	}
	return d.Load(reduceKernel)
}

// Queue queues p, and doesn't wait. Errors of the device stick to the stream.
func Queue(s *gpu.Stream, route Route, p Product, scratch gpu.Buffer) error {
	if err := cmp.Or(route.check(s.Device().Info()), p.check(route, scratch)); err != nil {
		return fmt.Errorf("product of residues: %w", err)
	}
	if route == Fused {
		return cmp.Or(queueFused(s, p), s.Err())
	}
	queueBLAS(s, p, scratch)
	return s.Err()
}

func (p Product) check(route Route, scratch gpu.Buffer) error {
	count := len(p.Moduli)
	if min(p.M, p.N, p.K, count) < 1 || max(p.M, p.N, p.K) > maxSide {
		return fmt.Errorf("impossible sizes m = %d, n = %d, k = %d in %d planes", p.M, p.N, p.K, count)
	}
	if slices.Min(p.Moduli) < 1 || slices.Max(p.Moduli) > maxModulus {
		return fmt.Errorf("the moduli %v are not all from 1 to %d", p.Moduli, maxModulus)
	}
	a, b, c := p.layouts()
	return errors.Join(
		checkBuffer("A", p.A, count, a.Plane), checkBuffer("B", p.B, count, b.Plane), checkBuffer("C", p.C, count, c.Plane),
		checkBuffer("the scratch", scratch, 1, Workspace(route, p.M, p.N, count)))
}

func checkBuffer(name string, b gpu.Buffer, count, each int) error {
	switch {
	case b.Len()/count < each:
		return fmt.Errorf("%s has %d bytes, and needs %d×%d", name, b.Len(), count, each)
	case each > 0 && uintptr(b.Address())%Alignment != 0:
		return fmt.Errorf("%s is not aligned to %d bytes", name, Alignment)
	}
	return nil
}

func (p Product) layouts() (a, b, c Layout) {
	return LayoutOf(p.M, p.K), LayoutOf(p.N, p.K), LayoutOf(p.M, p.N)
}
