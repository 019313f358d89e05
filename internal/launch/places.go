package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch/env"
	"github.com/matmul/matmul/internal/units"
)

// Place is where a rank runs.
type Place struct {
	Rank int
	// Process is the launcher's number for the rank's process, and PID the system's.
	Process, PID int
	Host         string
	// Index is the device's among those that the process sees.
	Index int
	Info  gpu.Info
	// Virtual says that another rank uses the same physical device.
	Virtual bool
	// Partitioned says that the rank has only a part of the device's multiprocessors,
	// which no other rank uses. Info.Cores counts those.
	Partitioned bool
	// Arithmetic has NAME=VALUE for each variable of the rank's process that can change its BLAS's arithmetic.
	Arithmetic []string `json:",omitempty"`
}

// DeviceID names the rank's physical device in the whole job. Processes may number their GPUs differently, so the
// index won't do. MIG instances share a PCI address, and AMD GPUs may share a UUID, so it takes both.
func (p Place) DeviceID() string { return p.Host + " " + p.Info.UUID + " " + p.Info.PCIAddress }

// SharesDevice reports whether two ranks use one physical device.
func (p Place) SharesDevice(other Place) bool {
	if p.Process == other.Process {
		return p.Index == other.Index
	}
	return p.Host == other.Host && p.Info.UUID == other.Info.UUID && p.Info.PCIAddress == other.Info.PCIAddress
}

// onMIG recognises a MIG instance by a name such as "NVIDIA H100 80GB HBM3 MIG 1g.10gb". NCCL doesn't support such instances.
func (p Place) onMIG() bool { return strings.Contains(p.Info.Name, " MIG ") }

// greeting is what a process tells the others at the start.
type greeting struct {
	Settings map[string]string
	Devices  int
	Masks    string
	Places   []Place
}

// overview is what a process must know of the others' places before it can join them.
type overview struct {
	// Virtual says that some ranks share a device.
	Virtual, SpansHosts bool
	Isolation           string
}

func (w *World) overview() overview {
	return overview{slices.ContainsFunc(w.places, func(p Place) bool { return p.Virtual }), w.spansHosts(), w.isolation}
}

// handshake runs prepare, which opens the devices, then compares the processes'
// settings and learns where every rank is.
func (w *World) handshake(ctx context.Context, prepare func(context.Context) error) error {
	all, err := Together(ctx, w, func(ctx context.Context) (own greeting, err error) {
		if err := prepare(ctx); err != nil {
			return own, err
		}
		return w.greeting(), nil
	})
	if err != nil {
		return err
	}
	return w.learn(all)
}

func (w *World) greeting() greeting {
	own := greeting{Settings: w.settings(), Devices: w.backend.Count(), Masks: env.Masks()}
	for _, r := range w.ranks {
		own.Places = append(own.Places, Place{
			Rank: r.number, Process: w.process.Index, PID: os.Getpid(), Host: hostname(), Index: r.index, Info: r.Device().Info(),
			Partitioned: r.partitioned(), Arithmetic: env.Arithmetic(w.backend.Name()),
		})
	}
	return own
}

// learn takes the places from all processes' greetings, and refuses a job that can't run.
func (w *World) learn(all []greeting) error {
	w.places = nil
	for process, theirs := range all {
		if err := compareSettings(all[0].Settings, theirs.Settings, process); err != nil {
			return err
		}
		w.places = append(w.places, theirs.Places...)
	}
	w.heartbeat.locate(w.places)
	if w.config.Fault != "" && (w.config.FaultRank < 0 || w.config.FaultRank >= len(w.places)) {
		return inputerr.Newf("can't inject a fault into rank %d: the ranks are 0 to %d", w.config.FaultRank, len(w.places)-1)
	}
	if err := w.checkPartitions(); err != nil {
		return err
	}
	w.isolation = isolationAdvice(all)
	return w.markVirtual(all)
}

