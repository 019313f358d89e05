package train

import (
	_ "embed" // for the kernels' source
	"math/bits"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/intmath"
)

var (
	//go:embed kernels/prelude.h
	prelude string
	//go:embed kernels/baseline.cu
	baselineText string
	//go:embed kernels/tiled.cu
	tiledText string
	//go:embed kernels/columns.cu
	columnsText string
	//go:embed kernels/fused.cu
	fusedText string
	//go:embed kernels/update.cu
	updateText string

	source = &kernel.Source{Name: "train", Text: prelude + baselineText + tiledText + columnsText + fusedText + updateText}
)

// These mirror constants in the kernels. A pack is the floats that one instruction loads.
const (
	pack          = 4
	blockThreads  = 256
	rowTile       = 4
	blockSamples  = 32
	columnThreads = 1024
	fusedThreads  = 512
	heldPacks     = 6

	maxFusedWidth = fusedThreads * heldPacks * pack
)

// task is the gradient of some samples: the kernels' struct Piece, with buffers for addresses.
type task struct {
	x, signs, weights, scores, partials gpu.Buffer
	rows, width, bands                  int
	// elements is the part of the gradient to compute.
	elements span
}

type pieceArguments struct {
	x, signs, weights, scores, partials kernel.Address
	rows, width, bands, from, to, group int64
}

func (t task) arguments(group int) pieceArguments {
	return pieceArguments{
		address(t.x), address(t.signs), address(t.weights), address(t.scores), address(t.partials),
		int64(t.rows), int64(t.width), int64(t.bands), int64(t.elements.from), int64(t.elements.to), int64(group),
	}
}

func (t task) launch(name string, blocks, threads, group int, onCPU func(task, func() bool)) kernel.Launch {
	return launchOf(name, blocks, threads, t.arguments(group), func(proceed func() bool) { onCPU(t, proceed) })
}

// kernels is one mode's way to compute a partial gradient for each band, which is a range of consecutive samples.
type kernels struct {
	// description is for the report.
	description string
	columnMajor bool
	// forward makes the samples' scores. It is nil if backward makes its own.
	forward, backward func(task) kernel.Launch
	// bands returns how many fill a device with that many cores.
	bands func(width, cores int) int
}

var plainKernels = kernels{
	description: "plain forward and backward kernels",
	forward: func(t task) kernel.Launch {
		return t.launch("baseline_forward", intmath.CeilDiv(t.rows, blockThreads), blockThreads, 1, task.plainForward)
	},
	backward: func(t task) kernel.Launch {
		return t.launch("baseline_backward", intmath.CeilDiv(t.elements.len(), blockThreads), blockThreads, 1, task.plainBackward)
	},
	bands: func(_, _ int) int { return 1 },
}

// blocksPerCore keep a multiprocessor's memory requests in flight.
const blocksPerCore = 8

const tilePacks = 64

var tiledKernels = kernels{
	description: "tiled forward and backward kernels",
	forward: func(t task) kernel.Launch {
		group := groupFor(t.width/pack, 4, blockThreads)
		return t.launch("tiled_forward", intmath.CeilDiv(t.rows, blockThreads/group*rowTile), blockThreads, group, task.tiledForward)
	},
	backward: func(t task) kernel.Launch {
		group := groupFor(t.width/pack+1, 1, tilePacks)
		return t.launch("tiled_backward", intmath.CeilDiv(t.elements.len(), group*pack)*t.bands, blockThreads, group, task.tiledBackward)
	},
	bands: func(width, cores int) int { return intmath.CeilDiv(blocksPerCore*cores, width/(tilePacks*pack)+1) },
}

var columnKernels = kernels{
	description: "column-major forward and backward kernels",
	columnMajor: true,
	forward: func(t task) kernel.Launch {
		return t.launch("columns_forward", intmath.CeilDiv(t.rows, blockSamples), columnThreads, blockSamples, task.columnsForward)
	},
	backward: func(t task) kernel.Launch {
		group := groupFor(intmath.CeilDiv(t.rows, t.bands), 16, blockThreads)
		return t.launch("columns_backward", intmath.CeilDiv(t.elements.len(), blockThreads/group)*t.bands, blockThreads, group, task.columnsBackward)
	},
	bands: func(width, cores int) int { return intmath.CeilDiv(blocksPerCore*cores, width) },
}

var fusedKernels = kernels{
	description: "one kernel that reads each sample once",
	backward: func(t task) kernel.Launch {
		l := t.launch("fused_gradient", t.bands, fusedThreads, groupFor(t.width/pack, heldPacks, fusedThreads), task.fusedGradient)
		l.Shared = t.width * floatBytes
		return l
	},
	bands: func(_, cores int) int { return cores },
}

// update is an SGD step: the kernels' struct Update. The zero value is none.
type update struct {
	gradient, weights, previous gpu.Buffer
	width                       int
	elements                    span
	scale, rate, l2             float32
}

type updateArguments struct {
	gradient, weights, previous kernel.Address
	width, from, to             int64
	scale, rate, l2, _          float32
}

func (u update) arguments() updateArguments {
	return updateArguments{
		gradient: address(u.gradient), weights: address(u.weights), previous: address(u.previous),
		width: int64(u.width), from: int64(u.elements.from), to: int64(u.elements.to), scale: u.scale, rate: u.rate, l2: u.l2,
	}
}

func (u update) launch() kernel.Launch {
	return launchOf("update_weights", u.width/(pack*blockThreads)+1, blockThreads, u.arguments(), func(func() bool) { u.onHost() })
}

// unfusedLaunches is launch in two kernels, with the mean gradient between them.
func (u update) unfusedLaunches(mean gpu.Buffer) []kernel.Launch {
	arguments := struct {
		mean, sum kernel.Address
		count     int64
		scale, _  float32
	}{mean: address(mean), sum: address(u.gradient), count: int64(u.width + pack), scale: u.scale}
	scale := launchOf("scale_gradient", intmath.CeilDiv(u.width+pack, blockThreads), blockThreads, arguments, func(func() bool) { u.scaleOnHost(mean) })
	rest := u
	rest.gradient, rest.scale = mean, 1
	return []kernel.Launch{scale, rest.launch()}
}

// sum adds up a task's bands: the kernels' struct Sum.
type sum struct {
	task
	gradient, loss gpu.Buffer
	continues      bool
	update         update
}

func (s sum) launch() kernel.Launch {
	group := blockThreads / groupFor(s.bands, 4, 32)
	arguments := struct {
		piece          pieceArguments
		gradient, loss kernel.Address
		continues      int64
		update         updateArguments
	}{s.arguments(group), address(s.gradient), address(s.loss), 0, s.update.arguments()}
	if s.continues {
		arguments.continues = 1
	}
	return launchOf("sum_bands", intmath.CeilDiv(s.elements.len(), group*pack), blockThreads, arguments, func(func() bool) { s.onHost() })
}

func launchOf[Arguments any](name string, blocks, threads int, arguments Arguments, onCPU func(proceed func() bool)) kernel.Launch {
	return kernel.Launch{
		Kernel: kernel.Kernel{Source: source, Name: name}, Blocks: blocks, Threads: threads,
		Arguments: kernel.Bytes(&arguments), OnHost: onCPU,
	}
}

// groupFor returns how many threads share the items so that none has more than perThread: a power of two, up to limit.
func groupFor(items, perThread, limit int) int {
	return min(1<<bits.Len(uint(max(intmath.CeilDiv(items, perThread), 1)-1)), limit)
}

func address(b gpu.Buffer) kernel.Address { return kernel.AddressOf(b.Address()) }
