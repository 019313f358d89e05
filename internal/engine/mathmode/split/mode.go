package split

import (
	"context"
	"fmt"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/matrix"
)

// Traits implements [mathmode.Mode]. A split product passes the ordinary f32 check.
func (Route) Traits() mathmode.Traits {
	return mathmode.Traits{
		Name: "split", Types: []matrix.Type{matrix.F32}, Emulated: true, QueuePart: queuePart, Participle: "split",
		OnCPU: "the CPU splits as a GPU does, which shows the error but is slower than ieee",
	}
}

func queuePart(s *gpu.Stream, memory gpu.Buffer) int {
	g := mathmode.LargestProduct(matrix.F16, memory)
	s.Gemm(g)
	return 2 * g.M * g.N * g.K
}

// Supports implements [mathmode.Mode]. Every device multiplies f16.
func (Route) Supports(gpu.Info) error { return nil }

// Workspace implements [mathmode.Mode].
func (r Route) Workspace(card mathmode.Card, largest plan.Shape) int64 {
	return sizesFor(card, r, largest.M, largest.N, largest.K).total()
}

// Seconds implements [mathmode.Mode].
func (r Route) Seconds(card mathmode.Card, s plan.Shape) float64 {
	if !pays(card, r, s.M, s.N, s.K) {
		return mathmode.IEEE.Seconds(card, s)
	}
	// Where splitting is slower, as on the CPU, the planner must still not avoid it: it was asked for.
	flops := max(card.PartFlops/3, 1.5*card.Rates.Flops)
	// It also reads both operands, splits A, and waits for its guard.
	return card.Rates.Operations(s)/flops + 4*float64(s.K)*float64(3*s.M+s.N)/card.Rates.Memory + 4*card.Rates.Latency
}

// New implements [mathmode.Mode].
func (r Route) New(s *gpu.Stream, card mathmode.Card, largest plan.Shape) (mathmode.Multiplier, error) {
	x, err := newMultiplier(s, card, r, largest.M, largest.N, largest.K)
	if err != nil {
		return nil, fmt.Errorf("preparing to split: %w", err)
	}
	return x, nil
}

// Gemm implements [mathmode.Multiplier].
func (x *multiplier) Gemm(ctx context.Context, g gpu.Gemm) (mathmode.Outcome, error) {
	outcome, native, err := x.multiply(ctx, g)
	if outcome == Done {
		return mathmode.Outcome{}, err
	}
	return mathmode.Outcome{Native: native, Reason: outcome.String(), Weight: int(outcome)}, err
}
