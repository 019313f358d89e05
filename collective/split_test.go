package collective_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/binding/nccl"
	"github.com/matmul/matmul/internal/testing/gputest"
)

// division gives each rank of a communicator its color and key.
type division func(rank int) (color, key int)

// team is a communicator, with the numbers that its ranks had before any split.
type team struct {
	*collective.Comm
	names []int
}

func wholeTeam(m testRank) team {
	all := team{Comm: m.Comm}
	for rank := range m.Size() {
		all.names = append(all.names, rank)
	}
	return all
}

func (c team) split(ctx context.Context, d division) (child team, err error) {
	color, key := d(c.Rank())
	if child.Comm, err = c.Split(ctx, color, key); err != nil {
		return child, err
	}
	keys := map[int]int{}
	for rank, name := range c.names {
		if other, key := d(rank); other == color {
			child.names, keys[name] = append(child.names, name), key
		}
	}
	slices.SortStableFunc(child.names, func(a, b int) int { return cmp.Compare(keys[a], keys[b]) })
	if name := c.names[c.Rank()]; child.Size() != len(child.names) || child.names[child.Rank()] != name {
		return child, fmt.Errorf("rank %d became %d of %d, but the ranks are %v", name, child.Rank(), child.Size(), child.names)
	}
	return child, nil
}

// Each of a rank's parts has this many bytes, and it has as many parts as its team has ranks.
const teamPart = 24

func partOf(name, part int) []byte {
	return gputest.Numbers(gpu.Int32, teamPart/4, func(i int) float64 { return float64(name*name*1000 + part*10 + i) })
}

// useAll makes every kind of call. Their results follow each other in out, which is to hold what it returns.
func (c team) useAll(ctx context.Context, s *gpu.Stream, out, in gpu.Buffer) (want []byte, err error) {
	p, me, sum := c.Size(), c.Rank(), collective.Reduction{Type: gpu.Int32}
	expect := func(result []byte) gpu.Buffer {
		want = append(want, result...)
		return out.Slice(len(want)-len(result), len(want))
	}
	total := func(part int) []byte {
		return gputest.Numbers(gpu.Int32, teamPart/4, func(i int) (total float64) {
			for _, name := range c.names {
				total += float64(name*name*1000 + part*10 + i)
			}
			return total
		})
	}
	var firsts []byte
	for _, name := range c.names {
		firsts = append(firsts, partOf(name, 0)...)
	}
	first, left := in.Slice(0, teamPart), (me+p-1)%p
	err = errors.Join(
		c.Broadcast(ctx, s, expect(partOf(c.names[p-1], 0)), first, p-1),
		c.AllGather(ctx, s, expect(firsts), first),
		c.AllReduce(ctx, s, expect(total(0)), first, sum),
		c.ReduceScatter(ctx, s, expect(total(me)), in.Slice(0, p*teamPart), sum),
		c.SendRecv(ctx, s, first, (me+1)%p, expect(partOf(c.names[left], 0)), left),
		c.Barrier(ctx, s),
		c.Sync(ctx, s))
	if err != nil {
		return nil, err
	}
	messages, err := c.Exchange(ctx, partOf(c.names[me], 0))
	if err == nil && !bytes.Equal(slices.Concat(messages...), firsts) {
		err = fmt.Errorf("ranks %v exchanged wrong messages", c.names)
	}
	return want, err
}

// splitAndUse uses a parent, its children and a grandchild in turn on one stream. It closes one child, and leaves the others to the parent.
func splitAndUse(t *testing.T, ranks testRanks) {
	t.Helper()
	ranks.warm(t)
	teams := make([][]team, len(ranks))
	ranks.run(t, func(ctx context.Context, at int, m testRank) error {
		teams[at] = []team{wholeTeam(m)}
		for _, step := range []struct {
			parent int
			division
		}{
			{0, func(rank int) (int, int) { return -(rank % 2), -rank }},
			// With two ranks in a process, a color has two in some processes, and one or none in others.
			{0, func(rank int) (int, int) { return (rank + 2) / 5 << 20, rank % 3 }},
			{2, func(rank int) (int, int) { return min(rank, 1), 7 }},
		} {
			child, err := teams[at][step.parent].split(ctx, step.division)
			if err != nil {
				return err
			}
			teams[at] = append(teams[at], child)
		}
		return nil
	})
	var in []gpu.Buffer
	for _, m := range ranks {
		var parts []byte
		for part := range m.Size() {
			parts = append(parts, partOf(m.Rank(), part)...)
		}
		in = append(in, m.Put(parts))
	}
	out, want := ranks.alloc((ranks.size()+4)*teamPart), make([][]byte, len(ranks))
	use := func(index int) {
		ranks.run(t, func(ctx context.Context, at int, m testRank) (err error) {
			want[at], err = teams[at][index].useAll(ctx, m.Stream, out[at], in[at])
			return err
		})
		for at, m := range ranks {
			if !bytes.Equal(m.Get(out[at].Slice(0, len(want[at]))), want[at]) {
				t.Errorf("wrong on rank %d, among ranks %v", m.Rank(), teams[at][index].names)
			}
		}
	}
	for index := range teams[0] {
		use(index)
	}
	ranks.run(t, func(ctx context.Context, at int, _ testRank) error { return teams[at][1].Close(ctx) })
	use(0)
}

