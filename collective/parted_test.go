package collective_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/matmul/matmul/gpu"
)

// partSizes has an odd one, none, and one that MPI stages in several chunks if the ranks are few.
func partSizes(ranks testRanks) []int {
	return []int{7, 0, 4096, manyChunks / ranks.size() / ranks.size()}
}

func onlyOn(root int, result []byte) func(rank int) []byte {
	return func(rank int) []byte {
		if rank != root {
			return nil
		}
		return result
	}
}

// unlessRoot leaves out the buffer that only the root needs, every other time.
func unlessRoot(m testRank, root, trial int, buffer gpu.Buffer) gpu.Buffer {
	if m.Rank() != root && trial%4 < 2 {
		return gpu.Buffer{}
	}
	return buffer
}

func TestEveryReduce(t *testing.T) {
	eachTransport(t, func(t *testing.T, ranks testRanks) {
		ranks.warm(t)
		for trial, r := range ranks.reductions() {
			root, want := trial%ranks.size(), r.result(ranks.size(), 0, r.count)
			exercise{
				name: fmt.Sprintf("Reduce %+v to %d", r, root), inPlace: trial%2 == 0,
				input: r.input(r.count), want: onlyOn(root, want), outSize: len(want),
				call: func(ctx context.Context, m testRank, dst, src, _ gpu.Buffer) error {
					return m.Reduce(ctx, m.Stream, unlessRoot(m, root, trial, dst), src, root, r.Reduction)
				},
			}.run(t, ranks)
		}
	})
}

func TestEveryGatherAndScatter(t *testing.T) {
	eachTransport(t, func(t *testing.T, ranks testRanks) {
		for trial, size := range partSizes(ranks) {
			root, inputs := (trial+1)%ranks.size(), noiseOf(size*ranks.size())
			all := inputs(root)
			part := func(rank int) []byte { return all[rank*size:][:size] }
			exercise{
				name: fmt.Sprint("Gather to ", root), inPlace: trial%2 == 0, input: part, want: onlyOn(root, all), outSize: len(all),
				call: func(ctx context.Context, m testRank, dst, src, _ gpu.Buffer) error {
					return m.Gather(ctx, m.Stream, unlessRoot(m, root, trial, dst), src, root)
				},
			}.run(t, ranks)
			exercise{
				name: fmt.Sprint("Scatter from ", root), inPlace: trial%2 == 0, input: inputs, want: part,
				call: func(ctx context.Context, m testRank, dst, src, _ gpu.Buffer) error {
					return m.Scatter(ctx, m.Stream, dst, unlessRoot(m, root, trial, src), root)
				},
			}.run(t, ranks)
		}
	})
}

func TestEveryAllToAll(t *testing.T) {
	eachTransport(t, func(t *testing.T, ranks testRanks) {
		for _, size := range partSizes(ranks) {
			inputs := forRanks(ranks, noiseOf(size*ranks.size()))
			exercise{
				name: "AllToAll", input: func(rank int) []byte { return inputs[rank] },
				want: func(rank int) (parts []byte) {
					for _, input := range inputs {
						parts = append(parts, input[rank*size:][:size]...)
					}
					return parts
				},
				call: func(ctx context.Context, m testRank, dst, src, _ gpu.Buffer) error {
					return m.AllToAll(ctx, m.Stream, dst, src)
				},
			}.run(t, ranks)
		}
	})
}

func forRanks(ranks testRanks, of func(rank int) []byte) (all [][]byte) {
	for rank := range ranks.size() {
		all = append(all, of(rank))
	}
	return all
}
