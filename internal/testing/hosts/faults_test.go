//go:build linux

package hosts_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const impatient = " -json -timeout 6s"

// eachVictim runs every command with one process on each of three hosts, and once it is under way calls test with
// rank 0 or with another. stalled is the command's exit status after a timeout.
func eachVictim(t *testing.T, setup string, test func(r *run, victim, stalled int)) {
	t.Helper()
	t.Parallel()
	for _, c := range commands {
		for _, victim := range []int{0, 2} {
			t.Run(fmt.Sprintf("%s/rank%d", c.name, victim), func(t *testing.T) {
				eachMPI(t, 3, func(r *run) {
					r.startAfter(1, setup, c.long+impatient)
					r.awaitTraffic(c.underWay)
					test(r, victim, c.stalled)
				})
			})
		}
	}
}

// accusation matches the ranks that a message blames.
var accusation = regexp.MustCompile(`(?:timeout:|failed on) ranks? ([\d–, ]*\d)`)

// blamesOnly checks that no process has blamed any rank but the victims, written as in "2–3". "" is none.
func (r *run) blamesOnly(victims string) {
	r.t.Helper()
	out, err := r.Output()
	for _, match := range accusation.FindAllStringSubmatch(out+err, -1) {
		if match[1] != victims {
			r.fatalf("%q blames a healthy rank", match[0])
		}
	}
}

// reports checks that the JSON has the text as its error, or in a finding on the ranks. It must have no other finding.
func (r *run) reports(text string, ranks ...int) {
	r.t.Helper()
	got := r.result()
	told := got.Error
	for _, finding := range got.Findings {
		told += finding.Detail
	}
	if got.Passed || !strings.Contains(told, text) || got.Findings != nil && !slices.Equal(got.BadRanks, ranks) {
		r.fatalf("want a result with %q that blames %v", text, ranks)
	}
}

// cut cuts a host off until every process has ended by itself. Only then can the launcher collect them all.
func (r *run) cut(host string) {
	r.t.Helper()
	r.Cut(host)
	r.AwaitProcesses()
	r.Mend(host)
}

func stoppedAnswering(rank int) string {
	return fmt.Sprintf("rank %d on node%d stopped answering", rank, rank+1)
}

func TestACutLink(t *testing.T) {
	eachVictim(t, noSetup, func(r *run, victim, stalled int) {
		r.cut(r.Hosts[victim])
		r.expect(stalled)
		r.blamesOnly(fmt.Sprint(victim))
		if victim == 0 {
			r.reports("node1 has lost contact with ranks 1–2, and can't tell")
		} else {
			r.reports(stoppedAnswering(victim), victim)
		}
	})
}

func TestAStoppedRank(t *testing.T) {
	eachVictim(t, noSetup, func(r *run, victim, stalled int) {
		r.Signal(victim, syscall.SIGSTOP)
		if victim == 0 {
			r.expect(stalled, "matmul: .*"+stoppedAnswering(victim))
		} else {
			r.expect(stalled)
			r.reports(stoppedAnswering(victim), victim)
		}
		r.blamesOnly(fmt.Sprint(victim))
	})
}

// The launcher ends the job and picks the status. MPICH's leaves rank 0 no time to print, and Open MPI's a second.
func TestAKilledRank(t *testing.T) {
	eachVictim(t, toFile, func(r *run, victim, _ int) {
		r.Signal(victim, syscall.SIGKILL)
		if r.Wait() == 0 {
			r.fatalf("got status 0")
		}
		r.blamesOnly(fmt.Sprint(victim))
		if r.hasResult() {
			r.reports("")
		}
	})
}

func TestATerminatedRank(t *testing.T) {
	eachVictim(t, noSetup, func(r *run, victim, _ int) {
		r.Signal(victim, syscall.SIGTERM)
		r.expect(3, fmt.Sprintf("rank %d on node%d: ended by", victim, victim+1))
		r.reports("ended by")
		if len(r.result().Findings) > 0 {
			r.fatalf("a signal is no finding")
		}
	})
}

func TestABurnEndsEarlyAtASignalToOneRank(t *testing.T) {
	eachMPI(t, 3, func(r *run) {
		r.start(1, burn+"-duration 10m")
		r.awaitTraffic(burnUnderWay)
		r.Signal(1, syscall.SIGTERM)
		r.expect(3)
		if out, _ := r.Output(); !strings.Contains(out, "NOT PASSED: the burn ended early") {
			r.fatalf("want a report with no finding")
		}
	})
}

func TestAllRanksOfACutHostAreNamed(t *testing.T) {
	eachMPI(t, 3, func(r *run) {
		r.start(2, burn+"-duration 10m -gpus 2"+impatient)
		r.awaitTraffic(2e6)
		r.cut("node2")
		r.expect(1)
		r.blamesOnly("4–7")
		r.reports("ranks 4–7 on node2 stopped answering", 4, 5, 6, 7)
	})
}

func TestNeitherOfTwoHostsIsBlamedForTheirLink(t *testing.T) {
	eachMPI(t, 2, func(r *run) {
		r.start(1, burn+"-duration 10m"+impatient)
		r.awaitTraffic(2e6)
		r.cut("node2")
		r.expect(1)
		r.blamesOnly("")
		r.reports("node1 has lost contact with rank 1, and can't tell")
	})
}

// This is how a fault looks where NCCL has another network than MPI.
func TestNoHostIsBlamedWhereOnlyTheDataStops(t *testing.T) {
	eachMPI(t, 3, func(r *run) {
		r.start(1, burn+"-duration 10m"+impatient)
		r.awaitTraffic(2e6)
		r.Separate("node2", "node3")
		r.expect(1)
		r.blamesOnly("")
		r.reports("every process answers, but no data moved")
	})
}
