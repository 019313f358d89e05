package gemm

import (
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

// Fits returns an error, with the bytes needed and free, unless the host and
// the devices have room for an m×k matrix, a k×n one and their product. Call it
// before making the matrices.
func Fits(world *launch.World, t matrix.Type, m, n, k int, check Check) error {
	if min(m, n, k) < 1 {
		return refusal.Newf("sizes must be positive, but m = %d, n = %d, k = %d", m, n, k)
	}
	return newShape(t, m, n, k, len(world.Ranks())).fits(world, check, true)
}

// fits counts in floating point, which sizes can't overflow.
func (s shape) fits(world *launch.World, check Check, withInputs bool) error {
	size := func(rows, cols int) float64 { return float64(rows) * float64(cols) * float64(s.typ.Size()) }
	remedy := "use a smaller -n"
	if s.typ.Size() > 2 {
		remedy += " or -dtype bf16"
	}
	host := size(s.m, s.n)
	if withInputs {
		host += size(s.m, s.k) + size(s.k, s.n)
	}
	const addressable = 1 << 47
	if all := host + size(s.m, s.k) + size(s.k, s.n); all > addressable {
		free, _ := hostmem.Usage()
		return refusal.Newf("m = %d, n = %d, k = %d is too large to address: need %s, %s free; use a smaller -n",
			s.m, s.n, s.k, units.Bytes(host), units.Bytes(float64(free)))
	}
	if check != CheckOff {
		host += spotcheck.Workspace(s.typ, s.m, s.n, s.k) + float64(len(s.rows)-1)*min(size(s.m, s.n), stagingBytes)
	}

	needs, sharers := map[int]float64{}, map[int]int{}
	for number, rank := range world.Ranks() {
		device, rows := rank.Device(), s.rows[number]
		need := size(rows, s.k) + size(s.k, s.n) + size(s.m, s.n)
		if rows > 0 {
			need += float64(device.Workspace(s.typ, rows, s.n, s.k))
		}
		if sharers[device.Index()]++; device.Info().Host {
			host += need
		} else {
			needs[device.Index()] += need
		}
	}
	if len(sharers) < len(s.rows) {
		remedy += ", or fewer -gpus: each virtual device has its own B and C"
	}
	for _, rank := range world.Ranks()[:len(needs)] {
		free, err := rank.Device().FreeMemory()
		if err != nil {
			return rank.Blame(err)
		}
		if need := needs[rank.Device().Index()]; need > float64(free) {
			return rank.Blame(refusal.Newf("need %s on the GPU, %s free; %s", units.Bytes(need), units.Bytes(float64(free)), remedy))
		}
	}
	if free, total := hostmem.Usage(); total > 0 && host > float64(free) {
		return refusal.Newf("need %s of host memory, %s free; %s", units.Bytes(host), units.Bytes(float64(free)), remedy)
	}
	return nil
}
