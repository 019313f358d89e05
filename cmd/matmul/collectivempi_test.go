//go:build linux

package main

import (
	"os"
	"slices"
	"testing"

	"github.com/matmul/matmul/internal/testing/gputest"
)

func TestALinkSplitsProcessesUnderMPI(t *testing.T) {
	self, err := os.Executable()
	gputest.Must(t, err)
	inFolder(t, nil)
	gputest.Must(t, os.Symlink(self, "alltoall_perf"))
	gputest.EachMPI(t, func(t *testing.T, l gputest.Launcher) {
		const line = "-n 4 ./alltoall_perf _cpu_ -g 2 -e 4K -n 2 -z 1 -json"
		got := finish(mpirun(t, l, line, "NCCL_TESTS_SPLIT_MASK=0x1")).expect(t, 0, `"passed": true`).sweep(t)
		if m := got.Results[0].InPlace; !slices.Equal(got.Groups, []int{0, 0, 1, 1, 0, 0, 1, 1}) || m["busbw"] != m["algbw"]*0.75 {
			t.Errorf("got %+v", got)
		}
	})
}
