package collective

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/binding/mpi"
	"github.com/matmul/matmul/internal/binding/nccl"
)

// Group is where the ranks of one communicator find each other. Every rank
// joins once, from its own goroutine, and all by the same method.
type Group struct {
	// members is indexed by rank.
	members []member
	// ranksOf has the ranks of each process, by seat.
	ranksOf [][]int
	process int
	// seats is the most ranks in one process.
	seats int
	mpi   mpi.World
	// left counts the ranks of this process that have closed their communicators.
	left atomic.Int64

	messages  *barrier[[]byte]
	replies   *barrier[[][]byte]
	devices   *barrier[*gpu.Device]
	offers    *barrier[offer]
	children  *barrier[[]*Group]
	mailboxes mailboxes
}

// member says where a rank is.
type member struct {
	// name is the rank's number before any split.
	name int
	// seat numbers the ranks of one process.
	process, seat int
}

// NewGroup returns a group of size ranks, all in this process.
func NewGroup(size int) *Group { return NewSpanningGroup(size, 0, 1, nil) }

// NewSpanningGroup returns one process's part of a group in which each process
// has the same number of ranks. Only this module can call it. If there are several
// processes and world is nil, they can join only by NCCL, and its ID goes by the context's courier.
func NewSpanningGroup(ranksEach, process, processes int, world mpi.World) *Group {
	members := make([]member, ranksEach*processes)
	for rank := range members {
		members[rank] = member{name: rank, process: rank / ranksEach}
	}
	g := newGroup(members, process)
	g.mpi = world
	return g
}

// newGroup gives the members their seats.
func newGroup(members []member, process int) *Group {
	g := &Group{members: members, process: process, ranksOf: make([][]int, process+1)}
	for rank, m := range members {
		if m.process == len(g.ranksOf) {
			g.ranksOf = append(g.ranksOf, nil)
		}
		members[rank].seat = len(g.ranksOf[m.process])
		g.ranksOf[m.process] = append(g.ranksOf[m.process], rank)
		g.seats = max(g.seats, len(g.ranksOf[m.process]))
	}
	here := g.here()
	g.messages, g.replies, g.children = newBarrier[[]byte](here), newBarrier[[][]byte](here), newBarrier[[]*Group](here)
	g.devices, g.offers = newBarrier[*gpu.Device](here), newBarrier[offer](here)
	return g
}

// join returns a communicator that still lacks its transport, and the devices of this process's ranks.
func (g *Group) join(ctx context.Context, rank int, device *gpu.Device) (*Comm, []*gpu.Device, error) {
	if !slices.Contains(g.ranksOf[g.process], rank) {
		return nil, nil, fmt.Errorf("rank %d is not among this process's ranks of the group", rank)
	}
	devices, err := g.devices.wait(ctx, g.members[rank].seat, device)
	return &Comm{rank: rank, group: g, device: device, scratch: map[*gpu.Stream][]gpu.Buffer{}, activity: new(activity)}, devices, err
}

func (g *Group) size() int { return len(g.members) }

// here returns the number of ranks in this process.
func (g *Group) here() int { return len(g.ranksOf[g.process]) }

func (g *Group) spans() bool { return g.here() < g.size() }

// name returns the number by which users know a rank.
func (g *Group) name(rank int) int { return g.members[rank].name }

// meet swaps messages among the ranks of this process.
func (g *Group) meet(ctx context.Context, rank int, message []byte) ([][]byte, error) {
	return g.messages.wait(ctx, g.members[rank].seat, message)
}

// exchange swaps messages within the process, and through its first rank with the others.
func (g *Group) exchange(ctx context.Context, rank int, message []byte) ([][]byte, error) {
	own, err := g.meet(ctx, rank, message)
	if err != nil || !g.spans() {
		return own, err
	}
	var all [][]byte
	seat := g.members[rank].seat
	if seat == 0 {
		if all, err = g.exchangeBundles(ctx, own); err != nil {
			return nil, err
		}
	}
	replies, err := g.replies.wait(ctx, seat, all)
	if err != nil {
		return nil, err
	}
	return replies[0], nil
}

// exchangeBundles returns the messages of all ranks, given those of this process.
// Without MPI it serves only for NCCL's ID, and returns just the first process's.
func (g *Group) exchangeBundles(ctx context.Context, own [][]byte) ([][]byte, error) {
	var bundle []byte
	for _, message := range own {
		bundle = append(binary.LittleEndian.AppendUint32(bundle, uint32(len(message))), message...)
	}
	if g.mpi == nil {
		first, err := nccl.ByCourier(ctx, bundle)
		if err != nil {
			return nil, err
		}
		return unbundle([][]byte{first})
	}
	bundles, err := g.mpi.Exchange(ctx, mpi.AmongRanks, bundle)
	if err != nil {
		return nil, err
	}
	messages, err := unbundle(bundles)
	if err != nil {
		return nil, err
	}
	if len(messages) != g.size() {
		return nil, fmt.Errorf("%d messages came from %d ranks", len(messages), g.size())
	}
	all := make([][]byte, g.size())
	for at, rank := range slices.Concat(g.ranksOf...) {
		all[rank] = messages[at]
	}
	return all, nil
}

// unbundle splits the processes' bundles into their ranks' messages, each of which follows its length.
func unbundle(bundles [][]byte) (messages [][]byte, _ error) {
	for process, bundle := range bundles {
		for len(bundle) > 0 {
			if len(bundle) < 4 || int64(binary.LittleEndian.Uint32(bundle)) > int64(len(bundle)-4) {
				return nil, fmt.Errorf("process %d's message is cut short", process)
			}
			end := 4 + int(binary.LittleEndian.Uint32(bundle))
			messages, bundle = append(messages, bundle[4:end:end]), bundle[end:]
		}
	}
	return messages, nil
}
