package gemm

import (
	"context"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/hostmem"
	"github.com/matmul/matmul/launch"
)

// worker is one rank's part of a run.
type worker struct {
	*run
	rank *launch.Rank
	comm *collective.Comm
	// a is the rank's rows of A. b and c are whole.
	a, b, c    gpu.Buffer
	shardSizes []int
	product    gpu.Gemm
	// staging is host memory through which the rank reads its device's.
	staging                    gpu.Pinned
	started, multiplied, ended *gpu.Event
}

type pinnedMatrices struct{ a, b, c gpu.Pinned }

// newWorker gets all that the rank will need, and waits until every rank has:
// allocating while a collective is in flight can deadlock.
func (r *run) newWorker(ctx context.Context, rank *launch.Rank) (_ *worker, err error) {
	w, s := &worker{run: r, rank: rank, comm: rank.Comm()}, r.shape
	rows := s.rows[rank.Number()]
	for _, buffer := range []struct {
		field *gpu.Buffer
		size  int
	}{{&w.a, s.bytes(rows, s.k)}, {&w.b, s.bytes(s.k, s.n)}, {&w.c, s.bytes(s.m, s.n)}} {
		if *buffer.field, err = rank.Alloc(buffer.size); err != nil {
			return nil, err
		}
	}
	for _, event := range []**gpu.Event{&w.started, &w.multiplied, &w.ended} {
		if *event, err = rank.NewEvent(); err != nil {
			return nil, err
		}
	}
	if w.staging, err = rank.Pin(hostmem.Alloc(min(w.c.Len(), stagingBytes))); err != nil {
		return nil, err
	}
	if w.leads() {
		if err := w.pinMatrices(); err != nil {
			return nil, err
		}
	}

	for _, rows := range s.rows {
		w.shardSizes = append(w.shardSizes, s.bytes(rows, s.n))
	}
	w.product = gpu.Gemm{
		Type: s.typ, TF32: r.Result.TF32, M: rows, N: s.n, K: s.k, Alpha: 1,
		A: gpu.Operand{Buffer: w.a}, B: gpu.Operand{Buffer: w.b}, C: gpu.Operand{Buffer: w.c.Slice(s.shard(rank.Number(), s.n))},
	}
	_, err = w.comm.Exchange(ctx, nil)
	return w, err
}

func (w *worker) pinMatrices() (err error) {
	if w.pinned.a, err = w.rank.Pin(w.A.Bytes()); err != nil {
		return err
	}
	if w.pinned.b = w.pinned.a; w.B != w.A {
		if w.pinned.b, err = w.rank.Pin(w.B.Bytes()); err != nil {
			return err
		}
	}
	w.pinned.c, err = w.rank.Pin(w.C.Bytes())
	return err
}

func (w *worker) leads() bool { return w.rank.Number() == 0 }

// records reports whether the rank is the one that fills in its process's result.
func (w *worker) records() bool { return w.rank == w.world.Ranks()[0] }

func (w *worker) announce(stage Stage) {
	if w.records() {
		w.run.announce(stage)
	}
}