func TestEverySplit(t *testing.T) { eachTransport(t, splitAndUse) }

// Each rank plays a process that has only NCCL, as under torchrun.
func TestProcessesWithoutMPISplitToo(t *testing.T) {
	if os.Getenv("FAKE_OWN_PROCESSES") == "" {
		t.Skip("needs fake GPUs that take each rank for a process: in one process, allocating beside another's collective can deadlock")
	}
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		const processes = 4
		if backend.Name() == "cpu" || backend.Count() < processes {
			t.Skip("needs 4 GPUs")
		}
		couriers, err := join(t, backend, "local", processes)
		gputest.Must(t, err)
		ranks := slices.Clone(couriers)
		gputest.Must(t, couriers.together(t.Context(), func(ctx context.Context, at int, m testRank) (err error) {
			ctx = nccl.WithCourier(ctx, func(ctx context.Context, message []byte) ([]byte, error) {
				all, err := m.Exchange(ctx, message)
				if err != nil {
					return nil, err
				}
				return all[0], nil
			})
			ranks[at].Comm, err = collective.NewSpanningGroup(1, at, processes, nil).JoinNCCL(ctx, at, m.Device)
			return err
		}))
		splitAndUse(t, ranks)
		gputest.Must(t, ranks.together(t.Context(), func(ctx context.Context, _ int, m testRank) error { return m.Close(ctx) }))
	})
}

// reversed returns each rank's child in a split that only turns the order round.
func (m testRanks) reversed(t *testing.T) testRanks {
	t.Helper()
	children := slices.Clone(m)
	m.run(t, func(ctx context.Context, at int, m testRank) (err error) {
		children[at].Comm, err = m.Split(ctx, 0, -m.Rank())
		return err
	})
	return children
}

func TestAParentWatchesAndAbortsItsChild(t *testing.T) {
	eachTransport(t, func(t *testing.T, ranks testRanks) {
		if len(ranks) == 1 {
			t.Skip("needs a peer")
		}
		children, gone := ranks.reversed(t), errors.New("rank 0 is gone")
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		gputest.Must(t, ranks.together(ctx, func(ctx context.Context, rank int, m testRank) error {
			if rank == 0 {
				for _, peer := range ranks[1:] {
					for calls, waits := peer.Activity(); calls <= callsOf(m) || !waits; calls, waits = peer.Activity() {
						runtime.Gosched()
					}
				}
				cancel(gone)
			} else if err := errors.Join(children[rank].Barrier(ctx, m.Stream), m.Sync(ctx, m.Stream)); !errors.Is(err, gone) {
				return fmt.Errorf("rank %d passed a barrier alone: %w", rank, err)
			}
			return errors.Join(m.Abort(), gpu.Drain(t.Context(), m.Stream))
		}))
	})
}

func TestAChildsErrorsHaveTheParentsNumbers(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		ranks, err := join(t, backend, "local", 4)
		gputest.Must(t, err)
		data := ranks.alloc(8)
		gputest.Fails(t, ranks.together(t.Context(), func(ctx context.Context, rank int, m testRank) error {
			child, err := m.Split(ctx, rank/2, -rank)
			switch {
			case err != nil || rank < 2:
				return err
			case rank == 2:
				return child.Send(ctx, m.Stream, data[rank], 0)
			}
			return child.Recv(ctx, m.Stream, data[rank].Slice(0, 4), 1)
		}), "in the group of ranks 2–3: SendRecv: rank 2 sent 8 bytes, but rank 3 expected 4")
	})
}
