package product

import (
	"cmp"
	"context"
	"math"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/engine/pipeline"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/launch/fault"
)

// checkInjection refuses a fault that would change nothing, and so seem to be missed.
func (r *run) checkInjection() error {
	if injected, rank := r.world.Fault(); injected != "" && injected != launch.Hang {
		for axis, what := range [...]string{grid.M: "rows", grid.N: "columns", grid.K: "terms of each sum"} {
			if r.Layout.Span(grid.Axis(axis), rank).Len() == 0 {
				return inputerr.Newf("can't inject %s into rank %d: it gets none of the %d %s", injected, rank, r.Layout.Size(grid.Axis(axis)), what)
			}
		}
	}
	return nil
}

// withFault gives a run's products the rank's fault, if it has one.
func (w *worker) withFault(work *pipeline.Work) *pipeline.Work {
	multiply, left := work.Multiply, len(work.Plan.Only(plan.Multiply).Ops)
	work.Multiply = func(ctx context.Context, op *plan.Op, g gpu.Gemm) error {
		left--
		err := multiply(ctx, op, g)
		switch injected := w.rank.Fault(); {
		case err != nil:
		case injected == launch.Slow && g.Beta == 0:
			err = cmp.Or(multiply(ctx, op, g), multiply(ctx, op, g))
		case (injected == launch.Flip || injected == launch.NaN) && left == 0:
			err = w.corrupt(ctx, g, op.Tile)
		}
		return err
	}
	return work
}

// execute runs a pass or a step, unless the rank is to hang in it.
func (w *worker) execute(ctx context.Context, work *pipeline.Work) error {
	if w.rank.Fault() == launch.Hang && (w.passesOnly() || work.Plan != w.passPlan) {
		<-ctx.Done()
		return context.Cause(ctx)
	}
	return w.engine.Run(ctx, work)
}

// corrupt changes an element in the middle of a product's result, in device memory.
// It takes the largest of those nearby: in one that is nearly 0, even a high bit
// is worth less than the rounding of its sum.
func (w *worker) corrupt(ctx context.Context, g gpu.Gemm, tile plan.Tile) error {
	stream, size := w.rank.Compute(), w.product.SizeOf(tile)
	gapless := g.C.Buffer.Slice(0, g.M*g.N*size)
	if g.C.Stride > g.N {
		gapless = gapless.Slice(0, g.N*size)
	}
	count := min(gapless.Len(), 64<<10) / size
	from := (gapless.Len()/size - count) / 2 * size
	nearby, staged := gapless.Slice(from, from+count*size), w.staging.Slice(0, count*size)
	stream.Download(staged, nearby)
	if err := stream.Sync(ctx); err != nil {
		return err
	}

	t, numbers := w.asNumbers(tile, staged.Bytes())
	victim, largest := count/2, 0.0
	for j := range count {
		if value := dtype.Of(t).Get(numbers[j*t.Size():]); math.Abs(value) > math.Abs(largest) && !math.IsInf(value, 0) {
			victim, largest = j, value
		}
	}
	element := nearby.Slice(victim*size, victim*size+t.Size())
	if size > t.Size() && w.rank.Fault() == launch.Flip { // an exact sum: its first word adds what the flip would
		const topMantissaBit = 1 << 51
		mem.View[float64](staged.Bytes())[0] = math.Float64frombits(math.Float64bits(largest)^topMantissaBit) - largest
		stream.Upload(element, staged.Slice(0, t.Size()))
		return stream.Sync(ctx)
	}
	return fault.Corrupt(ctx, w.rank, stream, element, dtype.Of(t), w.staging)
}
