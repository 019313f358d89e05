package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/testing/gputest"
)

// asProgram runs a line that starts with the name of one of nccl-tests' programs, on the CPU.
func asProgram(t *testing.T, line string) outcome {
	t.Helper()
	return matmul(t, strings.Join(argumentsOf(strings.Fields(line)), " "), "-backend=cpu")
}

func TestALinkIsTheTestOfItsName(t *testing.T) {
	for line, want := range map[string]string{
		"/opt/tests/all_reduce_perf -e 1K":     "starting: all_reduce_perf # nThread 1 nGpus 1 minBytes 1024 maxBytes 1024 step: 1048576(bytes) warmup iters: 1 iters: 20",
		"./reduce_scatter_perf_mpi -g 2 -e 1K": "concluded: reduce_scatter_perf",
		"alltoall_perf -e 1K -w 3 -t 2 -z 1":   "nGpus 2 minBytes 1024 maxBytes 1024 step: 1048576(bytes) warmup iters: 3",
		"matmul collective reduce -e 1K":       "warmup iters: 5",
		"my_performance -n 8 -runs 1":          "PASSED",
	} {
		asProgram(t, line).expect(t, 0, want)
	}
	asProgram(t, "hypercube_perf").expect(t, 2, `unknown collective "hypercube"`)
}

// testsJSON is the layout of nccl-tests' -J, spelled out apart from the code that writes it.
type testsJSON struct {
	Version int
	Env     []string
	Config  struct {
		Ngpus   int
		Factor  int `json:"step_factor"`
		Devices []struct{ Rank, Pid int }
	}
	Results []struct {
		Size       int
		Root       string
		OutOfPlace map[string]float64 `json:"out_of_place"`
		InPlace    map[string]float64 `json:"in_place"`
	}
	OutOfBounds struct {
		Count int
		Okay  bool
	} `json:"out_of_bounds"`
	Average struct {
		Bandwidth float64
		Okay      json.RawMessage
	} `json:"average_bus_bandwidth"`
	Errors []string
}

func readTestsJSON(t *testing.T, name string) (file testsJSON) {
	t.Helper()
	gputest.Must(t, json.Unmarshal([]byte(read(t, name)), &file))
	return file
}

func TestTheJSONOfNCCLTests(t *testing.T) {
	inFolder(t, nil)
	t.Setenv("NCCL_ALGO", "Ring")
	t.Setenv("SOME_TOKEN", "secret")
	const line = "broadcast_perf -g 2 -r 1 -b 1K -e 4K -f 2 -n 1 -J r.json"
	asProgram(t, line).expect(t, 0)
	first := read(t, "r.json")
	if f := readTestsJSON(t, "r.json"); f.Version != 3 || f.Config.Ngpus != 2 || f.Config.Factor != 2 || f.Config.Devices[1].Pid != os.Getpid() ||
		len(f.Results) != 3 || f.Results[2].Root != "     1" || !f.OutOfBounds.Okay || string(f.Average.Okay) != `"unchecked"` ||
		!slices.Contains(f.Env, "NCCL_ALGO=Ring") || strings.Contains(first, "secret") || len(f.Errors) != 0 {
		t.Errorf("got %+v", f)
	}

	asProgram(t, line+" -inject flip:0").expect(t, 1, "r.json exists, so the JSON goes to r.json.0")
	if f := readTestsJSON(t, "r.json.0"); f.OutOfBounds.Okay || f.OutOfBounds.Count != 6 || f.Results[0].InPlace["nwrong"] != 1 || read(t, "r.json") != first {
		t.Errorf("got %+v", f)
	}
	sweepOf(t, "all_reduce -g 2 -e 1K -inject hang:1 -T 0.2 -J r.json").expect(t, 3)
	if f := readTestsJSON(t, "r.json"); f.OutOfBounds.Okay || len(f.Results) != 0 || !strings.Contains(fmt.Sprint(f.Errors), "timeout") {
		t.Errorf("got %+v", f)
	}
}

// reader takes a figure from the output by the rule of a published script. The rules are those of 2026.
type reader struct {
	name, figure string
	read         func(lines []string) string
}

func matching(lines []string, pattern string) []string {
	matches := regexp.MustCompile(pattern).MatchString
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !matches(line) })
}

