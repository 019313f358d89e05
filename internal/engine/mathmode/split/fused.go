package split

import (
	"errors"

	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/matrix"
)

// As in kernels/fused_sm90.cu.
const (
	fusedRows, fusedColumns = 256, 128 // a block's tile of C
	fusedSlab               = 128      // the rows of A in one bulk copy
	fusedRun                = 64       // the terms that the matrix units add before f32 takes over
	fusedStages             = 2
	fusedThreads            = 384
	swizzleBytes            = 128
	// fusedShared has room beyond the stages for the barriers and the rows' scales.
	fusedShared = fusedStages*fusedRun*(fusedRows+fusedColumns)*4 + 2048
)

// copyAlignment is the elements to which bulk copies need the rows of B aligned.
const copyAlignment = 4

// fusedArguments is the kernel's struct FusedArguments.
type fusedArguments struct {
	halvesA, entriesB kernel.TensorMap
	a, b              operandArguments
	c                 resultArguments
	verdict           kernel.Address
}

// realignArguments is the kernel's struct RealignArguments.
type realignArguments struct {
	operand operandArguments
	copy    kernel.Address
	stride  int64
}

// multiplyFused splits A in memory. B, of which each rank has all, is split in the kernel's registers.
func (p *product) multiplyFused() error {
	layout := packing{piece: fusedRun, pieces: int32(intmath.CeilDiv(p.a.k, fusedRun)), parts: 2, lowPart: 0}
	p.splitHighLow(p.a, p.halvesA, layout)
	arguments := fusedArguments{a: p.a.arguments(), b: p.b.arguments(), c: p.c.arguments(), verdict: addressOf(p.verdict)}
	if !p.card.Info.Host {
		var errA, errB error
		arguments.halvesA, errA = p.stream.Device().TensorMap(kernel.Tiling{
			Address: p.halvesA.Address(), Pitch: layout.record() * matrix.F16.Size(), ElementSize: matrix.F16.Size(),
			Rows: int(layout.pieces) * p.a.lines, Cols: layout.record(), TileRows: fusedSlab, TileCols: fusedRun,
		})
		b, size := p.alignedB(), matrix.F32.Size()
		arguments.entriesB, errB = p.stream.Device().TensorMap(kernel.Tiling{
			Address: b.entries.Address(), Pitch: b.entryStep * size, ElementSize: size,
			Rows: b.k, Cols: b.lines, TileRows: fusedRun, TileCols: swizzleBytes / size,
		})
		if err := errors.Join(errA, errB); err != nil {
			return err
		}
	}
	p.stream.Launch(kernel.Launch{
		Kernel: fusedKernel, Blocks: intmath.CeilDiv(p.a.lines, fusedRows) * intmath.CeilDiv(p.b.lines, fusedColumns), Threads: fusedThreads,
		Arguments: kernel.Bytes(&arguments),
		OnHost:    func(proceed func() bool) { p.fusedOnHost(layout, proceed) },
	})
	return nil
}

// alignedB returns B as bulk copies need it, and queues a copy if it isn't so already.
func (p *product) alignedB() operand {
	b := p.b
	if b.lineStep == 1 && b.entryStep%copyAlignment == 0 && int(addressOf(b.entries))%(copyAlignment*matrix.F32.Size()) == 0 {
		return b
	}
	b.entries, b.lineStep, b.entryStep = p.preparedB, 1, intmath.RoundUp(b.lines, copyAlignment)
	p.stream.Launch(kernel.Launch{
		Kernel: realignKernel, Blocks: intmath.CeilDiv(b.lines, tileSide) * intmath.CeilDiv(b.k, tileSide), Threads: blockThreads,
		Arguments: kernel.Bytes(&realignArguments{p.b.arguments(), addressOf(b.entries), int64(b.entryStep)}),
	})
	return b
}
