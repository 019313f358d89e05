//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/testing/gputest"
)

// limited runs the command under a ulimit, as if on that many cores, since threads' stacks count too.
func limited(t *testing.T, ulimit string, cores int, line string) outcome {
	t.Helper()
	self, err := os.Executable()
	gputest.Must(t, err)
	command := exec.CommandContext(t.Context(), "sh", append([]string{"-c", "ulimit " + ulimit + ` && exec "$@"`, "sh", self}, strings.Fields(line)...)...)
	command.Env = append(os.Environ(), "MATMUL_TEST_AS_COMMAND=1", fmt.Sprint("GOMAXPROCS=", cores))
	return finish(command)
}

func skipUnderRace(t *testing.T) {
	t.Helper()
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector needs far more memory")
	}
}

func TestEachProcessHasItsOwnUlimit(t *testing.T) {
	skipUnderRace(t)
	gputest.EachMPI(t, func(t *testing.T, l gputest.Launcher) {
		inFolder(t, map[string]string{"limit.sh": `ulimit -d 450000 && exec "$@"`})
		// A and B have 512 MB.
		const line = "-n 4 sh limit.sh matmul _cpu_ -m 8 -n 8 -k 8000000 -grid k -sharded -runs 0 -check off"
		finish(mpirun(t, l, line, "GOMAXPROCS=2")).expect(t, 0, "NOT CHECKED")
	})
}

func TestCMayBeLargerThanMemory(t *testing.T) {
	skipUnderRace(t)
	inFolder(t, nil)
	const sizes = "-backend cpu -m 8000 -n 7000 -k 1 -dtype f64 -check spot "
	limited(t, "-d 400000", 2, sizes+"-o c.npy").expect(t, 2, "of host memory")
	expectFiles(t)
	limited(t, "-d 400000", 2, sizes+"-runs 0").expect(t, 0, "PASSED", "blocks of up to")
	matmul(t, "-n 4000000 -k 1 -dtype f64 -runs 0 -o c.npy").expect(t, 2, "need 116.4 TiB of disk")
	expectFiles(t)
}

func TestABurnLeavesRoomForGoUnderAUlimit(t *testing.T) {
	skipUnderRace(t)
	limited(t, "-d 350000", 2, "burn -backend cpu -virtual -gpus 16 -duration 1ms -dtype f32").expect(t, 0, "PASSED")
}

func TestLaterThreadsLeaveAJobItsAddressSpace(t *testing.T) {
	skipUnderRace(t)
	limited(t, "-v 2100000", 16, "-backend cpu -gpus 128 -n 256 -runs 1").expect(t, 0, "PASSED")
}
