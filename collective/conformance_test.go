package collective_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/padded"
	"github.com/matmul/matmul/internal/testing/gputest"
)

// The tests named TestEvery… also run with their ranks in several processes.

// manyChunks is more than two of the chunks in which MPI's data is staged.
const manyChunks = 9<<20 + 4

// exercise is one call. Its input is written just before it and corrupted just
// after, as is its result, so only a call that is in stream order passes.
type exercise struct {
	name string
	// want is nil for a rank that gets no result. Its size is that of dst, unless outSize gives that.
	input, want func(rank int) []byte
	outSize     int
	inPlace     bool
	scratch     int
	call        func(ctx context.Context, m testRank, dst, src, scratch gpu.Buffer) error
}

// run makes the call in a subtest, so that the next one can have its memory.
func (e exercise) run(t *testing.T, ranks testRanks) {
	t.Helper()
	finished := false
	t.Run(e.name, func(t *testing.T) {
		var within testRanks
		for _, m := range ranks {
			within = append(within, testRank{m.Within(t), m.Comm})
		}
		e.check(t, within)
		finished = true
	})
	if !finished && t.Failed() {
		t.FailNow() // the ranks may be out of step
	}
}

func (e exercise) check(t *testing.T, ranks testRanks) {
	t.Helper()
	var inputs []gpu.Pinned
	var wants [][]byte
	for _, m := range ranks {
		inputs, wants = append(inputs, m.Pinned(e.input(m.Rank()))), append(wants, e.want(m.Rank()))
	}
	inSize, outSize := len(inputs[0].Bytes()), max(e.outSize, len(wants[0]))
	size := max(inSize, outSize)
	first, second, kept, scratch := ranks.alloc(size), ranks.alloc(size), ranks.alloc(outSize), ranks.alloc(e.scratch)
	ranks.run(t, func(ctx context.Context, at int, m testRank) error {
		own := func(whole gpu.Buffer, part int) gpu.Buffer {
			if part == size {
				return whole
			}
			return whole.Slice(m.Rank()*part, (m.Rank()+1)*part)
		}
		dst, src := own(first[at], outSize), own(second[at], inSize)
		if e.inPlace {
			src = own(first[at], inSize)
		}
		m.Stream.Fill(first[at], 1)
		m.Stream.Upload(src, inputs[at])
		err := e.call(ctx, m, dst, src, scratch[at])
		m.Stream.Copy(kept[at], dst)
		m.Stream.Fill(first[at], 2)
		m.Stream.Fill(second[at], 2)
		return err
	})
	for at, m := range ranks {
		if want := wants[at]; want != nil && !bytes.Equal(m.Get(kept[at]), want) {
			t.Errorf("%s of %d bytes, in place %v: wrong on rank %d", e.name, inSize, e.inPlace, m.Rank())
		}
	}
}

func noiseOf(size int) func(rank int) []byte {
	return func(rank int) []byte { return gputest.Noise(size, byte(rank)) }
}

func TestEveryBroadcast(t *testing.T) {
	eachTransport(t, func(t *testing.T, ranks testRanks) {
		for trial, size := range []int{1, 0, 70_001, 4096} {
			root := trial % ranks.size()
			exercise{
				name: fmt.Sprint("Broadcast from ", root), inPlace: trial%2 == 1,
				input: noiseOf(size), want: func(int) []byte { return noiseOf(size)(root) },
				call: func(ctx context.Context, m testRank, dst, src, _ gpu.Buffer) error {
					return m.Broadcast(ctx, m.Stream, dst, src, root)
				},
			}.run(t, ranks)
		}
	})
}

func TestEveryAllGather(t *testing.T) {
	eachTransport(t, func(t *testing.T, ranks testRanks) {
		for trial, size := range []int{1, 0, 4096, manyChunks / ranks.size()} {
			var all []byte
			for rank := range ranks.size() {
				all = append(all, noiseOf(size)(rank)...)
			}
			e := exercise{name: "AllGather", inPlace: trial%2 == 0, input: noiseOf(size), want: func(int) []byte { return all }}
			e.call = func(ctx context.Context, m testRank, dst, src, _ gpu.Buffer) error {
				return m.AllGather(ctx, m.Stream, dst, src)
			}
			if e.run(t, ranks); e.inPlace {
				e.name = "RingAllGather"
				e.call = func(ctx context.Context, m testRank, dst, _, _ gpu.Buffer) error {
					return collective.RingAllGather(ctx, m.Comm, m.Stream, dst)
				}
				e.run(t, ranks)
			}
		}
	})
}

func TestEveryAllGatherOfUnequalParts(t *testing.T) { gatherUnequalParts(t, false) }

func TestEveryPaddedAllGather(t *testing.T) { gatherUnequalParts(t, true) }

