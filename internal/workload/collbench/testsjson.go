package collbench

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

// The types here are the layout of nccl-tests' -J, under its names.
type (
	testsFile struct {
		Version     int          `json:"version"`
		Start       string       `json:"start_time"`
		Args        []string     `json:"args"`
		Env         []string     `json:"env"`
		NCCLVersion int          `json:"nccl_version"`
		Config      testsConfig  `json:"config"`
		Results     []testsRow   `json:"results"`
		OutOfBounds testsCount   `json:"out_of_bounds"`
		Average     testsAverage `json:"average_bus_bandwidth"`
		Errors      []string     `json:"errors"`
		End         string       `json:"end_time"`
	}
	testsConfig struct {
		Threads    int  `json:"nthreads"`
		GPUs       int  `json:"ngpus"`
		Min        int  `json:"minimum_bytes"`
		Max        int  `json:"maximum_bytes"`
		Factor     int  `json:"step_factor,omitempty"`
		Step       int  `json:"step_bytes,omitempty"`
		WarmUps    int  `json:"warmup_iters"`
		Iterations int  `json:"iterations"`
		Aggregate  int  `json:"aggregated_iterations"`
		Checks     int  `json:"validation"`
		Replays    int  `json:"graph"`
		Blocking   bool `json:"blocking_collectives"`
		// These three are always off.
		PerIteration bool          `json:"per_iter_timing"`
		Skipped      int           `json:"per_iter_skip"`
		ParallelInit bool          `json:"parallel_init"`
		Devices      []testsDevice `json:"devices"`
	}
	testsDevice struct {
		Rank  int    `json:"rank"`
		Group int    `json:"group"`
		PID   int    `json:"pid"`
		Host  string `json:"hostname"`
		Index int    `json:"device"`
		BusID string `json:"device_hex"`
		Name  string `json:"device_info"`
	}
	testsRow struct {
		Size       int              `json:"size"`
		Count      int              `json:"count"`
		Type       string           `json:"type"`
		Op         string           `json:"redop"`
		Root       string           `json:"root"`
		OutOfPlace testsMeasurement `json:"out_of_place"`
		InPlace    testsMeasurement `json:"in_place"`
		Iterations int              `json:"actual_iterations"`
		Experiment string           `json:"experiment_name"`
	}
	testsMeasurement struct {
		Time      *float64 `json:"time,omitempty"`
		HostTime  *float64 `json:"cpu_time,omitempty"`
		Algorithm float64  `json:"alg_bw"`
		Bus       float64  `json:"bus_bw"`
		Wrong     *int     `json:"nwrong"`
	}
	testsCount struct {
		Count int  `json:"count"`
		Okay  bool `json:"okay"`
	}
	testsAverage struct {
		Bus float64 `json:"bandwidth"`
		// Okay is true, false or "unchecked".
		Okay json.RawMessage `json:"okay"`
	}
)

// WriteTestsJSON writes the report as nccl-tests' -J does, for a run that ended with the given error or nil.
// Of the environment it has only NCCL's and RCCL's variables, since others may hold secrets.
func (r *Report) WriteTestsJSON(w io.Writer, args []string, started time.Time, ended error) error {
	file := testsFile{
		Version: 3, Start: started.Format(time.DateTime), End: time.Now().Format(time.DateTime), Args: args,
		NCCLVersion: r.ncclVersion(), Config: r.testsConfig(), Results: []testsRow{}, Errors: []string{},
		Env:         slices.DeleteFunc(os.Environ(), func(v string) bool { return !strings.HasPrefix(v, "NCCL_") && !strings.HasPrefix(v, "RCCL_") }),
		OutOfBounds: testsCount{r.Check.Wrong, r.Check.Wrong == 0 && r.Finished},
		Average:     testsAverage{r.AverageBus, json.RawMessage(`"unchecked"`)},
	}
	if r.plan.MinBus > 0 {
		file.Average.Okay = fmt.Append(nil, r.Finished && !r.TooSlow())
	}
	if ended != nil {
		file.Errors = append(file.Errors, ended.Error())
	}
	for _, row := range r.Rows {
		file.Results = append(file.Results, testsRow{
			Size: row.Size, Count: row.Count, Type: row.Type, Op: row.Op, Root: fmt.Sprintf("%6d", row.Root),
			OutOfPlace: r.testsMeasurement(row.OutOfPlace), InPlace: r.testsMeasurement(row.InPlace), Iterations: r.Iterations,
		})
	}
	return json.NewEncoder(w).Encode(file)
}

// ncclVersion returns 22803 for 2.28.3, and 0 on other transports.
func (r *Report) ncclVersion() int {
	if r.Comm != "nccl" {
		return 0
	}
	var major, minor, patch int
	_, _ = fmt.Sscanf(r.Libraries[len(r.Libraries)-1].Version, "%d.%d.%d", &major, &minor, &patch) // the binding wrote it so
	return major*10000 + minor*100 + patch
}

func (r *Report) testsConfig() testsConfig {
	p := r.plan
	c := testsConfig{
		Threads: 1, GPUs: len(r.Ranks) / r.Processes, Min: p.Range.Min, Max: p.Range.Max, Step: p.Range.Step, WarmUps: p.WarmUps,
		Iterations: p.Iterations, Aggregate: p.Aggregate, Checks: p.Checks, Replays: p.Replays, Blocking: p.Pace != GoOn,
	}
	if p.Range.Factor > 1 {
		c.Factor, c.Step = p.Range.Factor, 0
	}
	for _, rank := range r.Ranks {
		c.Devices = append(c.Devices, testsDevice{rank.Rank, r.Groups[rank.Rank], rank.PID, rank.Host, rank.Index, busID(rank), rank.Device})
	}
	return c
}

func (r *Report) testsMeasurement(m Measurement) testsMeasurement {
	t := testsMeasurement{Time: &m.Microseconds, Algorithm: m.Algorithm, Bus: m.Bus, Wrong: m.Wrong}
	if r.plan.HostTime {
		t.Time, t.HostTime = nil, &m.HostMicroseconds
	}
	return t
}
