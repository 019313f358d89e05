// Package report presents results, as text for people and as JSON for scripts.
// Scripts rely on the JSON names: add fields, but never rename or remove one.
package report

import (
	"encoding/json"
	"io"
	"slices"
	"time"

	"github.com/matmul/matmul/launch"
)

const schema = 1

// Setup is what every command reports of where it ran.
type Setup struct {
	Schema    int       `json:"schema"`
	Backend   string    `json:"backend"`
	Comm      string    `json:"comm"`
	Libraries []Library `json:"libraries"`
	// NoGPU says why there is no GPU, if the CPU was taken for that reason.
	NoGPU []string `json:"no_gpu,omitempty"`
}

// Library is software in use.
type Library struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Place is a rank and its device.
type Place struct {
	Rank     int    `json:"rank"`
	Device   string `json:"device"`
	Virtual  bool   `json:"virtual"`
	Index    int    `json:"index"`
	UUID     string `json:"uuid,omitempty"`
	Memory   int64  `json:"memory_bytes"`
	ClockMHz int    `json:"clock_mhz"`
	Cores    int    `json:"cores"`
}

func setupOf(world *launch.World) Setup {
	setup := Setup{Schema: schema, Backend: world.Backend().Name(), Comm: world.Comm()}
	for _, library := range world.Libraries() {
		setup.Libraries = append(setup.Libraries, Library(library))
	}
	for _, reason := range world.NoGPU() {
		setup.NoGPU = append(setup.NoGPU, reason.Error())
	}
	return setup
}

func placeOf(rank *launch.Rank) Place {
	info := rank.Device().Info()
	return Place{
		Rank: rank.Number(), Device: info.Name, Virtual: rank.Virtual(), Index: rank.Device().Index(),
		UUID: info.UUID, Memory: info.Memory, ClockMHz: info.ClockMHz, Cores: info.Cores,
	}
}

func writeJSON[T any](w io.Writer, report *T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// perMillisecond returns amount per millisecond, or 0 if the time was too short to measure.
func perMillisecond(amount, ms float64) float64 {
	if ms <= 0 {
		return 0
	}
	return amount / ms
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
