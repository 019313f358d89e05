package linalg

import (
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/matrix"
)

// Job is one routine on a device. It writes to the host only at its end, so until then the host can still take it over.
type Job struct {
	Type matrix.Type
	// Inputs are copied to the device first, and Outputs from it last.
	Inputs, Outputs []Copy
	// Bytes is the device memory that it needs.
	Bytes int
	// Doubt, unless it is empty, is one number. If that ends up other than 0, the matrix is singular or indefinite
	// to working precision, or its range is extreme, and the outputs are not to be used.
	Doubt Matrix
	// OnlyProducts says that all its arithmetic is in products, and Kernels that it needs [Load].
	OnlyProducts, Kernels bool
	// Order is the side of its triangle, and Launches about how many pieces of work it queues.
	Order, Launches int

	queue func(*machine)
}

// Copy is a matrix on the host and its place on the device.
type Copy struct{ Host, Device Matrix }

// Queue queues the work between the copies, and returns the first error. Memory has [Job.Bytes], and multiply queues a [Gemm] on s.
func (j *Job) Queue(s *gpu.Stream, memory gpu.Buffer, multiply func(Op) error) error {
	m := &machine{stream: s, memory: memory, multiply: multiply}
	j.queue(m)
	if m.err != nil {
		return m.err
	}
	return s.Err()
}

// SlowShare returns the share of the job's operations that kernels do, which are far slower than products.
func (j *Job) SlowShare() float64 {
	if j.OnlyProducts {
		return 0
	}
	return min(leaf/float64(j.Order), 1)
}

// newJob is for a routine that recurses on a triangle, and so takes about that many launches for each of its rows.
func newJob(t matrix.Type, order int, launchesPerRow float64) *Job {
	return &Job{Type: t, Kernels: true, Order: order, Launches: 1 + int(launchesPerRow*float64(order))}
}

// scratch returns a new matrix on the device, with unspecified contents.
func (j *Job) scratch(rows, cols int) Matrix {
	const alignment, page = 128, 4096
	size := j.Type.Size()
	pitch := cols * size
	if pitch > alignment {
		pitch = intmath.RoundUp(pitch, alignment)
	}
	if pitch%page == 0 { // a column would fall into few sets of a cache
		pitch += alignment
	}
	m := Matrix{Type: j.Type, Offset: j.Bytes / size, Rows: rows, Cols: cols, Stride: pitch / size}
	j.Bytes += intmath.RoundUp(rows*pitch, alignment)
	return m
}

// like returns scratch that is stored as a host matrix is.
func (j *Job) like(host Matrix) Matrix {
	m := j.scratch(host.Stored().Rows, host.Stored().Cols)
	if host.Transposed {
		m = m.T()
	}
	return m.Triangle(host.Part, host.Unit)
}

func (j *Job) input(host Matrix) Matrix {
	device := j.like(host)
	j.Inputs = append(j.Inputs, Copy{host, device})
	return device
}

func (j *Job) output(host Matrix) Matrix {
	device := j.like(host)
	j.Outputs = append(j.Outputs, Copy{host, device})
	return device
}

func (j *Job) inputOutput(host Matrix) Matrix {
	device := j.input(host)
	j.Outputs = append(j.Outputs, Copy{host, device})
	return device
}

// Level3 returns the job for a call other than a [Gemm].
func Level3(op Op) *Job {
	j := newJob(op.C.Type, op.C.Rows, trsmLaunches)
	j.OnlyProducts, j.Kernels = op.Kind != Trmm && op.Kind != Trsm, op.Kind != Syrk && op.Kind != Syr2k
	op.A = j.input(op.A)
	if op.Kind == Symm || op.Kind == Syr2k {
		op.B = j.input(op.B)
	}
	if j.OnlyProducts && op.Beta == 0 {
		op.C = j.output(op.C)
	} else {
		op.C = j.inputOutput(op.C)
	}
	j.queue = func(m *machine) { m.run(op) }
	return j
}
