package pipeline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/groups"
	"github.com/matmul/matmul/internal/host/parallel"
	"github.com/matmul/matmul/internal/padded"
	"github.com/matmul/matmul/internal/shard"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

// trial is a random product of small whole numbers, so that every order of adding gives the same bits.
type trial struct {
	product     plan.Product
	tiling      plan.Tiling
	alpha, beta float64
	// stored has A, B and C, each with more columns than it uses, and want is all of C afterwards.
	stored [3]*matrix.Dense
	want   *matrix.Dense
}

func (tr *trial) String() string {
	return fmt.Sprintf("%+v, %+v, beta %v", tr.product, tr.tiling, tr.beta)
}

// newTrial has either the planner cut it within a random limit, or chance.
func newTrial(t *testing.T, random *rand.Rand, most int, homes ...plan.Home) *trial {
	t.Helper()
	upTo := func(most int) int { return 1 + random.IntN(most) }
	toss := func() bool { return random.IntN(2) == 0 }
	p := plan.Product{Type: gputest.Types[random.IntN(4)], Layout: grid.Layout{Grid: grid.Rows(upTo(4)), M: upTo(most), N: upTo(most), K: upTo(most)}}
	if random.IntN(3) > 0 {
		p.Grid = grid.Grid{upTo(2), upTo(2), upTo(2)}
		p.Grid[random.IntN(3)] = upTo(3)
	}
	p.Near, p.Sharded = upTo(p.Ranks()), random.IntN(3) == 0
	p.ReadsC = !p.Sharded && !p.Widens() && toss()
	for name := range p.Operands {
		p.Operands[name] = plan.Operand{Home: homes[random.IntN(len(homes))], Transposed: grid.Name(name) != grid.C && toss()}
		if p.Sharded && p.Operands[name].Home == plan.Resident {
			p.Operands[name].Home = plan.Shares
		}
	}
	if p.Sharded {
		p.Near = p.Ranks()
	}
	p.Gathers = p.Operands[grid.C].Home == plan.Resident
	tr := &trial{product: p, alpha: -1}
	if p.ReadsC {
		tr.beta = 2
	}

	block := p.Largest()
	tr.tiling = plan.Tiling{Cols: upTo(block.N), Depth: block.K, Head: upTo(block.M), Panel: upTo(block.M), Pieces: upTo(4), Tail: random.IntN(3), RotatesB: toss()}
	switch way := random.IntN(8); {
	case way < 2 && (!dtype.Of(p.Type).IsNarrow() || p.Widens()):
		tr.tiling.Depth = upTo(block.K)
	case way > 5:
		limits := plan.Limits{Bytes: int64(8192 + random.IntN(most*most*8)), Serial: way == 7 && toss()}
		rates := plan.Rates{Upload: [2]float64{1, 1}, Download: [2]float64{1, 1}, Link: 4, Memory: 50, Flops: float64(upTo(20)), Latency: 30, Cores: 1 << 20}
		var err error
		tr.tiling, err = plan.Choose(p, limits, rates)
		gputest.Must(t, err)
	}
	tr.draw(random)
	return tr
}

func (tr *trial) draw(random *rand.Rand) {
	p, largest := tr.product, 1 // bf16 holds whole numbers up to 256
	if !dtype.Of(p.Type).IsNarrow() {
		largest = 100
	}
	for name, size := range [3][2]int{{p.M, p.K}, {p.K, p.N}, {p.M, p.N}} {
		if p.Operands[name].Transposed {
			size[0], size[1] = size[1], size[0]
		}
		tr.stored[name] = gputest.Matrix(p.Type, size[0], size[1]+random.IntN(2)*3, func(_, j int) float64 {
			if grid.Name(name) == grid.C && !p.ReadsC && j < p.N {
				return math.NaN()
			}
			return float64(random.IntN(2*largest+1) - largest)
		})
	}
	at := func(name grid.Name, i, j int) float64 {
		if p.Operands[name].Transposed {
			i, j = j, i
		}
		return tr.stored[name].At(i, j)
	}
	_, stride := tr.stored[grid.C].Dims()
	tr.want = gputest.Matrix(p.Type, p.M, stride, func(i, j int) (sum float64) {
		if j >= p.N {
			return at(grid.C, i, j)
		}
		for t := range p.K {
			sum += tr.alpha * at(grid.A, i, t) * at(grid.B, t, j)
		}
		if p.ReadsC {
			sum += tr.beta * at(grid.C, i, j)
		}
		return sum
	})
}

// ranks are those of a trial, ready to run it.
type ranks struct {
	*trial
	pipelines []*Pipeline
	works     []*Work
	// results return each copy of C.
	results []func() []byte
}

