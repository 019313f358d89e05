package product

import (
	"context"
	"fmt"
	"time"

	"github.com/matmul/matmul/internal/engine"
	"github.com/matmul/matmul/internal/engine/pipeline"
	"github.com/matmul/matmul/internal/engine/plan"
)

func (w *worker) warmUpPass(ctx context.Context) error {
	w.rank.Compute().Fill(w.engine.Arena, engine.PlainByte)
	return w.warmUp(ctx, w.passPlan)
}

func (w *worker) timePasses(ctx context.Context) error {
	budget := budget{runs: 3, time: 100 * time.Millisecond, maxRuns: 5}
	switch {
	case w.Once:
		budget.maxRuns, budget.runs = 1, 1
	case w.Tiled:
		budget = stepBudget
	}
	passes, err := w.repeat(ctx, "from host to host", budget, w.timePass)
	if err != nil {
		return err
	}
	w.passTime = passes[len(passes)-1].Time
	if w.records() {
		w.HostToHost.Passes = passes
	}
	if !w.checksPartials() || w.Once {
		return nil
	}
	if _, err := w.pass(ctx, w.withPartials(w.passWork(), w.checks.ofPass), true); err != nil {
		return err
	}
	return w.rest(ctx) // C is whole only once every rank has done its part
}

func (w *worker) passWork() *pipeline.Work {
	if w.passesOnly() { // otherwise the steps have the fault
		return w.withFault(w.work(w.passPlan))
	}
	return w.work(w.passPlan)
}

// timePass goes by the host's clock.
func (w *worker) timePass(ctx context.Context, run int) (whole, products time.Duration, err error) {
	work := w.passWork()
	if w.checksPartials() && w.Once {
		work = w.withPartials(work, w.checks.ofPass)
	}
	if whole, err = w.pass(ctx, work, run > 1); err != nil {
		return 0, 0, err
	}
	w.Arrived = [...]int64{
		Upload: work.Arrived[plan.Upload], Broadcast: work.Arrived[plan.Broadcast], Gather: work.Arrived[plan.AllGather],
		Reduce: work.Arrived[plan.ReduceScatter], Download: work.Arrived[plan.Download],
	}
	w.LastPass, _, products, err = w.record(work, fmt.Sprint("host to host ", run))
	return max(whole, products), products, err
}

// pass takes A and B from the host and leaves C there. If stale, C has an earlier result.
func (w *worker) pass(ctx context.Context, work *pipeline.Work, stale bool) (time.Duration, error) {
	if stale && w.holds() && w.Check != CheckOff {
		poison(ctx, w.C.Data)
	}
	if err := w.start(ctx, w.rank.Transfer(), w.engine.Arena); err != nil {
		return 0, err
	}
	if err := w.comm.Sync(ctx, w.rank.Transfer()); err != nil {
		return 0, err
	}
	begun := time.Now()
	err := w.execute(ctx, work)
	w.PassTally, w.Received = w.engine.Tally, work.Received()
	return time.Since(begun), err
}
