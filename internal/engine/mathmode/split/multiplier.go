package split

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/matrix"
)

// multiplier makes split products on one stream. Like the stream, it serves one goroutine at a time.
type multiplier struct {
	stream  *gpu.Stream
	card    mathmode.Card
	route   Route
	m, n, k int

	memory gpu.Buffer // all the workspace
	workspace

	mailbox mathmode.Mailbox[verdict]
}

// newMultiplier prepares for products on s whose sizes are at most m, n and k. It
// allocates the workspace and loads the kernels, unless no such product pays.
func newMultiplier(s *gpu.Stream, card mathmode.Card, route Route, m, n, k int) (*multiplier, error) {
	if route > Always || min(m, n, k) < 0 {
		return nil, fmt.Errorf("split: impossible route %d or sizes m = %d, n = %d, k = %d", route, m, n, k)
	}
	x := &multiplier{stream: s, card: card, route: route, m: m, n: n, k: k}
	needed := sizesFor(card, route, m, n, k)
	if needed.total() == 0 {
		return x, nil
	}
	if err := x.acquire(s.Device(), needed); err != nil {
		return nil, errors.Join(fmt.Errorf("split: %w", err), x.Close())
	}
	return x, nil
}

func (x *multiplier) acquire(d *gpu.Device, needed sizes) (err error) {
	for _, kernel := range kernelsFor(fuses(x.card.Info, x.route)) {
		if err := d.Load(kernel); err != nil {
			return err
		}
	}
	if x.memory, err = d.Alloc(int(min(needed.total(), math.MaxInt))); err != nil {
		return err
	}
	x.workspace = needed.carve(x.memory)
	return x.mailbox.Open(x.stream)
}

// multiply queues g, an f32 product, and says how it is made and what share of it natively.
// It waits for the verdict, and so for the stream's earlier work, but not for the product.
func (x *multiplier) multiply(ctx context.Context, g gpu.Gemm) (outcome Outcome, native float64, err error) {
	switch {
	case g.Type != matrix.F32 || g.TF32:
		return 0, 0, errors.New("split: only a plain f32 product can be split")
	case g.M > x.m || g.N > x.n || g.K > x.k:
		return 0, 0, fmt.Errorf("split: m = %d, n = %d, k = %d exceed the prepared %d, %d, %d", g.M, g.N, g.K, x.m, x.n, x.k)
	case !pays(x.card, x.route, g.M, g.N, g.K):
		x.stream.Gemm(g)
		return Small, 1, x.stream.Err()
	}
	if err := g.Validate(x.stream.Device()); err != nil {
		return 0, 0, fmt.Errorf("split: %w", err)
	}

	p := x.newProduct(g)
	p.survey()
	p.guard()
	v, err := p.attempt(ctx)
	if err == nil && v.needsReview() {
		p.review()
		p.saveRejects()
		v, err = p.attempt(ctx)
	}
	switch {
	case err != nil:
		return 0, 0, err
	case v.outcome != uint32(Done):
		x.stream.Gemm(g)
		return Outcome(v.outcome), 1, x.stream.Err()
	case !fuses(x.card.Info, x.route):
		p.multiplyInChunks()
	}
	return Outcome(v.reason), p.repair(v.rejects), x.stream.Err()
}

// attempt returns the verdict. It first queues the kernels that read it themselves, so the device needn't wait for the host.
func (p *product) attempt(ctx context.Context) (verdict, error) {
	p.mailbox.Send(p.verdict)
	if !fuses(p.card.Info, p.route) {
		p.splitForChunks()
	} else if err := p.multiplyFused(); err != nil {
		return verdict{}, fmt.Errorf("split: %w", err)
	}
	return p.mailbox.Receive(ctx)
}

// Close implements [mathmode.Multiplier].
func (x *multiplier) Close() error { return errors.Join(x.mailbox.Close(), x.memory.Close()) }