func (tr *trial) newRanks(t *testing.T, backend *gpu.Backend) *ranks {
	t.Helper()
	c, rigs := &ranks{trial: tr}, make([]*gputest.Rig, tr.product.Ranks())
	for rank := range rigs {
		rigs[rank] = gputest.NewRig(t, backend, rank)
	}
	comms, group := make([]*collective.Comm, len(rigs)), collective.NewGroup(len(rigs))
	split := make([][3]*collective.Comm, len(rigs))
	gputest.Must(t, parallel.Each(t.Context(), len(rigs), func(ctx context.Context, rank int) (err error) {
		if comms[rank], err = group.JoinLocal(ctx, rank, rigs[rank].Device); err == nil {
			split[rank], err = groups.Split(ctx, comms[rank], tr.product.Grid)
		}
		return err
	}))

	var matrices [3]Matrix
	for name, m := range tr.stored {
		_, matrices[name].Stride = m.Dims()
		matrices[name].Pieces = shard.Whole(m, false).Pieces
		data := bytes.Clone(m.Bytes())
		if tr.product.Operands[name].Home == plan.Pageable {
			matrices[name].Host.Pageable = data
		} else {
			matrices[name].Host.Pinned = rigs[0].Pinned(data)
			data = matrices[name].Host.Pinned.Bytes()
		}
		if grid.Name(name) == grid.C && !tr.product.Gathers {
			c.results = append(c.results, func() []byte { return data })
		}
	}
	for rank, rig := range rigs {
		streams := [plan.Streams]*gpu.Stream{rig.NewStream(), rig.NewStream(), rig.NewStream(), rig.NewStream()}
		e, p := New(comms[rank], streams, Options{Timed: true, Neighbours: 64}), plan.New(tr.product, tr.tiling, rank)
		t.Cleanup(func() { gputest.Must(t, errors.Join(e.Close(), e.comm.Close(context.WithoutCancel(t.Context())))) })
		e.Groups = split[rank]
		if tr.product.M%2 == 0 {
			e.Gatherer = rig.NewStream() // as where virtual ranks gather with a kernel
		}
		gputest.Must(t, e.Reserve(p))
		w := &Work{Plan: p, Matrices: matrices, Alpha: tr.alpha, Beta: tr.beta, Arena: rig.Alloc(p.Bytes)}
		if tr.product.Gathers && tr.product.K%2 == 0 {
			w.Padding = rig.Alloc(padded.Scratch(len(rigs), 8*tr.product.N))
		}
		w.Multiply = func(_ context.Context, _ *plan.Op, g gpu.Gemm) error {
			streams[plan.Products].Gemm(g)
			return nil
		}
		for name, m := range tr.stored {
			if rank >= tr.product.Near {
				w.Matrices[name].Host = Host{} // as in another process
			}
			switch tr.product.Operands[name].Home {
			case plan.Resident:
				w.Matrices[name].Device = rig.Put(m.Bytes())
			case plan.Shares:
				share := make([]byte, p.Shares[name].Elements*m.Type().Size())
				eachRow(p.Shares[name], m, m.Bytes(), share, func(whole, share []byte) { copy(share, whole) })
				w.Matrices[name].Device = rig.Put(share)
			}
		}
		gputest.Must(t, rig.Stream.Sync(t.Context()))
		if tr.product.Gathers {
			c.results = append(c.results, func() []byte { return rig.Get(w.Matrices[grid.C].Device) })
		}
		if tr.product.Operands[grid.C].Home == plan.Shares {
			earlier := c.results[0]
			c.results[0] = func() []byte {
				all := earlier()
				eachRow(p.Shares[grid.C], tr.want, all, rig.Get(w.Matrices[grid.C].Device), func(whole, share []byte) { copy(whole, share) })
				return all
			}
		}
		c.pipelines, c.works = append(c.pipelines, e), append(c.works, w)
	}
	return c
}

// eachRow visits each row of a share's tiles, in the data of a matrix like m and in that of the share.
func eachRow(s plan.Share, m *matrix.Dense, whole, share []byte, visit func(whole, share []byte)) {
	_, stride := m.Dims()
	size := m.Type().Size()
	for _, tile := range s.Tiles {
		for row := range tile.Rows.Len() {
			width := tile.Cols.Len() * size
			visit(whole[((tile.Rows.From+row)*stride+tile.Cols.From)*size:][:width], share[(tile.Offset+row*tile.Stride)*size:][:width])
		}
	}
}

func (c *ranks) each(t *testing.T, work func(*Pipeline, context.Context, *Work) error) {
	t.Helper()
	err := parallel.Each(t.Context(), len(c.pipelines), func(ctx context.Context, rank int) error { return work(c.pipelines[rank], ctx, c.works[rank]) })
	if err != nil {
		t.Fatalf("%v: %v", c.trial, err)
	}
}

// right compares values, since the sign of a zero depends on the order of adding.
func (c *ranks) right() bool {
	rows, cols := c.want.Dims()
	for _, result := range c.results {
		got, _ := matrix.Wrap(c.product.Type, rows, cols, result())
		for at := range rows * cols {
			if got.At(at/cols, at%cols) != c.want.At(at/cols, at%cols) {
				return false
			}
		}
	}
	return true
}
