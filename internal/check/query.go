package check

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/floats"

	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/launch/rpc"
)

// maxCalls bounds the calls that one question has under way, and so the memory of their replies.
const maxCalls = 8

// each calls work for every index below count, maxCalls at a time. The first error ends the others' context.
func each(ctx context.Context, count int, work func(ctx context.Context, index int) error) error {
	if count == 1 {
		return work(ctx, 0)
	}
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(maxCalls)
	for index := range count {
		calls.Go(func() error { return work(ctx, index) })
	}
	return calls.Wait()
}

// gather calls a method in some processes, and passes take their replies, one at a time and in any order.
func gather[Request, Reply any](ctx context.Context, method *rpc.Method[Request, Reply], processes []int, request Request, take func(Reply)) error {
	var mutex sync.Mutex
	return each(ctx, len(processes), func(ctx context.Context, at int) error {
		reply, err := method.Call(ctx, processes[at], request)
		if err == nil {
			mutex.Lock()
			defer mutex.Unlock()
			take(reply)
		}
		return err
	})
}

// lazy returns the value for a key. The first call finds it, and the others wait for that one.
// So processes need no barriers between the stages of a check: a question waits until it can be answered.
type lazy[V any] func(ctx context.Context, key int) (V, error)

func memoize[V any](find lazy[V]) lazy[V] {
	var mutex sync.Mutex
	known := map[int]func() (V, error){}
	return func(ctx context.Context, key int) (V, error) {
		mutex.Lock()
		if known[key] == nil {
			known[key] = sync.OnceValues(func() (V, error) { return find(ctx, key) })
		}
		get := known[key]
		mutex.Unlock()
		return get()
	}
}

// fromHome is for values that many processes need. Only a key's home finds its value, and the others ask there.
func fromHome[V any](c *Checker, name string, home func(key int) int, find lazy[V]) lazy[V] {
	var method *rpc.Method[int, V]
	get := memoize(func(ctx context.Context, key int) (V, error) {
		if home(key) == c.Peers.Index() {
			return find(ctx, key)
		}
		return method.Call(ctx, home(key), key)
	})
	method = rpc.Register(c.Peers, name, get)
	return get
}

// query is a question whose answer is a vector, to which every holder of pieces adds its part.
type query[Request any] struct {
	c *Checker
	// answer puts this process's part into a vector of zeros.
	answer func(ctx context.Context, request Request, dst []float64) error
	// merge adds another process's part.
	merge  func(request Request, dst []float64, part sparse)
	method *rpc.Method[sized[Request], sparse]
}

// sized is a request, and the length of its answer.
type sized[Request any] struct {
	Request Request
	Length  int
}

func newQuery[Request any](c *Checker, name string, answer func(context.Context, Request, []float64) error) *query[Request] {
	q := &query[Request]{c: c, answer: answer, merge: func(_ Request, dst []float64, part sparse) { part.addTo(dst) }}
	// However many ask, one vector is enough. No answer asks the same query, so waiting for it can't deadlock.
	var mutex sync.Mutex
	q.method = rpc.Register(c.Peers, name, func(ctx context.Context, s sized[Request]) (sparse, error) {
		mutex.Lock()
		defer mutex.Unlock()
		vector := c.scratch.get(s.Length)
		defer c.scratch.put(vector)
		clear(vector)
		err := answer(ctx, s.Request, vector)
		part := newSparse(vector)
		mem.CollectAfter(len(part.Values))
		return part, cmp.Or(err, c.unchanged())
	})
	return q
}

// ask sets dst to the answer of some processes together.
func (q *query[Request]) ask(ctx context.Context, processes []int, request Request, dst []float64) error {
	clear(dst)
	// Each asks those after it first, so that they don't all wait for the same one.
	at, isHolder := slices.BinarySearch(processes, q.c.Peers.Index())
	after := processes[at:]
	if isHolder {
		if err := q.answer(ctx, request, dst); err != nil || len(processes) == 1 {
			return err
		}
		after = after[1:]
	}
	return gather(ctx, q.method, slices.Concat(after, processes[:at]), sized[Request]{request, len(dst)}, func(part sparse) {
		q.merge(request, dst, part)
		mem.CollectAfter(len(part.Values))
	})
}

// sparse is a vector as it travels, without its long runs of zeros.
type sparse struct {
	Runs   []grid.Span
	Values []byte
}

func newSparse(vector []float64) (s sparse) {
	const minGap = 4
	count := 0
	for at, v := range vector {
		switch last := len(s.Runs) - 1; {
		case v == 0:
		case last >= 0 && at-s.Runs[last].To < minGap:
			count += at + 1 - s.Runs[last].To
			s.Runs[last].To = at + 1
		default:
			s.Runs, count = append(s.Runs, only(at)), count+1
		}
	}
	s.Values = make([]byte, 8*count)
	values := mem.View[float64](s.Values)
	for _, run := range s.Runs {
		values = values[copy(values, vector[run.From:run.To]):]
	}
	return s
}

func (s sparse) addTo(dst []float64) {
	values := mem.View[float64](s.Values)
	for _, run := range s.Runs {
		floats.Add(dst[run.From:run.To], values[:run.Len()])
		values = values[run.Len():]
	}
}
