package launch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/matmul/matmul/internal/binding/mpi"
	"github.com/matmul/matmul/internal/inputerr"
)

// outcome is what a process tells the others of its work. The usual ones are short enough for NCCL to exchange in one round.
type outcome[T any] struct {
	Done, Closing, BadInput bool   `json:",omitzero"`
	Error                   string `json:",omitzero"`
	Value                   T
}

func outcomeOf[T any](value T, err error) outcome[T] {
	o := outcome[T]{Done: true, Value: value, BadInput: inputerr.Is(err)}
	if err != nil {
		o.Error = err.Error()
	}
	return o
}

// Together runs work on the host of every process, and returns their results in
// order. T travels as JSON. If one fails, all get its error at once, and the
// world stays usable. The work may take any time, but must end with its context.
func Together[T any](ctx context.Context, w *World, work func(context.Context) (T, error)) ([]T, error) {
	if err := w.stopped(); err != nil {
		return nil, err
	}
	if w.exchange == nil {
		value, err := work(ctx)
		if err != nil {
			return nil, err
		}
		return []T{value}, nil
	}

	working, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	var result outcome[T]
	go func() {
		defer close(ended)
		result = outcomeOf(work(working))
	}()
	defer func() {
		cancel()
		select {
		case <-ended:
		case <-time.After(gracePeriod): // it is stuck in a call
		}
	}()

	// Keep exchanging while the work runs, to tell a busy process from a dead one.
	for {
		var own outcome[T]
		select {
		case <-ended:
			own = result
		case <-time.After(min(w.config.Timeout/8, 250*time.Millisecond)):
		}
		all, err := exchangeOutcomes(ctx, w, own)
		if err != nil {
			return nil, err
		}
		var values []T
		for process, theirs := range all {
			if err := theirs.failure(w.nameOf(process), process == 0); err != nil {
				return nil, err
			}
			if theirs.Done {
				values = append(values, theirs.Value)
			}
		}
		if len(values) == len(all) {
			return values, nil
		}
	}
}

// Lead is [Together] for work that only the process with rank 0 does, such as reading a file.
func Lead[T any](ctx context.Context, w *World, work func(context.Context) (T, error)) (value T, err error) {
	values, err := Together(ctx, w, func(ctx context.Context) (none T, _ error) {
		if !w.Leads() {
			return none, nil
		}
		return work(ctx)
	})
	if err != nil {
		return value, err
	}
	return values[0], nil
}

func (o outcome[T]) failure(name string, leads bool) error {
	err := errors.New(o.Error)
	switch {
	case o.Closing:
		return fmt.Errorf("%s has left the job", name)
	case o.Error == "":
		return nil
	case o.BadInput:
		err = inputerr.Mark(err)
	}
	return attribute(err, name, leads)
}

// attribute puts the name of the process whose work has failed before its error, unless that leads or names a rank already.
func attribute(err error, name string, leads bool) error {
	if leads || strings.HasPrefix(err.Error(), "rank ") {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// exchangeOutcomes swaps outcomes. If that fails, the world has ended.
func exchangeOutcomes[T any](ctx context.Context, w *World, own outcome[T]) ([]outcome[T], error) {
	message, err := json.Marshal(own)
	var messages [][]byte
	if err == nil {
		messages, err = w.exchange(ctx, message)
	}
	all := make([]outcome[T], len(messages))
	for process := 0; process < len(all) && err == nil; process++ {
		err = json.Unmarshal(messages[process], &all[process])
	}
	if err != nil {
		w.ended = err
		w.heartbeat.announce(err)
	}
	return all, err
}

func (w *World) exchangeByMPI(ctx context.Context, message []byte) ([][]byte, error) {
	ctx, end := w.heartbeat.link(ctx)
	defer end(nil)
	timer := time.AfterFunc(w.config.Timeout, func() { end(w.timeout(w.config.Timeout)) })
	defer timer.Stop()
	return w.mpi.Exchange(ctx, mpi.AmongProcesses, message)
}

// closingBarrier waits until every process is closing.
func (w *World) closingBarrier() error {
	if w.exchange == nil {
		return nil
	}
	// Twice: rank 0 must go on answering notes until all have stopped sending them.
	for range 2 {
		all, err := exchangeOutcomes(context.Background(), w, outcome[json.RawMessage]{Closing: true})
		if err != nil {
			return err
		}
		if slices.ContainsFunc(all, func(o outcome[json.RawMessage]) bool { return !o.Closing }) {
			w.ended = errors.New("closed while other processes were at work")
			return w.ended
		}
		if !w.Leads() {
			w.heartbeat.stop()
		}
	}
	return nil
}

func (w *World) nameOf(process int) string { return fmt.Sprintf("rank %d", process*w.config.Ranks) }
