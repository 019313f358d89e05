package check

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/matrix"
)

// A row of a partial sum has at most maxKeptStrips strips, which are about minKeptWidth wide or more.
const maxKeptStrips, minKeptWidth = 8, 128

// Partials keeps the spots and some checksums of the partial sums that this process's ranks made in one run.
// Where k is cut, they tell which rank an error came from.
type Partials struct {
	// Reducer returns the rank that added up an element of C in that run. It is named for what went wrong after the partial sums.
	Reducer func(row, col int) int

	c      *Checker
	byRank map[int]*kept
}

// kept is what is known of one rank's partial sum.
type kept struct {
	mutex sync.Mutex
	spots []float64
	// x is nil with SpotsOnly, or if the rank has no columns.
	x    *probe
	rows grid.Span
	// sums has for each strip of each row the count of its Infs and NaNs, and then the checksums of the other elements.
	sums []float64
}

func keptStripping(cols grid.Span) stripping {
	return newStripping(cols, min(cols.Len()/minKeptWidth, maxKeptStrips))
}

// keptProbe returns the probe for the partial sums in a block of columns, or nil if there is none.
func (c *Checker) keptProbe(block int) *probe {
	whole := c.probes[block]
	if whole == nil {
		return nil
	}
	x := &probe{stripping: keptStripping(whole.cols), scales: whole.scales, special: whole.special}
	x.drawWeights(c.random(forKeptWeights, 0))
	return x
}

// NewPartials returns those of sums that are all 0. It comes after [Checker.Prepare], which finds the scales of B's columns.
func (c *Checker) NewPartials() *Partials {
	p, probes := &Partials{c: c, byRank: map[int]*kept{}}, map[int]*probe{}
	for rank, spots := range c.partialSpots {
		block := c.parts.Index(grid.N, rank)
		if probes[block] == nil {
			probes[block] = c.keptProbe(block)
		}
		k := &kept{spots: make([]float64, len(spots)), x: probes[block], rows: c.span(grid.M, rank)}
		if k.x != nil {
			k.sums = make([]float64, k.rows.Len()*k.x.count()*(1+k.x.sums))
		}
		p.byRank[rank] = k
	}
	return p
}

func (k *kept) of(row, strip int) []float64 {
	return k.sums[((row-k.rows.From)*k.x.count()+strip)*(1+k.x.sums):][:1+k.x.sums]
}

// Add takes a block of a rank's finished partial sum, whose rows have no gaps. Each element is added once. Any goroutine may call it.
func (p *Partials) Add(rank int, block grid.Block, t matrix.Type, data []byte) {
	k, traits := p.byRank[rank], dtype.Of(t)
	from := func(i, j int) []byte {
		return data[((i-block.Rows.From)*block.Cols.Len()+j-block.Cols.From)*traits.Size:]
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for at, spot := range p.c.partialSpots[rank] {
		if block.Rows.Has(spot.i) && block.Cols.Has(spot.j) {
			k.spots[at] = traits.Get(from(spot.i, spot.j))
		}
	}
	if k.x == nil || block.Len() == 0 {
		return
	}
	// Nothing cancels the loop, and it reads no file, so it can't fail.
	_ = p.c.scratch.loop(context.Background(), block.Rows.Len(), stripGrain(block.Cols.Len()), k.x.width, func(at int, buffer []float64) {
		row := block.Rows.From + at
		for strip := range indices(k.x.stripsIn(block.Cols)) {
			cols, sums := k.x.columns(strip).Within(block.Cols), k.of(row, strip)
			values := buffer[:cols.Len()]
			traits.Decode(values, from(row, cols.From))
			for j, scale := range k.x.scalesOf(cols) {
				if !finite(values[j]) && scale != 0 {
					sums[0], values[j] = sums[0]+1, 0
				}
			}
			k.x.weigh(sums[1:], values, cols.From, 1)
		}
	})
}

// checkPartialSpots holds each of this process's ranks to its own part of the product. That finds what the other ranks'
// sums would dilute, such as TF32.
func (r *result) checkPartialSpots() {
	if r.partials == nil || r.RoundedAsOne {
		return
	}
	r.wrongPartials = map[int]string{}
	for _, rank := range slices.Sorted(maps.Keys(r.partialSpots)) {
		_, f := r.ofPartial.judgeSpots(r.partialSpots[rank], r.partials.byRank[rank].spots, r.span(grid.M, rank))
		if len(f.wrongRows) > 0 {
			r.wrongPartials[rank] = "in its partial sum, " + f.detail(r.Origin)
			r.addFault(rank, r.wrongPartials[rank], f.wrongRows...)
		}
	}
}

// keptRequest asks what was kept of some strips of a rank's partial sum.
type keptRequest struct {
	Round, Rank int
	Strips      []segment
}

type keptReply struct {
	// Sums has those of each strip, as in kept.
	Sums [][]float64
	// WrongSpots says what is wrong with the rank's spots, if anything.
	WrongSpots string
}

func (r *result) copyKept(request keptRequest) keptReply {
	reply, k := keptReply{WrongSpots: r.wrongPartials[request.Rank]}, r.partials.byRank[request.Rank]
	for _, s := range request.Strips {
		reply.Sums = append(reply.Sums, k.of(s.Row, k.x.stripAt(s.Cols.From)))
	}
	return reply
}
