package gpu

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/matmul/matmul/gpu/internal/driver"
	"github.com/matmul/matmul/internal/device/kernel"
)

// Graph is a recorded sequence of kernels that one call queues.
type Graph struct {
	lifetime
	device *Device
	driver driver.Graph
}

// Capture records launches without running them. Only this module can call it.
func (d *Device) Capture(launches []kernel.Launch) (*Graph, error) {
	if len(launches) == 0 {
		return nil, errors.New("a graph needs a kernel")
	}
	for _, l := range launches {
		if err := checkLaunch(l); err != nil {
			return nil, err
		}
	}
	made, err := get(d, func() (driver.Graph, error) { return d.driver.Capture(launches) })
	if err != nil {
		return nil, fmt.Errorf("capturing a graph: %w", err)
	}
	return &Graph{lifetime: d.lifetimeOf(made), device: d, driver: made}, nil
}

// Capture records the work that queue puts on the stream, a vendor library's too, without running it.
// Queue must not wait for the stream. On the CPU the error is [errors.ErrUnsupported].
func (s *Stream) Capture(queue func() error) (*Graph, error) {
	if err := s.Err(); err != nil {
		return nil, err
	}
	made, err := get(s.device, func() (driver.Graph, error) {
		return s.driver.Capture(func() error { return cmp.Or(queue(), s.Err()) })
	})
	if err != nil {
		return nil, fmt.Errorf("capturing a graph: %w", err)
	}
	return &Graph{lifetime: s.device.lifetimeOf(made), device: s.device, driver: made}, nil
}

// Replay queues the kernels of a graph of the stream's device, in order.
func (s *Stream) Replay(g *Graph) {
	s.compute("replay", func() error {
		if g.closed.Load() || g.device != s.device {
			return errors.New("the graph is closed or belongs to another device")
		}
		return s.driver.Replay(g.driver)
	})
}

// Close releases the graph. No stream may still use it.
func (g *Graph) Close() error { return g.close() }
