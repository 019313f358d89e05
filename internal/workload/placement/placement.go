// Package placement is the part of every workload's report that says where its ranks ran.
package placement

import (
	"context"
	"fmt"
	"strings"

	"github.com/matmul/matmul/internal/device/startup"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/launch/trace"
	"github.com/matmul/matmul/internal/report"
	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/internal/workload/stats"
)

// Setup is what every command reports of where it ran.
type Setup struct {
	Schema    int       `json:"schema"`
	Backend   string    `json:"backend"`
	Comm      string    `json:"comm"`
	Libraries []Library `json:"libraries"`
	Launcher  string    `json:"launcher,omitempty"`
	Processes int       `json:"processes"`
	// NoGPU says why there is no GPU, if the CPU was taken for that reason.
	NoGPU []string `json:"no_gpu,omitempty"`
}

// Library is software in use.
type Library struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// For lists the types for which it was chosen among several BLAS libraries.
	For string `json:"for,omitempty"`
}

// Place is a rank and its device.
type Place struct {
	Rank       int    `json:"rank"`
	Device     string `json:"device"`
	Virtual    bool   `json:"virtual"`
	Host       string `json:"host"`
	PID        int    `json:"pid"`
	Index      int    `json:"index"`
	UUID       string `json:"uuid,omitempty"`
	PCIAddress string `json:"pci_address,omitempty"`
	Memory     int64  `json:"memory_bytes"`
	ClockMHz   int    `json:"clock_mhz"`
	Cores      int    `json:"cores"`
	// Partitioned says that the rank has a part of the device's multiprocessors to itself. Cores counts those.
	Partitioned bool `json:"partitioned"`
}

// SetupOf describes a world.
func SetupOf(world *launch.World) Setup {
	setup := Setup{Schema: report.Schema, Backend: world.Backend().Name(), Comm: world.Comm(), Launcher: world.Launcher()}
	setup.Processes = len(world.Places()) / len(world.Ranks())
	for _, library := range world.Libraries() {
		setup.Libraries = append(setup.Libraries, Library(library))
	}
	for _, reason := range world.NoGPU() {
		setup.NoGPU = append(setup.NoGPU, reason.Error())
	}
	return setup
}

// PlacesOf returns the places of all ranks.
func PlacesOf(world *launch.World) (places []Place) {
	for _, p := range world.Places() {
		places = append(places, Place{
			Rank: p.Rank, Device: p.Info.Name, Virtual: p.Virtual, Host: p.Host, PID: p.PID, Index: p.Index,
			UUID: p.Info.UUID, PCIAddress: p.Info.PCIAddress, Memory: p.Info.Memory, ClockMHz: p.Info.ClockMHz, Cores: p.Info.Cores,
			Partitioned: p.Partitioned,
		})
	}
	return places
}

// Software lists what computes, what moves the data, and what started the processes.
func (s Setup) Software(ranks int) string {
	var parts []string
	for _, library := range s.Libraries {
		parts = append(parts, library.Name+" "+library.Version)
		if library.For != "" {
			parts[len(parts)-1] += " for " + library.For
		}
	}
	if s.Comm == "local" && ranks > 1 {
		parts = append(parts, "in-process collectives")
	}
	if s.Launcher == "" {
		return strings.Join(parts, ", ")
	}
	processes := "processes"
	if s.Processes == 1 {
		processes = "process"
	}
	return fmt.Sprintf("%s; %d %s from %s", strings.Join(parts, ", "), s.Processes, processes, s.Launcher)
}

// InjectedNote begins the note by which a result shows that it had a fault injected.
const InjectedNote = "this run has an injected fault"

// MissedFault is what a report says if the run has not found the injected fault.
const MissedFault = "the injected fault was NOT caught"

// RunNotes has the back end's warnings, and names an injected fault or one in how the job was started.
// It never returns nil, which JSON would write as null.
func RunNotes(world *launch.World) report.Notes {
	notes := append(report.Notes{}, startup.Of(world.Backend().Name()).Notes...)
	injected, rank := world.Fault()
	notes.AddIf(injected != "", fmt.Sprintf("%s: %s in rank %d", InjectedNote, injected, rank))
	notes.AddIf(world.Advice() != "", world.Advice())
	return notes
}

// Competes reports whether other ranks use the same multiprocessors or cores.
func (place Place) Competes() bool { return place.Virtual && !place.Partitioned }

// Alike reports whether two ranks should be equally fast.
func (place Place) Alike(other Place) bool {
	return place.Device == other.Device && place.Cores == other.Cores
}

// CoreName is what a back end calls a multiprocessor.
func CoreName(backend string) string {
	return map[string]string{"cpu": "core", "cuda": "SM", "rocm": "CU"}[backend]
}

// CoreCount returns a text such as "16 SMs".
func (place Place) CoreCount(backend string) string {
	return units.Count(place.Cores, CoreName(backend))
}

// Address is the host, the device's number there, and its UUID.
func (place Place) Address(backend string) string {
	return strings.TrimSuffix(strings.Join([]string{place.Host, DeviceName(backend, place.Index), place.UUID}, ", "), ", ")
}

// DeviceName returns "CPU", or a text such as "GPU 3".
func DeviceName(backend string, index int) string {
	if backend == "cpu" {
		return "CPU"
	}
	return fmt.Sprint("GPU ", index)
}

// Brief names the device, how it is shared, and under a launcher its host.
func (place Place) Brief(s Setup) string {
	text := DeviceName(s.Backend, place.Index)
	if s.Launcher != "" {
		text = report.Plain(place.Host) + ", " + text
	}
	return strings.Join(append([]string{text}, place.Sharing(s.Backend)...), ", ")
}

// Sharing says how a rank shares its device, if it does.
func (place Place) Sharing(backend string) (ways []string) {
	if place.Virtual {
		ways = append(ways, "virtual")
	}
	if place.Partitioned {
		ways = append(ways, "partition of "+place.CoreCount(backend))
	}
	return ways
}

func (place Place) describe(backend string) string {
	text := place.Device
	if place.Memory > 0 {
		text += ", " + units.Bytes(float64(place.Memory))
	}
	text += ", "
	if place.Partitioned {
		text += "in partitions of "
	}
	text += place.CoreCount(backend)
	if place.ClockMHz > 0 {
		text += fmt.Sprintf(" at %d MHz", place.ClockMHz)
	}
	return text
}

// WriteTrace has the process with rank 0 save the spans. Every process calls it.
func WriteTrace(ctx context.Context, world *launch.World, path string, spans []trace.Span) (string, error) {
	return launch.Lead(ctx, world, func(ctx context.Context) (string, error) {
		if path == "" {
			return "", nil
		}
		setup := SetupOf(world)
		titles := stats.Column(PlacesOf(world), func(place Place) string { return fmt.Sprintf("rank %d (%s)", place.Rank, place.Brief(setup)) })
		return path, inputerr.Mark(trace.Write(ctx, path, titles, spans))
	})
}