func (w *World) settings() map[string]string {
	c := w.config
	settings := map[string]string{
		"the back end": w.backend.Name(), "-gpus": strconv.Itoa(c.Ranks), "-virtual": strconv.FormatBool(c.Virtual),
		"-partition": strconv.FormatBool(c.Partition), "-comm": c.Comm, "-timeout": c.Timeout.String(),
	}
	if c.Fault != "" {
		settings["-inject"] = fmt.Sprintf("%s:%d", c.Fault, c.FaultRank)
	}
	maps.Copy(settings, c.Settings)
	return settings
}

func compareSettings(first, theirs map[string]string, process int) error {
	var differences []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(first)), maps.Keys(theirs))))) {
		if first[name] != theirs[name] {
			differences = append(differences, fmt.Sprintf("%s is %s there and %s on rank 0", name, cmp.Or(theirs[name], "unset"), cmp.Or(first[name], "unset")))
		}
	}
	if differences == nil {
		return nil
	}
	each, _ := strconv.Atoi(first["-gpus"])
	return inputerr.Newf("rank %d was started with other settings: %s", process*each, strings.Join(differences, "; "))
}

// markVirtual marks the ranks that share a GPU. Where there are several GPUs, or with Strict, sharing needs Config.Virtual.
func (w *World) markVirtual(all []greeting) error {
	byHost := map[string][]Place{}
	for _, place := range w.places {
		byHost[place.Host] = append(byHost[place.Host], place)
	}
	for at, place := range w.places {
		neighbours, devices := byHost[place.Host], all[place.Process].Devices
		shares := slices.ContainsFunc(neighbours, func(p Place) bool { return p.Rank != place.Rank && p.SharesDevice(place) })
		w.places[at].Virtual = shares
		strict := devices > 1 || w.config.Strict || w.config.StrictOnGPUs && !place.Info.Host
		if shares && strict && !w.config.Virtual {
			where := ""
			if w.process.Count > 1 {
				where = " on " + place.Host
			}
			refusal := tooFewGPUs(fmt.Sprintf("%d ranks were asked for%s", len(neighbours), where), devices, place.Info.Host)
			return errors.Join(refusal, errors.Join(w.noGPU...))
		}
	}
	return nil
}

func tooFewGPUs(asked string, devices int, onCPU bool) error {
	if onCPU {
		return inputerr.Newf("%s but no GPU is in use; add -virtual to let ranks share the CPU", asked)
	}
	visible := "1 GPU is"
	if devices != 1 {
		visible = fmt.Sprintf("%d GPUs are", devices)
	}
	return inputerr.Newf("%s but %s visible, so one may have dropped out; add -virtual to let ranks share GPUs", asked, visible)
}

// chooseComm resolves "auto", and refuses a communicator that can't join these ranks.
func (w *World) chooseComm() error {
	shared := w.partitioned() || slices.ContainsFunc(w.places, func(p Place) bool { return p.Virtual || p.onMIG() })
	onCPU, alone := w.backend.Name() == "cpu", w.process.Count == 1
	switch comm := w.config.Comm; {
	case comm == "nccl":
		return w.checkNCCL()
	case comm == "local" && !alone:
		return inputerr.Newf("-comm local can't join %d processes; use -comm mpi or nccl", w.process.Count)
	case comm != "auto":
	case !shared && !onCPU && len(w.places) > 1,
		w.config.PreferNCCL && w.checkNCCL() == nil && !slices.ContainsFunc(w.places, Place.onMIG):
		w.config.Comm = "nccl"
	case alone:
		w.config.Comm = "local"
	default:
		w.config.Comm = "mpi"
	}
	return nil
}

func (w *World) checkNCCL() error {
	switch devices := w.backend.Count(); {
	case w.backend.Name() == "cpu":
		return inputerr.Newf("-comm nccl needs a GPU, and the back end is the CPU; leave -comm out")
	case len(w.ranks) > devices:
		return inputerr.Newf("NCCL needs a GPU for each rank of a process, but %d ranks share %s; use -comm local or mpi",
			len(w.ranks), units.Count(devices, "GPU"))
	case w.partitioned():
		return inputerr.Newf("NCCL sizes its kernels for whole GPUs, and these ranks have partitions; use -comm local or mpi")
	}
	return nil
}

func hostname() string {
	name, _ := os.Hostname()
	return cmp.Or(name, "localhost")
}
