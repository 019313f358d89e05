package gpu

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/matmul/matmul/gpu/internal/driver"
	"github.com/matmul/matmul/internal/binding/poll"
)

// Event marks a point in a stream, for other streams to wait for.
type Event struct {
	lifetime
	device *Device
	driver driver.Event
	timed  bool
	// dropped is the stream's error, if any, at the latest Record. Without it the
	// event would seem reached although the work before it never ran.
	dropped atomic.Pointer[error]
}

// NewEvent returns an event that only orders streams.
func (d *Device) NewEvent() (*Event, error) { return d.newEvent(false) }

// NewTimedEvent returns an event that also notes when its stream reaches it.
func (d *Device) NewTimedEvent() (*Event, error) { return d.newEvent(true) }

func (d *Device) newEvent(timed bool) (*Event, error) {
	made, err := get(d, func() (driver.Event, error) { return d.driver.NewEvent(timed) })
	if err != nil {
		return nil, err
	}
	return &Event{lifetime: d.lifetimeOf(made), device: d, driver: made, timed: timed}, nil
}

// Sync waits until the point that e marks is reached. If ctx ends first, the work goes on.
func (e *Event) Sync(ctx context.Context) error {
	if host, ok := e.driver.(driver.Awaiter); ok && !e.closed.Load() && e.dropped.Load() == nil {
		host.Await(ctx)
	}
	return poll.Until(ctx, e.Reached)
}

// Reached reports, without waiting, whether the point that e marks is passed.
// An event that was never recorded is. One recorded on a stream that had failed gives that stream's error.
func (e *Event) Reached() (bool, error) {
	if e.closed.Load() {
		return false, fmt.Errorf("event %w", errClosed)
	}
	if dropped := e.dropped.Load(); dropped != nil {
		return false, *dropped
	}
	reached, err := e.driver.Reached()
	if reached {
		e.device.calls.Add(1)
	}
	return reached, err
}

// Since returns the time from start to e by the device's clock. Both must be
// timed events of one physical device that their streams have reached.
func (e *Event) Since(start *Event) (elapsed time.Duration, err error) {
	switch {
	case e.closed.Load() || start.closed.Load():
		return 0, fmt.Errorf("event %w", errClosed)
	case !e.timed || !start.timed || e.device.backend != start.device.backend || e.device.index != start.device.index:
		return 0, errors.New("only timed events of one device can be compared")
	}
	return get(e.device, func() (time.Duration, error) { return e.driver.Since(start.driver) })
}

// Close releases the event.
func (e *Event) Close() error { return e.close() }
