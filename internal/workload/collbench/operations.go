package collbench

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/gpu"
)

// Operations lists the collectives.
var Operations = strings.Join(slices.Sorted(maps.Keys(operations)), ", ")

// call is one rank's arguments of one collective. In place, the smaller buffer lies within the larger.
type call struct {
	trial
	comm              *collective.Comm
	stream            *gpu.Stream
	dst, src, scratch gpu.Buffer
}

type algorithm func(context.Context, call) error

// operation is all that differs between collectives.
type operation struct {
	// cuts says that the array has an equal part for each rank. With gathers src is just that part, and with scatters dst is.
	cuts, gathers, scatters bool
	reduces, rooted         bool
	// toRoot says that only the root gets a result.
	toRoot bool
	// apart says that there is no form in place, since what arrives would overwrite what is still leaving.
	apart bool
	// shownOp is what nccl-tests prints as the reduction where there is none.
	shownOp string
	// busFactor is what the busiest link carries, in units of the array's size.
	busFactor  func(ranks float64) float64
	algorithms map[string]algorithm
	// source says which part of whose input makes the given part of a rank's result. A reduction takes everyone's.
	source func(c call, part int) (rank, theirPart int)
}

func one(float64) float64 { return 1 }

func allButOwn(ranks float64) float64 { return (ranks - 1) / ranks }

func native(a algorithm) map[string]algorithm { return map[string]algorithm{"native": a} }

func fromRoot(c call, _ int) (int, int) { return c.root, 0 }

func fromEach(_ call, part int) (int, int) { return part, 0 }

func fromOwnPart(c call, _ int) (int, int) { return c.root, c.comm.Rank() }

var operations = map[string]operation{
	"all_gather": {
		cuts: true, gathers: true, busFactor: allButOwn, source: fromEach,
		algorithms: map[string]algorithm{
			"native": func(ctx context.Context, c call) error { return c.comm.AllGather(ctx, c.stream, c.dst, c.src) },
			"ring": func(ctx context.Context, c call) error {
				c.copyIn(partOf(c.dst, c.comm))
				return collective.RingAllGather(ctx, c.comm, c.stream, c.dst)
			},
		},
	},
	"all_reduce": {
		reduces: true, busFactor: func(ranks float64) float64 { return 2 * allButOwn(ranks) }, source: fromRoot,
		algorithms: map[string]algorithm{
			"native": func(ctx context.Context, c call) error {
				return c.comm.AllReduce(ctx, c.stream, c.dst, c.src, c.reduction)
			},
			"ring": func(ctx context.Context, c call) error {
				c.copyIn(c.dst)
				return collective.RingAllReduce(ctx, c.comm, c.stream, c.dst, c.scratch, c.reduction)
			},
			"naive": func(ctx context.Context, c call) error {
				c.copyIn(c.dst)
				return collective.NaiveAllReduce(ctx, c.comm, c.stream, c.dst, c.scratch, c.reduction)
			},
		},
	},
	"alltoall": {
		cuts: true, apart: true, busFactor: allButOwn, source: func(c call, part int) (int, int) { return part, c.comm.Rank() },
		algorithms: native(func(ctx context.Context, c call) error { return c.comm.AllToAll(ctx, c.stream, c.dst, c.src) }),
	},
	"broadcast": {
		rooted: true, busFactor: one, source: fromRoot,
		algorithms: native(func(ctx context.Context, c call) error { return c.comm.Broadcast(ctx, c.stream, c.dst, c.src, c.root) }),
	},
	"gather": {
		cuts: true, gathers: true, rooted: true, toRoot: true, busFactor: allButOwn, source: fromEach,
		algorithms: native(func(ctx context.Context, c call) error { return c.comm.Gather(ctx, c.stream, c.dst, c.src, c.root) }),
	},
	"reduce": {
		reduces: true, rooted: true, toRoot: true, busFactor: one, source: fromRoot,
		algorithms: native(func(ctx context.Context, c call) error {
			return c.comm.Reduce(ctx, c.stream, c.dst, c.src, c.root, c.reduction)
		}),
	},
	"reduce_scatter": {
		cuts: true, scatters: true, reduces: true, busFactor: allButOwn, source: fromOwnPart,
		algorithms: native(func(ctx context.Context, c call) error {
			return c.comm.ReduceScatter(ctx, c.stream, c.dst, c.src, c.reduction)
		}),
	},
	"scatter": {
		cuts: true, scatters: true, rooted: true, busFactor: allButOwn, source: fromOwnPart,
		algorithms: native(func(ctx context.Context, c call) error { return c.comm.Scatter(ctx, c.stream, c.dst, c.src, c.root) }),
	},
	"sendrecv": {
		apart: true, shownOp: "sum", busFactor: one, source: func(c call, _ int) (int, int) { return c.neighbour(-1), 0 },
		algorithms: native(func(ctx context.Context, c call) error {
			return c.comm.SendRecv(ctx, c.stream, c.src, c.neighbour(1), c.dst, c.neighbour(-1))
		}),
	},
}

// partAlignment is nccl-tests' for the parts of an array, in bytes.
const partAlignment = 16

// fit rounds a size down to whole elements, and returns the bytes of the array and of one part.
func (o operation) fit(size, width, ranks int) (whole, part int) {
	if !o.cuts {
		return size / width * width, size / width * width
	}
	part = size / ranks / partAlignment * partAlignment
	return part * ranks, part
}

func (c call) neighbour(step int) int { return (c.comm.Rank() + c.comm.Size() + step) % c.comm.Size() }

// copyIn copies src to place, so that an in-place algorithm can also run out of place.
func (c call) copyIn(place gpu.Buffer) {
	if place != c.src {
		c.stream.Copy(place, c.src)
	}
}

func partOf(all gpu.Buffer, comm *collective.Comm) gpu.Buffer {
	size := all.Len() / comm.Size()
	return all.Slice(comm.Rank()*size, (comm.Rank()+1)*size)
}