func gatherUnequalParts(t *testing.T, pads bool) {
	t.Helper()
	eachTransport(t, func(t *testing.T, ranks testRanks) {
		random := rand.New(rand.NewPCG(1, uint64(ranks.size())))
		for trial := range 8 + 2*min(4/ranks.size(), 1) { // the last two are large enough to fan out
			var ranges []collective.Range
			var want []byte
			for rank := range ranks.size() {
				size := []int{4096, random.IntN(5000), random.IntN(2), 0, 1 << 20}[trial/2]
				ranges = append(ranges, collective.Range{From: len(want), To: len(want) + size})
				gap := bytes.Repeat([]byte{1}, trial%2*16)
				want = append(append(want, gputest.Noise(size, byte(trial+16*rank))...), gap...)
			}
			source, all, kept := ranks[0].Pinned(want), ranks.alloc(len(want)), ranks.alloc(len(want))
			scratch := ranks.alloc(padded.Scratch(ranks.size(), max(ranges[0].To/3, 1500)) + 5) // for several rounds
			var sides []*gpu.Stream
			var events []*gpu.Event
			for _, m := range ranks {
				sides, events = append(sides, m.NewStream()), append(events, m.Event())
			}
			ranks.run(t, func(ctx context.Context, at int, m testRank) error {
				if _, err := m.FanOut(ranges[0].To); err != nil {
					t.Log("copying instead:", err)
				}
				from, to := ranges[m.Rank()].From, ranges[m.Rank()].To
				m.Stream.Fill(all[at], 1)
				var filled *gpu.Event
				if trial%2 == 0 {
					m.Stream.Upload(all[at].Slice(from, to), source.Slice(from, to))
				} else {
					filled = events[at]
					m.Stream.Record(filled)
					sides[at].Wait(filled)
					sides[at].Upload(all[at].Slice(from, to), source.Slice(from, to))
					sides[at].Record(filled)
				}
				var err error
				if pads {
					if filled != nil {
						m.Stream.Wait(filled)
					}
					var parts []gpu.Buffer
					for _, r := range ranges {
						parts = append(parts, all[at].Slice(r.From, r.To))
					}
					err = padded.AllGather(m.Stream, m.Rank(), parts, scratch[at], func(slots, own gpu.Buffer) error {
						return m.AllGather(ctx, m.Stream, slots, own)
					})
				} else {
					err = m.AllGatherParts(ctx, m.Stream, all[at], ranges, filled)
				}
				m.Stream.Copy(kept[at], all[at])
				m.Stream.Fill(all[at], 2)
				return err
			})
			for at, m := range ranks {
				if !bytes.Equal(m.Get(kept[at]), want) {
					t.Errorf("trial %d, parts %v: wrong on rank %d", trial, ranges, m.Rank())
				}
			}
		}
	})
}

func TestEverySendAndRecv(t *testing.T) {
	eachTransport(t, func(t *testing.T, ranks testRanks) {
		p := ranks.size()
		for _, size := range []int{1, manyChunks / len(ranks)} {
			exercise{
				name: "SendRecv in a circle", input: noiseOf(size), want: func(rank int) []byte { return noiseOf(size)((rank + p - 1) % p) },
				call: func(ctx context.Context, m testRank, dst, src, _ gpu.Buffer) error {
					return m.SendRecv(ctx, m.Stream, src, (m.Rank()+1)%p, dst, (m.Rank()+p-1)%p)
				},
			}.run(t, ranks)
		}
		exercise{
			name: "Send and Recv in a chain", inPlace: true, input: noiseOf(100), want: func(int) []byte { return noiseOf(100)(0) },
			call: func(ctx context.Context, m testRank, data, _, _ gpu.Buffer) (err error) {
				if m.Rank() > 0 {
					err = m.Recv(ctx, m.Stream, data, m.Rank()-1)
				}
				if m.Rank() < p-1 && err == nil {
					err = m.Send(ctx, m.Stream, data, m.Rank()+1)
				}
				return err
			},
		}.run(t, ranks)
	})
}

func TestEveryExchange(t *testing.T) {
	eachTransport(t, func(t *testing.T, ranks testRanks) {
		ranks.run(t, func(ctx context.Context, _ int, m testRank) error {
			for round := range 6 {
				messages, err := m.Exchange(ctx, noiseOf(m.Rank()*round*round*200)(round))
				if err != nil || len(messages) != m.Size() {
					return fmt.Errorf("rank %d of %d got %d messages: %w", m.Rank(), m.Size(), len(messages), err)
				}
				for from, message := range messages {
					if !bytes.Equal(message, noiseOf(from*round*round*200)(round)) {
						return fmt.Errorf("round %d: rank %d got a wrong message from rank %d", round, m.Rank(), from)
					}
				}
			}
			return nil
		})
	})
}

// The ranks are on one machine, so their clocks agree.
func TestEveryBarrierWaitsForTheLastRank(t *testing.T) {
	eachTransport(t, func(t *testing.T, ranks testRanks) {
		ranks.run(t, func(ctx context.Context, _ int, m testRank) error {
			if m.Rank() == m.Size()-1 {
				time.Sleep(10 * time.Millisecond)
			}
			arrived := time.Now().UnixNano()
			if err := errors.Join(m.Barrier(ctx, m.Stream), m.Sync(ctx, m.Stream)); err != nil {
				return err
			}
			left := fmt.Append(nil, time.Now().UnixNano())
			arrivals, err := m.Exchange(ctx, fmt.Append(nil, arrived))
			if err == nil && bytes.Compare(left, slices.MaxFunc(arrivals, bytes.Compare)) < 0 {
				return fmt.Errorf("rank %d left before the last had come", m.Rank())
			}
			return err
		})
	})
}

func TestBarrierHoldsBackEveryStream(t *testing.T) {
	eachTransport(t, func(t *testing.T, ranks testRanks) {
		shared, seen := ranks[0].Pinned(make([]byte, len(ranks))), ranks.alloc(len(ranks))
		var marks []gpu.Buffer
		for _, m := range ranks {
			marks = append(marks, m.Put([]byte{1}))
		}
		ranks.run(t, func(ctx context.Context, rank int, m testRank) error {
			m.Stream.Download(shared.Slice(rank, rank+1), marks[rank])
			err := m.Barrier(ctx, m.Stream)
			m.Stream.Upload(seen[rank], shared)
			return err
		})
		for rank, m := range ranks {
			if got := m.Get(seen[rank]); slices.Contains(got, 0) {
				t.Errorf("rank %d passed when only %v had come", rank, got)
			}
		}
	})
}
