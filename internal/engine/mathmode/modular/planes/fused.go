package planes

import (
	"errors"
	"math"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/intmath"
)

// As in kernels/fused_sm90.cu.
const (
	fusedCluster = 2                        // blocks
	fusedSide    = 256                      // of a cluster's square of C
	fusedRows    = fusedSide / fusedCluster // in one bulk copy
	fusedRun     = 128                      // the terms in one bulk copy
	fusedStages  = 4
	fusedThreads = 384
	fusedShared  = fusedStages * ((fusedRows+fusedSide)*fusedRun + 16)
)

// clusterRuns is about how many runs a cluster makes before it ends, in a third of a millisecond. A block fills its
// multiprocessor, so other kernels wait that long for one; and if they hold some, the others take over the clusters left.
const clusterRuns = 512

// fusedArguments is the kernel's struct FusedArguments.
type fusedArguments struct {
	a, b               kernel.TensorMap
	c                  resultArguments
	aRows, bRows, runs int32
	wave, share, _     uint32
}

func queueFused(s *gpu.Stream, p Product) error {
	d := s.Device()
	a, b, _ := p.layouts()
	// Bulk copies count the rows of all planes in an int32.
	count := min(math.MaxInt32/intmath.RoundUp(max(p.M, p.N), fusedSide), maxPlanes)
	for at := range p.pieces(count, maxSide) {
		mapOf := func(m kernel.Matrices) (kernel.TensorMap, error) {
			return d.TensorMap(kernel.Tiling{
				Address: m.Address, Pitch: m.Pitch, ElementSize: 1,
				Rows: at.planes.count * m.Step / m.Pitch, Cols: at.terms.count, TileRows: fusedRows, TileCols: fusedRun,
			})
		}
		mapA, errA := mapOf(at.in(p.A, a, at.rows, at.terms))
		mapB, errB := mapOf(at.in(p.B, b, at.cols, at.terms))
		if err := errors.Join(errA, errB); err != nil {
			return err
		}
		runs, squares := intmath.CeilDiv(at.terms.count, fusedRun), at.planes.count*intmath.CeilDiv(p.M, fusedSide)*intmath.CeilDiv(p.N, fusedSide)
		wave, share := min(intmath.CeilDiv(d.Info().Cores, fusedCluster), squares), intmath.CeilDiv(clusterRuns, runs)
		s.Launch(kernel.Launch{
			Kernel: fusedKernel, Blocks: intmath.CeilDiv(squares, wave*share) * wave * fusedCluster, Threads: fusedThreads,
			Arguments: kernel.Bytes(&fusedArguments{
				a: mapA, b: mapB, c: p.result(at), aRows: int32(a.Plane / a.Pitch), bRows: int32(b.Plane / b.Pitch),
				runs: int32(runs), wave: uint32(wave), share: uint32(share),
			}),
		})
	}
	return nil
}
