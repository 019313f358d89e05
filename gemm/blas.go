package gemm

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"time"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/matmul/matmul/internal/engine"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/grid"
)

// BLAS is what blas32.Use and blas64.Use take.
type BLAS interface {
	blas.Float32
	blas.Float64
}

// BLAS returns gonum's own BLAS, except that Sgemm and Dgemm run on the devices
// where that is faster. It first times both, which takes a moment. With [Modular] they
// always do, for the sake of its bits. To speed up mat.Dense.Mul, and the LAPACK routines that are built on products:
//
//	blas64.Use(devices.BLAS())
//
// BLAS has no way to return an error, so a product panics with it if a device
// fails, as gonum does for bad arguments. While the devices have no room, and
// after [Devices.Close], all runs on gonum.
func (d *Devices) BLAS() BLAS {
	a := &adapter{devices: d, forced: d.config.Math == Modular}
	if !a.forced {
		a.costs = [...]costs{calibrate(d, a.Implementation.Sgemm), calibrate(d, a.Implementation.Dgemm)}
	}
	return a
}

type adapter struct {
	gonum.Implementation
	devices *Devices
	// costs is indexed by matrix.Type.
	costs [2]costs
	// forced sends even the smallest products to the devices.
	forced bool
}

type gemmFunc[T Float] func(tA, tB blas.Transpose, m, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int)

func (x *adapter) Sgemm(tA, tB blas.Transpose, m, n, k int, alpha float32, a []float32, lda int, b []float32, ldb int, beta float32, c []float32, ldc int) {
	if !offload(x, tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc) {
		x.Implementation.Sgemm(tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
	}
}

func (x *adapter) Dgemm(tA, tB blas.Transpose, m, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int) {
	if !offload(x, tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc) {
		x.Implementation.Dgemm(tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
	}
}

// offload reports whether it made the product. It leaves bad arguments to gonum, which panics in its own words.
func offload[T Float](x *adapter, tA, tB blas.Transpose, m, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int) bool {
	result := Strided(m, n, ldc, c).v
	if min(m, n, k) < 1 || !x.forced && (alpha == 0 || !x.costs[result.typ].favourDevices(m, n, k, beta != 0)) {
		return false
	}
	known := true
	operand := func(t blas.Transpose, rows, cols, stride int, data []T) view {
		if t == blas.NoTrans {
			return Strided(rows, cols, stride, data).v
		}
		known = known && (t == blas.Trans || t == blas.ConjTrans)
		return Strided(cols, rows, stride, data).v.transpose()
	}
	p := product{views: [3]view{operand(tA, m, k, lda, a), operand(tB, k, n, ldb, b), result}, alpha: float64(alpha), beta: float64(beta)}
	if !known || p.check(x.devices) != nil {
		return false
	}
	_, err := x.devices.multiply(context.Background(), p)
	if err != nil && !errors.Is(err, ErrClosed) && !errors.Is(err, ErrNoRoom) {
		panic(err)
	}
	return err == nil
}

const (
	// gonumBlock is the side of the blocks of C that gonum hands to its goroutines, if there are four or more.
	gonumBlock = 64
	// threadedEdge is the side of the product with which gonum's threads are timed.
	threadedEdge = 4 * gonumBlock
)

// costs is what products of one type were measured to take.
type costs struct {
	// serial and threaded are gonum's operations a second on one block, and on a product of threadedEdge.
	serial, threaded float64
	// overhead is the seconds of the least product on the devices.
	overhead float64
	rates    plan.Rates
	shape    plan.Product
}

// calibrate leaves a failure for the first large product to meet again and report.
func calibrate[T Float](d *Devices, onHost gemmFunc[T]) costs {
	a, c := slices.Repeat([]T{1}, threadedEdge*threadedEdge), make([]T, threadedEdge*threadedEdge) // gonum skips zeros
	fastest := func(tries int, work func()) float64 {
		best := math.Inf(1)
		for range tries {
			start := time.Now()
			work()
			best = min(best, max(time.Since(start).Seconds(), 1e-6))
		}
		return best
	}
	gonumRate := func(n int) float64 {
		return float64(2*n*n*n) / fastest(3, func() { onHost(blas.NoTrans, blas.NoTrans, n, n, n, 1, a, n, a, n, 0, c, n) })
	}
	block := Slice(gonumBlock, gonumBlock, a)
	measured := costs{serial: gonumRate(gonumBlock), threaded: gonumRate(threadedEdge), shape: plan.Product{Type: block.v.typ, Layout: grid.Layout{Grid: grid.Rows(1), M: 1, N: 1, K: 1}, Near: 1}}
	var planner *engine.Planner // a call that was given up on may yet write it
	err := d.doUnlessStuck(func(ctx context.Context) (err error) {
		const large = 1024
		planner, err = d.measured(ctx, plan.Product{Type: block.v.typ, Layout: grid.Layout{M: large, N: large, K: large}})
		return err
	})
	if err != nil {
		return measured
	}
	measured.rates = planner.Rates(engine.Request{Product: measured.shape})
	measured.overhead = fastest(8, func() { _, _ = Multiply(context.Background(), d, 1, block, block, 0, Slice(gonumBlock, gonumBlock, c)) })
	for name := range measured.shape.Operands {
		measured.shape.Operands[name].Home = plan.Pageable
	}
	return measured
}

// favourDevices gives gonum the benefit of the doubt.
func (c *costs) favourDevices(m, n, k int, readsC bool) bool {
	const margin = 1.25
	operations := 2 * float64(m) * float64(n) * float64(k)
	if operations/c.serial < margin*c.overhead {
		return false
	}
	// Its threads pay better in larger products, until every core is as fast as one alone.
	blocks := math.Ceil(float64(m)/gonumBlock) * math.Ceil(float64(n)/gonumBlock)
	growth := math.Sqrt(max(operations/(2*threadedEdge*threadedEdge*threadedEdge), 1))
	rate := max(min(c.threaded*growth, c.serial*min(blocks, float64(runtime.GOMAXPROCS(0)))), c.serial)

	if c.rates.Flops == 0 {
		return min(m, n, k) >= 2*threadedEdge // the devices could not be timed
	}
	p := c.shape
	p.M, p.N, p.K, p.ReadsC = m, n, k, readsC
	return margin*(c.overhead+plan.Estimate(p, plan.Whole(p), c.rates)) < operations/rate
}
