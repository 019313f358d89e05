package collective_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/testing/gputest"
)

// The first term is so large that a sum of floats which starts with it loses all the others, and one in another order doesn't.
func TestKernelsAddSharedPartsInRankOrder(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		const p = 6
		ranks, group := make(testRanks, p), collective.NewGroup(p)
		for at := range ranks {
			ranks[at].Rig = gputest.NewRig(t, backend, 0)
		}
		gputest.Must(t, ranks.together(t.Context(), func(ctx context.Context, at int, m testRank) (err error) {
			ranks[at].Comm, err = group.JoinLocal(ctx, at, m.Device)
			return err
		}))
		defer func() {
			gputest.Must(t, ranks.together(t.Context(), func(ctx context.Context, _ int, m testRank) error { return m.Close(ctx) }))
		}()
		children := ranks.reversed(t)
		for scalar, large := range map[gpu.Scalar]float64{gpu.Float32: 1 << 26, gpu.Float64: 1 << 55, gpu.Int32: 0} {
			sum := collective.Reduction{Type: scalar}
			children.run(t, func(_ context.Context, _ int, m testRank) error { return m.LoadReduction(m.Stream, 1<<20, sum) })
			term := func(rank, i int) float64 {
				if rank == 0 && i%2 == 0 {
					return large
				}
				return float64((rank + i/3) % 4)
			}
			// An odd count leaves some ranks' parts unaligned, and the others' with a tail.
			for trial, count := range []int{1, 0, 2052, 2052, 4099, 4099} {
				exercise{
					name: fmt.Sprint("the sum of ", scalar), inPlace: trial%2 == 0,
					input: func(rank int) []byte {
						return gputest.Numbers(scalar, p*count, func(i int) float64 { return term(rank, i) })
					},
					want: func(rank int) []byte {
						return gputest.Numbers(scalar, count, func(i int) (total float64) {
							if i += rank * count; i%2 == 0 && large > 0 {
								return large
							}
							for rank := range p {
								total += term(rank, i)
							}
							return total
						})
					},
					call: func(ctx context.Context, m testRank, own, all, _ gpu.Buffer) error {
						return m.ReduceScatter(ctx, m.Stream, own, all, sum)
					},
				}.run(t, children)
			}
		}

		const part = 1 << 20
		var all []byte
		for rank := range p {
			all = append(all, noiseOf(part)(rank)...)
		}
		exercise{
			name: "a child's fan-out", input: noiseOf(part), want: func(int) []byte { return all },
			call: func(ctx context.Context, m testRank, all, own, _ gpu.Buffer) error {
				if fans, err := m.FanOut(part); !fans {
					return fmt.Errorf("no fan-out: %w", err)
				}
				return m.AllGather(ctx, m.Stream, all, own)
			},
		}.run(t, children)
	})
}

func TestEveryReduceScatterViaScratch(t *testing.T) {
	eachTransport(t, func(t *testing.T, ranks testRanks) {
		p := ranks.size()
		for _, r := range []reduction{{collective.Reduction{Type: gpu.Float32}, 301}, {collective.Reduction{Type: gpu.Int32, Average: true}, 9}} {
			ranks.run(t, func(_ context.Context, _ int, m testRank) error {
				return m.LoadReduction(m.Stream, r.count*r.Type.Size(), r.Reduction)
			})
			exercise{
				name: fmt.Sprintf("ReduceScatter %+v", r), inPlace: r.Average, scratch: r.count * r.Type.Size(),
				input: r.input(p * r.count), want: func(rank int) []byte { return r.result(p, rank*r.count, r.count) },
				call: func(ctx context.Context, m testRank, own, all, scratch gpu.Buffer) error {
					return m.ReduceScatterVia(ctx, m.Stream, own, all, scratch, r.Reduction)
				},
			}.run(t, ranks)
		}
	})
}
