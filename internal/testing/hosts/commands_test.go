//go:build linux

package hosts_test

import (
	"slices"
	"strings"
	"testing"
)

const burn = "burn -virtual -mem 2M -n 64 -dtype f32 "

// burnUnderWay is a little more traffic than it takes to measure the links of three ranks, after which the rounds begin.
const burnUnderWay = 28e6

// commands are those that run under a launcher.
var commands = []struct {
	name string
	// brief ends by itself, and long lasts until a fault ends it.
	brief, long string
	// underWay is the traffic, in bytes, by which long has finished setting up.
	underWay int
	// stalled is the exit status after a timeout.
	stalled int
}{
	{"product", "-n 200 -runs 2", "-n 128 -runs 100000", 2e6, 3},
	{"sharded", "-sharded -grid auto -m 201 -n 203 -k 205 -runs 2", "-sharded -grid k -n 128 -runs 100000", 2e6, 3},
	{"train", "train -samples 600 -features 20 -batch 60 -epochs 2", "train -samples 60 -features 2000 -epochs 100000", 2e6, 3},
	{"collective", "collective all_reduce -b 1K -e 1M -f 32 -n 2 -w 0", "collective all_reduce -b 64K -e 64K -n 100000", 2e6, 3},
	{"devices", "devices -measure", "devices -measure", 2e6, 3},
	{"burn", burn + "-duration 100ms", burn + "-duration 10m", burnUnderWay, 1},
}

func TestEveryCommandPasses(t *testing.T) {
	t.Parallel()
	for _, c := range commands {
		t.Run(c.name, func(t *testing.T) {
			eachMPI(t, 3, func(r *run) {
				r.start(2, c.brief+" -json")
				r.expect(0, "^$")
				out, _ := r.Output()
				if got := r.result(); !got.Passed && !got.Check.Passed || slices.ContainsFunc(r.Hosts, func(host string) bool { return !strings.Contains(out, host) }) {
					r.fatalf("want a pass on %v", r.Hosts)
				}
			})
		})
	}
}

// Among six hosts, MPI's collectives have some pairs send in one direction only, which MPI_Finalize must survive.
func TestAJobOnSixHostsEndsCleanly(t *testing.T) {
	eachMPI(t, 6, func(r *run) {
		r.start(1, "train -samples 600 -features 20 -batch 60 -epochs 2 -timeout 20s")
		r.expect(0, "^$")
	})
}

func TestEveryCommandCatchesAWrongRankOnAnotherHost(t *testing.T) {
	t.Parallel()
	for _, c := range commands {
		t.Run(c.name, func(t *testing.T) {
			eachMPI(t, 3, func(r *run) {
				r.start(1, c.brief+" -json -inject nan:2")
				r.expect(1)
				if got := r.result(); !slices.Equal(append(got.BadRanks, got.Check.BadRanks...), []int{2}) {
					r.fatalf("want rank 2 alone blamed")
				}
			})
		})
	}
}
