package burn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/internal/workload/bandwidth"
	"github.com/matmul/matmul/internal/workload/bitcheck"
	"github.com/matmul/matmul/matrix"
)

const (
	largestN, usualN, smallestN = 32768, 8192, 64
	// One core multiplies at n = hostN in less than a time slice, so some products run undisturbed however busy the CPU is.
	hostN, hostMemory = 128, 32 << 20
	// longestProduct is in seconds at the device's peak.
	longestProduct = 0.1
)

// Unit is one kind of arithmetic, and the product that burns it: N×K times K×N.
type Unit struct {
	Type matrix.Type
	N, K int
}

// Operations returns the FLOP of one product.
func (u Unit) Operations() float64 { return 2 * float64(u.N) * float64(u.N) * float64(u.K) }

func (u Unit) operandBytes() int { return u.N * u.K * u.Type.Size() }

func (u Unit) resultBytes() int { return u.N * u.N * u.result().Size() }

func (u Unit) result() matrix.Type { return dtype.DefaultResult(u.Type) }

// transposesB reports whether B is stored N×K, as matrix units need for 8 bits.
func (u Unit) transposesB() bool { return u.Type.Size() == 1 }

func (u Unit) rateUnit() string { return dtype.Of(u.Type).RateUnit() }

// layout is how the ranks use their device memory.
type layout struct {
	units []Unit
	// fixed is the bytes of all operands and references.
	fixed int
	// arenas has, by rank, the bytes that results and messages share.
	arenas []int
	// part is a rank's bytes in an AllGather. Other messages are as large as all parts together.
	part int
}

// checkJob rejects bad options before memory is considered, and fills in the default types.
func (r *run) checkJob(context.Context) error {
	if r.N < 0 || r.N%4 != 0 || r.N > largestN {
		return inputerr.Newf("-n %d: use a multiple of 4 up to %d", r.N, largestN)
	}
	if r.NeedsGPU && r.world.NoGPU() != nil {
		return inputerr.Newf("-gpus was given, but there is no GPU; add -virtual or -backend cpu to burn the CPU\n%w", errors.Join(r.world.NoGPU()...))
	}
	if r.Types == nil {
		r.Types = []matrix.Type{matrix.F32, matrix.F64, matrix.BF16}
		if slices.ContainsFunc(r.places, func(p launch.Place) bool { return lacksBF16(p.Info) }) {
			r.Types[2] = matrix.F16
		}
	}
	if err := r.checkTypes(); err != nil {
		return err
	}
	for t := range r.Floors.Of {
		if !slices.Contains(r.Types, t) {
			return inputerr.Newf("-min-tflops names %v, but the burn is of %v; add it with -dtype", t, r.Types)
		}
	}
	return nil
}

func (r *run) checkTypes() error {
	for _, t := range r.Types {
		for _, place := range r.places {
			if err := place.Info.Supports(t); err != nil {
				return inputerr.Mark(err)
			}
			if grain := mathmode.MinEdge(t); r.N%grain != 0 && !place.Info.Host {
				return inputerr.Newf("-n %d: %v needs a multiple of %d", r.N, t, grain)
			}
		}
	}
	return nil
}

// budgets returns the device memory that each rank may use.
func (r *run) budgets(ctx context.Context) ([]int64, error) {
	each, err := launch.Together(ctx, r.world, func(context.Context) (rooms []int64, _ error) {
		for _, rank := range r.world.Ranks() {
			free, err := rank.Device().FreeMemory()
			if err != nil {
				return nil, err
			}
			rooms = append(rooms, free/int64(SharersOf(r.places, rank.Number())))
		}
		return rooms, nil
	})
	if err != nil {
		return nil, err
	}
	roomOnHost, err := r.world.Room(ctx, func(int) float64 { return 0 })
	if err != nil {
		return nil, err
	}
	budgets := slices.Concat(each...)
	for rank, room := range budgets {
		if r.Memory > room {
			return nil, inputerr.Newf("-mem asks for %s, and rank %d has %s free", units.Bytes(float64(r.Memory)), rank, units.Bytes(float64(room)))
		}
		room = room / 10 * 9
		if r.places[rank].Info.Host {
			room = min(room, roomOnHost, hostMemory+128*int64(r.N*r.N))
		}
		budgets[rank] = cmp.Or(r.Memory, room)
	}
	return budgets, nil
}

