package cpu

import (
	"errors"
	"slices"

	"github.com/matmul/matmul/gpu/internal/driver"
	"github.com/matmul/matmul/internal/device/kernel"
)

type graph []kernel.Launch

func (d *device) Capture(launches []kernel.Launch) (driver.Graph, error) {
	if slices.ContainsFunc(launches, func(l kernel.Launch) bool { return l.OnHost == nil }) {
		return nil, errNoCPUKernel
	}
	return graph(slices.Clone(launches)), nil
}

func (*stream) Capture(func() error) (driver.Graph, error) { return nil, errors.ErrUnsupported }

// Replay makes one task of all the kernels.
func (s *stream) Replay(g driver.Graph) error {
	launches := g.(graph)
	s.queue(nil, func() {
		for at := 0; at < len(launches) && s.proceed(); at++ {
			launches[at].OnHost(s.proceed)
		}
	})
	return nil
}

func (graph) Close() error { return nil }
