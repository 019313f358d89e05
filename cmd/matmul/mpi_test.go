//go:build linux

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/matmul/matmul/internal/launch/env"
	"github.com/matmul/matmul/internal/testing/gputest"
)

// mpirun returns the launcher's command for a line in which "matmul" is this binary, on the CPU.
func mpirun(t *testing.T, l gputest.Launcher, line string, variables ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	gputest.Must(t, err)
	args := strings.Fields(line)
	for at, arg := range args {
		args[at] = strings.NewReplacer("matmul", self, "_cpu_", "-backend=cpu").Replace(arg)
	}
	return l.Command(3*time.Minute, append(variables, "MATMUL_TEST_AS_COMMAND=1"), args...)
}

func finish(command *exec.Cmd) outcome {
	var out, err bytes.Buffer
	command.Stdout, command.Stderr = &out, &err
	if failure := command.Run(); command.ProcessState == nil {
		return outcome{-1, "", failure.Error()}
	}
	return outcome{command.ProcessState.ExitCode(), out.String(), err.String()}
}

func TestTheProductUnderMPI(t *testing.T) {
	gputest.EachMPI(t, func(t *testing.T, l gputest.Launcher) {
		inFolder(t, nil)
		matmul(t, "-m 101 -n 70 -k 1 -o alone.npy").expect(t, 0)
		o := finish(mpirun(t, l, "-n 4 matmul _cpu_ -m 101 -n 70 -k 1 -runs 2 -o four.npy")).expect(t, 0, "4 processes from "+l.Name, "on all 4 ranks")
		if host, _ := os.Hostname(); strings.Count(o.out, "PASSED") != 1 || strings.Count(o.out, host+", CPU, virtual") != 4 || o.err != "" {
			t.Errorf("want one report with the map, and no complaint:\n%s%s", o.out, o.err)
		}
		if read(t, "alone.npy") != read(t, "four.npy") {
			t.Error("the product depends on the processes")
		}

		// Only rank 0 has to find the files. There are more ranks than rows.
		inFolder(t, map[string]string{"a.mtx": banner + "3 1\n1\n2\n3\n", "b.mtx": banner + "1 1\n10\n"})
		line := "-n 1 matmul _cpu_ -gpus 2 -runs 1 -a a.mtx -b b.mtx -o c.mtx -json -report r.html : -n 2 matmul _cpu_ -gpus 2 -runs 1 -a no -b no -o no/c.mtx -report no/r.html"
		if p := finish(mpirun(t, l, line)).expect(t, 0).decode(t); p.Comm != "mpi" || len(p.Ranks) != 6 || read(t, "c.mtx") != banner+"3 1\n10\n20\n30\n" {
			t.Errorf("got %+v and %q", p, read(t, "c.mtx"))
		}
		expectPage(t, "PASSED", "3 processes", "The median step", "rank 5")
		finish(mpirun(t, l, "-n 3 matmul _cpu_ -n 200 -gpus 2 -runs 1 -mem 100K -trace t.json")).expect(t, 0, "assembles C on the host", "PASSED")
		if streams := traced(t, "t.json"); len(streams) != 6 {
			t.Errorf("the trace has %v", streams)
		}
		finish(mpirun(t, l, "-n 1 matmul _cpu_ -n 50 -gpus 3 -comm mpi")).expect(t, 0, "1 process from "+l.Name, "PASSED")
		finish(mpirun(t, l, "-n 1 matmul _cpu_ -n 50 -runs 1 -scale 1,3")).expect(t, 0, "1 process from "+l.Name, "at each count")
	})
}

func TestCollectivesUnderMPI(t *testing.T) {
	t.Parallel()
	gputest.EachMPI(t, func(t *testing.T, l gputest.Launcher) {
		for _, line := range []string{"all_reduce -d all -o all -b 3K -e 3K", "reduce_scatter -d all -o all -b 3K -e 3K", "all_reduce -algo ring -g 2 -e 1M"} {
			finish(mpirun(t, l, "-n 3 matmul collective _cpu_ -n 1 -w 0 "+line)).expect(t, 0, ": 0 OK", "that of host memory")
		}
	})
}

