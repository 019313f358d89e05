// Package parallel spreads loops over the processor's cores.
package parallel

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/matmul/matmul/internal/host/filemap"
	"github.com/matmul/matmul/internal/intmath"
)

// Workers returns how many goroutines [For] uses for count indices in pieces of grain.
func Workers(count, grain int) int {
	grain = max(grain, 1)
	return min(runtime.GOMAXPROCS(0), intmath.CeilDiv(count, grain))
}

// For covers [0, count) with ranges of at most grain indices. Each goroutine
// calls newWorker once, so that it can own scratch space, and passes its
// ranges to the function that it gets. For stops early when ctx ends, and then
// returns the cause, or when a worker reads from a mapped file that has been cut
// short, and then returns the error of [filemap.Guard].
func For(ctx context.Context, count, grain int, newWorker func() func(from, to int)) error {
	grain = max(grain, 1)
	var next atomic.Int64
	var fault atomic.Pointer[error]
	var workers sync.WaitGroup
	for range Workers(count, grain) {
		workers.Go(func() {
			err := filemap.Guard(func() {
				work := newWorker()
				for ctx.Err() == nil && fault.Load() == nil {
					from := int(next.Add(int64(grain))) - grain
					if from >= count {
						return
					}
					work(from, min(from+grain, count))
				}
			})
			if err != nil {
				fault.Store(&err)
			}
		})
	}
	workers.Wait()
	if err := fault.Load(); err != nil {
		return *err
	}
	return context.Cause(ctx)
}
