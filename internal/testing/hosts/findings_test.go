//go:build linux

package hosts_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"
)

// startFaultyBurn returns once a burn has printed that rank 1 is wrong. The burn goes on.
func (r *run) startFaultyBurn(setup string) {
	r.t.Helper()
	r.startAfter(1, setup, burn+"-duration 10m -inject flip:1"+impatient)
	r.Await("the finding", func() bool {
		_, err := r.Output()
		return strings.Contains(err, "matmul: found: rank 1: wrong, on node2")
	})
}

func TestAFindingOutlivesAKilledRank(t *testing.T) {
	eachMPI(t, 3, func(r *run) {
		r.startFaultyBurn(toFile)
		r.Signal(2, syscall.SIGKILL)
		if r.Wait() == 0 {
			r.fatalf("got status 0")
		}
		if r.hasResult() && !slices.Equal(r.result().BadRanks, []int{1}) {
			r.fatalf("want rank 1 alone blamed")
		}
	})
}

func TestAFindingOutlivesACutLink(t *testing.T) {
	eachMPI(t, 3, func(r *run) {
		r.startFaultyBurn(noSetup)
		r.cut("node3")
		r.expect(1)
		r.reports(stoppedAnswering(2), 1, 2)
	})
}
