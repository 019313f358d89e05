package launch

import (
	"cmp"
	"slices"
	"time"

	"github.com/matmul/matmul/internal/device/backends"
	"github.com/matmul/matmul/internal/inputerr"
)

// maxRanks bounds the ranks of one process, whose collectives take O(ranks²) calls.
const maxRanks = 1024

// Config says which ranks to start. The zero value starts one on every GPU, or one on the CPU.
type Config struct {
	// Backend is "cuda", "rocm" or "cpu". "auto" or "" takes a GPU if there is one.
	Backend string
	// Ranks is the number in this process; 0 means one for each device, or one under a launcher.
	Ranks int
	// Virtual lets ranks share devices. It is implied where there is only one, unless Strict.
	Virtual, Strict bool
	// StrictOnGPUs is Strict, except on the CPU back end.
	StrictOnGPUs bool
	// FirstGPU, unless nil, is the GPU of each process's first rank. Its other ranks take the next ones.
	FirstGPU *int
	// Partition gives each rank that shares a device within this process its own
	// multiprocessors. It implies Virtual, also when Strict.
	Partition bool
	// PartitionRanks sizes the partitions as if the process had this many ranks; 0, or fewer than Ranks, means Ranks.
	PartitionRanks int
	// Comm is "nccl", which also means RCCL, "mpi" or "local". "auto" or "" picks NCCL for several ranks
	// with a whole GPU each. Otherwise it picks local copies in one process, and MPI in several, or NCCL if MPI is absent.
	Comm string
	// PreferNCCL has "auto" pick NCCL wherever it can run, as for one rank, or for processes that share a GPU.
	PreferNCCL bool
	// Timeout is the longest time without progress; 0 means a minute, and five for joining the ranks.
	Timeout time.Duration
	// Fault is injected into rank FaultRank.
	Fault     Fault
	FaultRank int
	// Settings are the workload's, by name. All processes must have the same.
	Settings map[string]string

	// joinTimeout is the longest wait for all processes to start, and for MPI or NCCL to connect them.
	joinTimeout time.Duration
}

// Fault is a fault that a workload injects, to show that its checks catch it.
type Fault string

// The faults.
const (
	Flip Fault = "flip" // a high mantissa bit of one element of the rank's result
	NaN  Fault = "nan"  // one element of the rank's result
	Slow Fault = "slow" // the rank does its work three times
	Hang Fault = "hang" // the rank stops taking part
)

// withDefaults sets the defaults and makes the checks that don't depend on the devices.
func (c Config) withDefaults() (Config, error) {
	c.joinTimeout = cmp.Or(c.joinTimeout, c.Timeout, 5*time.Minute) // NCCL can take a minute on one host, and several on many
	c.Backend, c.Comm, c.Timeout = cmp.Or(c.Backend, "auto"), cmp.Or(c.Comm, "auto"), cmp.Or(c.Timeout, time.Minute)
	c.Virtual = c.Virtual || c.Partition
	switch {
	case !slices.Contains(backends.Names, c.Backend):
		return c, inputerr.Newf("unknown back end %q; use auto, cuda, rocm or cpu", c.Backend)
	case !slices.Contains([]string{"auto", "nccl", "mpi", "local"}, c.Comm):
		return c, inputerr.Newf("unknown communicator %q; use auto, nccl, mpi or local", c.Comm)
	case !slices.Contains([]Fault{"", Flip, NaN, Slow, Hang}, c.Fault):
		return c, inputerr.Newf("unknown fault %q; use flip, nan, slow or hang", c.Fault)
	case c.Ranks < 0 || c.Ranks > maxRanks:
		return c, inputerr.Newf("a process can have 1 to %d ranks, not %d", maxRanks, c.Ranks)
	case c.PartitionRanks < 0 || c.PartitionRanks > maxRanks:
		return c, inputerr.Newf("partitions can be sized for 1 to %d ranks, not %d", maxRanks, c.PartitionRanks)
	case c.Timeout < 0:
		return c, inputerr.Newf("the timeout %v is negative", c.Timeout)
	}
	return c, nil
}
