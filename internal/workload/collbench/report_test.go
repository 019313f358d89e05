package collbench

import (
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/report/reporttest"
	"github.com/matmul/matmul/internal/workload/placement"
)

func TestASlowCallIsNotListedWithoutBandwidth(t *testing.T) {
	m := Measurement{Microseconds: 20, Algorithm: 0.0004, Bus: 0.0002}
	c := &Report{plan: &Plan{}, Ranks: []placement.Place{{}, {}}, Rows: []Row{{Size: 8, OutOfPlace: m, InPlace: m}}}
	reporttest.Page(t, c.Document, ">0.0004000</td>")
}

func TestTableAndPageGiveOneVerdict(t *testing.T) {
	right, wrong := Measurement{Bus: 1}, Measurement{Bus: 1, Wrong: new(3), badRanks: []int{1}}
	for _, c := range []struct {
		plan            Plan
		inPlace         Measurement
		footer, heading string
	}{
		{Plan{Checks: 1}, right, ": 0 OK\n# Avg bus bandwidth    : 1\n#\n", " PASSED</h2>"},
		{Plan{Checks: 1}, wrong, ": 3 FAILED\n# Avg bus bandwidth    : 1\n# Wrong results on rank 1\n", " FAILED on rank 1</h2>"},
		{Plan{Checks: 1, MinBus: 2}, right, ": 1 FAILED\n", " FAILED</h2>"},
		{Plan{}, right, "# Nothing was verified\n", " NOT CHECKED</h2>"},
	} {
		r := &Report{Ranks: []placement.Place{{}, {Rank: 1}}, Finished: true, plan: &c.plan}
		r.add(Row{Size: 8, OutOfPlace: right, InPlace: c.inPlace})
		if !strings.Contains(r.Footer(), c.footer) {
			t.Errorf("want %q in\n%s", c.footer, r.Footer())
		}
		reporttest.Page(t, r.Document, c.heading)
	}
}

func TestASweepThatEndedEarlyKeepsItsRowsAndDoesNotPass(t *testing.T) {
	r := &Report{Ranks: []placement.Place{{}, {Rank: 1}}, Finished: true, plan: &Plan{Checks: 1, MinBus: 2}}
	r.add(Row{Size: 8})
	right := r.SoFar()
	r.add(Row{Size: 16, InPlace: Measurement{Wrong: new(3), badRanks: []int{1}}})
	if len(right.Rows) != 1 || *right.Check.Passed || len(right.Check.BadRanks) != 0 || right.Footer() != "# Incomplete: the run ended after 1 row\n#\n" {
		t.Errorf("got %+v and\n%s", right, right.Footer())
	}
	reporttest.Page(t, right.Document, " INCOMPLETE</h2>")
	reporttest.Page(t, r.SoFar().Document, " FAILED on rank 1</h2>")
}
