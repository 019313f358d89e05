//go:build linux

package hosts_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/internal/testing/hosts"
)

// run is the command on a cluster of its own.
type run struct {
	*hosts.Cluster
	*hosts.Job
	t        *testing.T
	launcher gputest.Launcher
}

// eachMPI runs test under both MPIs at once, with count hosts for each.
func eachMPI(t *testing.T, count int, test func(*run)) {
	t.Helper()
	needBinary(t)
	t.Parallel()
	gputest.EachMPI(t, func(t *testing.T, l gputest.Launcher) {
		t.Parallel()
		test(&run{Cluster: hosts.New(t, count), t: t, launcher: l})
	})
}

// alone runs test on three hosts under one MPI, while no other test runs. Beside those, the cores would limit a job more than its links do.
func alone(t *testing.T, mpi string, test func(*run)) {
	t.Helper()
	needBinary(t)
	gputest.EachMPI(t, func(t *testing.T, l gputest.Launcher) {
		if l.Name != mpi {
			t.Skip("one MPI is enough")
		}
		test(&run{Cluster: hosts.New(t, 3), t: t, launcher: l})
	})
}

func needBinary(t *testing.T) {
	t.Helper()
	if os.Getenv("MATMUL_TEST_BINARY") == "" {
		t.Skip("takes minutes; make test-hosts runs it")
	}
}

// start starts the command on the CPU, with perHost processes on each host.
func (r *run) start(perHost int, line string) {
	r.t.Helper()
	r.startAfter(perHost, noSetup, line)
}

// Lines of the shell for [run.startAfter].
const (
	noSetup = "true"
	// toFile is the manual's way to keep the JSON whole. A launcher that ends a job may cut it short.
	toFile     = "exec >> " + resultFile
	resultFile = "result.json"
)

// startAfter is like start, but each process first runs a line of the shell.
func (r *run) startAfter(perHost int, setup, line string) {
	r.t.Helper()
	shell := []string{"sh", "-c", setup + ` && exec "$@"`, "sh", os.Getenv("MATMUL_TEST_BINARY")}
	r.Job = r.Start(r.launcher, perHost, append(shell, strings.Fields(line+" -backend cpu")...)...)
}

// Output is like the job's, but starts with what the processes have written under toFile.
func (r *run) Output() (out, err string) {
	written, _ := os.ReadFile(filepath.Join(r.Folder, resultFile)) // absent under any other setup
	out, err = r.Job.Output()
	return string(written) + out, err
}

// awaitTraffic returns once the job has sent so many bytes between hosts.
func (r *run) awaitTraffic(bytes int) {
	r.t.Helper()
	r.Await("traffic", func() bool { return r.Traffic() > bytes || r.Ended() })
	if r.Ended() {
		r.fatalf("the job ended before the fault")
	}
}

func (r *run) fatalf(format string, args ...any) {
	r.t.Helper()
	out, err := r.Output()
	r.t.Fatalf(format+"\n%.3000s\n%s", append(args, out, err)...)
}

// expect waits for the job's end, and checks its status and that standard error matches the patterns.
func (r *run) expect(status int, patterns ...string) {
	r.t.Helper()
	if got := r.Wait(); got != status {
		r.fatalf("got status %d, want %d", got, status)
	}
	_, err := r.Output()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(err) {
			r.fatalf("want %q on standard error", pattern)
		}
	}
}

// result is what these tests read of any command's JSON.
type result struct {
	Error    string
	Passed   bool
	Finished bool
	BadRanks []int `json:"bad_ranks"`
	Findings []struct {
		Rank               int
		Kind, Host, Detail string
	}
	Check struct {
		Passed   bool
		BadRanks []int `json:"bad_ranks"`
	}
}

func (r *run) hasResult() bool {
	out, _ := r.Output()
	return strings.HasPrefix(out, "{")
}

// result returns the JSON object that standard output starts with. MPICH's launcher may add its own words.
func (r *run) result() (decoded result) {
	r.t.Helper()
	out, _ := r.Output()
	if err := json.NewDecoder(strings.NewReader(out)).Decode(&decoded); err != nil {
		r.fatalf("standard output has no result: %v", err)
	}
	return decoded
}