// SharersOf returns how many ranks use the memory of a rank's device, that one included.
func SharersOf(places []launch.Place, rank int) (count int) {
	for _, place := range places {
		if place.SharesDevice(places[rank]) {
			count++
		}
	}
	return count
}

// planMemory finds the largest products that leave at least half of every rank's memory to its arena.
func (r *run) planMemory(ctx context.Context) error {
	budgets, err := r.budgets(ctx)
	if err != nil {
		return err
	}
	ranks, device, budget := len(budgets), r.world.Ranks()[0].Device(), slices.Min(budgets)
	l := &r.layout
	reserved := 0
	for _, t := range r.Types {
		if !device.Info().Host {
			reserved = max(reserved, int(device.Workspace(t, usualN, usualN, usualN)))
		}
	}
	l.part = max(min(bandwidth.MessageSize(r.world), (int(budget)-reserved)/16)/ranks/bitcheck.Grain, 1) * bitcheck.Grain
	reserved += 2 * l.part // scratch space of a reduction over messages
	for maxN := cmp.Or(r.N, usualN); ; maxN /= 2 {
		l.units, l.fixed = nil, 0
		arena := ranks * l.part
		for _, t := range r.Types {
			u := r.unit(t, maxN)
			l.units, l.fixed = append(l.units, u), l.fixed+2*u.operandBytes()+u.resultBytes()
			arena = max(arena, u.operandBytes(), u.resultBytes())
		}
		arena = max(l.fixed, arenaFor(arena))
		needed := reserved + l.fixed + arena + slotGrain
		if int64(needed) <= budget {
			break
		}
		if r.N > 0 || maxN == smallestN {
			remedy := "free some"
			if r.Memory > 0 {
				remedy = fmt.Sprintf("use a larger -mem, such as %dMiB", (needed+needed/4)>>20+1) // messages grow with it
			} else if SharersOf(r.places, 0) > 1 {
				remedy += ", or use fewer ranks"
			}
			if r.N > smallestN && int64(reserved+slotGrain) < budget {
				remedy += ", or use a smaller -n"
			}
			return inputerr.Newf("need %s of device memory, and rank %d has %s; %s",
				units.Bytes(float64(needed)), slices.Index(budgets, budget), units.Bytes(float64(budget)), remedy)
		}
	}
	for _, budget := range budgets {
		l.arenas = append(l.arenas, (int(budget)-reserved-l.fixed)/slotGrain*slotGrain)
	}
	return nil
}

// unit returns a product that is large enough to run at full speed, yet takes at most longestProduct on the slowest device.
func (r *run) unit(t matrix.Type, maxN int) Unit {
	u, depth := Unit{Type: t, N: maxN}, 1
	switch onHost := r.places[0].Info.Host; {
	case onHost && r.N == 0:
		u.N = min(maxN, hostN)
	case !onHost && dtype.Of(t).IsNarrow():
		depth = 2 // halves the share of the time that comparing takes
	}
	u.K = depth * u.N
	slowest := 128.0 // FLOP per clock to assume where the peak is unknown: an old card's f32
	if t == matrix.F64 {
		slowest = 4 // a gaming card's
	}
	for _, place := range r.places {
		peak := cmp.Or(Peak(place.Info, t), atMaxClock(place.Info, slowest))
		for r.N == 0 && !place.Info.Host && peak > 0 && u.N > smallestN && u.Operations() > longestProduct*peak*1e12 {
			u.N, u.K = u.N/2, u.K/2
		}
	}
	return u
}
