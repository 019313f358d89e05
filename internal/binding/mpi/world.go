//go:build cgo && linux

package mpi

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/binding/dl"
	"github.com/matmul/matmul/internal/binding/poll"
	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/host/mem"
)

var started atomic.Bool

type world struct {
	*library
	notes
	rank, size int
	// end has the thread that started MPI finalize it, as the standard demands. It is nil in a world that was split off.
	end chan chan error
}

func start(ctx context.Context, spec dl.Spec) (World, error) {
	startSpareThreads()
	l, err := load(spec)
	if err != nil {
		return nil, err
	}
	if started.Swap(true) {
		return nil, errors.New("a process can start MPI only once")
	}
	w, ready := &world{library: l, end: make(chan chan error, 1)}, make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		var err error
		w.rank, w.size, err = l.init()
		ready <- err
		<-w.end <- l.finalize()
	}()
	if err := cmp.Or(poll.Receive(ctx, ready)); err != nil {
		return nil, err
	}
	return w, nil
}

// startSpareThreads leaves Go with idle threads, so that it starts none while MPI loads and starts. UCX then rewrites
// libc's mmap, and a thread that is inside it to start another crashes.
func startSpareThreads() {
	const spares = 4
	var running, ended sync.WaitGroup
	running.Add(spares)
	for range spares {
		ended.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			running.Done()
			running.Wait()
		})
	}
	ended.Wait()
	runtime.ReadMemStats(new(runtime.MemStats)) // stops the world, and so waits for any thread that is still starting
}

func (w *world) Rank() int { return w.rank }

func (w *world) Size() int { return w.size }

var versionPattern = regexp.MustCompile(`^(.*?)(?: Version\s*:\s*| v| )(\d+\.\d[\w.]*)`)

func (w *world) Describe() gpu.Library {
	if match := versionPattern.FindStringSubmatch(w.version()); match != nil {
		return gpu.Library{Name: match[1], Version: match[2]}
	}
	return gpu.Library{Name: "MPI", Version: "unknown"}
}

func (w *world) Close(ctx context.Context) error {
	if w.end == nil {
		return w.free(ctx)
	}
	result := make(chan error, 1)
	w.end <- result
	return cmp.Or(poll.Receive(ctx, result))
}

// Transfer spins, since MPI moves data only while it is being called.
func (w *world) Transfer(ctx context.Context, messages ...Message) error {
	const triesPerContextCheck = 1000
	requests := make([]request, len(messages))
	var pins []*mem.Pin
	for at, m := range messages {
		pins = append(pins, mem.NewPin(address(m.Data)))
		m.Tag++
		if m.Tag <= noteTag {
			return errors.New("a tag is negative")
		}
		if err := w.begin(m, &requests[at]); err != nil {
			return err
		}
	}
	for at := 0; at < len(requests); {
		switch done, err := w.test(&requests[at], triesPerContextCheck); {
		case err != nil:
			return err
		case done:
			pins[at].Release()
			at++
		case ctx.Err() != nil:
			return context.Cause(ctx)
		}
	}
	return nil
}

func (w *world) Exchange(ctx context.Context, topic Topic, message []byte) ([][]byte, error) {
	sizes := make([]int, w.size)
	for rank := range sizes {
		sizes[rank] = 5
	}
	lengths, err := w.gatherPatiently(ctx, binary.LittleEndian.AppendUint32([]byte{byte(topic)}, uint32(len(message))), sizes)
	if err != nil {
		return nil, err
	}
	for rank, length := range lengths {
		if Topic(length[0]) != topic {
			return nil, fmt.Errorf("processes %d and %d are out of step: one has left the job, or makes other calls", w.rank, rank)
		}
		sizes[rank] = int(binary.LittleEndian.Uint32(length[1:]))
	}
	return w.gatherPatiently(ctx, message, sizes)
}

func (w *world) gatherPatiently(ctx context.Context, own []byte, sizes []int) ([][]byte, error) {
	total := 0
	for _, size := range sizes {
		total += size
	}
	if total > MaxMessage {
		return nil, errors.New("the messages are too long to exchange")
	}
	all, parts := make([]byte, total), layoutOf(sizes)
	if total > 0 {
		pin := mem.NewPin(address(all), address(own), unsafe.Pointer(&parts[0]))
		var r request
		if err := w.beginAllgatherv(all, own, parts, &r); err != nil {
			return nil, err
		}
		if err := poll.Until(ctx, func() (bool, error) { return w.test(&r, 64) }); err != nil {
			return nil, err
		}
		pin.Release()
	}
	messages := make([][]byte, len(sizes))
	for rank, size := range sizes {
		messages[rank], all = all[:size:size], all[size:]
	}
	return messages, nil
}

// Reduces is false for the types that MPI lacks, such as the 16-bit floats, and for
// the maximum and minimum of unsigned numbers, which MPICH 4.0 compares as if they were signed.
func (w *world) Reduces(t gpu.Scalar, op gpu.Op) bool {
	unsigned := dtype.OfScalar(t).Kind == dtype.Unsigned
	return typeNames[t] != "" && (!unsigned || op == gpu.Sum || op == gpu.Product)
}
