package collbench

import (
	"errors"
	"slices"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/launch/launchtest"
	"github.com/matmul/matmul/internal/testing/gputest"
)

func TestEveryScalarHasItsNameInNCCLTests(t *testing.T) {
	for _, scalar := range gputest.Scalars {
		if !slices.ContainsFunc(Types, func(t Type) bool { return t.Scalar == scalar }) {
			t.Errorf("Types lacks %v", scalar)
		}
	}
}

// On a node this uses NCCL or RCCL between all its GPUs, even if it has just one.
func TestEveryWayToIssueCallsIsVerified(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		config := launch.Config{PreferNCCL: true}
		if backend.Name() == "cpu" {
			config.Ranks = 3
		}
		world := launchtest.Open(t, backend, config)
		for name := range operations {
			for _, p := range []Plan{
				{Aggregate: 1, Pace: WaitAndMeetUntimed, Unalign: 1},
				{Aggregate: 3, Registration: Local},
				{Aggregate: 2, Replays: 2},
				{Aggregate: 1, Replays: 1, Registration: Symmetric},
			} {
				p.Operation, p.Algorithm, p.Range, p.Root = name, "native", SizeRange{Min: 300, Max: 30_000, Factor: 100}, len(world.Places())-1
				p.Types, p.Ops, p.Cycles, p.Iterations, p.Checks = Types[7:8], Ops[:1], 1, 2, 1
				gputest.Must(t, errors.Join(p.Validate(), p.Prepare(t.Context(), world)))
				r := NewReport(world, &p)
				_, err := Run(t.Context(), world, r, func(string) {})
				if gputest.Must(t, err); len(r.Rows) != 2 || !*r.Check.Passed {
					t.Errorf("%+v gave %+v", p, r.Rows)
				}
			}
		}
	})
}
