package collective

import (
	"context"
	"fmt"

	"github.com/matmul/matmul/gpu"
)

// LoadReduction loads the kernel that [Comm.ReduceScatterVia] needs for parts of up to partSize bytes.
// It involves no other rank. Except over NCCL, a GPU needs NVRTC or hiprtc for it.
func (c *Comm) LoadReduction(s *gpu.Stream, partSize int, r Reduction) error {
	return c.on(s, "LoadReduction", func() error {
		if err := r.check(gpu.Buffer{}); err != nil || partSize <= 0 {
			return err
		}
		return c.transport.loadReduction(s, partSize, r)
	})
}

// ReduceScatterVia is [Comm.ReduceScatter] with the caller's scratch, which must hold one part. After
// [Comm.LoadReduction] it neither allocates nor compiles, and so is safe while other collectives are in flight.
func (c *Comm) ReduceScatterVia(ctx context.Context, s *gpu.Stream, own, all, scratch gpu.Buffer, r Reduction) error {
	if err := r.checkWithScratch(own, scratch, own.Len()); err != nil {
		return fmt.Errorf("ReduceScatter: %w", err)
	}
	return c.withScratch(scratch, func() error { return c.ReduceScatter(ctx, s, own, all, r) })
}

// withScratch has [Comm.borrow] lend scratch during a call.
func (c *Comm) withScratch(scratch gpu.Buffer, call func() error) error {
	c.given = scratch
	defer func() { c.given = gpu.Buffer{} }()
	return call()
}

func (m overMessages) loadReduction(s *gpu.Stream, _ int, r Reduction) error {
	number, err := m.comm.borrow(s, r.Type.Size())
	if err == nil {
		s.Divide(number, r.Type, 1) // loads Combine's kernel
	}
	return err
}
