package gemm

import (
	"math"
	"testing"

	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/engine"
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

func TestPlansKeepToWhatIsFreeWithoutALimit(t *testing.T) {
	d, err := open(t.Context(), cpu.Open(), Config{})
	gputest.Must(t, err)
	t.Cleanup(func() { gputest.Must(t, d.Close()) })
	total := d.devices[0].Info().Memory
	if total == 0 {
		t.Skip("the host's memory is unknown")
	}
	gputest.Must(t, d.assemble(t.Context()))
	// At such a latency no cut pays, so only a lack of room makes one.
	rates := plan.Rates{Flops: 1e12, Memory: 1e9, Link: 1e9, Upload: [2]float64{1e9, 1e9}, Download: [2]float64{1e9, 1e9}, Latency: 1e6, Cores: 1}
	// The second would fit a device that nothing else used.
	for share, tiled := range map[float64]bool{1e-4: false, 0.995: true, 3: true} {
		n := int(math.Sqrt(share * float64(total) / 3 / 4))
		shape := plan.Product{Type: matrix.F32, Layout: grid.Layout{Grid: grid.Rows(1), M: n, N: n, K: n}, Near: 1}
		chosen, err := d.plan(d.newPlanner(shape.Type).With(mathmode.Card{Rates: rates}), engine.Request{Product: shape})
		gputest.Must(t, err)
		if bytes := int64(chosen.plans[0].Bytes); chosen.Tiled != tiled || bytes > total-total/64 {
			t.Errorf("%v of the device's %d bytes: the plan takes %d, and tiled is %v", share, total, bytes, chosen.Tiled)
		}
	}
}
