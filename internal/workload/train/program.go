package train

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/internal/launch"
)

// program is what every rank runs.
func (r *run) program(ctx context.Context, rank *launch.Rank) error {
	w, err := r.newWorker(ctx, rank)
	if err != nil {
		return err
	}
	for _, stage := range []func(context.Context) error{w.scatter, w.warmUp, w.train, w.measureLoss} {
		if err := stage(ctx); err != nil {
			return err
		}
	}
	return nil
}

// train runs the epochs, in up to ten rounds after each of which the ranks compare losses.
func (w *worker) train(ctx context.Context) error {
	if err := w.restart(ctx); err != nil {
		return err
	}
	if w.rank.Fault() == launch.Hang {
		<-ctx.Done()
		return context.Cause(ctx)
	}
	start, rounds := time.Now(), min(w.job.Epochs, 10)
	w.beginFeeding(w.job.Epochs * w.batches)
	for round := range rounds {
		epochs := share(w.job.Epochs, rounds, round)
		w.announce(fmt.Sprintf("training, epoch %d of %d", epochs.from+1, w.job.Epochs))
		if err := w.runEpochs(ctx, epochs.len()); err != nil {
			return err
		}
		loss, err := w.totalLoss(ctx)
		if err != nil {
			return err
		}
		w.Curve = append(w.Curve, Point{epochs.to, loss / float64(w.Samples) / float64(epochs.len())})
		if !finite(loss) {
			break
		}
	}
	w.Time = time.Since(start)
	if err := w.corrupt(ctx); err != nil {
		return err
	}
	return w.keepForAudit(ctx, "the last step", w.batches-1)
}

func (w *worker) runEpochs(ctx context.Context, epochs int) (err error) {
	if w.epoch == nil {
		return w.runSteps(ctx, epochs*w.batches)
	}
	for epoch := 0; epoch < epochs && err == nil; epoch++ {
		w.compute.Replay(w.epoch)
		err = w.pace(ctx, 1, w.samples.Len())
	}
	return err
}

// runSteps begins with the first batch.
func (w *worker) runSteps(ctx context.Context, steps int) (err error) {
	for step := 0; step < steps && err == nil; step++ {
		if w.timeline != nil {
			w.timeline.step = step + 1
		}
		err = w.step(ctx, step%w.batches)
	}
	return err
}

// warmUp runs one step, and then traces the first few, with events
// around all their work. Training starts afresh afterwards.
func (w *worker) warmUp(ctx context.Context) error {
	w.announce("warming up")
	w.beginFeeding(1)
	if err := w.runSteps(ctx, 1); err != nil {
		return err
	}
	if err := w.restart(ctx); err != nil {
		return err
	}
	recorder, err := w.clock.Start(ctx, w.comm, w.compute, w.origin)
	if err != nil {
		return err
	}
	steps := w.tracedSteps()
	w.timeline = &timeline{rank: w.rank, streams: map[*gpu.Stream]string{w.uploads: uploadStream, w.messages: messageStream}}
	delete(w.timeline.streams, w.compute)
	defer func() { w.timeline = nil }()
	w.beginFeeding(steps + overlapBuffers) // so that the last steps overlap copies as the first do
	if err := w.runSteps(ctx, steps); err != nil {
		return err
	}
	if err := w.keepForAudit(ctx, StepName(steps), (steps-1)%w.batches); err != nil {
		return err
	}
	w.Spans, err = w.timeline.read(recorder, w.origin)
	return err
}

func (r *run) tracedSteps() int {
	const maxSteps, maxPieces = 8, 64
	pieces := intmath.CeilDiv(r.share(0, 0).len(), r.pieceRows)
	return min(max(maxPieces/pieces, 1), maxSteps, min(r.job.Epochs, maxSteps)*r.batches)
}

// restart sets the weights to 0, and lets all ranks go on together.
func (w *worker) restart(ctx context.Context) error {
	w.compute.Fill(w.weights, 0)
	w.compute.Fill(w.loss, 0)
	return w.barrier(ctx)
}

// totalLoss returns takeLoss summed over all ranks.
func (w *worker) totalLoss(ctx context.Context) (float64, error) {
	own, err := w.takeLoss(ctx)
	if err != nil {
		return 0, err
	}
	messages, err := w.comm.Exchange(ctx, binary.LittleEndian.AppendUint64(nil, math.Float64bits(own)))
	total := 0.0
	for _, message := range messages {
		total += math.Float64frombits(binary.LittleEndian.Uint64(message))
	}
	return total, err
}

// measureLoss passes all of the rank's samples through the kernels once more, at the final weights.
func (w *worker) measureLoss(ctx context.Context) (err error) {
	w.announce("measuring the loss")
	w.beginFeeding(w.batches)
	for batch := range w.batches {
		if err := w.computeGradient(ctx, batch, false); err != nil {
			return err
		}
	}
	w.Loss, err = w.takeLoss(ctx)
	return err
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
