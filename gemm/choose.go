package gemm

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/matrix"
)

// choice is which ranks make a product, and how.
type choice struct {
	engine.Choice
	planner *engine.Planner
	// plans has one for each rank from first on.
	first int
	plans []*plan.Plan
}

// maxChoices is how many are remembered.
const maxChoices = 32

func (d *Devices) choose(ctx context.Context, p product, shape plan.Product) (choice, error) {
	first, borrowed, err := p.home()
	if err != nil {
		return choice{}, err
	}
	planner, err := d.measured(ctx, shape)
	if err != nil {
		return choice{}, err
	}
	shape.Grid, shape.Exact = grid.Rows(len(d.ranks)), planner.Exact()
	if borrowed || leastSeconds(shape, planner.Card(0).Rates) < d.minShared.Seconds() {
		shape.Grid = grid.Rows(1)
	}
	shape.Near, shape.Gathers = shape.Ranks(), shape.Ranks() > 1 && shape.Operands[grid.C].Home == plan.Resident
	request := engine.Request{Product: shape, First: first}
	if known, ok := d.choices[request]; ok && d.holds(known) {
		return known, nil
	}

	chosen, err := d.planOnBestGrid(ctx, planner, request)
	if len(d.choices) == maxChoices {
		clear(d.choices)
	}
	if err == nil {
		d.choices[request] = chosen
	}
	return chosen, err
}

// leastSeconds returns the time that one device needs for a product's arithmetic, or for one matrix's bytes if that is longer.
func leastSeconds(p plan.Product, rates plan.Rates) float64 {
	seconds := 2 * float64(p.M) * float64(p.N) * float64(p.K) / rates.Flops
	for _, name := range grid.Names {
		rate := rates.Memory
		if p.Operands[name].Home.OnHost() {
			rate = rates.Upload[plan.Pinned] // of the link, since more devices bring no more cores for staging
		}
		seconds = max(seconds, float64(p.Whole(name).Len()*p.Type.Size())/rate)
	}
	return seconds
}

// home returns the device that has the product's borrowed matrices, if there are any.
func (p *product) home() (device int, found bool, _ error) {
	for _, v := range p.views {
		if v.store == nil || !v.store.borrowed {
			continue
		}
		if found && v.store.home != device {
			return 0, false, errors.New("the borrowed matrices are on different GPUs")
		}
		device, found = v.store.home, true
	}
	return device, found, nil
}

func (d *Devices) holds(c choice) bool {
	for at, p := range c.plans {
		if !d.ranks[c.first+at].engine.Holds(c.planner, p.Bytes, p.Largest) {
			return false
		}
	}
	return true
}

// plan asks the devices what is free only if it needs more than they already hold, since that is slow.
func (d *Devices) plan(planner *engine.Planner, r engine.Request) (chosen choice, err error) {
	shape, used := r.Product, d.ranks[r.First:][:r.Product.Ranks()]
	withPlans := func(c engine.Choice, err error) (choice, error) {
		if err != nil {
			if d.config.Memory > 0 {
				err = fmt.Errorf("%w with Config.Memory at %d", err, d.config.Memory)
			}
			return choice{}, fmt.Errorf("%w: %w", ErrNoRoom, err)
		}
		chosen := choice{Choice: c, planner: planner, first: r.First}
		for at := range used {
			chosen.plans = append(chosen.plans, plan.New(shape, c.Tiling, at))
		}
		return chosen, nil
	}

	largest := shape.Largest()
	r.Free, r.BLAS = math.MaxInt64, used[0].device.Workspace(shape.Type, largest.M, largest.N, largest.K)
	share := used[0].device.Info().Memory / int64(used.sharers(used[0]))
	mayFit := share == 0 || plan.Fits(shape, plan.Limits{Bytes: share}, plan.Whole(shape))
	if mayFit {
		if chosen, err = withPlans(planner.Choose(r)); err != nil || d.holds(chosen) {
			return chosen, err
		}
	}
	if r.Free, err = d.room(used); err != nil {
		return choice{}, err
	}
	if mayFit {
		return withPlans(planner.Refit(r, chosen.Choice))
	}
	return withPlans(planner.Choose(r))
}

// room frees what all ranks keep, and returns what each of used can then have.
func (d *Devices) room(used ranks) (int64, error) {
	if err := d.ranks.release(); err != nil {
		return 0, err
	}
	room := int64(math.MaxInt64)
	for _, r := range used.byGPU() {
		free, err := r.device.FreeMemory()
		if err != nil {
			return 0, err
		}
		room = min(room, free/int64(used.sharers(r)))
	}
	return room, nil
}

// measurement is a planner, and the size of the probe that was wanted for its rates.
type measurement struct {
	planner *engine.Planner
	bytes   int
}

// measured assembles the ranks, and returns the planner for a product. It measures
// again only for one that is much larger than those before.
func (d *Devices) measured(ctx context.Context, shape plan.Product) (*engine.Planner, error) {
	if err := d.assemble(ctx); err != nil {
		return nil, err
	}
	known := d.measurements[shape.Type]
	if known.planner == nil {
		known.planner = d.newPlanner(shape.Type)
	}
	wanted := known.planner.ProbeBytes(engine.Request{Product: shape, Free: math.MaxInt64})
	if 2*known.bytes > wanted {
		return known.planner, nil
	}
	room, err := d.room(d.ranks)
	if err != nil {
		return nil, err
	}
	if blas := d.devices[0].Workspace(shape.Type, 1, 1, 1); room < blas {
		return nil, fmt.Errorf("%w: the BLAS needs %s on each device, %s free", ErrNoRoom, units.Bytes(float64(blas)), units.Bytes(float64(room)))
	}
	size, planners := known.planner.ProbeBytes(engine.Request{Product: shape, Free: room / 2}), make([]*engine.Planner, len(d.ranks))
	err = d.ranks.each(ctx, func(ctx context.Context, r *rank) (err error) {
		if err = r.engine.Replace(size); err == nil {
			planners[r.number], err = known.planner.Measure(ctx, r.engine, plan.Upload, plan.Download)
		}
		return err
	})
	if err == nil {
		d.measurements[shape.Type] = measurement{planners[0], wanted}
		clear(d.choices)
	}
	return planners[0], err
}

func (d *Devices) newPlanner(t matrix.Type) *engine.Planner {
	infos := make([]gpu.Info, len(d.devices))
	for at, device := range d.devices {
		infos[at] = device.Info()
	}
	return engine.NewPlanner(engine.Config{
		Type: t, Math: engine.Modes[d.config.Math], Memory: d.config.Memory, Devices: infos,
		Shared: func(a, b int) bool { return d.devices[a].Index() == d.devices[b].Index() },
	})
}
