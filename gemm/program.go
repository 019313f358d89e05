package gemm

import (
	"context"
	"time"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/launch"
)

// program is what every rank runs.
func (r *run) program(ctx context.Context, rank *launch.Rank) error {
	w, err := r.newWorker(ctx, rank)
	if err != nil {
		return err
	}
	for _, stage := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"uploading", w.scatterA},
		{"broadcasting", w.broadcastB},
		{"warming up", w.warmUp},
		{"multiplying", w.timeSteps},
		{"downloading", w.downloadC},
		{"comparing copies", w.digestC},
	} {
		w.announce(Stage{Name: stage.name})
		if err := stage.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

// scatterA gives each rank its rows of A, and rank 0 all of B.
func (w *worker) scatterA(ctx context.Context) error {
	s := w.shape
	return w.timeTransfer(ctx, &w.Upload, s.bytes(s.m, s.k)+s.bytes(s.k, s.n), func(stream *gpu.Stream) error {
		stream.Upload(w.a, w.pinned.a.Slice(s.shard(w.rank.Number(), s.k)))
		if w.leads() {
			stream.Upload(w.b, w.pinned.b)
		}
		return nil
	})
}

func (w *worker) broadcastB(ctx context.Context) error {
	return w.timeTransfer(ctx, &w.Broadcast, (w.comm.Size()-1)*w.b.Len(), func(stream *gpu.Stream) error {
		return w.comm.Broadcast(ctx, stream, w.b, 0)
	})
}

// step multiplies the rank's rows and gathers C. Each shard is sent as soon as
// it is done, while slower ranks still multiply.
func (w *worker) step(ctx context.Context) error {
	compute, transfer := w.rank.Compute(), w.rank.Transfer()

	transfer.Fill(w.c, 0xff) // NaN, so that an earlier run's result can't pass for this one's
	if err := w.comm.Barrier(ctx, transfer); err != nil {
		return err
	}
	transfer.Record(w.started)

	compute.Wait(w.started)
	compute.Gemm(w.product)
	if err := w.drill(ctx); err != nil {
		return err
	}
	if compute.Record(w.multiplied); compute.Err() != nil {
		return compute.Err()
	}

	if err := w.comm.AllGather(ctx, transfer, w.c, w.shardSizes, w.multiplied); err != nil {
		return err
	}
	transfer.Record(w.ended)

	// The own product first, so that a timeout can tell a stuck device from one that waits for it.
	if err := compute.Sync(ctx); err != nil {
		return err
	}
	return w.comm.Sync(ctx, transfer)
}

func (w *worker) downloadC(ctx context.Context) error {
	return w.timeTransfer(ctx, &w.Download, w.c.Len(), func(stream *gpu.Stream) error {
		if w.leads() {
			stream.Download(w.pinned.c, w.c)
		}
		return nil
	})
}

// warmUp multiplies once with no collective in flight, since the first product
// loads kernels, and then times the gather alone.
func (w *worker) warmUp(ctx context.Context) error {
	product := w.product
	if w.rank.Device().Info().Host {
		product.M = min(product.M, 16) // the CPU has nothing to load, and all rows may take minutes
	}
	w.rank.Compute().Gemm(product)
	if err := w.rank.Compute().Sync(ctx); err != nil {
		return err
	}
	if _, err := w.comm.Exchange(ctx, nil); err != nil {
		return err
	}
	return w.timeTransfer(ctx, &w.Gather, (w.comm.Size()-1)*w.c.Len(), func(stream *gpu.Stream) error {
		return w.comm.AllGather(ctx, stream, w.c, w.shardSizes, nil)
	})
}

func (w *worker) timeSteps(ctx context.Context) error {
	runs, budgeted := w.Runs, w.Runs == 0
	if budgeted {
		runs = defaultRuns
	}
	begun := time.Now()
	for run := 1; run <= runs; run++ {
		w.announce(Stage{Name: "multiplying", Run: run, Runs: runs})
		if err := w.step(ctx); err != nil {
			return err
		}
		times, err := w.shareTimes(ctx, w.multiplied, time.Since(begun))
		if err != nil {
			return err
		}
		if w.leads() {
			w.Steps = append(w.Steps, Step{Time: times.longest, Compute: times.middle})
		}
		if halfARun := times.wall / time.Duration(2*run); budgeted && times.wall+halfARun > runBudget {
			break
		}
	}
	return nil
}
