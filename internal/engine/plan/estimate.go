package plan

import (
	"math"

	"github.com/matmul/matmul/internal/grid"
)

// Rates is what a device was measured to do, in bytes or operations a second.
type Rates struct {
	// Upload and Download are indexed by [Pinned] and [Pageable].
	Upload, Download [2]float64
	// Link is the rate of a broadcast, and Memory that of the device's own memory.
	Link, Memory float64
	Flops        float64
	// Multiply, if not nil, returns the seconds of a product's arithmetic, in place of [Rates.Operations] at Flops.
	Multiply func(Shape) float64 `json:"-"`
	// Latency is the seconds that the least operation takes.
	Latency float64
	// Cores is how many tiles the device works on at once.
	Cores int
	// Sharers is how many ranks use the device, or 0 for one.
	Sharers int
	// Partitioned says that they share only its copies: Cores, Memory and the rates of products are each one's own.
	Partitioned bool
}

// rivals returns how many ranks compete for the cores.
func (r *Rates) rivals() float64 {
	if r.Partitioned {
		return 1
	}
	return float64(max(r.Sharers, 1))
}

// multiplying returns the time of a product with C's traffic, while the device's other ranks do the same.
func (r *Rates) multiplying(s Shape, elementSize int) float64 {
	arithmetic := r.Operations(s) / r.Flops
	if r.Multiply != nil {
		arithmetic = r.Multiply(s)
	}
	return r.rivals() * (r.Latency + 2*float64(s.M)*float64(s.N)*float64(elementSize)/r.Memory + arithmetic)
}

// rowCost is what each row of a copy with gaps costs beyond its own bytes.
const rowCost = 256

// copiers returns how many ranks' worth of a matrix's tiles pass between the host and one device. A group copies each tile once.
func (r *Rates) copiers(p *Product, name grid.Name) float64 {
	return max(float64(r.Sharers)/float64(p.Grid.Sharers(name)), 1)
}

// seconds returns the time of op while the device's other ranks do the same.
func (r *Rates) seconds(p *Product, op *Op) float64 {
	tile, sharers := op.Subject(), float64(max(r.Sharers, 1))
	bytes, home := float64(p.Moves(op)), p.Operands[tile.Of].Home
	switch op.Kind {
	case Multiply:
		return r.multiplying(Shape{tile.Rows.Len(), tile.Cols.Len(), op.K}, p.SizeOf(tile))
	case Upload, Download:
		if tile.Cols.Len() < p.Whole(tile.Of).TransposedIf(p.Operands[tile.Of].Transposed).Cols.Len() {
			bytes += float64(tile.Rows.Len()) * rowCost
		}
		if op.Kind == Download {
			return sharers * (r.Latency + bytes/r.Download[home])
		}
		if !p.Sharded {
			sharers = r.copiers(p, tile.Of)
		}
		return sharers * (r.Latency + bytes/r.Upload[home])
	case Survey:
		return sharers * r.Latency // the mode counts it in the product
	case Round, Copy, Clear:
		return sharers*r.Latency + r.rivals()*2*bytes/r.Memory
	case GatherRows:
		if r.rivals() > 1 {
			return sharers * r.Latency // the copies take cores from the products, so no panel can hide them
		}
	}
	return sharers*r.Latency + bytes/r.Link
}

// Operations returns the floating-point operations that the device has time for during a product.
func (r *Rates) Operations(s Shape) float64 {
	m, n, k, cores, sharers := float64(s.M), float64(s.N), float64(s.K), float64(r.Cores), r.rivals()
	// The last wave of tiles takes as long as a full one, unless it is the only one: then K is split.
	waves := sharers * math.Ceil(m/tileEdge) * math.Ceil(n/tileEdge) / cores
	if waves > 1 {
		waves = math.Ceil(waves)
	}
	return waves / sharers * cores * 2 * tileEdge * tileEdge * k
}

// Estimate returns the seconds that a product will take.
func Estimate(p Product, tiling Tiling, rates Rates) float64 {
	return simulate(p, tiling, rates).seconds
}

// forecast is how long a plan would take.
type forecast struct {
	// busy is the seconds of all operations together.
	seconds, busy float64
	operations    int
}

// cost also counts work that is hidden: it stays so only while the rates hold.
func (o forecast) cost() float64 { return o.seconds + o.busy/8 }

// simulate times the plan of rank 0, which has the most to do.
func simulate(p Product, tiling Tiling, rates Rates) (o forecast) {
	var h hazards
	ends := make([]float64, 1, 64)
	var free [Streams]float64
	write(p, tiling, 0, func(op *Op) {
		stream, seconds := op.Kind.Stream(), rates.seconds(&p, op)
		start := free[stream]
		for _, mark := range h.add(op) {
			start = max(start, ends[mark])
		}
		if tiling.Serial {
			start = o.seconds
		}
		free[stream] = start + seconds
		ends = append(ends, free[stream])
		o = forecast{max(o.seconds, free[stream]), o.busy + seconds, h.count}
	})
	return o
}
