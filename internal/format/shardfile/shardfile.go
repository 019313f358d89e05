// Package shardfile reads and writes matrix files of which each process has only some blocks.
//
// A process uses the file itself where it can, and otherwise goes through rank 0's process, a chunk at a time.
// Every process makes the same calls in the same order. Each that takes a context needs a time of its own in which
// remote calls travel and that ends for all together, as launch.Serve gives.
package shardfile

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/matmul/matmul/internal/host/parallel"
	"github.com/matmul/matmul/internal/launch/rpc"
)

// leader is the process with rank 0.
const leader = 0

// Process is one of those that share a file.
type Process struct {
	*rpc.Peers
	// Host names its machine, for messages.
	Host string
}

func (p Process) leads() bool { return p.Index() == leader }

// chunkElements is the most elements that are moved at a time. Tests lower it.
var chunkElements = 256 << 10

// pace returns the elements in a chunk, and how many chunks a process moves at once.
// Those that go through the leader shrink as the processes grow in number, since it may have all of them at one time.
func (p Process) pace(direct bool) (elements, workers int) {
	if direct {
		return chunkElements, min(runtime.GOMAXPROCS(0), 8)
	}
	return max(chunkElements/max(p.Count()/2, 2), chunkElements/64, 1), 2
}

// askAll calls a method in every process, and returns the replies in order.
func askAll[Request, Reply any](ctx context.Context, p Process, m *rpc.Method[Request, Reply], request Request) ([]Reply, error) {
	replies := make([]Reply, p.Count())
	return replies, parallel.Each(ctx, p.Count(), func(ctx context.Context, process int) (err error) {
		replies[process], err = m.Call(ctx, process, request)
		return err
	})
}

// each does the work for the indices below count on several goroutines, each of which calls newWorker once, so that it can own buffers.
// It returns the error of the lowest index that fails, so that a bad file always gets the same message.
func each(ctx context.Context, count, workers int, newWorker func() func(index int) error) error {
	var next atomic.Int64
	var all sync.WaitGroup
	errs := make([]error, count)
	for range min(workers, count) {
		all.Go(func() {
			work := newWorker()
			for index := int(next.Add(1)) - 1; index < count && ctx.Err() == nil; index = int(next.Add(1)) - 1 {
				if errs[index] = work(index); errs[index] != nil {
					next.Store(int64(count))
				}
			}
		})
	}
	all.Wait()
	return cmp.Or(context.Cause(ctx), cmp.Or(errs...))
}
