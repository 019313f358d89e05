package engine

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/internal/engine/mathmode/modular"
	"github.com/matmul/matmul/internal/engine/mathmode/split"
	"github.com/matmul/matmul/internal/engine/pipeline"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/launch/launchtest"
	"github.com/matmul/matmul/internal/shard"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
	"github.com/matmul/matmul/spotcheck"
)

// A mode that is added to the list is measured, planned, run and checked here.
func TestEveryModeMultipliesEveryTypeOrGivesWayToIEEE(t *testing.T) {
	const m, n, k = 40, 48, 512
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		world := launchtest.Open(t, backend, launch.Config{Ranks: 1})
		for _, mode := range Modes {
			for _, typ := range gputest.Types {
				a, b := gputest.Uniform.Operands(typ, m, n, k, 1)
				c, _ := matrix.New(typ, m, n)
				p := NewPlanner(Config{Type: typ, Math: mode, Devices: []gpu.Info{world.Places()[0].Info}, Shared: func(_, _ int) bool { return true }})
				var made Arithmetic
				gputest.Must(t, world.Run(t.Context(), func(ctx context.Context, rank *launch.Rank) (err error) {
					made, err = multiply(ctx, p, rank, [3]*matrix.Dense{a, b, c})
					return err
				}))
				traits := mode.Traits()
				if made.Mode != mode && (made.Mode != mathmode.IEEE || (made.Note != "") != traits.Serves(typ)) {
					t.Errorf("%s, %v: %s ran, with the note %q", traits.Name, typ, made.Mode.Traits().Name, made.Note)
				}
				report, err := spotcheck.Check(t.Context(), a, b, c, made.Mode.Traits().ErrorModel)
				if err != nil || len(report.Faults) > 0 {
					t.Errorf("%s, %v: %v, %v", traits.Name, typ, report.Faults, err)
				}
			}
		}
	})
}

func multiply(ctx context.Context, p *Planner, owner *launch.Rank, operands [3]*matrix.Dense) (made Arithmetic, err error) {
	var streams Streams
	streams.Of[plan.Products], streams.Of[plan.Messages] = owner.Compute(), owner.Transfer()
	streams.Of[plan.Uploads], streams.Of[plan.Downloads] = owner.NewCopyStream(), owner.NewCopyStream()
	if err := owner.Err(); err != nil {
		return made, err
	}
	r := NewRank(owner.Comm(), streams, pipeline.Options{})
	owner.Keep(r)
	request := Request{Product: plan.Product{Type: p.Type, Layout: grid.Layout{Grid: grid.Rows(1)}, Exact: p.Exact(), Near: 1}, Free: math.MaxInt64}
	request.Product.M, request.Product.K = operands[grid.A].Dims()
	_, request.Product.N = operands[grid.B].Dims()
	var matrices [3]pipeline.Matrix
	for name, m := range operands {
		request.Product.Operands[name].Home, matrices[name].Host.Pageable = plan.Pageable, m.Bytes()
		matrices[name].Pieces = shard.Whole(m, false).Pieces
	}

	if err := r.Replace(p.ProbeBytes(request)); err != nil {
		return made, err
	}
	if p, err = p.Measure(ctx, r, plan.Upload, plan.Download); err != nil {
		return made, err
	}
	choice, err := p.Choose(request)
	if err != nil {
		return made, err
	}
	own := plan.New(request.Product, choice.Tiling, 0)
	if err = r.Reserve(p, 0, own); err == nil {
		err = r.Run(ctx, r.Work(p, own, matrices))
	}
	return p.Arithmetic(request.Product, r.Tally), err
}

func TestOneDeviceWithoutTF32MakesAllRunIEEE(t *testing.T) {
	p := NewPlanner(Config{Type: matrix.F32, Math: mathmode.TF32, Devices: []gpu.Info{{TF32: true}, {}, {TF32: true}}})
	if made := p.Arithmetic(plan.Product{}, mathmode.Tally{InMode: 1}); made.Mode != mathmode.IEEE || !strings.Contains(made.Note, "TF32 is absent") {
		t.Errorf("got %+v", made)
	}
}

