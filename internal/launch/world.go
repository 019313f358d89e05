// Package launch runs one program on many ranks. Each rank has a device, streams
// and a communicator, and the first failure stops them all.
//
// Under mpirun, srun or torchrun the ranks of all processes form one world, on
// which every process makes the same calls in the same order.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/binding/mpi"
	"github.com/matmul/matmul/internal/launch/env"
	"github.com/matmul/matmul/internal/launch/rpc"
)

// World is a set of ranks. One goroutine at a time may use it.
type World struct {
	config  Config
	process env.Process
	backend *gpu.Backend
	noGPU   []error
	ranks   []*Rank
	places  []Place
	// isolation is what [isolationAdvice] found.
	isolation string

	// mpi and heartbeat are nil without MPI, and then noMPI says why.
	mpi       mpi.World
	heartbeat *heartbeat
	noMPI     error
	// exchange swaps messages among the processes, once there is a way to.
	exchange func(ctx context.Context, message []byte) ([][]byte, error)
	inbox    inbox
	peers    *rpc.Peers

	// ended is why the world runs no more programs.
	ended error
	// failed is set by Close if something had ended the world before.
	failed bool
	// abandoned is set once a rank or device has failed to stop. Nothing is freed after that, since it may still be in use.
	abandoned bool
}

// Backend returns the back end that the ranks run on.
func (w *World) Backend() *gpu.Backend { return w.backend }

// NoGPU returns why each vendor has no GPU to offer, if "auto" took the CPU.
func (w *World) NoGPU() []error { return w.noGPU }

// Comm returns "nccl", "mpi" or "local".
func (w *World) Comm() string { return w.config.Comm }

// Launcher returns the name of what started the processes, or "".
func (w *World) Launcher() string { return w.process.Launcher }

// HasMPI reports whether the processes have joined by MPI, and so tell each other of failures.
func (w *World) HasMPI() bool { return w.mpi != nil }

// Timeout returns the longest time without progress.
func (w *World) Timeout() time.Duration { return w.config.Timeout }

// Leads reports whether this process has rank 0.
func (w *World) Leads() bool { return w.process.Index == 0 }

// Ranks returns this process's ranks in order.
func (w *World) Ranks() []*Rank { return w.ranks }

// Places returns where each rank of every process is.
func (w *World) Places() []Place { return w.places }

// Fault returns the fault that was asked for, or "", and its rank.
func (w *World) Fault() (Fault, int) { return w.config.Fault, w.config.FaultRank }

// Libraries returns what computes and what moves the data.
func (w *World) Libraries() []gpu.Library {
	libraries := w.backend.Libraries()
	if library, used := w.ranks[0].Comm().Library(); used {
		libraries = append(libraries, library)
	}
	return libraries
}

// Run calls program on every rank at once, waits for their streams, and frees
// what they got from their [Rank]. It ends in bounded time when a rank fails, ctx
// ends or nothing advances for the timeout; the world can then only be closed, unless it was the work of [Rank.Serve] that failed.
func (w *World) Run(ctx context.Context, program func(context.Context, *Rank) error) error {
	return w.run(ctx, w.config.Timeout, program)
}

// RunConnecting is [World.Run] for a program in which NCCL connects many ranks in one call. It gets as long as joining does.
func (w *World) RunConnecting(ctx context.Context, program func(context.Context, *Rank) error) error {
	return w.run(ctx, w.config.joinTimeout, program)
}

func (w *World) run(ctx context.Context, timeout time.Duration, program func(context.Context, *Rank) error) error {
	if err := w.stopped(); err != nil {
		return err
	}
	err := w.runOnRanks(ctx, timeout, program)
	w.ended = cmp.Or(w.ended, w.cleanUp(func(_ context.Context, r *Rank) error { return r.release() }))
	return cmp.Or(w.ended, err)
}

// runOnRanks is [World.Run] without freeing anything.
func (w *World) runOnRanks(ctx context.Context, timeout time.Duration, program func(context.Context, *Rank) error) error {
	if err := w.stopped(); err != nil {
		return err
	}
	var shared error
	w.ended = w.supervise(ctx, timeout, func(ctx context.Context, r *Rank) error {
		err := cmp.Or(program(ctx, r), r.Err())
		if _, isShared := errors.AsType[workError](err); err != nil && !isShared {
			return err
		}
		if r == w.ranks[0] {
			shared = err
		}
		return r.Sync(ctx)
	})
	if w.ended != nil {
		return w.ended
	}
	return shared
}

func (w *World) stopped() error {
	if w.ended != nil {
		return fmt.Errorf("the ranks have stopped: %w", w.ended)
	}
	return nil
}

// Failed reports whether a failure or an interrupt has ended the world. Its processes may then not know the same.
func (w *World) Failed() bool { return w.failed || w.ended != nil && !errors.Is(w.ended, errClosed) }

var errClosed = errors.New("the world is closed")

// Close stops the ranks and frees their devices. Unless something has failed it
// waits for the other processes, so none exits before all have printed what they had to.
func (w *World) Close() error {
	if errors.Is(w.ended, errClosed) {
		return nil
	}
	var err error
	if w.ended == nil {
		err = w.closingBarrier()
	}
	healthy := w.ended == nil
	w.failed = !healthy
	if w.failed {
		lastFailed.Store(w)
	}
	w.ended = errClosed
	w.heartbeat.leave()
	w.heartbeat.stop()
	w.heartbeat = nil

	err = cmp.Or(err, w.cleanUp(func(ctx context.Context, r *Rank) error {
		comm := r.Comm()
		if comm == nil {
			return nil
		}
		if !healthy {
			_ = comm.Abort() // a clean close would wait for ranks that may be gone
		}
		return comm.Close(ctx)
	}))
	err = cmp.Or(err, w.cleanUp(func(_ context.Context, r *Rank) error { return r.close() }))
	if w.mpi != nil && healthy && err == nil {
		return w.finalizeMPI()
	}
	return err
}

// lastFailed is the last world that was closed after a failure. [Open] closes one that fails to start, and doesn't return it.
var lastFailed atomic.Pointer[World]

// EndJob is for a program that is about to exit, and may have closed a failed world. MPICH's launcher would kill the other
// processes and report their signal in place of status. So under it EndJob calls MPI_Abort, and doesn't return.
func EndJob(status int) {
	if w := lastFailed.Load(); w != nil && w.mpi != nil && w.process.Launcher == "MPICH" && w.process.Count > 1 {
		// The launcher drops output that it has not passed on by the time of the abort.
		time.AfterFunc(gracePeriod/8, func() { w.mpi.Abort(status) })
		time.Sleep(gracePeriod)
	}
}

// cleanUp runs a step that frees resources, and that no earlier failure may skip.
func (w *World) cleanUp(step func(context.Context, *Rank) error) error {
	if w.abandoned {
		return nil
	}
	return w.superviseLocal(context.Background(), w.config.Timeout, step, func(error) {})
}

// withTimeout returns a context that ends after the timeout, for a wait that shows no progress.
func (w *World) withTimeout(ctx context.Context, what string) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, w.config.Timeout, fmt.Errorf("timeout: %s took over %v", what, w.config.Timeout))
}
