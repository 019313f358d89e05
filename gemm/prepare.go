package gemm

import (
	"context"
	"sync"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/refusal"
	"github.com/matmul/matmul/launch"
	"github.com/matmul/matmul/matrix"
)

// Problem is the element type and the sizes of a product: A is M×K and B is K×N.
type Problem struct {
	Type    matrix.Type
	M, N, K int
}

// Prepare is for callers who have yet to make A and B. It refuses, with the
// bytes needed and free, a problem that doesn't fit the hosts and devices.
// Otherwise the process with rank 0 calls load, while the GPUs load their kernels.
func Prepare(ctx context.Context, world *launch.World, p Problem, check Check, load func(context.Context) error) error {
	if min(p.M, p.N, p.K) < 1 || p.Type > matrix.BF16 {
		return refusal.Newf("sizes must be positive and the type known, but m = %d, n = %d, k = %d in %v", p.M, p.N, p.K, p.Type)
	}
	s := newShape(p.Type, p.M, p.N, p.K, len(world.Places()))
	if err := s.fits(ctx, world, check, true); err != nil {
		return err
	}

	loading, stopLoading := context.WithCancel(ctx)
	loaded := sync.OnceValue(func() error {
		if !world.Leads() {
			return nil
		}
		return load(loading)
	})
	go func() { _ = loaded() }() // its result is collected below
	defer func() {
		stopLoading()
		_ = loaded()
	}()

	err := world.Run(ctx, func(_ context.Context, rank *launch.Rank) error {
		if rank.Number()-world.Ranks()[0].Number() >= world.Backend().Count() {
			return nil // an earlier rank has the same GPU
		}
		return s.loadKernels(rank)
	})
	if err != nil {
		return err
	}
	_, err = launch.Lead(ctx, world, func(ctx context.Context) (none struct{}, _ error) {
		defer context.AfterFunc(ctx, stopLoading)()
		return none, loaded()
	})
	return err
}

// loadKernels makes a product of the rank's shape from zeros, and throws it away.
func (s shape) loadKernels(rank *launch.Rank) (err error) {
	if rank.Device().Info().Host {
		return nil
	}
	rows := s.rows[rank.Number()]
	g := gpu.Gemm{Type: s.typ, M: rows, N: s.n, K: s.k, Alpha: 1}
	for operand, size := range map[*gpu.Operand]int{&g.A: s.bytes(rows, s.k), &g.B: s.bytes(s.k, s.n), &g.C: s.bytes(rows, s.n)} {
		if operand.Buffer, err = rank.Alloc(size); err != nil {
			return err
		}
		rank.Compute().Fill(operand.Buffer, 0)
	}
	rank.Compute().Gemm(g)
	return nil
}
