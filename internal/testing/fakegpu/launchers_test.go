package fakegpu

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/testing/gputest"
)

// posingAs returns a script that runs its arguments under MPICH's launcher, but with another launcher's variables.
func posingAs(t *testing.T, variables string) string {
	t.Helper()
	script := filepath.Join(t.TempDir(), "task.sh")
	// A task that fails aborts as launch.EndJob would under MPICH, or the launcher could report a signal in place of its status.
	const run = `"$@" || { status=$?; sleep 0.4; echo "cmd=abort exitcode=$status" >&"$PMI_FD"; exec sleep 10; }`
	must(t, os.WriteFile(script, []byte("export "+variables+"\nunset MPI_LOCALRANKID\n"+run+"\n"), 0o644))
	return "bash " + script
}

const (
	slurmTask = "SLURM_STEP_ID=0 SLURM_PROCID=$PMI_RANK SLURM_LOCALID=$PMI_RANK SLURM_STEP_NUM_TASKS=$PMI_SIZE SLURM_STEP_TASKS_PER_NODE=$PMI_SIZE "
	smallJob  = " matmul -n 20 -runs 1 -json "
)

func TestProcessesUnderPALSFormOneJob(t *testing.T) {
	t.Parallel()
	underMPICH(t, func(t *testing.T, l gputest.Launcher) {
		task := posingAs(t, "PMI_LOCAL_RANK=$PMI_RANK PMI_LOCAL_SIZE=$PMI_SIZE")
		r := rocm7.underMPI(t, l, "-n 2 "+task+smallJob+"-backend rocm -comm mpi", cray(t), "MPICH_GPU_SUPPORT_ENABLED=1").verified()
		equal(t, "launcher, ranks and the last GPU", fmt.Sprintln(r.Launcher, len(r.Ranks), r.Ranks[len(r.Ranks)-1].Index), "PALS 2 1\n")
	})
}

// MPICH finds no PMI server here, and so starts alone.
func TestAnMPIThatSrunCannotStartIsLeftOut(t *testing.T) {
	t.Parallel()
	underMPICH(t, func(t *testing.T, _ gputest.Launcher) {
		task := []string{
			"SLURM_STEP_ID=0", "SLURM_PROCID=1", "SLURM_STEP_NUM_TASKS=2", "PMIX_RANK=1", "MATMUL_MPI_LIBRARY=libmpich.so.12", "UCX_TLS=self,sm",
		}
		// With no address either, the way without MPI ends at its first step.
		cuda13.multiply(t, "", task...).exits(2, "can't find each other: set MASTER_ADDR.*the launcher and the library don't match").clean()
		cuda13.multiply(t, "-comm mpi", task...).exits(2, "^matmul: Slurm started this as process 1 of 2, but MPICH sees it as 0 of 1")
	})
}

// The fake NCCL can't join separate processes, so this goes no further than a failure to start it.
func TestWithoutMPIAFailureToJoinReachesEveryTask(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	port := listener.Addr().(*net.TCPAddr).Port
	must(t, listener.Close())
	environment := cuda13.environment(t, "SLURM_STEP_ID=0", "SLURM_STEP_NUM_TASKS=2", "SLURM_STEP_TASKS_PER_NODE=2",
		"MASTER_ADDR=127.0.0.1", fmt.Sprint("MASTER_PORT=", port-1024), fault("fail", "ncclCommInitRankConfig", 1, 1))
	const tasks = `SLURM_PROCID=1 SLURM_LOCALID=1 "$@" & SLURM_PROCID=0 SLURM_LOCALID=0 "$@"; first=$?; wait; exit $first`
	for _, mode := range []string{nonBlocking, "NCCL_COMM_BLOCKING=1"} {
		o := execute(t, append(environment, mode), "/bin/sh", "-c", tasks, "sh", matmul(t, ""), "-backend", "cuda", "-n", "20").exits(3, namesRank(1))
		o.cleanBut(func(leak entry) bool { return mode != nonBlocking && leak.device == 0 })
		equal(t, "tasks that name the cause", strings.Count(o.stderr, "ncclCommInitRankConfig: simulated fault"), 2)
	}
}
