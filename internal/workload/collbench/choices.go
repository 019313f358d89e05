package collbench

import (
	"slices"
	"time"

	"github.com/matmul/matmul/gpu"
)

// Type is a type of element, under nccl-tests' name.
type Type struct {
	Name   string
	Scalar gpu.Scalar
}

func (t Type) isFloat8() bool { return isFloat(t.Scalar) && t.Scalar.Size() == 1 }

// Op is a way to reduce, under nccl-tests' name.
type Op struct {
	Name    string
	Op      gpu.Op
	Average bool
}

// All the types and ways to reduce.
var (
	Types = []Type{
		{"int8", gpu.Int8}, {"uint8", gpu.Uint8}, {"int32", gpu.Int32}, {"uint32", gpu.Uint32}, {"int64", gpu.Int64},
		{"uint64", gpu.Uint64}, {"half", gpu.Float16}, {"float", gpu.Float32}, {"double", gpu.Float64}, {"bfloat16", gpu.BFloat16},
		{"f8e4m3", gpu.Float8E4M3}, {"f8e5m2", gpu.Float8E5M2},
	}
	Ops = []Op{{"sum", gpu.Sum, false}, {"prod", gpu.Product, false}, {"max", gpu.Max, false}, {"min", gpu.Min, false}, {"avg", gpu.Sum, true}}
)

// Average says whose time is reported.
type Average int

// The values of nccl-tests' -a.
const (
	RankZero Average = iota
	Mean
	Fastest
	Slowest
)

func (a Average) of(times []time.Duration) (sum time.Duration) {
	for _, t := range times {
		sum += t
	}
	return [...]time.Duration{times[0], sum / time.Duration(len(times)), slices.Min(times), slices.Max(times)}[a]
}

// Pace says what a rank does after each iteration.
type Pace int

// The values of nccl-tests' -z.
const (
	GoOn Pace = iota
	WaitAndMeet
	Wait
	WaitAndMeetUntimed
)

// Registration says how the buffers are made known to NCCL.
type Registration int

// The values of nccl-tests' -R.
const (
	Unregistered Registration = iota
	Local
	Symmetric
)
