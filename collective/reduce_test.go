package collective_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/binding/nccl"
	"github.com/matmul/matmul/internal/testing/gputest"
)

// reduction is a case whose results are exact in its type, on up to 8 ranks.
type reduction struct {
	collective.Reduction
	count int
}

// Every type meets a sum, and every operation a type that MPI has and one that it lacks.
func (m testRanks) reductions() (cases []reduction) {
	for _, t := range gputest.Scalars {
		if !isFloat8(t) || m.reducesFloat8() {
			cases = append(cases, reduction{collective.Reduction{Type: t}, 1 + 5*int(t)})
		}
	}
	for _, t := range []gpu.Scalar{gpu.Int32, gpu.BFloat16} {
		for _, op := range []gpu.Op{gpu.Product, gpu.Max, gpu.Min} {
			cases = append(cases, reduction{collective.Reduction{Type: t, Op: op}, 33})
		}
	}
	return append(cases, reduction{collective.Reduction{Type: gpu.Int64, Average: true}, 20}, reduction{})
}

func isFloat8(t gpu.Scalar) bool { return t == gpu.Float8E4M3 || t == gpu.Float8E5M2 }

func (m testRanks) reducesFloat8() bool {
	if m[0].NCCL() == nil {
		return true
	}
	library, err := nccl.Load(m[0].Device.Backend().Name())
	return err == nil && library.CheckFloat8(m[0].Device.Info().Architecture) == nil
}

func (r reduction) value(rank, i int) float64 {
	if r.Op == gpu.Product {
		return float64(1 + (rank*rank+i)%3%2)
	}
	term := (rank*7 + i*3 + i/11) % 13
	if isFloat8(r.Type) {
		term %= 2 // the coarser has no integer between 8 and 10
	}
	return float64(term)
}

func (r reduction) input(count int) func(rank int) []byte {
	return func(rank int) []byte {
		return gputest.Numbers(r.Type, count, func(i int) float64 { return r.value(rank, i) })
	}
}

func (r reduction) result(ranks, from, count int) []byte {
	return gputest.Numbers(r.Type, count, func(i int) float64 {
		total := r.value(0, from+i)
		for rank := 1; rank < ranks; rank++ {
			total = gputest.Apply(r.Op, total, r.value(rank, from+i))
		}
		if r.Average {
			total /= float64(ranks)
		}
		return total
	})
}

// warm loads the kernel, which must not happen while NCCL is at work.
func (m testRanks) warm(t *testing.T) {
	t.Helper()
	numbers := m.alloc(8)
	m.run(t, func(_ context.Context, at int, m testRank) error {
		for _, scalar := range gputest.Scalars {
			m.Stream.Divide(numbers[at], scalar, 1)
		}
		return nil
	})
}

func TestEveryAllReduce(t *testing.T) {
	eachTransport(t, func(t *testing.T, ranks testRanks) {
		ranks.warm(t)
		p := ranks.size()
		cases := ranks.reductions()
		if len(ranks) == 1 {
			cases = append(cases, reduction{collective.Reduction{Type: gpu.Float64}, manyChunks / 8})
		}
		for trial, r := range cases {
			want := r.result(p, 0, r.count)
			e := exercise{name: fmt.Sprintf("AllReduce %+v", r), inPlace: trial%2 == 0, input: r.input(r.count), want: func(int) []byte { return want }}
			e.call = func(ctx context.Context, m testRank, dst, src, _ gpu.Buffer) error {
				return m.AllReduce(ctx, m.Stream, dst, src, r.Reduction)
			}
			e.run(t, ranks)

			e.name, e.inPlace, e.scratch = fmt.Sprintf("RingAllReduce %+v", r), true, (r.count+p-1)/p*r.Type.Size()
			e.call = func(ctx context.Context, m testRank, data, _, scratch gpu.Buffer) error {
				return collective.RingAllReduce(ctx, m.Comm, m.Stream, data, scratch, r.Reduction)
			}
			e.run(t, ranks)

			e.name, e.scratch = fmt.Sprintf("NaiveAllReduce %+v", r), p*len(want)
			e.call = func(ctx context.Context, m testRank, data, _, scratch gpu.Buffer) error {
				return collective.NaiveAllReduce(ctx, m.Comm, m.Stream, data, scratch, r.Reduction)
			}
			e.run(t, ranks)
		}
	})
}

func TestEveryReduceScatter(t *testing.T) {
	eachTransport(t, func(t *testing.T, ranks testRanks) {
		ranks.warm(t)
		p := ranks.size()
		cases := ranks.reductions()
		if len(ranks) == 1 {
			cases = append(cases, reduction{collective.Reduction{Type: gpu.Float64}, manyChunks / 8 / p})
		}
		for trial, r := range cases {
			exercise{
				name: fmt.Sprintf("ReduceScatter %+v", r), inPlace: trial%2 == 0,
				input: r.input(p * r.count), want: func(rank int) []byte { return r.result(p, rank*r.count, r.count) },
				call: func(ctx context.Context, m testRank, own, all, _ gpu.Buffer) error {
					return m.ReduceScatter(ctx, m.Stream, own, all, r.Reduction)
				},
			}.run(t, ranks)
		}
	})
}

func TestReductionsOnTwoStreamsDontMix(t *testing.T) {
	for seed := range uint64(20) {
		ranks, err := join(t, cpu.OpenShuffled(seed), "local", 3)
		gputest.Must(t, err)
		var data [][2]gpu.Buffer
		var sides []*gpu.Stream
		for _, m := range ranks {
			data, sides = append(data, [2]gpu.Buffer{m.Put([]byte{1, 1, 1}), m.Put([]byte{10, 10, 10})}), append(sides, m.NewStream())
		}
		ranks.run(t, func(ctx context.Context, at int, m testRank) error {
			first, second := data[at][0], data[at][1]
			return errors.Join(
				m.AllReduce(ctx, m.Stream, first, first, collective.Reduction{}),
				m.AllReduce(ctx, sides[at], second, second, collective.Reduction{}), m.Sync(ctx, sides[at]))
		})
		for at, m := range ranks {
			if got := fmt.Sprintf("%d %d", m.Get(data[at][0]), m.Get(data[at][1])); got != "[3 3 3] [30 30 30]" {
				t.Errorf("seed %d, rank %d: %s", seed, at, got)
			}
		}
	}
}
