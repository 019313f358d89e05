package collbench

import (
	"context"
	"fmt"
	"testing"

	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/launch/launchtest"
	"github.com/matmul/matmul/internal/testing/gputest"
)

// With symmetric memory, NCCL's scatter writes to every rank at the offset that the root has given.
func TestCallsGoRoundTheBuffersAtOneOffsetOnAllRanks(t *testing.T) {
	world := launchtest.Open(t, cpu.Open(), launch.Config{Ranks: 3})
	gputest.Must(t, world.Run(t.Context(), func(ctx context.Context, rank *launch.Rank) error {
		w, err := newWorker(ctx, rank, rank.Comm(), &Plan{Operation: "scatter", Algorithm: "native", sizes: []int{200}}, nil)
		if err != nil {
			return err
		}
		for inPlace, own := range map[bool]int{false: 0, true: 32 * rank.Number()} {
			for number, from := range []int{0, 96, 0} {
				if c := w.arrange(trial{typ: Types[0]}, 100, inPlace).at(number); c.dst != w.first.Slice(from+own, from+own+32) {
					return fmt.Errorf("call %d, in place %v, has the wrong dst", number, inPlace)
				}
			}
		}
		return nil
	}))
}
