// Package launch runs one program on many ranks. Each rank has a device, streams
// and a communicator, and the first failure stops them all.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/gpu"
)

// driverStartup is the least time that a driver gets to start, whatever the timeout.
const driverStartup = 30 * time.Second

// World is a set of ranks. One goroutine at a time may use it.
type World struct {
	config  Config
	backend *gpu.Backend
	noGPU   []error
	ranks   []*Rank
	// ended is why the world runs no more programs.
	ended error
	// abandoned is set once a rank or device has failed to stop. Nothing is
	// freed after that, since it may still be in use.
	abandoned bool
}

// Open starts the ranks that config asks for.
func Open(ctx context.Context, config Config) (*World, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	w := &World{config: config}
	opened := make(chan error, 1)
	go func() {
		var err error
		w.backend, w.noGPU, err = openBackend(config.Backend)
		opened <- err
	}()
	limit := max(config.Timeout, driverStartup)
	select {
	case err = <-opened:
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-time.After(limit):
		err = fmt.Errorf("the GPU driver did not start within %v; see the kernel log, or raise -timeout", limit)
	}
	if err != nil {
		return nil, err
	}
	return w.start(ctx)
}

// OpenOn is [Open] on a given back end; config.Backend is not used.
func OpenOn(ctx context.Context, backend *gpu.Backend, config Config) (*World, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	return (&World{config: config, backend: backend}).start(ctx)
}

func (w *World) start(ctx context.Context) (_ *World, err error) {
	if w.config, err = w.config.fitTo(w.backend); err != nil {
		return nil, err
	}
	for number := range w.config.Ranks {
		w.ranks = append(w.ranks, w.newRank(number))
	}
	group := collective.NewGroup(len(w.ranks))
	join := map[string]func(context.Context, int, *gpu.Device) (*collective.Comm, error){
		"nccl": group.JoinNCCL, "local": group.JoinLocal,
	}[w.config.Comm]

	w.ended = w.supervise(ctx, max(w.config.Timeout, driverStartup), func(_ context.Context, r *Rank) error {
		return r.open(w.backend)
	})
	if w.ended == nil {
		w.ended = w.supervise(ctx, w.config.Timeout, func(ctx context.Context, r *Rank) error {
			comm, err := join(ctx, r.number, r.Device())
			r.comm.Store(comm)
			return err
		})
	}
	if failure := w.ended; failure != nil {
		return nil, cmp.Or(failure, w.Close())
	}
	return w, nil
}

// Backend returns the back end that the ranks run on.
func (w *World) Backend() *gpu.Backend { return w.backend }

// NoGPU returns why each vendor has no GPU to offer, if "auto" took the CPU.
func (w *World) NoGPU() []error { return w.noGPU }

// Comm returns "nccl" or "local".
func (w *World) Comm() string { return w.config.Comm }

// Ranks returns the ranks in order.
func (w *World) Ranks() []*Rank { return w.ranks }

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
// ends or nothing advances for the timeout; the world can then only be closed.
func (w *World) Run(ctx context.Context, program func(context.Context, *Rank) error) error {
	if w.ended != nil {
		return fmt.Errorf("the ranks have stopped: %w", w.ended)
	}
	w.ended = w.supervise(ctx, w.config.Timeout, func(ctx context.Context, r *Rank) error {
		if err := program(ctx, r); err != nil {
			return err
		}
		return r.Sync(ctx)
	})
	w.ended = cmp.Or(w.ended, w.cleanUp(func(_ context.Context, r *Rank) error { return r.release() }))
	return w.ended
}

// Close stops the ranks and frees their devices.
func (w *World) Close() error {
	w.ended = cmp.Or(w.ended, errors.New("the world is closed"))
	err := w.cleanUp(func(ctx context.Context, r *Rank) error {
		if comm := r.Comm(); comm != nil {
			return comm.Close(ctx)
		}
		return nil
	})
	return cmp.Or(err, w.cleanUp(func(_ context.Context, r *Rank) error { return r.close() }))
}

// cleanUp runs a step that frees resources, and that a cancelled context must not skip.
func (w *World) cleanUp(step func(context.Context, *Rank) error) error {
	if w.abandoned {
		return nil
	}
	return w.supervise(context.Background(), w.config.Timeout, step)
}
