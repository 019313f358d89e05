package engine

import (
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/grid"
)

// reserveGatherer has virtual ranks gather with a kernel, if that pays. The kernel goes
// first, so that it runs beside the ends of the other ranks' products.
func (r *Rank) reserveGatherer(p *Planner, own *plan.Plan) (err error) {
	var received int64
	var largest [3]int // part, in the gathers of each group
	for _, op := range own.Only(plan.AllGather, plan.GatherRows).Ops {
		name, bytes := op.Among.Shares(), own.Product.Moves(&op)
		received += bytes
		largest[name] = max(largest[name], int(bytes)/(own.Product.Grid.Sharers(name)-1))
	}
	if !fanOutPays(p, p.Card(r.comm.Rank()), own.Product, received) {
		return nil
	}
	for name, part := range largest {
		fansOut := false
		if part > 0 && r.NoFanOut == nil {
			fansOut, r.NoFanOut = r.Groups[name].FanOut(part)
		}
		if fansOut && r.Gatherer == r.streams.Of[plan.Messages] {
			if r.Gatherer, err = r.streams.NewUrgent(); err != nil {
				return err
			}
		}
	}
	return nil
}

// fanOutPays weighs plain copies against compiling the kernel. Those of C hide in the gaps
// between products until they take a tenth of a step. Those of A and B hold the products up.
func fanOutPays(p *Planner, card mathmode.Card, product plan.Product, received int64) bool {
	if card.Info.Host || product.Operands[grid.C].Home.OnHost() {
		return false
	}
	harmless := 0.1
	if product.Sharded {
		harmless = 0.02
	}
	copying := 2 * float64(product.Ranks()) * float64(received) / card.Rates.Memory
	return copying >= harmless*p.Math.Seconds(card, plan.Shape{M: product.M, N: product.N, K: product.K})
}
