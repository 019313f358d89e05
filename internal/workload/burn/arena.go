package burn

import (
	"context"
	"slices"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/internal/workload/bitcheck"
)

const (
	slotGrain = 4096
	// sweepShift is a multiple of the alignment by which a BLAS chooses its kernel.
	sweepShift = 256
)

// arena is a ring buffer of device memory. Each sweep through it starts at another offset, so that a result which is never
// written can't pass for the one that was there before, and each memory cell holds different bits over time.
type arena struct {
	memory       gpu.Buffer
	next, sweeps int
}

// arenaFor returns the size of an arena that holds four slots of the given size after a restart, and three at any time.
func arenaFor(size int) int { return 4*slotSize(size) + slotGrain }

func slotSize(size int) int { return intmath.RoundUp(size, slotGrain) }

// holds returns how many slots of a size can be taken before one of them is used again.
func (a *arena) holds(size int) int { return (a.memory.Len()-slotGrain)/slotSize(size) - 1 }

func (a *arena) restart() {
	a.sweeps++
	a.next = a.sweeps * sweepShift % slotGrain
}

func (a *arena) take(size int) gpu.Buffer {
	if a.next+size > a.memory.Len() {
		a.restart()
	}
	slot := a.memory.Slice(a.next, a.next+size)
	a.next += slotSize(size)
	return slot
}

// testAddresses writes a different value to every word of the arena before it reads any back. That finds two addresses which
// reach the same cell; products can't, since their results are all equal.
func (w *worker) testAddresses(ctx context.Context) error {
	const pieceSize = 1 << 30
	var pieces []gpu.Buffer
	for from, size := 0, w.arena.memory.Len(); from < size; from += pieceSize {
		pieces = append(pieces, w.arena.memory.Slice(from, from+min(pieceSize, size-from)))
	}
	patterns := map[gpu.Buffer]bitcheck.Pattern{}
	for at, piece := range pieces {
		patterns[piece] = bitcheck.NewPattern(w.Seed+uint64(w.round), at).Of(w.rank.Number())
		w.products.Write(piece, patterns[piece])
	}
	for batch := range slices.Chunk(pieces, batchSize) {
		for _, piece := range batch {
			w.products.Expect(piece, patterns[piece])
		}
		found, err := w.products.Collect(ctx)
		if err != nil {
			return err
		}
		for _, difference := range found {
			w.record.Forgotten += difference.Words
		}
	}
	w.record.Memory = int64(w.layout.fixed + w.arena.memory.Len())
	w.notice()
	return nil
}
