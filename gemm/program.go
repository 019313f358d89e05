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
		{"checking", w.startCheck},
		{"checking", w.digestC},
	} {
		w.announce(Stage{Name: stage.name})
		if err := stage.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

// scatterA gives each rank its rows of A, and rank 0 all of B. The ranks of the
// process that holds A upload their own rows; rank 0 relays the others'.
func (w *worker) scatterA(ctx context.Context) error {
	s := w.shape
	rowsOf := func(rank int) gpu.Pinned { return w.pinned.a.Slice(s.shard(rank, s.k)) }
	return w.timeTransfer(ctx, &w.Upload, s.bytes(s.m, s.k)+s.bytes(s.k, s.n), func(stream *gpu.Stream) error {
		if !w.world.Leads() {
			return w.comm.Recv(ctx, stream, w.a, 0)
		}
		for rank := len(w.world.Ranks()); w.leads() && rank < w.comm.Size(); rank++ {
			relay := w.a.Slice(0, s.bytes(s.rows[rank], s.k)) // no shard is larger than rank 0's
			stream.Upload(relay, rowsOf(rank))
			if err := w.comm.Send(ctx, stream, relay, rank); err != nil {
				return err
			}
		}
		if stream.Upload(w.a, rowsOf(w.rank.Number())); w.leads() {
			stream.Upload(w.b, w.pinned.b)
		}
		return nil
	})
}

func (w *worker) broadcastB(ctx context.Context) error {
	return w.timeTransfer(ctx, &w.Broadcast, (w.comm.Size()-1)*w.b.Len(), func(stream *gpu.Stream) error {
		return w.comm.Broadcast(ctx, stream, w.b, w.b, 0)
	})
}

// step multiplies the rank's rows and gathers C. Each shard is sent as soon as
// it is done, while slower ranks still multiply.
func (w *worker) step(ctx context.Context) error {
	compute, transfer := w.rank.Compute(), w.rank.Transfer()
	if w.comm.Size() == 1 {
		transfer = compute // with nothing to overlap, changing streams would only add to the time
	}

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

	if err := w.comm.AllGatherParts(ctx, transfer, w.c, w.shardSizes, w.multiplied); err != nil {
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
		return w.comm.AllGatherParts(ctx, stream, w.c, w.shardSizes, nil)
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
		if w.records() {
			w.Steps = append(w.Steps, Step{Time: times.longest, Compute: times.middle})
		}
		if halfARun := times.wall / time.Duration(2*run); budgeted && times.wall+halfARun > runBudget {
			break
		}
	}
	return nil
}
