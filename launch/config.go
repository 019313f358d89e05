package launch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/gpu/cuda"
	"github.com/matmul/matmul/gpu/rocm"
	"github.com/matmul/matmul/internal/refusal"
	"github.com/matmul/matmul/internal/units"
)

// maxRanks bounds the ranks of one process, whose collectives take O(ranks²) calls.
const maxRanks = 1024

// Config says which ranks to start. The zero value starts one on every GPU, or one on the CPU.
type Config struct {
	// Backend is "cuda", "rocm" or "cpu". "auto" or "" takes a GPU if there is one.
	Backend string
	// Ranks is the number of ranks; 0 means one for each device.
	Ranks int
	// Virtual lets ranks share devices. It is implied where there is only one.
	Virtual bool
	// Comm is "nccl", which also means RCCL, or "local". "auto" or "" takes NCCL
	// for several ranks with a GPU each.
	Comm string
	// Timeout is the longest time without progress; 0 means a minute.
	Timeout time.Duration
	// Drill is a fault for the workload to make on rank DrillRank.
	Drill     Drill
	DrillRank int
}

// Drill is a fault that a workload makes on purpose, to show that it is noticed.
type Drill string

// The drills.
const (
	Flip Drill = "flip" // a high mantissa bit of one element of the rank's result
	NaN  Drill = "nan"  // one element of the rank's result
	Slow Drill = "slow" // the rank does its work three times
	Hang Drill = "hang" // the rank stops taking part
)

var backends = map[string]func() (*gpu.Backend, error){
	"cuda": cuda.Open,
	"rocm": rocm.Open,
	"cpu":  func() (*gpu.Backend, error) { return cpu.Open(), nil },
}

// withDefaults fills in what doesn't depend on the devices, and refuses what is wrong whatever they are.
func (c Config) withDefaults() (Config, error) {
	c.Backend, c.Comm, c.Timeout = cmp.Or(c.Backend, "auto"), cmp.Or(c.Comm, "auto"), cmp.Or(c.Timeout, time.Minute)
	switch {
	case c.Backend != "auto" && backends[c.Backend] == nil:
		return c, refusal.Newf("unknown back end %q; use auto, cuda, rocm or cpu", c.Backend)
	case !slices.Contains([]string{"auto", "nccl", "local"}, c.Comm):
		return c, refusal.Newf("unknown communicator %q; use auto, nccl or local", c.Comm)
	case !slices.Contains([]Drill{"", Flip, NaN, Slow, Hang}, c.Drill):
		return c, refusal.Newf("unknown fault %q; use flip, nan, slow or hang", c.Drill)
	case c.Ranks < 0 || c.Ranks > maxRanks:
		return c, refusal.Newf("a process can have 1 to %d ranks, not %d", maxRanks, c.Ranks)
	case c.Timeout < 0:
		return c, refusal.Newf("the timeout %v is negative", c.Timeout)
	}
	return c, nil
}

// fitTo settles the number of ranks and the communicator for a back end's devices.
func (c Config) fitTo(backend *gpu.Backend) (Config, error) {
	devices, onCPU := backend.Count(), backend.Name() == "cpu"
	c.Ranks = cmp.Or(c.Ranks, devices)
	shared := c.Ranks > devices
	switch {
	case shared && devices > 1 && !c.Virtual:
		return c, refusal.Newf("%d ranks were asked for but %d GPUs are visible, so one may have dropped out; "+
			"add -virtual to let ranks share GPUs", c.Ranks, devices)
	case c.Comm == "nccl" && onCPU:
		return c, refusal.Newf("-comm nccl needs a GPU, and the back end is the CPU; use -comm local")
	case c.Comm == "nccl" && shared:
		return c, refusal.Newf("-comm nccl needs a GPU for each rank of a process, but %d ranks share %s; use -comm local",
			c.Ranks, units.Count(devices, "GPU"))
	case c.Drill != "" && (c.DrillRank < 0 || c.DrillRank >= c.Ranks):
		return c, refusal.Newf("can't inject a fault into rank %d: the ranks are 0 to %d", c.DrillRank, c.Ranks-1)
	case c.Comm == "auto" && !shared && c.Ranks > 1:
		c.Comm = "nccl"
	case c.Comm == "auto":
		c.Comm = "local"
	}
	return c, nil
}

// openBackend also returns why there is no GPU, if "auto" took the CPU.
func openBackend(name string) (backend *gpu.Backend, noGPU []error, err error) {
	if name != "auto" {
		backend, err = backends[name]()
		return backend, nil, err
	}
	var broken error
	for _, name := range []string{"cuda", "rocm"} {
		backend, err := backends[name]()
		switch {
		case err == nil && broken == nil:
			return backend, nil, nil
		case err == nil:
			return nil, nil, fmt.Errorf("%w (or use -backend %s)", broken, name)
		case errors.Is(err, gpu.ErrNoDevice):
			noGPU = append(noGPU, err)
		case broken == nil:
			broken = err
		}
	}
	if broken != nil {
		return nil, nil, fmt.Errorf("%w (-backend cpu runs without the GPU)", broken)
	}
	return cpu.Open(), noGPU, nil
}
