//go:build linux

package hosts_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"
)

const pairs = "collective -pairs -json -e 512K"

// blames checks the number of pairs, the verdict, and the findings, as in "slow_host [node2] [1]".
func (r *run) blames(pairs int, want string) {
	r.t.Helper()
	var result struct {
		Passed   bool
		Pairs    []struct{ Busbw float64 }
		Findings []struct {
			Kind  string
			Hosts []string
			Ranks []int
		}
	}
	out, _ := r.Output()
	if err := json.NewDecoder(strings.NewReader(out)).Decode(&result); err != nil {
		r.fatalf("standard output has no result: %v", err)
	}
	got := ""
	for _, f := range result.Findings {
		got += fmt.Sprintf("%s %v %v", f.Kind, f.Hosts, f.Ranks)
	}
	if got != want || result.Passed != (want == "") || len(result.Pairs) != pairs {
		r.fatalf("got %d pairs and %q, want %d and %q", len(result.Pairs), got, pairs, want)
	}
}

func TestPairsOfHealthyHostsRaiseNoAlarm(t *testing.T) {
	eachMPI(t, 4, func(r *run) {
		r.start(1, pairs)
		r.expect(0)
		r.blames(6, "")
	})
}

// Two of the three pairs are then slow.
func TestPairsNameTheThrottledHost(t *testing.T) {
	alone(t, "MPICH", func(r *run) {
		r.Throttle("node2", 60)
		r.start(1, pairs)
		r.expect(1, "node2 is slow")
		r.blames(3, "slow_host [node2] [1]")
	})
}

func TestPairsNameTheSlowRail(t *testing.T) {
	alone(t, "Open MPI", func(r *run) {
		r.start(2, pairs+" -v -inject slow:3")
		r.expect(1, "rail 1 of node2 is slow", "eager_limit=1049600") // without which the good rail seems slow too in one run of 20
		r.blames(3, "slow_rail [node2] [3]")
	})
}

func TestPairsThatWereDoneOutliveASignal(t *testing.T) {
	eachMPI(t, 3, func(r *run) {
		r.start(1, pairs+" -n 10")
		r.awaitTraffic(45e6) // a round takes 35 MB
		r.Signal(0, syscall.SIGTERM)
		if r.Wait() == 0 || r.result().Passed || r.result().Finished {
			r.fatalf("want an unfinished run")
		}
		if out, _ := r.Output(); !strings.Contains(out, `"host_b": "node3"`) {
			r.fatalf("want the pair of the first round")
		}
	})
}
