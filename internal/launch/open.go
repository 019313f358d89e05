package launch

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/binding/nccl"
	"github.com/matmul/matmul/internal/binding/poll"
	"github.com/matmul/matmul/internal/device/backends"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch/env"
	"github.com/matmul/matmul/internal/launch/rpc"
	"github.com/matmul/matmul/internal/units"
)

// Open starts the ranks that config asks for, and joins them to those of the
// launcher's other processes. A process that uses MPI can open only one world.
func Open(ctx context.Context, config Config) (*World, error) { return OpenOn(ctx, nil, config) }

// OpenOn is [Open] on a given back end, unless that is nil.
func OpenOn(ctx context.Context, backend *gpu.Backend, config Config) (*World, error) {
	process, err := env.Detect()
	if err != nil {
		return nil, inputerr.Mark(err)
	}
	return openAs(ctx, process, backend, config)
}

func openAs(ctx context.Context, process env.Process, backend *gpu.Backend, config Config) (*World, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	w := &World{config: config, process: process, backend: backend}
	if w.process.Launcher != "" {
		w.config.Ranks = cmp.Or(config.Ranks, 1)
	}
	if err := w.start(ctx); err != nil {
		return nil, cmp.Or(err, w.Close())
	}
	return w, nil
}

// Decline is for a process that won't call [Open], for example because of a bad flag.
// It gives the reason to the launcher's other processes, which would otherwise wait for it.
// It calls show to print the reason, unless rank 0 is known to have printed the same.
func Decline(ctx context.Context, reason error, show func()) {
	process, err := env.Detect()
	if err != nil || process.Index == 0 {
		show()
	}
	if err != nil || process.Count == 1 {
		return
	}
	config, _ := Config{Ranks: 1}.withDefaults() // these are valid
	w := &World{config: config, process: process}
	var first error // any but rank 0's begins with its rank
	if w.startMPI(ctx) == nil && w.mpi != nil {
		first = w.handshake(ctx, func(context.Context) error { return reason })
	}
	if !w.Leads() && (first == nil || first.Error() != reason.Error()) {
		show()
	}
	_ = w.Close() // the reason is the failure to report
}

func (w *World) start(ctx context.Context) error {
	if w.config.Partition {
		WidenQueues()
	}
	if err := w.startMPI(ctx); err != nil {
		return err
	}
	if w.process.Count > 1 && w.mpi == nil {
		return w.startWithoutMPI(ctx)
	}
	if err := w.handshake(ctx, w.openDevices); err != nil {
		return err
	}
	if err := w.chooseComm(); err != nil {
		return err
	}
	return w.join(ctx, w.overview())
}

func (w *World) driverTimeout() time.Duration { return max(w.config.Timeout, backends.MinTimeout) }

// openBackend sets w.backend, unless that has been done.
func (w *World) openBackend(ctx context.Context) error {
	if w.backend != nil {
		return nil
	}
	type opening struct {
		backend *gpu.Backend
		noGPU   []error
		err     error
	}
	ctx, cancel := context.WithTimeoutCause(ctx, w.driverTimeout(),
		fmt.Errorf("the GPU driver did not start within %v; see the kernel log, or raise -timeout", w.driverTimeout()))
	defer cancel()
	opened, late := poll.Call(ctx, func() (o opening) {
		o.backend, o.noGPU, o.err = backends.Open(w.config.Backend, "-backend %s")
		return o
	})
	w.backend, w.noGPU = opened.backend, opened.noGPU
	return cmp.Or(late, opened.err)
}

func (w *World) openDevices(ctx context.Context) error {
	if err := w.openBackend(ctx); err != nil {
		return err
	}
	first := w.firstGPU()
	available := w.backend.Count() - *cmp.Or(first, new(0))
	w.config.Ranks = cmp.Or(w.config.Ranks, max(available, 1))
	if first != nil && w.config.Ranks > available {
		return inputerr.Newf("%s from number %d on can't be had: the visible ones are 0 to %d", units.Count(w.config.Ranks, "GPU"), *first, w.backend.Count()-1)
	}
	w.peers = rpc.NewPeers(w.process.Index, w.process.Count, w.config.Ranks)
	for local := range w.config.Ranks {
		w.ranks = append(w.ranks, w.newRank(local))
	}
	w.heartbeat.watch(w.ranks)
	open := func(_ context.Context, r *Rank) error {
		if err := r.open(w.backend, len(w.ranks) > w.backend.Count()); err != nil || r != w.ranks[0] || !r.hasRemotePeers {
			return err
		}
		return r.carrier.open(r.Device()) // now, while no collective can be in flight
	}
	return w.superviseLocal(ctx, w.driverTimeout(), open, func(error) {})
}

func (w *World) join(ctx context.Context, job overview) error {
	w.isolation = job.Isolation
	if w.config.Comm == "nccl" {
		env.Default(nccl.Blocking, "1") // the watchdog can do without a rank that is stuck in a call
	}
	if w.config.Comm == "nccl" && job.Virtual {
		w.setUniqueHostID(!job.SpansHosts)
	}
	group := collective.NewSpanningGroup(len(w.ranks), w.process.Index, w.process.Count, w.mpi)
	join := map[string]func(context.Context, int, *gpu.Device) (*collective.Comm, error){
		"nccl": group.JoinNCCL, "mpi": group.JoinMPI, "local": group.JoinLocal,
	}[w.config.Comm]
	w.ended = w.supervise(ctx, w.config.joinTimeout, func(ctx context.Context, r *Rank) error {
		r.joining.Store(true)
		comm, err := join(ctx, r.number, r.Device())
		r.comm.Store(comm)
		r.joining.Store(false)
		return err
	})
	if advice := w.Advice(); w.ended != nil && advice != "" && ctx.Err() == nil {
		return fmt.Errorf("%w\n%s", w.ended, advice)
	}
	return w.ended
}
