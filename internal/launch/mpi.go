package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/matmul/matmul/internal/binding/mpi"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch/env"
)

// SendEagerly has Open MPI send messages of up to 1 MiB over TCP without waiting for the receiver's reply. A reply can queue
// behind the receiver's own data, try after try, and a good link then shows two thirds of its rate. Call it before MPI starts.
func SendEagerly() {
	const header = 1 << 10
	env.Default("OMPI_MCA_btl_tcp_eager_limit", strconv.Itoa(1<<20+header))
}

// startMPI leaves w.mpi nil if MPI is not needed, or is unusable and not asked for.
func (w *World) startMPI(ctx context.Context) (err error) {
	p, asked := w.process, w.config.Comm == "mpi"
	if p.Count == 1 && !asked {
		return nil
	}
	files := p.MPI
	switch {
	case p.Count == 1 && files == nil:
		files = slices.Concat(env.OpenMPI, env.MPICH)
	case p.RiskyMPI != nil && (asked || w.isOnCPU(ctx)): // nothing else will do
		files, p.RiskyMPI = slices.Concat(files, p.RiskyMPI), nil
	}
	if files == nil {
		w.noMPI = fmt.Errorf("%s has started these processes without MPI; use mpirun, or srun with --mpi=pmix or --mpi=pmi2", p.Launcher)
		if asked {
			return inputerr.Newf("-comm mpi is impossible: %w", w.noMPI)
		}
		return nil
	}
	if w.config.Backend == "auto" || w.config.Backend == "rocm" {
		env.PrepareROCm()
	}
	ctx, cancel := context.WithTimeoutCause(ctx, w.config.joinTimeout,
		fmt.Errorf("timeout: MPI did not start within %v, so one of the %d processes may never have started", w.config.joinTimeout, p.Count))
	defer cancel()
	w.mpi, err = mpi.Start(ctx, files)
	switch {
	case errors.Is(err, mpi.ErrAbsent) && !asked:
		w.noMPI = err
		if p.RiskyMPI != nil {
			w.noMPI = fmt.Errorf("%w; -comm mpi also tries Open MPI", err)
		}
		return nil
	case err != nil && p.Launcher == "Slurm" && !asked:
		return fmt.Errorf("%w; srun --mpi=none runs on GPUs without MPI", err)
	case err != nil:
		return err
	case w.mpi.Size() != p.Count || w.mpi.Rank() != p.Index:
		return w.dropMismatchedMPI(ctx)
	case p.Count > 1:
		w.heartbeat, w.exchange = startHeartbeat(w.mpi, w.config, &w.inbox), w.exchangeByMPI
	}
	return nil
}

// isOnCPU is false if the back end fails to open. Opening the devices reports that, once the peers can be told.
func (w *World) isOnCPU(ctx context.Context) bool {
	return w.openBackend(ctx) == nil && w.backend.Name() == "cpu"
}

// dropMismatchedMPI deals with a library that doesn't understand the launcher. A site's MpiDefault makes srun offer
// MPI that the user never asked for. If the library then leaves every process alone, the job goes on without it.
func (w *World) dropMismatchedMPI(ctx context.Context) error {
	p := w.process
	mismatch := inputerr.Newf("%s started this as process %d of %d, but %s sees it as %d of %d: the launcher and the library don't match; "+
		"set MATMUL_MPI_LIBRARY to the launcher's own libmpi",
		p.Launcher, p.Index, p.Count, w.mpi.Describe().Name, w.mpi.Rank(), w.mpi.Size())
	if p.Launcher != "Slurm" || w.config.Comm == "mpi" || w.mpi.Size() > 1 {
		return mismatch
	}
	library := w.mpi
	w.mpi, w.noMPI = nil, mismatch
	return library.Close(ctx)
}
