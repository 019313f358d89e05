package gemm

import (
	"context"
	"slices"

	"github.com/matmul/matmul/internal/hostmem"
	"github.com/matmul/matmul/internal/refusal"
	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/launch"
	"github.com/matmul/matmul/matrix"
	"github.com/matmul/matmul/spotcheck"
)

// shape is a product's sizes and their division among ranks.
type shape struct {
	typ     matrix.Type
	m, n, k int
	// rows and first give each rank's shard. Shards differ by at most one row.
	rows, first []int
}

func newShape(t matrix.Type, m, n, k, ranks int) shape {
	s := shape{typ: t, m: m, n: n, k: k}
	for rank := range ranks {
		rows := m / ranks
		if rank < m%ranks {
			rows++
		}
		s.rows, s.first = append(s.rows, rows), append(s.first, rank*(m/ranks)+min(rank, m%ranks))
	}
	return s
}

// bytes returns the size of a matrix that is known to fit.
func (s shape) bytes(rows, cols int) int { return rows * cols * s.typ.Size() }

// shard returns the range of bytes that a rank's rows take in a matrix of cols columns.
func (s shape) shard(rank, cols int) (from, to int) {
	return s.bytes(s.first[rank], cols), s.bytes(s.first[rank]+s.rows[rank], cols)
}

// fits counts in floating point, which sizes can't overflow.
func (s shape) fits(ctx context.Context, world *launch.World, check Check, withInputs bool) error {
	size := func(rows, cols int) float64 { return float64(rows) * float64(cols) * float64(s.typ.Size()) }
	a, b, c := size(s.m, s.k), size(s.k, s.n), size(s.m, s.n)
	const addressable = 1 << 47
	if a+b+c > addressable {
		free, _ := hostmem.Usage()
		return refusal.Newf("m = %d, n = %d, k = %d is too large to address: need %s, %s free; use a smaller -n",
			s.m, s.n, s.k, units.Bytes(a+b+c), units.Bytes(float64(free)))
	}
	remedy := "use a smaller -n"
	if s.typ.Size() > 2 {
		remedy += " or -dtype bf16"
	}
	if slices.ContainsFunc(world.Places(), func(p launch.Place) bool { return p.Virtual }) {
		remedy += ", or fewer ranks: each virtual device has its own B and C"
	}
	return world.Fits(ctx, func(rank int) launch.Need {
		rows := s.rows[rank]
		need := launch.Need{Device: size(rows, s.k) + b + c, Host: min(c, stagingBytes)}
		if rows > 0 {
			need.Device += float64(world.Ranks()[0].Device().Workspace(s.typ, rows, s.n, s.k))
		}
		if rank > 0 {
			return need
		}
		if need.Host += c; withInputs {
			need.Host += a + b
		}
		if check != CheckOff {
			need.Host += spotcheck.Workspace(s.typ, s.m, s.n, s.k)
		}
		return need
	}, remedy)
}
