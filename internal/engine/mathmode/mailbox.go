package mathmode

import (
	"context"
	"errors"
	"unsafe"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/host/mem"
)

// Mailbox brings a guard's verdict, a T without pointers, from the device to the host.
// It has a stream of its own, so that the verdict never waits behind the engine's copies.
type Mailbox[T any] struct {
	products, copies  *gpu.Stream
	judged, delivered *gpu.Event
	pinned            gpu.Pinned
}

// Open prepares for verdicts that kernels on s write. Close the mailbox even if this fails.
func (m *Mailbox[T]) Open(s *gpu.Stream) (err error) {
	m.products = s
	d := s.Device()
	if m.pinned, err = d.Pin(mem.Alloc(int(unsafe.Sizeof(*new(T))))); err != nil {
		return err
	}
	if m.judged, err = d.NewEvent(); err != nil {
		return err
	}
	if m.delivered, err = d.NewEvent(); err != nil {
		return err
	}
	m.copies, err = d.NewCopyStream(true)
	return err
}

// Send queues the copy of a verdict, after the work that is queued so far.
func (m *Mailbox[T]) Send(verdict gpu.Buffer) {
	m.products.Record(m.judged)
	m.copies.Wait(m.judged)
	m.copies.Download(m.pinned, verdict)
	m.copies.Record(m.delivered)
}

// Receive waits for the verdict that was sent last.
func (m *Mailbox[T]) Receive(ctx context.Context) (verdict T, err error) {
	if err := errors.Join(m.products.Err(), m.copies.Err()); err != nil {
		return verdict, err
	}
	if err := m.delivered.Sync(ctx); err != nil {
		return verdict, err
	}
	return *(*T)(unsafe.Pointer(&m.pinned.Bytes()[0])), nil
}

// Close frees what Open took, if anything.
func (m *Mailbox[T]) Close() (err error) {
	if m.copies != nil {
		err = errors.Join(gpu.Drain(context.Background(), m.copies), m.copies.Close())
	}
	for _, event := range []*gpu.Event{m.judged, m.delivered} {
		if event != nil {
			err = errors.Join(err, event.Close())
		}
	}
	return errors.Join(err, m.pinned.Close())
}