// It runs alone, since its load would starve the ranks of the tests that have short timeouts.
func TestMessagesOver2GiB(t *testing.T) {
	if os.Getenv("MATMUL_TEST_MPI") == "" {
		t.Skip("needs 10 GiB; set MATMUL_TEST_MPI=1 to run it")
	}
	gputest.EachMPI(t, func(t *testing.T, l gputest.Launcher) {
		op := map[string]string{"Open MPI": "sendrecv", "MPICH": "all_reduce -d int8 -o max"}[l.Name]
		finish(mpirun(t, l, "-n 2 matmul collective _cpu_ -n 1 -w 0 -b 2049M "+op)).expect(t, 0, "2148532224", ": 0 OK")
	})
}

func TestRefusalsUnderMPI(t *testing.T) {
	t.Parallel()
	gputest.EachMPI(t, func(t *testing.T, l gputest.Launcher) {
		folder := t.TempDir()
		var runs sync.WaitGroup // Open MPI sleeps before it ends a job that has failed
		defer runs.Wait()
		for line, want := range map[string]string{
			"-n 2 matmul _cpu_ -n 64 : -n 1 matmul _cpu_ -n 65":           "rank 2 was started with other settings: -n is 65 there and 64 on rank 0",
			"-n 1 matmul _cpu_ : -n 1 matmul _cpu_ -gpus 2 -seed 2":       "-gpus is 2 there and 1 on rank 0; -seed is 2 there",
			"-n 1 matmul _cpu_ : -n 1 matmul collective _cpu_ all_reduce": "the command is collective all_reduce there and gemm on rank 0",
			"-n 3 matmul _cpu_ -a absent.npy -b absent.npy":               "absent.npy: no such file",
			"-n 1 matmul _cpu_ -dtype f99 : -n 2 matmul _cpu_":            "use one of f32",
			"-n 2 matmul _cpu_ -n 2000000":                                "or -sharded",
			"-n 3 matmul _cpu_ -n 2000000":                                "TiB of host memory",
			"-n 2 matmul _cpu_ -scale 1,2":                                "has fixed by starting 2 processes",
			"-n 1 matmul _cpu_ -report no/r.html : -n 1 matmul _cpu_":     "can't write no/r.html",
			"-n 2 matmul _cpu_ -comm local":                               "can't join 2 processes",
		} {
			command := mpirun(t, l, line)
			command.Dir = folder
			runs.Go(func() { finish(command).expect(t, 2, want) })
		}
		for _, line := range []string{"-n 2 matmul -absent", "-n 2 matmul burn _cpu_ -virtual -baseline absent.json"} {
			command := mpirun(t, l, line)
			runs.Go(func() {
				if o := finish(command).expect(t, 2); strings.Count(o.err, "absent") != 1 {
					t.Errorf("%s must be refused once:\n%s", line, o.err)
				}
			})
		}
	})
}

func TestAWrongRankUnderMPI(t *testing.T) {
	t.Parallel()
	gputest.EachMPI(t, func(t *testing.T, l gputest.Launcher) {
		p := finish(mpirun(t, l, "-n 4 matmul _cpu_ -n 64 -runs 1 -inject flip:2 -json")).expect(t, 1).decode(t)
		if !slices.Equal(p.Check.BadRanks, []int{2}) {
			t.Errorf("got %+v", p.Check)
		}
	})
}

