package pipeline

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/testing/gputest"
)

// withTinySlots makes small matrices go round the staging ring, and cuts their rows.
func withTinySlots(t *testing.T) {
	t.Helper()
	size := slotSize
	t.Cleanup(func() { slotSize = size })
	slotSize = 64
}

func TestAnyShapeCutAndRanksGiveTheExactProduct(t *testing.T) {
	gputest.CollectRarely(t)
	withTinySlots(t)
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		trials := 200
		if backend.Name() != "cpu" {
			trials = 40 // each makes new streams and BLAS handles
		}
		for seed := range uint64(trials) {
			t.Run("", func(t *testing.T) {
				c := newTrial(t, rand.New(rand.NewPCG(seed, 1)), 30, plan.Pinned, plan.Pageable, plan.Resident).newRanks(t, backend)
				if c.each(t, (*Pipeline).Run); !c.right() {
					t.Errorf("wrong: %v", c.trial)
				}
			})
		}
	})
}

func TestAnyOrderOfTheStreamsGivesTheExactProduct(t *testing.T) {
	gputest.CollectRarely(t)
	withTinySlots(t)
	for seed := range uint64(400) {
		t.Run("", func(t *testing.T) {
			c := newTrial(t, rand.New(rand.NewPCG(seed, 2)), 20, plan.Pinned, plan.Pinned, plan.Pageable, plan.Resident).newRanks(t, cpu.OpenShuffled(seed))
			for _, e := range c.pipelines {
				e.window = math.MaxInt // pacing would narrow the orders
			}
			if c.each(t, (*Pipeline).Run); !c.right() {
				t.Errorf("wrong: %v", c.trial)
			}
		})
	}
}

// conflict reports whether one of two operations writes device memory that the other uses. It shares nothing with the planner.
func conflict(a, b plan.Op) bool {
	writesInto := func(writer, user plan.Op) bool {
		written := writer.Tile
		return written.Elements() > 0 && slices.ContainsFunc([]plan.Tile{user.Tile, user.From, user.A, user.B}, func(t plan.Tile) bool {
			return t.Elements() > 0 && t.Slot == written.Slot && t.Extent().From < written.Extent().To && written.Extent().From < t.Extent().To
		})
	}
	return writesInto(a, b) || writesInto(b, a)
}

// rush runs a trial on lazy streams, where one operation goes first with only what it is made to wait for.
// It reports whether that overtook an operation that it conflicts with, and whether the product is right.
func rush(t *testing.T, tr *trial, rank, at int, waits []int) (overtook, right bool) {
	t.Helper()
	c := tr.newRanks(t, cpu.OpenLazy())
	e, ops := c.pipelines[rank], c.works[rank].Plan.Ops
	ops[at].Waits = waits
	for _, e := range c.pipelines {
		e.window = math.MaxInt
	}
	c.each(t, feed)
	gputest.Must(t, e.ended[at].Sync(t.Context()))
	for earlier := range at {
		if _, unreached := e.ended[earlier].Since(e.ended[at]); unreached != nil && conflict(ops[earlier], ops[at]) {
			overtook = true
		}
	}
	c.each(t, (*Pipeline).sync)
	return overtook, c.right()
}

func TestEveryWaitIsNeededAndEnough(t *testing.T) {
	gputest.CollectRarely(t)
	corrupted := map[[2]plan.Kind]bool{}
	for seed := range uint64(100) {
		tr := newTrial(t, rand.New(rand.NewPCG(seed, 3)), 12, plan.Pinned)
		for rank := 0; rank < tr.product.Ranks() && !tr.tiling.Serial; rank++ { // a serial plan waits on purpose
			ops := plan.New(tr.product, tr.tiling, rank).Ops
			for at := 0; at < len(ops) && len(ops)*tr.product.Ranks() < 150; at++ {
				// A subtest releases its ranks, of which the collector would otherwise scan ever more.
				passed := t.Run(fmt.Sprintf("seed %d rank %d operation %d", seed, rank, at), func(t *testing.T) {
					op := ops[at]
					if overtook, right := rush(t, tr, rank, at, op.Waits); overtook || !right {
						t.Fatalf("%v: it waits for too little", tr)
					}
					for index, awaited := range op.Waits {
						overtook, right := rush(t, tr, rank, at, slices.Delete(slices.Clone(op.Waits), index, index+1))
						if !overtook {
							t.Fatalf("%v: it needs no wait for %d", tr, awaited)
						}
						// The product may still be right: the slot can hold the same tile from before.
						pair := [2]plan.Kind{op.Kind, ops[awaited].Kind}
						corrupted[pair] = corrupted[pair] || !right
					}
				})
				if !passed {
					return
				}
			}
		}
	}
	for pair, ever := range corrupted {
		if !ever {
			t.Errorf("no product went wrong when a %v did not wait for a %v", pair[0], pair[1])
		}
	}
	if len(corrupted) < 15 {
		t.Errorf("the trials have only these kinds of wait: %v", corrupted)
	}
}

func TestAStreamQueuesOnlyAFewOperationsAhead(t *testing.T) {
	tr := &trial{
		product: plan.Product{Layout: grid.Layout{Grid: grid.Rows(1), M: 40, N: 2, K: 2}, Near: 1}, alpha: 1,
		tiling: plan.Tiling{Cols: 2, Depth: 2, Head: 1, Panel: 1, Pieces: 1},
	}
	tr.draw(rand.New(rand.NewPCG(1, 4)))
	c := tr.newRanks(t, cpu.OpenLazy())
	c.each(t, feed)
	e, queued := c.pipelines[0], 0
	for _, event := range e.ended {
		if _, unreached := event.Since(event); unreached != nil {
			queued++
		}
	}
	if queued == 0 || queued > 3*e.window {
		t.Errorf("%d of %d operations are still to run", queued, len(e.ended))
	}
}

func TestOnlyRanksThatAreSaidToSendDo(t *testing.T) {
	for seed := range uint64(100) {
		tr := newTrial(t, rand.New(rand.NewPCG(seed, 5)), 8, plan.Pinned, plan.Resident)
		for from := range tr.product.Ranks() {
			for _, op := range slices.Concat(plan.New(tr.product, tr.tiling, from).Ops, tr.product.Step(plan.Whole(tr.product), from).Scatter().Ops) {
				if op.Kind == plan.Send && !tr.product.Sends(from, op.Peer) {
					t.Fatalf("%v: rank %d sends to %d", tr, from, op.Peer)
				}
			}
		}
	}
}

var feed = func(p *Pipeline, ctx context.Context, w *Work) error { return p.feed(ctx, w, unrecorded(w.Plan)) }
