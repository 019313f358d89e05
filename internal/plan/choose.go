package plan

import (
	"math"
	"sort"

	"github.com/matmul/matmul/internal/refusal"
	"github.com/matmul/matmul/internal/units"
)

const (
	// mostProducts bounds a rank's plan, which has two events for each operation.
	mostProducts = 1 << 14
	// mostSimulated bounds the operations played through while refining, and so the time to choose.
	mostSimulated = 1 << 19
	// briefest is the time, in latencies, under which cutting a product gains less than choosing the cuts takes.
	briefest = 100
)

// Limits is what the cuts must keep to.
type Limits struct {
	// Bytes is the device memory of each rank.
	Bytes int64
	// Workspace, if not nil, returns what products up to a size need besides their tiles.
	Workspace func(Shape) int64
	// Serial asks for the plain sequence, with no overlap.
	Serial bool
}

// Whole returns the cuts that cut nothing.
func Whole(p Product) Cuts {
	rows := p.Shard(0).Len()
	return Cuts{Cols: p.N, Depth: p.K, Head: rows, Panel: rows, Pieces: 1}
}

// Choose returns the cuts within the limits that the rates make fastest. It
// refuses a limit that would take an absurd number of tiles.
func Choose(p Product, limits Limits, rates Rates) (Cuts, error) {
	s := &search{Product: p, limits: limits, rates: rates, cost: math.Inf(1)}
	whole := Whole(p)
	if s.try(whole); math.IsInf(s.cost, 1) {
		s.eachCoarse(s.try)
	}
	switch {
	case math.IsInf(s.cost, 1):
		return Cuts{}, s.refusal()
	case !limits.Serial && s.cost > briefest*rates.Latency:
		s.refine()
	}
	return s.best, nil
}

// Fits reports whether the cuts keep to the limits.
func Fits(p Product, limits Limits, cuts Cuts) bool {
	return (&search{Product: p, limits: limits}).fits(cuts)
}

// Check returns the error that [Choose] would, for which it needs no rates.
func Check(p Product, limits Limits) error {
	if s := (&search{Product: p, limits: limits}); !s.possible() {
		return s.refusal()
	}
	return nil
}

type search struct {
	Product
	limits    Limits
	rates     Rates
	best      Cuts
	cost      float64
	simulated int
}

// try keeps the cuts if they fit and are clearly faster: on a tie, fewer operations are safer.
func (s *search) try(cuts Cuts) {
	cuts.Serial = s.limits.Serial
	if cuts == s.best || !s.fits(cuts) {
		return
	}
	o := simulate(s.Product, cuts, s.rates)
	if s.simulated += o.operations; o.cost() < 0.999*s.cost {
		s.best, s.cost = cuts, o.cost()
	}
}

// eachCoarse yields, for many widths and depths, the tallest panels that fit.
func (s *search) eachCoarse(yield func(Cuts)) {
	rows := s.Shard(0).Len()
	for blocks := 1; blocks <= min(s.N, mostProducts); blocks += (blocks + 1) / 2 {
		for slabs := 1; slabs <= min(s.K, mostProducts/blocks); slabs *= 4 {
			cuts := Cuts{Cols: share(s.N, blocks), Depth: share(s.K, slabs), Pieces: 1, RotatesB: slabs > 1, Serial: s.limits.Serial}
			height := sort.Search(rows, func(less int) bool {
				cuts.Head, cuts.Panel = less+1, less+1
				return s.bytes(cuts) > float64(s.limits.Bytes)
			})
			if height > tileEdge && height < rows {
				height -= height % tileEdge
			}
			if cuts.Head, cuts.Panel = height, height; height > 0 {
				yield(cuts)
			}
			if s.Type.Size() == 2 {
				break // each part of K would round the sum to 16 bits
			}
		}
	}
}

