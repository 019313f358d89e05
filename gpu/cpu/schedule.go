package cpu

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// task is one entry of a stream. Streams and events only add edges between tasks.
type task struct {
	work  func()
	after []*task
	done  chan struct{}
	ended time.Time

	mutex sync.Mutex
	// waiting has the eager tasks that can't begin before this one ends.
	waiting []*task
}

func newTask(work func(), after ...*task) *task {
	after = slices.DeleteFunc(after, func(t *task) bool { return t == nil })
	return &task{work: work, after: after, done: make(chan struct{})}
}

func (t *task) run() {
	t.work()
	t.work, t.after, t.ended = nil, nil, time.Now() // lets go of buffers and history
	close(t.done)
}

func (t *task) finished() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// scheduler decides when tasks run.
type scheduler interface {
	submit(t *task)
	// demand says that something waits for t.
	demand(t *task)
}

// await blocks until t, which may be nil, has ended, or until ctx has.
func await(ctx context.Context, s scheduler, t *task) {
	if t == nil || ctx.Err() != nil {
		return
	}
	s.demand(t)
	select {
	case <-t.done:
	case <-ctx.Done():
	}
}

// eager runs each task as soon as it may. One that waits has no goroutine, since many ranks queue millions.
type eager struct{}

func (eager) submit(t *task) {
	if !t.park() {
		go runFrom(t)
	}
}

// park leaves t with an unfinished task that it follows, and reports whether there is one.
func (t *task) park() bool {
	return slices.ContainsFunc(t.after, func(earlier *task) bool {
		earlier.mutex.Lock()
		defer earlier.mutex.Unlock()
		if earlier.finished() {
			return false
		}
		earlier.waiting = append(earlier.waiting, t)
		return true
	})
}

// runFrom runs t, and then the tasks that only waited for it: one on this goroutine, and the others on their own.
func runFrom(t *task) {
	for t != nil {
		t.run()
		t.mutex.Lock()
		waiting := t.waiting
		t.waiting = nil
		t.mutex.Unlock()
		t = nil
		for _, next := range waiting {
			switch {
			case next.park():
			case t == nil:
				t = next
			default:
				go runFrom(next)
			}
		}
	}
}

func (eager) demand(*task) {}

// lazy runs tasks only on demand: just the ones needed or, if shuffle is set,
// any that may run, at random, until the demanded one has.
type lazy struct {
	mutex   sync.Mutex
	shuffle *rand.Rand
	pending []*task
}

func (l *lazy) submit(t *task) {
	if l.shuffle != nil {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		l.pending = append(l.pending, t)
	}
}

func (l *lazy) demand(t *task) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for l.shuffle != nil && !t.finished() {
		pick, last := l.shuffle.IntN(len(l.pending)), len(l.pending)-1
		picked := l.pending[pick]
		l.pending[pick], l.pending = l.pending[last], l.pending[:last]
		force(picked)
	}
	force(t)
}

// force runs t after all that it follows.
func force(t *task) {
	if t.finished() {
		return
	}
	for _, earlier := range t.after {
		force(earlier)
	}
	t.run()
}
