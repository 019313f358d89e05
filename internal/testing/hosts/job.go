//go:build linux

package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/matmul/matmul/internal/testing/gputest"
)

// patience bounds every wait. It is far above what any takes, even on a busy machine.
const patience = 90 * time.Second

// Job is a program under an MPI launcher, which runs on the first host.
type Job struct {
	// Folder is where every process starts. It is empty at first.
	Folder string

	cluster *Cluster
	// logs has what the launcher prints. Pipes would stay open for as long as any host's daemon lives.
	logs   string
	ended  chan struct{}
	status int
}

// Start starts a program with perHost processes on each host, numbered host by host.
func (c *Cluster) Start(l gputest.Launcher, perHost int, program ...string) *Job {
	c.t.Helper()
	j := &Job{Folder: c.t.TempDir(), cluster: c, logs: c.t.TempDir(), ended: make(chan struct{})}
	slots := fmt.Sprint(":", perHost)
	hosts, count := strings.Join(c.Hosts, slots+",")+slots, strconv.Itoa(perHost*len(c.Hosts))
	launcher := "mpiexec.mpich -launcher rsh -launcher-exec " + rsh + " -genv UCX_TLS tcp,self -genv UCX_NET_DEVICES eth0 -hosts"
	if l.Name == "Open MPI" {
		launcher = "mpirun.openmpi --allow-run-as-root --bind-to none --mca plm_rsh_agent " + rsh +
			" --mca pml ob1 --mca btl self,vader,tcp --mca mpi_yield_when_idle 1 --host"
	}
	command := c.onHost(c.Hosts[0], j.Folder, slices.Concat(strings.Fields(launcher), []string{hosts, "-n", count}, program)...)
	// Linux shares the CPU among sessions. In the test's own, a job that is starting would be starved by those that spin.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Stdout, command.Stderr = j.createLog("out"), j.createLog("err")
	gputest.Must(c.t, command.Start())
	go func() {
		defer close(j.ended)
		_ = command.Wait() // the test checks the status
		j.status = command.ProcessState.ExitCode()
	}()
	return j
}

func (j *Job) createLog(name string) *os.File {
	t := j.cluster.t
	file, err := os.Create(filepath.Join(j.logs, name))
	gputest.Must(t, err)
	t.Cleanup(func() { gputest.Must(t, file.Close()) })
	return file
}

// Output returns what the launcher has printed so far, on standard output and on standard error.
func (j *Job) Output() (out, err string) {
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(j.logs, name))
		gputest.Must(j.cluster.t, err)
		return string(text)
	}
	return read("out"), read("err")
}

// Ended reports whether the launcher has exited.
func (j *Job) Ended() bool {
	select {
	case <-j.ended:
		return true
	default:
		return false
	}
}

// Await returns once an event has happened, and fails the test if it doesn't.
func (j *Job) Await(event string, happened func() bool) {
	j.cluster.t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			out, err := j.Output()
			j.cluster.t.Fatalf("waited %v for %s:\n%s%s", patience, event, out, err)
		}
	}
}

// Wait returns the launcher's exit status, once it has exited and no process of the program is left on any host.
func (j *Job) Wait() int {
	j.cluster.t.Helper()
	j.Await("the launcher to exit", j.Ended)
	j.AwaitProcesses()
	return j.status
}

// AwaitProcesses returns once no process of the program is left on any host.
func (j *Job) AwaitProcesses() {
	j.cluster.t.Helper()
	j.Await("every process to exit", func() bool { return len(j.processes()) == 0 })
}

// Signal sends a signal to the process that the launcher has given a number.
func (j *Job) Signal(process int, signal syscall.Signal) {
	j.cluster.t.Helper()
	pid, running := j.processes()[process]
	if !running {
		out, err := j.Output()
		j.cluster.t.Fatalf("process %d is not running:\n%s%s", process, out, err)
	}
	gputest.Must(j.cluster.t, syscall.Kill(pid, signal))
}

// PeakMemory returns the most bytes that any process that is still running has had resident.
func (j *Job) PeakMemory() (peak int) {
	for _, pid := range j.processes() {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // it may have exited
		_, figure, _ := strings.Cut(string(status), "VmHWM:")
		var kibibytes int
		if _, err := fmt.Sscan(figure, &kibibytes); err == nil {
			peak = max(peak, kibibytes<<10)
		}
	}
	return peak
}

// processes maps the launcher's numbers to the IDs of the processes that are running. It looks only inside the cluster.
func (j *Job) processes() map[int]int {
	own, err := os.Readlink(j.cluster.proc + "/ns/pid")
	gputest.Must(j.cluster.t, err)
	entries, err := os.ReadDir("/proc")
	gputest.Must(j.cluster.t, err)
	pids := map[int]int{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if namespace, _ := os.Readlink("/proc/" + entry.Name() + "/ns/pid"); err != nil || namespace != own {
			continue
		}
		variables, _ := os.ReadFile("/proc/" + entry.Name() + "/environ") // it may have exited
		for variable := range strings.SplitSeq(string(variables), "\x00") {
			name, value, _ := strings.Cut(variable, "=")
			if number, err := strconv.Atoi(value); err == nil && (name == "OMPI_COMM_WORLD_RANK" || name == "PMI_RANK") {
				pids[number] = pid
			}
		}
	}
	return pids
}
