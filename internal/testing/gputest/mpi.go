package gputest

import (
	"context"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Launcher is an installed mpirun.
type Launcher struct {
	// Name is "Open MPI" or "MPICH".
	Name      string
	command   []string
	variables []string
	t         *testing.T
}

// loopback keeps MPI's traffic on this machine, and lets tests run as root on few cores.
var loopback = []string{
	"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_rmaps_base_oversubscribe=1",
	"OMPI_MCA_hwloc_base_binding_policy=none", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader",
	"OMPI_MCA_mpi_yield_when_idle=1", "OMPI_MCA_oob_tcp_if_include=lo", "UCX_TLS=self,sm", "NCCL_SOCKET_IFNAME=lo",
	"HWLOC_COMPONENTS=-linux:pci,-linux:io,-pci,-gl,-opencl", // looking for devices is a third of MPI's start-up
}

// EachMPI runs test under Open MPI and under MPICH, as Debian names their
// commands. A missing one is skipped, unless MATMUL_TEST_MPI is set.
func EachMPI(t *testing.T, test func(*testing.T, Launcher)) {
	t.Helper()
	info, _ := debug.ReadBuildInfo()
	hasCgo := info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"}) &&
		slices.Contains(info.Settings, debug.BuildSetting{Key: "GOOS", Value: "linux"})
	for _, l := range []Launcher{
		{Name: "Open MPI", command: []string{"mpirun.openmpi"}},
		{Name: "MPICH", command: []string{"mpiexec.mpich", "-iface", "lo"}},
	} {
		t.Run(strings.ReplaceAll(l.Name, " ", ""), func(t *testing.T) {
			_, err := exec.LookPath(l.command[0])
			switch {
			case !hasCgo:
				t.Skip("MPI needs cgo on Linux")
			case err != nil && os.Getenv("MATMUL_TEST_MPI") == "":
				t.Skip(err)
			}
			Must(t, err)
			l.t, l.variables = t, restfulWaits(t)
			test(t, l)
		})
	}
}

// Command returns the launcher with args and more variables. It is ended, with its job, after the limit.
func (l Launcher) Command(limit time.Duration, variables []string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(l.t.Context(), limit)
	l.t.Cleanup(cancel)
	command := exec.CommandContext(ctx, l.command[0], slices.Concat(l.command[1:], args)...)
	command.Env = slices.Concat(os.Environ(), loopback, l.variables, variables)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay = 10 * time.Second
	return command
}
