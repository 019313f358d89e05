package gpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/matmul/matmul/gpu/internal/driver"
	"github.com/matmul/matmul/internal/binding/poll"
)

// Stream is a queue of work that a device runs in order while the program goes
// on. As with a bufio.Writer, the first error sticks: later work is dropped,
// and [Stream.Sync] returns that error. One goroutine at a time may use a stream.
type Stream struct {
	lifetime
	device *Device
	driver driver.Stream
	kind   driver.StreamKind
	err    error
}

// NewStream returns a stream that is independent of all others.
func (d *Device) NewStream() (*Stream, error) { return d.newStream(driver.StreamKind{}) }

// NewUrgentStream returns a stream whose work goes first where it competes with others'.
func (d *Device) NewUrgentStream() (*Stream, error) {
	return d.newStream(driver.StreamKind{Urgent: true})
}

// NewCopyStream returns a stream, urgent or not, that refuses kernels and products. On a partition of
// an AMD GPU it needs no hardware queue of its own, of which there are few.
func (d *Device) NewCopyStream(urgent bool) (*Stream, error) {
	return d.newStream(driver.StreamKind{Urgent: urgent, CopiesOnly: true})
}

func (d *Device) newStream(kind driver.StreamKind) (*Stream, error) {
	made, err := get(d, func() (driver.Stream, error) { return d.driver.NewStream(kind) })
	if err != nil {
		return nil, err
	}
	return &Stream{lifetime: d.lifetimeOf(made), device: d, driver: made, kind: kind}, nil
}

// Device returns the device that runs the stream.
func (s *Stream) Device() *Device { return s.device }

// Handle returns the CUDA or HIP stream, for calls to vendor libraries, or nil on the CPU.
func (s *Stream) Handle() unsafe.Pointer { return s.driver.Handle() }

// Upload queues a copy from the host to the device.
func (s *Stream) Upload(dst Buffer, src Pinned) {
	s.queue("upload", func() error {
		if err := src.pairsWith(dst, s.device); err != nil || dst.size == 0 {
			return err
		}
		return s.driver.Upload(dst.Address(), src.data)
	})
}

// Download queues a copy from the device to the host.
func (s *Stream) Download(dst Pinned, src Buffer) {
	s.queue("download", func() error {
		if err := dst.pairsWith(src, s.device); err != nil || src.size == 0 {
			return err
		}
		return s.driver.Download(dst.data, src.Address())
	})
}

// Copy queues a copy between device buffers. One of them may belong to
// another device of the same back end.
func (s *Stream) Copy(dst, src Buffer) {
	s.queue("copy", func() error {
		switch {
		case dst.size != src.size:
			return fmt.Errorf("%d bytes don't match %d", src.size, dst.size)
		case dst.size == 0:
			return nil
		}
		own, other := dst, src
		if src.block.device == s.device {
			own, other = src, dst
		}
		if other.block.device.backend != s.device.backend {
			return errors.New("the buffer belongs to another back end")
		}
		if err := errors.Join(own.on(s.device), other.on(other.block.device)); err != nil {
			return err
		}
		if dst.Overlaps(src) {
			return errors.New("the buffers overlap")
		}
		return s.driver.Copy(dst.region(), src.region(), dst.size)
	})
}

// Fill queues setting every byte of dst. The byte 0xff makes NaN in every float type.
func (s *Stream) Fill(dst Buffer, value byte) {
	s.queue("fill", func() error {
		if err := dst.on(s.device); err != nil || dst.size == 0 {
			return err
		}
		return s.driver.Fill(dst.Address(), value, dst.size)
	})
}

// Record moves e, an event of the stream's device, to the end of the work queued so far.
func (s *Stream) Record(e *Event) {
	s.queue("record", func() error {
		if e.closed.Load() || e.device != s.device {
			return errors.New("the event is closed or belongs to another device")
		}
		return s.driver.Record(e.driver)
	})
	switch err := s.Err(); {
	case err == nil:
		e.dropped.Store(nil)
	case e.device == s.device:
		e.dropped.Store(new(err))
	}
}

// Wait holds back later work until the point that e marks now is reached. The
// event may belong to another device; one never recorded holds nothing back.
func (s *Stream) Wait(e *Event) {
	s.queue("wait", func() error {
		if e.closed.Load() || e.device.backend != s.device.backend {
			return errors.New("the event is closed or belongs to another back end")
		}
		return s.driver.Wait(e.driver)
	})
}

// Err returns the stream's first error so far.
func (s *Stream) Err() error {
	if s.err == nil && s.closed.Load() {
		return fmt.Errorf("stream %w", errClosed)
	}
	return s.err
}

// Idle reports, without waiting, whether all queued work is done.
func (s *Stream) Idle() (bool, error) {
	if err := s.Err(); err != nil {
		return false, err
	}
	var idle bool
	if idle, s.err = s.driver.Idle(); idle {
		s.device.calls.Add(1)
	}
	return idle, s.err
}

// Sync waits until all queued work is done. If ctx ends first, the work goes on.
func (s *Stream) Sync(ctx context.Context) error {
	if host, ok := s.driver.(driver.Awaiter); ok && s.Err() == nil {
		host.Await(ctx)
	}
	return poll.Until(ctx, s.Idle)
}

// Drain makes the streams' buffers safe to free after a failure: it drops the
// work that can be dropped and waits for the rest, whatever errors came before.
// It fails only if ctx ends first. The streams take no work afterwards.
func Drain(ctx context.Context, streams ...*Stream) error {
	streams = slices.DeleteFunc(slices.Clone(streams), func(s *Stream) bool { return s.closed.Load() })
	for _, s := range streams {
		s.err = cmp.Or(s.err, errors.New("the stream was drained"))
		s.driver.Cancel()
	}
	return poll.Until(ctx, func() (bool, error) {
		busy := slices.ContainsFunc(streams, func(s *Stream) bool {
			idle, lost := s.driver.Idle()
			return !idle && lost == nil
		})
		return !busy, nil
	})
}

// Close releases the stream. Call [Stream.Sync] or [Drain] first.
func (s *Stream) Close() error { return s.close() }

// compute queues an operation that runs a kernel.
func (s *Stream) compute(operation string, f func() error) {
	if s.kind.CopiesOnly {
		f = func() error { return errors.New("the stream is only for copies") }
	}
	s.queue(operation, f)
}

func (s *Stream) queue(operation string, f func() error) {
	if s.Err() != nil {
		return
	}
	if err := s.device.call(f); err != nil {
		s.err = fmt.Errorf("%s: %w", operation, err)
	}
}
