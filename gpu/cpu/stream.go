package cpu

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/matmul/matmul/gpu/cpu/internal/cpugemm"
	"github.com/matmul/matmul/gpu/internal/driver"
	"github.com/matmul/matmul/internal/device/kernel"
)

var errNoCPUKernel = errors.New("the kernel has no version for the CPU")

type stream struct {
	device   *device
	last     *task
	canceled atomic.Bool
}

func (s *stream) Upload(dst unsafe.Pointer, src []byte) error {
	return s.copy(bytesAt(dst, len(src)), src)
}

func (s *stream) Download(dst []byte, src unsafe.Pointer) error {
	return s.copy(dst, bytesAt(src, len(dst)))
}

func (s *stream) Copy(dst, src driver.Region, size int) error {
	return s.copy(bytesAt(dst.Address, size), bytesAt(src.Address, size))
}

func (s *stream) copy(dst, src []byte) error {
	return s.inPieces(len(dst), func(from, to int) { copy(dst[from:to], src[from:to]) })
}

func (s *stream) CopyRows(c driver.RowCopy) error {
	s.queue(nil, func() {
		for row := 0; row < c.Count && s.proceed(); row++ {
			copy(bytesAt(unsafe.Add(c.Dst, row*c.DstPitch), c.Width), bytesAt(unsafe.Add(c.Src, row*c.SrcPitch), c.Width))
		}
	})
	return nil
}

func (s *stream) Launch(l kernel.Launch) error {
	if l.OnHost == nil {
		return errNoCPUKernel
	}
	return s.Replay(graph{l})
}

func (s *stream) Fill(dst unsafe.Pointer, value byte, size int) error {
	return s.inPieces(size, func(from, to int) { fill(bytesAt(dst, size)[from:to], value) })
}

// inPieces queues work on size items, in pieces short enough to cancel between.
func (s *stream) inPieces(size int, work func(from, to int)) error {
	const piece = 16 << 20
	s.queue(nil, func() {
		for from := 0; from < size && s.proceed(); from += piece {
			work(from, min(from+piece, size))
		}
	})
	return nil
}

func (s *stream) Gemm(batch driver.Gemm) error {
	s.queue(nil, func() {
		for i := 0; i < batch.Batch && s.proceed(); i++ {
			g := batch.Member(i)
			cpugemm.Multiply(cpugemm.Product{
				Type: g.Type, Result: g.Result, TF32: g.TF32, M: g.M, N: g.N, K: g.K, Alpha: g.Alpha, Beta: g.Beta,
				A: bytesAt(g.A.Address, g.A.Size), LDA: g.A.Stride, TransA: g.A.Transposed,
				B: bytesAt(g.B.Address, g.B.Size), LDB: g.B.Stride, TransB: g.B.Transposed,
				C: bytesAt(g.C.Address, g.C.Size), LDC: g.C.Stride,
			}, s.device.threads(), s.proceed)
		}
	})
	return nil
}

func (s *stream) Record(e driver.Event) error {
	e.(*event).mark.Store(s.queue(nil, func() {}))
	return nil
}

func (s *stream) Wait(e driver.Event) error {
	if mark := e.(*event).mark.Load(); mark != nil && !mark.finished() {
		s.queue(mark, func() {})
	}
	return nil
}

func (s *stream) Idle() (bool, error) {
	if s.last == nil {
		return true, nil
	}
	s.device.backend.scheduler.demand(s.last)
	return s.last.finished(), nil
}

func (s *stream) Await(ctx context.Context) { await(ctx, s.device.backend.scheduler, s.last) }

func (s *stream) Cancel() { s.canceled.Store(true) }

func (s *stream) Handle() unsafe.Pointer { return nil }

func (s *stream) Close() error {
	s.Cancel()
	return nil
}

// queue adds work that follows the stream's earlier work, and also awaited if that is not nil.
func (s *stream) queue(awaited *task, work func()) *task {
	s.last = newTask(work, s.last, awaited)
	s.device.backend.scheduler.submit(s.last)
	return s.last
}

// proceed notes that work is advancing, and reports whether it is still wanted.
func (s *stream) proceed() bool {
	s.device.progress.Add(1)
	return !s.canceled.Load()
}

type event struct {
	scheduler scheduler
	mark      atomic.Pointer[task]
}

func (e *event) Reached() (bool, error) {
	mark := e.mark.Load()
	if mark == nil {
		return true, nil
	}
	e.scheduler.demand(mark)
	return mark.finished(), nil
}

func (e *event) Await(ctx context.Context) { await(ctx, e.scheduler, e.mark.Load()) }

func (e *event) Since(start driver.Event) (time.Duration, error) {
	from, to := start.(*event).mark.Load(), e.mark.Load()
	if from == nil || to == nil || !from.finished() || !to.finished() {
		return 0, errors.New("the event has not been reached")
	}
	return to.ended.Sub(from.ended), nil
}

func (e *event) Close() error { return nil }

func bytesAt(address unsafe.Pointer, size int) []byte { return unsafe.Slice((*byte)(address), size) }

// fill sets every byte by copying from a part that stays in the cache.
func fill(data []byte, value byte) {
	data[0] = value
	for done := 1; done < len(data); {
		done += copy(data[done:], data[:min(done, 16<<10)])
	}
}