// refine varies one thing at a time, starting from the best so far and from a typical pipeline.
func (s *search) refine() {
	coarse := s.best
	part := func(sixteenths int) int { return share(coarse.Head*sixteenths, 16) }
	typical := coarse
	typical.Head, typical.Panel, typical.Pieces, typical.Tail = part(4), part(2), 8, 1
	s.simulated = 0
	s.try(typical)

	vary := func(set func(*Cuts, int), values ...int) {
		for _, value := range values {
			if cuts := s.best; s.simulated < mostSimulated {
				set(&cuts, value)
				s.try(cuts)
			}
		}
	}
	for range 2 {
		vary(func(c *Cuts, count int) { c.Pieces = count }, 1, 2, 4, 8, 16, 32)
		vary(func(c *Cuts, size int) { c.Head = min(part(size), coarse.Head) }, 16, 12, 8, 6, 5, 4, 3, 2, 1)
		vary(func(c *Cuts, size int) { c.Panel = min(part(size), coarse.Head) }, 16, 8, 6, 4, 3, 2, 1)
		vary(func(c *Cuts, halvings int) { c.Tail = halvings }, 0, 1, 2, 3)
		vary(func(c *Cuts, count int) { c.Cols, c.RotatesB = share(coarse.Cols, count), true }, 2, 4, 16)
	}
}

// fits counts in floating point, which sizes can't overflow.
func (s *search) fits(c Cuts) bool {
	count := func(length, size int) float64 { return math.Ceil(float64(length) / float64(size)) }
	perPanel := max(count(s.K, c.Depth), float64(c.Pieces))
	products := count(s.N, c.Cols) * (s.panels(c) + float64(c.Tail)) * perPanel
	return products <= mostProducts && s.bytes(c) <= float64(s.limits.Bytes)
}

func (s *search) panels(c Cuts) float64 {
	return 1 + math.Ceil(float64(max(s.Shard(0).Len()-c.Head, 0))/float64(c.Panel))
}

// bytes returns at least what any rank's plan and its workspace take.
func (s *search) bytes(c Cuts) float64 {
	height := min(max(c.Head, c.Panel), s.Shard(0).Len())
	blocks, slabs := math.Ceil(float64(s.N)/float64(c.Cols)), math.Ceil(float64(s.K)/float64(c.Depth))
	panels := blocks * s.panels(c)
	if s.panels(c) > 1 {
		panels += float64(c.Tail)
	}
	ring := func(tiles float64, rows, cols int) float64 {
		if c.Serial {
			tiles = 1
		}
		return min(tiles, rotation) * math.Ceil(float64(rows)*float64(cols)*float64(s.Type.Size())/256) * 256
	}
	tilesOfB := 1.0
	if c.RotatesB {
		tilesOfB = blocks
		if slabs > 1 {
			tilesOfB = panels * slabs
		}
	}
	total := 0.0
	for name, bytes := range [...]float64{
		A: ring(panels*slabs, height, c.Depth), B: ring(tilesOfB, c.Depth, c.Cols), C: ring(panels, height, c.Cols),
	} {
		if s.Operands[name].Home != Resident {
			total += bytes
		}
	}
	if far := float64(s.Ranks - s.Near); far > 0 {
		widest := c.Depth
		if s.ReadsC {
			widest = max(widest, c.Cols)
		}
		total += ring(rotation, height, widest) + ring(far*panels, height, c.Cols)
	}
	if s.limits.Workspace != nil {
		total += float64(s.limits.Workspace(Shape{height, c.Cols, c.Depth}))
	}
	return total
}

func (s *search) possible() (possible bool) {
	s.eachCoarse(func(c Cuts) { possible = possible || s.fits(c) })
	return possible
}

// refusal names a limit that is enough, to within a factor of two.
func (s *search) refusal() error {
	had := max(s.limits.Bytes, 0)
	for s.limits.Bytes = max(had, 256); s.limits.Bytes < math.MaxInt64/2 && !s.possible(); {
		s.limits.Bytes *= 2
	}
	return refusal.Newf("need %s of device memory for each rank's tiles, %s free", units.Bytes(float64(s.limits.Bytes)), units.Bytes(float64(had)))
}
