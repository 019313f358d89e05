package fakegpu

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// runTimeout is when a run counts as hung. It is far above any run's real time.
const runTimeout = 2 * time.Minute

// outcome is how a program on the fake libraries ended.
type outcome struct {
	t              *testing.T
	status         int
	stdout, stderr string
	ledger         ledger
}

// execute runs a program with only the given variables, so that the user's own
// GPU settings don't reach it. A failing test shows what it printed.
func execute(t *testing.T, environment []string, program string, arguments ...string) outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), runTimeout)
	defer cancel()
	var stdout, stderr strings.Builder
	folder := t.TempDir()
	command := exec.CommandContext(ctx, program, arguments...)
	command.Env = append(slices.Clone(environment), "FAKE_LEDGER="+folder, "NCCL_SOCKET_IFNAME=lo")
	command.Stdout, command.Stderr = &stdout, &stderr
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s %s\n%s%s", strings.Join(environment, " "), command, &stdout, &stderr)
		}
	})
	err := runSleepily(command)
	must(t, ctx.Err())
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		must(t, err)
	}
	return outcome{t, command.ProcessState.ExitCode(), stdout.String(), stderr.String(), readLedger(t, folder)}
}

// multiply runs a small product on the stack; flags may override its size.
func (s stack) multiply(t *testing.T, flags string, variables ...string) outcome {
	t.Helper()
	return multiplyIn(t, s.environment(t, variables...), "-backend "+s.backend+" "+flags)
}

func multiplyIn(t *testing.T, environment []string, flags string) outcome {
	t.Helper()
	return execute(t, environment, matmul(t, ""), strings.Fields("-json -n 64 -runs 2 "+flags)...)
}

// needsKernels is a sweep that has kernels compiled.
const needsKernels = "all_reduce -algo ring"

// sweep runs a collective at one small size on the stack; words are its name and more flags.
func (s stack) sweep(t *testing.T, words string, variables ...string) outcome {
	t.Helper()
	return sweepIn(t, s.environment(t, variables...), "-backend "+s.backend+" "+words)
}

func sweepIn(t *testing.T, environment []string, words string) outcome {
	t.Helper()
	return execute(t, environment, matmul(t, ""), strings.Fields("collective -json -gpus 8 -b 1K -e 1K -n 1 -w 0 "+words)...)
}

// restart runs the current top-level test in a new process on the stack, since the loader reads its path only once.
func (s stack) restart(t *testing.T, variables ...string) outcome {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	name, _, _ := strings.Cut(t.Name(), "/")
	return execute(t, append(s.environment(t, variables...), "MATMUL_TEST_BACKEND="+s.backend, "TMPDIR="+t.TempDir()), self, "-test.run=^"+name+"$")
}

// restarted reports whether this is the process of a restart.
func restarted() bool { return os.Getenv("FAKE_LEDGER") != "" }

// exits requires the status, and a match of each pattern in standard error.
func (o outcome) exits(status int, patterns ...string) outcome {
	o.t.Helper()
	if o.status != status {
		o.t.Fatalf("exit status %d, want %d; violations: %v", o.status, status, o.ledger.of("violation"))
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(o.stderr) {
			o.t.Errorf("the message doesn't match %q", pattern)
		}
	}
	return o
}

// hasOnlyAnError requires JSON that gives the cause, and no figures.
func (o outcome) hasOnlyAnError() {
	o.t.Helper()
	var result struct {
		Error  string
		TFLOPS *float64
	}
	must(o.t, json.Unmarshal([]byte(o.stdout), &result))
	if result.Error == "" || result.TFLOPS != nil {
		o.t.Errorf("got %+v, want an error and no result", result)
	}
}

// clean requires that nothing leaked and no rule was broken.
func (o outcome) clean() outcome {
	o.t.Helper()
	return o.cleanBut(func(entry) bool { return false })
}

func (o outcome) cleanBut(mayLeak func(entry) bool) outcome {
	o.t.Helper()
	if violations := o.ledger.of("violation"); len(violations) > 0 {
		o.t.Errorf("violations: %v", violations)
	}
	if leaks := slices.DeleteFunc(o.ledger.of("held"), mayLeak); len(leaks) > 0 {
		o.t.Errorf("leaks: %v", leaks)
	}
	return o
}

// report is the part of matmul's JSON that the tests read.
type report struct {
	Backend, Comm, Dtype, Math string
	Launcher                   string
	Libraries                  []struct{ Name, Version string }
	Ranks                      []struct {
		Device, UUID string
		PCIAddress   string `json:"pci_address"`
		Virtual      bool
		Index, Rows  int
	}
	Grid        [3]int
	Sharded     bool
	Tiled       bool
	DeviceBytes int `json:"device_bytes"`
	Results     []struct{ Size int }
	Notes       []string
	Check       struct {
		Passed        bool
		BadRanks      []int   `json:"bad_ranks"`
		RelativeError float64 `json:"relative_error"`
	}
}

func (o outcome) report() (r report) {
	o.t.Helper()
	must(o.t, json.Unmarshal([]byte(o.stdout), &r))
	return r
}

// verified requires a clean run whose check passed.
func (o outcome) verified() report {
	o.t.Helper()
	r := o.exits(0).clean().report()
	if !r.Check.Passed {
		o.t.Error("the check did not pass")
	}
	return r
}

// notes is verified for a report with a note that holds the text.
func (o outcome) notes(text string) report {
	o.t.Helper()
	r := o.verified()
	if !strings.Contains(strings.Join(r.Notes, "\n"), text) {
		o.t.Errorf("no note says %q: %q", text, r.Notes)
	}
	return r
}

// blames requires a clean run whose check failed on that rank alone.
func (o outcome) blames(rank int) {
	o.t.Helper()
	if r := o.exits(1, namesRank(rank)).clean().report(); r.Check.Passed || !slices.Equal(r.Check.BadRanks, []int{rank}) {
		o.t.Errorf("the verdict is %+v, want rank %d alone to be bad", r.Check, rank)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
