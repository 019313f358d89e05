// Package driver says what a back end implements. Package gpu validates every
// argument before it gets here, and never passes an empty range.
package driver

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unsafe"

	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/matrix"
)

// Backend is one kind of device.
type Backend interface {
	// Count returns the number of physical devices, at least 1.
	Count() int
	// Libraries returns what the back end computes with.
	Libraries() []Library
	// Open returns a new handle on a part of a physical device; several may share one.
	Open(index int, part kernel.Partition) (Device, error)
}

// Library is the name and version of software in use.
type Library struct {
	Name, Version string
	// For lists the types for which it has been chosen so far, if the back end has several BLAS libraries.
	For string
}

// Info describes a physical device.
type Info struct {
	Name     string
	UUID     string // empty for the CPU
	Memory   int64  // bytes, or 0 if unknown
	ClockMHz int    // 0 if unknown
	Cores    int    // multiprocessors, compute units or CPU cores; a partition counts only its own
	// PCIAddress is as in sysfs, such as "0000:1b:00.0", and empty for the CPU.
	PCIAddress string
	// Architecture is "sm_90" or the like for NVIDIA, "gfx942" for AMD, and empty for the CPU.
	Architecture string
	// Host is set for the CPU, whose memory is the host's.
	Host bool
	// TF32 is set if the device has TF32, which AMD calls xf32.
	TF32 bool
	// FlushesF16 is set if the matrix units treat subnormal f16 values as 0.
	FlushesF16 bool
	// FP8 and Int8 are set if the device multiplies those types.
	FP8, Int8 bool
	// FNUZ is set if its fp8 is the variant of AMD's MI300, to which operands must be converted.
	FNUZ bool
}

// Supports returns why the device can't multiply matrices of a type, or nil.
func (i Info) Supports(t matrix.Type) error {
	switch {
	case t == matrix.FP8 && !i.FP8:
		return fmt.Errorf("%s (%s) has no fp8, which needs NVIDIA's sm_89 or later, or AMD's gfx942, gfx950 or gfx12", i.Name, i.Architecture)
	case t == matrix.Int8 && !i.Int8:
		return fmt.Errorf("%s (%s) has no int8 products, which need NVIDIA's sm_61 or later", i.Name, i.Architecture)
	case t == matrix.Int32:
		return errors.New("int32 can't be multiplied: it is only the result of int8")
	}
	return nil
}

// Device is a handle on a physical device. It is safe for concurrent use.
type Device interface {
	Info() Info
	// FreeMemory returns the bytes that can still be allocated.
	FreeMemory() (int64, error)
	// Workspace returns the bytes that a product needs beyond its operands.
	Workspace(t matrix.Type, m, n, k int) int64
	Alloc(size int) (unsafe.Pointer, error)
	Free(address unsafe.Pointer) error
	// Owns returns an error unless the range lies in one allocation on this device.
	Owns(address unsafe.Pointer, size int) error
	// Load compiles and loads a kernel, unless that is done.
	Load(k kernel.Kernel) error
	// Capture records at least one launch, and runs none.
	Capture(launches []kernel.Launch) (Graph, error)
	TensorMap(t kernel.Tiling) (kernel.TensorMap, error)
	// Pin makes data usable in copies by every device of the back end.
	Pin(data []byte) (unpin func() error, err error)
	// Connect prepares direct copies to and from peer, where they are possible.
	Connect(peer Device) error
	NewStream(kind StreamKind) (Stream, error)
	NewEvent(timed bool) (Event, error)
	// Bind runs f on a thread whose current device is this one.
	Bind(f func() error) error
	// Progress grows while a long operation advances, where that can be seen.
	Progress() uint64
	Close() error
}

// StreamKind is what a stream is for.
type StreamKind struct {
	// Urgent work goes first where it competes with other streams'.
	Urgent bool
	// CopiesOnly promises that the stream gets no kernel or product.
	CopiesOnly bool
}

// Region is an address in a device's memory.
type Region struct {
	Device  Device
	Address unsafe.Pointer
}

// Stream is a queue of work that runs in order, after the calls have returned.
type Stream interface {
	Upload(dst unsafe.Pointer, src []byte) error
	Download(dst []byte, src unsafe.Pointer) error
	Copy(dst, src Region, size int) error
	CopyRows(c RowCopy) error
	Fill(dst unsafe.Pointer, value byte, size int) error
	Launch(l kernel.Launch) error
	// Capture records the work that queue puts on the stream, and runs none. It may be [errors.ErrUnsupported].
	Capture(queue func() error) (Graph, error)
	Replay(g Graph) error
	Gemm(g Gemm) error
	Combine(c Combine) error
	Record(e Event) error
	Wait(e Event) error
	// Idle reports whether all work is done. It doesn't wait.
	Idle() (bool, error)
	// Cancel drops the work not yet done, if the back end can.
	Cancel()
	// Handle returns the vendor's stream, or nil.
	Handle() unsafe.Pointer
	Close() error
}

// Rows is the shape of a copy of Count rows of Width bytes each. The pitches are
// the bytes from the start of one row to the start of the next.
type Rows struct {
	Count, Width       int
	DstPitch, SrcPitch int
}

// RowCopy is a copy of at least two rows within a device, or else from or to pinned memory.
type RowCopy struct {
	Rows
	Dst, Src         unsafe.Pointer
	FromHost, ToHost bool
}

// Graph is a recorded sequence of launches.
type Graph interface {
	Close() error
}

// Event marks a point in a stream.
type Event interface {
	// Reached reports whether the point that the event marks is passed. It doesn't wait.
	Reached() (bool, error)
	// Since returns the time from start to this event, both of which were reached.
	Since(start Event) (time.Duration, error)
	Close() error
}

// Awaiter is a stream or an event of a back end that computes on the host's cores. Polling it would keep one of them from the work.
type Awaiter interface {
	// Await blocks until the stream is idle or the event is reached, or until ctx ends.
	Await(ctx context.Context)
}

// Gemm is C = Alpha·op(A)·op(B) + Beta·C, where op(A) is M×K and op(B) is K×N.
// A [Stream] gets it in row-major order.
type Gemm struct {
	// Type is A's and B's. Result is C's.
	Type, Result matrix.Type
	TF32, FNUZ   bool
	// Batch is at least 1.
	M, N, K, Batch int
	Alpha, Beta    float64
	A, B, C        Operand
}

// Operand is a matrix in device memory.
type Operand struct {
	Address      unsafe.Pointer
	Size         int // bytes from the first element to the end of the last
	Stride, Step int // elements from one row, and from one matrix, to the next
	Transposed   bool
}

// Member returns one product of the batch.
func (g Gemm) Member(i int) Gemm {
	skip := func(o *Operand, t matrix.Type) {
		step := o.Step * t.Size()
		o.Address, o.Size = unsafe.Add(o.Address, i*step), o.Size-(g.Batch-1)*step
	}
	skip(&g.A, g.Type)
	skip(&g.B, g.Type)
	skip(&g.C, g.Result)
	g.Batch = 1
	return g
}
