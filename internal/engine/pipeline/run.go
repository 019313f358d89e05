package pipeline

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/binding/poll"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/host/parallel"
	"github.com/matmul/matmul/internal/launch/trace"
)

// Run carries out a reserved plan, and returns when the rank's part is done.
func (p *Pipeline) Run(ctx context.Context, w *Work) error {
	recorded := unrecorded(w.Plan)
	ctx, end := context.WithCancelCause(ctx)
	var following sync.WaitGroup
	defer following.Wait()
	defer end(nil)
	if w.Plan.Product.Ranks() > 1 {
		following.Go(func() {
			if err := p.follow(ctx, w.Plan, recorded); err != nil {
				end(err)
			}
		})
	}
	if err := p.feed(ctx, w, recorded); err != nil {
		return err
	}
	return p.sync(ctx, w)
}

// unrecorded returns a channel for each operation, to close once its event is recorded. Nothing may wait for the event sooner.
func unrecorded(own *plan.Plan) []chan struct{} {
	recorded := make([]chan struct{}, len(own.Ops))
	for at := range recorded {
		recorded[at] = make(chan struct{})
	}
	return recorded
}

// follow waits for the operations of a run that takes long, in the plan's order. The first that is unfinished holds up the
// rest. If that is a message, the communicator reports its failure, and tells a timeout that this rank only waits for others.
func (p *Pipeline) follow(ctx context.Context, own *plan.Plan, recorded []chan struct{}) error {
	const long = 250 * time.Millisecond
	_, err := poll.Receive(ctx, time.After(long))
	for at := 0; at < len(own.Ops) && err == nil; at++ {
		switch _, err = poll.Receive(ctx, recorded[at]); {
		case err != nil:
		case own.Ops[at].Kind.Stream() == plan.Messages:
			err = p.comm.Await(ctx, p.ended[at])
		default:
			err = p.ended[at].Sync(ctx)
		}
	}
	return err
}

// Queue queues a plan's transfers in order on one stream, with no events.
func (p *Pipeline) Queue(ctx context.Context, s *gpu.Stream, w *Work) error {
	for at := range w.Plan.Ops {
		op := &w.Plan.Ops[at]
		arrived, err := p.perform(ctx, s, w, op, nil)
		if err != nil {
			return err
		}
		w.Arrived[op.Kind] += int64(arrived)
	}
	return nil
}

// feed queues each stream's operations from a goroutine of its own.
func (p *Pipeline) feed(ctx context.Context, w *Work, recorded []chan struct{}) error {
	var byStream [plan.Streams][]int
	for at := range w.Plan.Ops {
		stream := w.Plan.Ops[at].Kind.Stream()
		byStream[stream] = append(byStream[stream], at)
	}
	queues := slices.DeleteFunc(byStream[:], func(ops []int) bool { return ops == nil })
	return parallel.Each(ctx, len(queues), func(ctx context.Context, queue int) error {
		for queued, at := range queues[queue] {
			// Messages keep pace with the rest, and waiting here would not see one fail.
			if queued >= p.window && w.Plan.Ops[at].Kind.Stream() != plan.Messages {
				if err := p.ended[queues[queue][queued-p.window]].Sync(ctx); err != nil {
					return err
				}
			}
			if err := p.feedOne(ctx, w, at, queued == 0, recorded); err != nil {
				return err
			}
		}
		return nil
	})
}

func (p *Pipeline) feedOne(ctx context.Context, w *Work, at int, first bool, recorded []chan struct{}) error {
	op := &w.Plan.Ops[at]
	s := p.streamsFor(w.Plan)[op.Kind.Stream()]
	var start, filled *gpu.Event
	if first && w.Start != nil {
		s.Wait(w.Start)
		if len(op.Waits) == 0 {
			start = w.Start
		}
	}
	for _, earlier := range op.Waits {
		if _, err := poll.Receive(ctx, recorded[earlier]); err != nil {
			return err
		}
		if op.Kind == plan.GatherRows && w.Plan.Ops[earlier].Kind == plan.Multiply {
			start, filled = p.ended[earlier], p.ended[earlier] // the other ranks' parts may arrive before it
		} else {
			s.Wait(p.ended[earlier])
		}
	}
	if p.options.Timed {
		if start == nil {
			start = p.began[at]
			s.Record(start)
		}
		p.starts[at] = start
	}
	arrived, err := p.perform(ctx, s, w, op, filled)
	if err != nil {
		return err
	}
	w.Arrived[op.Kind] += int64(arrived)
	s.Record(p.ended[at])
	if s.Err() == nil {
		close(recorded[at])
	}
	return s.Err()
}

// Record adds a span for each operation of the plan that a timed pipeline has just run.
func (p *Pipeline) Record(own *plan.Plan, r *trace.Recorder) error {
	for at, op := range own.Ops {
		span, tile := trace.Span{Stream: op.Kind.Stream().String(), Name: op.Kind.String()}, op.Subject()
		if op.Kind != plan.Barrier {
			span.Detail = fmt.Sprintf("%v[%d:%d, %d:%d]", tile.Of, tile.Rows.From, tile.Rows.To, tile.Cols.From, tile.Cols.To)
		}
		if op.Kind != plan.Barrier && op.Kind != plan.Multiply {
			span.Name, span.Bytes = span.Name+" "+tile.Of.String(), own.Product.Moves(&op)
		}
		if err := r.Add(span, p.starts[at], p.ended[at]); err != nil {
			return err
		}
	}
	return nil
}