func last(lines []string) string { return lines[len(lines)-1] }

// field counts from 1, as awk does.
func field(line string, number int) string { return strings.Fields(line)[number-1] }

// largest is the size of the last row, which some scripts look for.
const largest = "1048576"

var readers = []reader{
	{"Azure's health checks", "average", func(lines []string) string { return field(matching(lines, "bandwidth|FAILED")[0], 6) }},
	{"AWS's CSV, its average", "average", func(lines []string) string {
		return regexp.MustCompile(`:\s*(\d+\.?\d*)`).FindStringSubmatch(last(matching(lines, `# Avg bus bandwidth\s*:`)))[1]
	}},
	{"AWS's CSV, its rows", "out of place", func(lines []string) string {
		const measurement = `(\s+\d+\.?\d*){3}\s+(\d+|N/A)`
		return field(last(matching(lines, `^\s*\d+\s+\d+\s+float\s+(sum|none)\s+-?\d+`+measurement+measurement)), 8)
	}},
	{"AWS's health check", "in place", func(lines []string) string {
		fields := strings.Fields(last(matching(lines, `^\s+[0-9]`)))
		return fields[len(fields)-2]
	}},
	{"AWS's containers and ParallelCluster", "in place", func(lines []string) string { return field(last(matching(lines, largest)), 12) }},
	{"SuperBench", "out of place", readAsSuperBench},
}

// readAsSuperBench looks between the last two marks, finds the columns by their heads, and counts them from the right.
func readAsSuperBench(lines []string) (rate string) {
	table := lines[slices.Index(lines, last(matching(lines, "out-of-place")))+1 : slices.Index(lines, last(matching(lines, "Out of bounds values")))]
	heads := strings.Fields(matching(table, "time.*busbw")[0][1:])
	for _, row := range matching(table, `^\s*\d`) {
		fields := strings.Fields(row)
		if fields[slices.Index(heads, "size")] == largest {
			rate = fields[len(fields)-len(heads)+slices.Index(heads, "busbw")]
		}
	}
	return rate
}

// The lines are operators' own, with smaller sizes. Each run also has the notes that it can be made to have.
func TestPublishedScriptsGetTheRightNumbers(t *testing.T) {
	inFolder(t, nil)
	for at, c := range []struct{ mask, line string }{
		{"0x0", "all_reduce_perf -b 8 -e 1M -f 2 -g 4 -c 1 -n 2"},
		{"0x7", "alltoall_perf -b 8 -e 1M -f 2 -g 4 -c 1 -n 2 -v"},
		{"", "all_reduce_perf -x HSA_NO_SCRATCH_RECLAIM=1 -b 1M -f 2 -g 1 -e 1M -c 1"},
		{"", "all_gather_perf -b1K -f2 -g2 -e 1M --iters 3 -G 2 -R 1 -m 2 -inject slow:1"},
		{"", "reduce_perf -b 8 -e 1M -f 2 -g 2 -c 0 -n 2 -w 5 -G 0 -d float"},
	} {
		t.Setenv("NCCL_TESTS_SPLIT_MASK", c.mask)
		name := fmt.Sprint(at, ".json")
		lines := strings.Split(asProgram(t, c.line+" -J "+name).expect(t, 0).out, "\n")
		file := readTestsJSON(t, name)
		row := file.Results[len(file.Results)-1]
		figures := map[string]float64{"average": file.Average.Bandwidth, "out of place": row.OutOfPlace["bus_bw"], "in place": row.InPlace["bus_bw"]}
		for _, r := range readers {
			text := r.read(lines)
			if got, err := strconv.ParseFloat(text, 64); err != nil || strings.Contains(text, "e") || math.Abs(got-figures[r.figure]) > 0.00501 {
				t.Errorf("%s: %s reads %q for %v", c.line, r.name, text, figures[r.figure])
			}
		}
	}
	wrong := strings.Split(asProgram(t, "all_reduce_perf -g 2 -e 1K -inject flip:1").expect(t, 1).out, "\n")
	if first := matching(wrong, "bandwidth|FAILED")[0]; !strings.Contains(first, "FAILED") {
		t.Errorf("Azure's health checks would miss the failure, and read %q", first)
	}
}
