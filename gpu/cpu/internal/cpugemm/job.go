package cpugemm

import (
	"sync"
	"sync/atomic"
)

// job is what the goroutines of one product share.
type job[T float] struct {
	product Product
	kernel  microKernel[T]
	a, b    operand[T]
	narrowC *codec[T] // nil if C holds T, so that the sums can go straight into it
	grid    grid
	depths  cut // of K
	proceed func() bool
	taken   atomic.Int64 // tiles that goroutines have taken
	stopped atomic.Bool
}

// run multiplies in T. The operands pass through decode, unless that is nil.
func run[T float](kernel microKernel[T], p Product, decode func([]T, []byte), narrowC *codec[T], threads int, proceed func() bool) {
	a := newOperand(p.A, p.Type.Size(), p.LDA, p.TransA, decode)
	b := newOperand(p.B, p.Type.Size(), p.LDB, p.TransB, decode)
	runOn(kernel, p, a, b, narrowC, threads, proceed)
}

// runOn multiplies a and b, which stand for p's operands.
func runOn[T float](kernel microKernel[T], p Product, a, b operand[T], narrowC *codec[T], threads int, proceed func() bool) {
	workers := kernel.workers(p.M, p.N, p.K, threads)
	if p.Alpha == 0 {
		p.K = 0 // one pass of no depth scales C and reads nothing else
	}
	j := &job[T]{
		product: p, kernel: kernel, a: a, b: b, narrowC: narrowC, proceed: proceed,
		grid:   kernel.cheapestGrid(p.M, p.N, workers),
		depths: cutAtMost(p.K, min(line, kernel.depth), kernel.depth),
	}
	var others sync.WaitGroup
	for range min(workers, j.grid.tiles()) - 1 {
		others.Go(j.work)
	}
	j.work()
	others.Wait()
}

// work computes tiles until none is left or the job is stopped.
func (j *job[T]) work() {
	p := &j.product
	memory, release := borrow[T](p.Type, j.kernel.layout(p.Type, j.grid.rows.longest(), j.grid.cols.longest(), p.K))
	defer release()
	w := worker[T]{j, memory}
	for !j.stopped.Load() {
		i := int(j.taken.Add(1)) - 1
		if i >= j.grid.tiles() {
			return
		}
		w.computeTile(j.grid.tile(i))
	}
}

// keepGoing asks the caller whether to go on. One no stops all the goroutines.
func (j *job[T]) keepGoing() bool {
	if !j.stopped.Load() && !j.proceed() {
		j.stopped.Store(true)
	}
	return !j.stopped.Load()
}
