package gputest

import (
	"context"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/host/mem"
)

// Rig is a device and a stream whose resources last until the test ends.
type Rig struct {
	Device *gpu.Device
	Stream *gpu.Stream
	t      *testing.T
}

// NewRig opens a back end's device number index, counting round if there are fewer.
func NewRig(t *testing.T, backend *gpu.Backend, index int) *Rig {
	t.Helper()
	return NewPartitionRig(t, backend, index, kernel.Whole())
}

// NewPartitionRig is [NewRig] on a part of the device.
func NewPartitionRig(t *testing.T, backend *gpu.Backend, index int, part kernel.Partition) *Rig {
	t.Helper()
	r := &Rig{t: t}
	var err error
	r.Device, err = backend.OpenPartition(index%backend.Count(), part)
	r.keep(r.Device, err)
	r.Stream = r.NewStream()
	return r
}

// Within returns the same device and stream for a subtest, at whose end all that it has added is released.
func (r *Rig) Within(t *testing.T) *Rig { return &Rig{Device: r.Device, Stream: r.Stream, t: t} }

func (r *Rig) keep(resource io.Closer, err error) {
	r.t.Helper()
	Must(r.t, err)
	r.t.Cleanup(func() { Must(r.t, resource.Close()) })
}

// NewStream returns another stream.
func (r *Rig) NewStream() *gpu.Stream {
	r.t.Helper()
	stream, err := r.Device.NewStream()
	r.keep(stream, err)
	r.t.Cleanup(func() { Must(r.t, gpu.Drain(context.WithoutCancel(r.t.Context()), stream)) })
	return stream
}

// Event returns a timed event.
func (r *Rig) Event() *gpu.Event {
	r.t.Helper()
	event, err := r.Device.NewTimedEvent()
	r.keep(event, err)
	return event
}

// Alloc returns device memory.
func (r *Rig) Alloc(size int) gpu.Buffer {
	r.t.Helper()
	buffer, err := r.Device.Alloc(size)
	r.keep(buffer, err)
	return buffer
}

// Pinned returns a pinned copy of data.
func (r *Rig) Pinned(data []byte) gpu.Pinned {
	r.t.Helper()
	pinned := r.pinnedZeros(len(data))
	copy(pinned.Bytes(), data)
	return pinned
}

func (r *Rig) pinnedZeros(size int) gpu.Pinned {
	r.t.Helper()
	pinned, err := r.Device.Pin(mem.Alloc(size))
	r.keep(pinned, err)
	return pinned
}

// Put returns device memory that holds data.
func (r *Rig) Put(data []byte) gpu.Buffer {
	r.t.Helper()
	buffer := r.Alloc(len(data))
	r.Stream.Upload(buffer, r.Pinned(data))
	Must(r.t, r.Stream.Sync(r.t.Context()))
	return buffer
}

// Get returns what buffer holds after the work on the rig's stream.
func (r *Rig) Get(buffer gpu.Buffer) []byte {
	r.t.Helper()
	pinned := r.pinnedZeros(buffer.Len())
	r.Stream.Download(pinned, buffer)
	Must(r.t, r.Stream.Sync(r.t.Context()))
	return slices.Clone(pinned.Bytes())
}

// Refuses requires that the work which misuse queues on a new stream fails with a message that holds want.
func (r *Rig) Refuses(want string, misuse func(*gpu.Stream)) {
	r.t.Helper()
	stream := r.NewStream()
	misuse(stream)
	Fails(r.t, stream.Sync(r.t.Context()), want)
	Must(r.t, gpu.Drain(r.t.Context(), stream))
}

// Noise returns bytes that depend on the seed and don't repeat.
func Noise(size int, seed byte) []byte {
	data, random := make([]byte, size+7), rand.NewPCG(uint64(seed), 0)
	for at := 0; at < size; at += 8 {
		binary.LittleEndian.PutUint64(data[at:], random.Uint64())
	}
	return data[:size:size]
}