func TestTheWrongLibraryIsRefused(t *testing.T) {
	t.Parallel()
	gputest.EachMPI(t, func(t *testing.T, l gputest.Launcher) {
		other := map[string][2]string{"Open MPI": {"mpiexec.mpich", env.MPICH[0]}, "MPICH": {"mpirun.openmpi", env.OpenMPI[0]}}[l.Name]
		if _, err := exec.LookPath(other[0]); err != nil {
			t.Skip("needs both MPIs: ", err)
		}
		finish(mpirun(t, l, "-n 2 matmul _cpu_ -n 8", "MATMUL_MPI_LIBRARY="+other[1])).expect(t, 2, "the launcher and the library don't match")
		finish(mpirun(t, l, "-n 2 matmul _cpu_ -n 8", "MATMUL_MPI_LIBRARY=libmpi.so.0")).expect(t, 3, "MPI was not found")
	})
}

func TestARankThatHangsOrNeverStarts(t *testing.T) {
	t.Parallel()
	gputest.EachMPI(t, func(t *testing.T, l gputest.Launcher) {
		finish(mpirun(t, l, "-n 3 matmul _cpu_ -n 64 -inject hang:2 -timeout 3s")).expect(t, 3, "timeout: rank 2 on", "made no progress")
		o := finish(mpirun(t, l, "-n 2 matmul _cpu_ -n 64 -timeout 2s : -n 1 sleep 6"))
		status := 3
		if l.Name == "MPICH" && o.status > 0 {
			status = o.status // before MPI has started, its launcher mixes in the signals that it sends
		}
		o.expect(t, status, "one of the 3 processes may never have started")
	})
}

// signalled sends a signal to one rank in the middle of an endless sweep.
func signalled(t *testing.T, l gputest.Launcher, rank int, sent syscall.Signal) outcome {
	t.Helper()
	command := mpirun(t, l, "-n 3 matmul collective all_reduce _cpu_ -e 1K -n 2000000000 -timeout 3s")
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.StdoutPipe()
	gputest.Must(t, err)
	gputest.Must(t, command.Start())

	var pids []int
	pidPattern := regexp.MustCompile(`Pid +(\d+)`)
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if match := pidPattern.FindStringSubmatch(lines.Text()); match != nil {
			pid, _ := strconv.Atoi(match[1])
			pids = append(pids, pid)
			if len(pids) == 3 {
				gputest.Must(t, syscall.Kill(pids[rank], sent))
			}
		}
	}
	_ = command.Wait() // the caller checks the status

	for _, pid := range pids {
		for patience := time.Now().Add(5 * time.Second); lives(pid) && time.Now().Before(patience); {
			time.Sleep(10 * time.Millisecond)
		}
		if lives(pid) {
			t.Errorf("process %d was left behind: %v", pid, syscall.Kill(pid, syscall.SIGKILL))
		}
	}
	return outcome{command.ProcessState.ExitCode(), "", stderr.String()}
}

func lives(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err == nil && !bytes.Contains(status, []byte("zombie"))
}

func TestARankThatIsStoppedOrKilled(t *testing.T) {
	t.Parallel()
	gputest.EachMPI(t, func(t *testing.T, l gputest.Launcher) {
		for _, rank := range []int{0, 2} {
			o := signalled(t, l, rank, syscall.SIGSTOP)
			if strings.Contains(o.err, "ranks 1–2 on") { // rarely the stop falls within a send, and blocks MPICH's queue for rank 1 too
				o = signalled(t, l, rank, syscall.SIGSTOP)
			}
			o.expect(t, 3, fmt.Sprintf("timeout: rank %d on", rank), "stopped answering")
		}
		signalled(t, l, 1, syscall.SIGTERM).expect(t, 3, "ended by the launcher")
		if !signal.Ignored(syscall.SIGHUP) { // or the ranks would inherit that
			signalled(t, l, 1, syscall.SIGHUP).expect(t, 3, "ended by the launcher")
		}
		// Both launchers end the job themselves here, with a status of their own.
		if o := signalled(t, l, 1, syscall.SIGKILL); o.status <= 0 {
			t.Errorf("status %d after a kill:\n%s", o.status, o.err)
		}
	})
}
