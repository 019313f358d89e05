package plan

import "math"

// Rates is what one rank was measured to do, in bytes or operations a second.
type Rates struct {
	// Upload and Download are indexed by [Pinned] and [Pageable].
	Upload, Download [2]float64
	// Link is the rate of a broadcast, and Memory that of the device's own memory.
	Link, Memory float64
	Flops        float64
	// Latency is the seconds that the least operation takes.
	Latency float64
	// Cores is how many tiles the device works on at once.
	Cores int
}

// SharedBy returns the rates of each of several ranks on one device.
func (r Rates) SharedBy(ranks int) Rates {
	for _, rate := range []*float64{&r.Upload[0], &r.Upload[1], &r.Download[0], &r.Download[1], &r.Memory, &r.Flops} {
		*rate /= float64(ranks)
	}
	r.Latency, r.Cores = r.Latency*float64(ranks), max(r.Cores/ranks, 1)
	return r
}

// rowCost is what each row of a copy with gaps costs beyond its own bytes.
const rowCost = 256

func (r *Rates) seconds(p *Product, op *Op) float64 {
	rows, cols := float64(op.Tile.Rows.Len()), float64(op.Tile.Cols.Len())
	bytes, home := rows*cols*float64(p.Type.Size()), p.Operands[op.Tile.Of].Home
	switch op.Kind {
	case Multiply:
		// The last wave of tiles takes as long as a full one, unless it is the only one: then K is split.
		waves := math.Ceil(rows/tileEdge) * math.Ceil(cols/tileEdge) / float64(r.Cores)
		if waves > 1 {
			waves = math.Ceil(waves)
		}
		return r.Latency + waves*float64(r.Cores)*2*tileEdge*tileEdge*float64(op.K)/r.Flops + 2*bytes/r.Memory
	case Upload, Download:
		if op.Tile.Cols.Len() < p.storedCols(op.Tile.Of) {
			bytes += rows * rowCost
		}
		if op.Kind == Upload {
			return r.Latency + bytes/r.Upload[home]
		}
		return r.Latency + bytes/r.Download[home]
	}
	return r.Latency + bytes/r.Link
}

func (p *Product) storedCols(name Name) int {
	if p.Operands[name].Transposed {
		return [...]int{A: p.M, B: p.K}[name]
	}
	return [...]int{A: p.K, B: p.N, C: p.N}[name]
}

// Estimate returns the seconds that a product will take.
func Estimate(p Product, cuts Cuts, rates Rates) float64 {
	seconds, _ := simulate(p, cuts, rates)
	return seconds
}

// simulate plays through the plan of rank 0, which has the most to do.
func simulate(p Product, cuts Cuts, rates Rates) (seconds float64, operations int) {
	h := hazards{operands: p.Operands}
	ends := make([]float64, 1, 64)
	var free [Lanes]float64
	write(p, cuts, 0, func(op *Op) {
		lane := op.Kind.Lane()
		start := free[lane]
		for _, mark := range h.add(op) {
			start = max(start, ends[mark])
		}
		if cuts.Serial {
			start = seconds
		}
		free[lane] = start + rates.seconds(&p, op)
		ends, seconds = append(ends, free[lane]), max(seconds, free[lane])
	})
	return seconds, h.count
}
