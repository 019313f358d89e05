package collective

import (
	"context"
	"sync"
)

// meeting is a reusable barrier at which goroutines swap values.
type meeting[T any] struct {
	mutex sync.Mutex
	round *round[T]
}

type round[T any] struct {
	values   []T
	arrived  int
	complete chan struct{}
}

func newMeeting[T any](size int) *meeting[T] { return &meeting[T]{round: newRound[T](size)} }

func newRound[T any](size int) *round[T] {
	return &round[T]{values: make([]T, size), complete: make(chan struct{})}
}

// meet waits for all ranks, and returns their values in a slice that they share.
func (m *meeting[T]) meet(ctx context.Context, rank int, value T) ([]T, error) {
	m.mutex.Lock()
	r := m.round
	r.values[rank] = value
	if r.arrived++; r.arrived == len(r.values) {
		m.round = newRound[T](len(r.values))
		close(r.complete)
	}
	m.mutex.Unlock()

	select {
	case <-r.complete:
		return r.values, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
