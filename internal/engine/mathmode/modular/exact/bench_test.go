package exact

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/backends"
	"github.com/matmul/matmul/internal/engine/mathmode/modular/planes"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/matrix"
)

// BenchmarkParts times a product with the usual count of moduli on the first GPU, or else on the CPU: natively,
// whole, and then the parts of its first block. Each is waited for, so launches count.
func BenchmarkParts(b *testing.B) {
	backend, _, err := backends.Open("auto", "the back end %s")
	must(b, err)
	device, err := backend.Open(0)
	keep(b, device, err)
	s, err := device.NewStream()
	keep(b, s, err)
	shapes := [][3]int{{1024, 1024, 1024}, {4096, 4096, 4096}, {8191, 8191, 8191}, {8192, 8192, 8192}, {16384, 16384, 16384}, {256, 256, 4_000_000}}
	if device.Info().Host {
		shapes = shapes[:1]
	}
	for _, t := range []matrix.Type{matrix.F64, matrix.F32} {
		for _, shape := range shapes {
			b.Run(fmt.Sprintf("%v_%dx%dx%d", t, shape[0], shape[1], shape[2]), func(b *testing.B) {
				p, _ := uniformProduct(b, s, t, plan.Shape{M: shape[0], N: shape[1], K: shape[2]})
				benchmarkParts(b, s, p)
			})
		}
	}
}

func benchmarkParts(b *testing.B, s *gpu.Stream, p Product) {
	measure := func(name string, queue func()) {
		b.Run(name, func(b *testing.B) {
			queue() // the vendor's library loads its kernels
			must(b, s.Sync(b.Context()))
			for b.Loop() {
				queue()
				must(b, s.Sync(b.Context()))
			}
		})
	}
	measure("native", func() { s.Gemm(p.Gemm) })
	var x *Multiplier
	for _, route := range slices.Compact([]planes.Route{planes.BLAS, planes.RouteFor(s.Device().Info())}) {
		var err error
		x, err = New(s, route, p.Type, p.shape())
		keep(b, x, err)
		measure(route.String(), func() { must(b, x.Queue(p)) })
	}
	in := x.blockingFor(p)
	product, scratch := x.carve(in, p.Moduli)
	shape := in.planeShape(in.block)
	product.M, product.N, product.K = shape.M, shape.N, shape.K
	rows, columns := p.operands()
	measure("residuesA", func() {
		x.queueResidues(p, in.scheme, rows.part(0, 0, in.block.M, in.block.K), product.A, shape.M, shape.K)
	})
	measure("residuesB", func() {
		x.queueResidues(p, in.scheme, columns.part(0, 0, in.block.N, in.block.K), product.B, shape.N, shape.K)
	})
	measure("planes", func() { must(b, planes.Queue(s, x.route, product, scratch)) })
	measure("rebuild", func() { x.queueRebuild(p, in.scheme, product.C, 0, 0, in.block) })
}

// uniformProduct has entries uniform in (−1, 1), in the finest units that the moduli hold. Each operand repeats the values returned.
func uniformProduct(b testing.TB, s *gpu.Stream, t matrix.Type, shape plan.Shape) (Product, []float64) {
	const period = 1<<20 - 3 // a prime, so that no two lines are alike
	random, wide, narrow := rand.New(rand.NewPCG(5, 6)), make([]float64, period), make([]float32, period)
	for at := range wide {
		wide[at] = 2*random.Float64() - 1
		narrow[at] = float32(wide[at])
	}
	noise := bytesOf(wide)
	if t == matrix.F32 {
		noise = bytesOf(narrow)
	}
	operand := func(elements int) gpu.Operand { return gpu.Operand{Buffer: repeated(b, s, noise, elements*t.Size())} }
	count := formatOf(t).usualModuli - 1
	width := int(float64(capacityOf(count))/Bit-math.Log2(float64(shape.K))) / 2
	units := repeated(b, s, bytesOf(slices.Repeat([]int32{int32(-width)}, 1024)), unitBytes*max(shape.M, shape.N))
	return Product{
		Gemm: gpu.Gemm{
			Type: t, M: shape.M, N: shape.N, K: shape.K, Alpha: 1, A: operand(shape.M * shape.K), B: operand(shape.K * shape.N), C: operand(shape.M * shape.N),
		},
		RowUnits: units, ColumnUnits: units, Moduli: count, Width: width,
	}, wide
}

func repeated(b testing.TB, s *gpu.Stream, data []byte, size int) gpu.Buffer {
	pinned, err := s.Device().Pin(mem.Alloc(len(data)))
	keep(b, pinned, err)
	copy(pinned.Bytes(), data)
	buffer, err := s.Device().Alloc(size)
	keep(b, buffer, err)
	for first := 0; first < size; first += len(data) {
		length := min(len(data), size-first)
		s.Upload(buffer.Slice(first, first+length), pinned.Slice(0, length))
	}
	must(b, s.Sync(b.Context()))
	return buffer
}

func keep(b testing.TB, resource io.Closer, err error) {
	b.Helper()
	must(b, err)
	b.Cleanup(func() { must(b, resource.Close()) })
}

func must(b testing.TB, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
