package native

import (
	"errors"

	"github.com/matmul/matmul/gpu/internal/driver"
	"github.com/matmul/matmul/internal/device/kernel"
)

type graph struct {
	device     *device
	executable Executable
}

// Capture records on a stream of its own, so a failure affects no other.
func (d *device) Capture(launches []kernel.Launch) (driver.Graph, error) {
	for _, l := range launches { // loading is not allowed during a capture
		if err := d.Load(l.Kernel); err != nil {
			return nil, err
		}
	}
	handle, err := bound(d, d.partition.NewRecorder)
	if err != nil {
		return nil, err
	}
	recorder := &stream{device: d, stream: handle}
	g, err := recorder.Capture(func() (err error) {
		for at := 0; at < len(launches) && err == nil; at++ {
			err = recorder.Launch(launches[at])
		}
		return err
	})
	if err = errors.Join(err, recorder.Close()); err != nil && g != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, err
}

// Capture stays on one thread, as a capture in thread-local mode must.
func (s *stream) Capture(queue func() error) (driver.Graph, error) {
	g := &graph{device: s.device}
	err := s.Bind(func() error { return g.record(s, queue) })
	switch {
	case err == nil:
		return g, nil
	case g.executable != nil:
		err = errors.Join(err, g.Close())
	}
	return nil, err
}

func (g *graph) record(s *stream, queue func() error) error {
	if err := s.runtime.BeginCapture(s.stream); err != nil {
		return err
	}
	err := queue()
	recorded, unended := s.runtime.EndCapture(s.stream)
	if unended != nil {
		return errors.Join(err, unended)
	}
	if err == nil {
		if g.executable, err = s.runtime.Instantiate(recorded); err != nil {
			g.executable = nil
		}
	}
	return errors.Join(err, s.runtime.DestroyGraph(recorded))
}

func (s *stream) Replay(g driver.Graph) error {
	return s.Bind(func() error { return s.runtime.Replay(g.(*graph).executable, s.stream) })
}

func (g *graph) Close() error {
	return g.device.Bind(func() error { return g.device.runtime.DestroyExecutable(g.executable) })
}