// The rates are an H100's, since measured ones would make the outcome depend on the machine's load.
func TestModularSaysWhereIEEEWouldBeFaster(t *testing.T) {
	card := mathmode.Card{Rates: plan.Rates{Cores: 132, Flops: 56e12, Memory: 2.5e12, Latency: 5e-6}, PartFlops: 1300e12}
	p := NewPlanner(Config{Type: matrix.F64, Math: modular.Auto, Devices: []gpu.Info{{Architecture: "sm_90", Cores: 132}}}).With(card)
	for n, slower := range map[int]bool{256: true, 8192: false} {
		made := p.Arithmetic(plan.Product{Type: matrix.F64, Layout: grid.Layout{M: n, N: n, K: n, Grid: grid.Rows(1)}, Exact: p.Exact()}, mathmode.Tally{InMode: 1})
		if !made.Reproducible || strings.Contains(made.Note, "IEEE f64 would be faster") != slower {
			t.Errorf("n = %d: got %+v", n, made)
		}
	}
}

// A host with fewer GPUs than rank 0's has smaller partitions, on which smaller products are split.
func TestWorkspaceCoversTheSmallestPartition(t *testing.T) {
	var infos []gpu.Info
	var cards []mathmode.Card
	for _, cores := range []float64{132, 16} {
		infos = append(infos, gpu.Info{Name: "H200", Architecture: "sm_90", Cores: int(cores)})
		cards = append(cards, mathmode.Card{Rates: plan.Rates{Cores: int(cores), Flops: 390e9 * cores, Memory: 19e9 * cores}, PartFlops: 5000e9 * cores})
	}
	p, shape := NewPlanner(Config{Type: matrix.F32, Math: split.Auto, Devices: infos}).With(cards...), plan.Shape{M: 1024, N: 1024, K: 1024}
	whole, part := split.Auto.Workspace(p.Card(0), shape), split.Auto.Workspace(p.Card(1), shape)
	if got := p.workspace(shape); got != part || part <= whole {
		t.Errorf("got %d bytes, where the whole GPU needs %d and the partition %d", got, whole, part)
	}
}

func TestPanelsDoubleWhileTheyHideTheGather(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		rows  int
		whole [MaxPanels + 1]time.Duration // by panels; the products take 100 ms
		tried []int
		want  int
	}{
		{1024, [...]time.Duration{1: 140 * ms, 2: 120 * ms, 4: 110 * ms}, []int{1, 2, 4}, 4},
		{1024, [...]time.Duration{1: 140 * ms, 2: 120 * ms, 4: 120 * ms}, []int{1, 2, 4}, 2},
		{1024, [...]time.Duration{1: 140 * ms, 2: 101 * ms, 4: 100 * ms}, []int{1, 2}, 2},
		{1024, [...]time.Duration{1: 2000 * ms, 2: 120 * ms, 4: 110 * ms}, []int{1}, 1},
		{128, [...]time.Duration{1: 140 * ms, 2: 120 * ms, 4: 110 * ms}, []int{1, 2}, 2},
		{127, [...]time.Duration{1: 140 * ms, 2: 120 * ms, 4: 110 * ms}, nil, 1},
	} {
		var tried []int
		got, err := new(Planner).ChoosePanels(plan.Product{Layout: grid.Layout{Grid: grid.Rows(2), M: 2 * c.rows}}, func(panels int) (_, _ time.Duration, _ error) {
			tried = append(tried, panels)
			return c.whole[panels], 100 * ms, nil
		})
		if got != c.want || !slices.Equal(tried, c.tried) || err != nil {
			t.Errorf("%+v: chose %d after trying %v: %v", c, got, tried, err)
		}
	}
}
