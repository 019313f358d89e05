package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/binding/mpi"
	"github.com/matmul/matmul/internal/binding/nccl"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/grid"
)

// Rank is what one copy of a program works with.
type Rank struct {
	world         *World
	number, index int
	part          kernel.Partition
	host          string
	injected      Fault
	// hasRemotePeers says that the job has other processes.
	hasRemotePeers bool
	// The watchdog reads these while the rank runs.
	device           atomic.Pointer[gpu.Device]
	comm             atomic.Pointer[collective.Comm]
	running, joining atomic.Bool

	groups map[grid.Grid][3]*collective.Comm

	compute, transfer *gpu.Stream
	others            []*gpu.Stream
	carrier           carrier
	// carried becomes owned when a run ends.
	owned, carried []io.Closer
	// err is the first failure to get a resource.
	err error
}

// newRank assigns the host's ranks to the visible devices round-robin, as PyTorch does.
func (w *World) newRank(local int) *Rank {
	each := w.config.Ranks
	r := &Rank{world: w, number: w.process.Index*each + local, index: (w.process.LocalIndex*each + local) % w.backend.Count(), part: w.partitionOf(local)}
	if first := w.firstGPU(); first != nil {
		r.index = *first + local
	}
	r.host, r.hasRemotePeers = w.shownHost(hostname()), w.process.Count > 1
	r.groups = map[grid.Grid][3]*collective.Comm{}
	if r.number == w.config.FaultRank {
		r.injected = w.config.Fault
	}
	return r
}

// firstGPU is the configuration's, which means nothing on the CPU.
func (w *World) firstGPU() *int {
	if w.backend.Name() == "cpu" {
		return nil
	}
	return w.config.FirstGPU
}

// open gives the transfer stream high priority, unless ranks share the device.
// There one rank's copies would delay another's products, which costs a step 1.5%.
func (r *Rank) open(backend *gpu.Backend, shared bool) error {
	device, err := backend.OpenPartition(r.index, r.part)
	if err != nil {
		return err
	}
	r.device.Store(device)
	if r.compute, err = device.NewStream(); err != nil {
		return err
	}
	if shared {
		r.transfer, err = device.NewStream()
	} else {
		r.transfer, err = device.NewUrgentStream()
	}
	return err
}

// Number returns the rank's number in the whole job, from 0.
func (r *Rank) Number() int { return r.number }

// Fault returns the fault to inject into this rank, or "".
func (r *Rank) Fault() Fault { return r.injected }

// Device returns the rank's device.
func (r *Rank) Device() *gpu.Device { return r.device.Load() }

// Comm returns the rank's communicator.
func (r *Rank) Comm() *collective.Comm { return r.comm.Load() }

// Compute returns the stream for arithmetic.
func (r *Rank) Compute() *gpu.Stream { return r.compute }

// Transfer returns the stream for copies and collectives.
func (r *Rank) Transfer() *gpu.Stream { return r.transfer }

// blame returns err with the rank's name in front, as in "rank 3 (GPU-8e00…)".
func (r *Rank) blame(err error) error {
	uuid := ""
	if device := r.Device(); device != nil {
		uuid = device.Info().UUID
	}
	name := nameRank(r.number, r.host, uuid)
	// The rank that notices a dead process or a broken link is usually a healthy one.
	if r.hasRemotePeers && (mpi.IsNetworkError(err) || nccl.IsNetworkError(err)) {
		return &Failure{Err: fmt.Errorf("%s can't communicate, and can't tell which rank or link is at fault: %w", name, err)}
	}
	return &Failure{Ranks: []int{r.number}, Err: fmt.Errorf("%s: %w", name, err)}
}

// Own returns a resource that lasts until [World.Run] returns. A rank can't free one sooner, since after a failure
// others may still be copying to it. As with a stream, the first error sticks: later calls get nothing, and
// [Rank.Err] returns it.
func Own[T io.Closer](r *Rank, get func() (T, error)) (resource T) {
	if r.err != nil {
		return resource
	}
	if resource, r.err = get(); r.err == nil {
		r.Keep(resource)
	}
	return resource
}

// Err returns the first failure of [Own].
func (r *Rank) Err() error { return r.err }

// Ready returns [Rank.Err], or else waits until every rank has got what it needs: allocating while a
// collective is in flight can deadlock.
func (r *Rank) Ready(ctx context.Context) error {
	if r.err != nil {
		return r.err
	}
	_, err := r.Comm().Exchange(ctx, nil)
	return err
}

// Alloc is [Own] for device memory.
func (r *Rank) Alloc(size int) gpu.Buffer {
	return Own(r, func() (gpu.Buffer, error) { return r.Device().Alloc(size) })
}

// Pin is [Own] for pinned host memory.
func (r *Rank) Pin(data []byte) gpu.Pinned {
	return Own(r, func() (gpu.Pinned, error) { return r.Device().Pin(data) })
}

// NewEvent is [Own] for a timed event.
func (r *Rank) NewEvent() *gpu.Event { return Own(r, r.Device().NewTimedEvent) }

// NewCopyStream is [Own] for a stream that is only for copies.
func (r *Rank) NewCopyStream() *gpu.Stream {
	return r.ownStream(func() (*gpu.Stream, error) { return r.Device().NewCopyStream(false) })
}

// NewUrgentStream is [Own] for a stream for messages with high priority.
// A partition of an AMD GPU has no priorities and few hardware queues, so there it is [Rank.Transfer].
func (r *Rank) NewUrgentStream() *gpu.Stream {
	if r.partitioned() && r.Device().Backend().Name() == "rocm" {
		return r.transfer
	}
	return r.ownStream(r.Device().NewUrgentStream)
}

func (r *Rank) ownStream(get func() (*gpu.Stream, error)) *gpu.Stream {
	stream := Own(r, get)
	r.others = append(r.others, stream)
	return stream
}

// Keep has resource closed when [World.Run] returns.
func (r *Rank) Keep(resource io.Closer) { r.owned = append(r.owned, resource) }

// Carry has resource closed when the next [World.Run] returns, or else with the world.
func (r *Rank) Carry(resource io.Closer) { r.carried = append(r.carried, resource) }

// Sync waits for the work on all the rank's streams.
func (r *Rank) Sync(ctx context.Context) error {
	err := r.Comm().Sync(ctx, r.transfer)
	for _, stream := range r.streams() {
		if err == nil {
			err = stream.Sync(ctx)
		}
	}
	return err
}

// stop ends the rank's work after a failure, and reports whether its streams drained.
func (r *Rank) stop(ctx context.Context) bool {
	if comm := r.Comm(); comm != nil {
		_ = comm.Abort() // the failure that led here is the one to report
	}
	return gpu.Drain(ctx, r.streams()...) == nil
}

func (r *Rank) streams() []*gpu.Stream {
	return slices.DeleteFunc(append([]*gpu.Stream{r.compute, r.transfer}, r.others...), func(s *gpu.Stream) bool { return s == nil })
}

// release frees all that the rank owns, and returns the first error.
func (r *Rank) release() (first error) {
	for _, resource := range slices.Backward(r.owned) {
		if err := resource.Close(); first == nil {
			first = err
		}
	}
	r.owned, r.carried, r.others = r.carried, nil, nil
	return first
}

func (r *Rank) close() error {
	err := errors.Join(r.release(), r.carrier.close())
	for _, stream := range r.streams() {
		err = errors.Join(err, stream.Close())
	}
	if device := r.Device(); device != nil {
		err = errors.Join(err, device.Close())
	}
	return err
}
