package gemm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine"
	"github.com/matmul/matmul/internal/engine/pipeline"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/parallel"
)

// ranks has one for each device. A failure leaves streams and collectives
// half way, so all ranks are then torn down, and the next call makes new ones.
type ranks []*rank

// rank is what one device works with.
type rank struct {
	number int
	device *gpu.Device
	// streams starts with those that plan.Stream indexes.
	streams []*gpu.Stream
	comm    *collective.Comm
	engine  *engine.Rank
	// groups has the rank's groups in each grid that it has been part of. They are closed with comm.
	groups map[grid.Grid][3]*collective.Comm
	// triedSums is set once it is known whether the device can add up partial sums, which addsSums says.
	triedSums, addsSums bool
	// working is set from when work may be queued until it is known to have ended.
	working bool
}

func (d *Devices) assemble(ctx context.Context) error {
	if d.ranks != nil {
		return nil
	}
	for number, device := range d.devices {
		d.ranks = append(d.ranks, &rank{number: number, device: device, groups: map[grid.Grid][3]*collective.Comm{grid.Rows(1): {}}})
	}
	group := collective.NewGroup(len(d.ranks))
	return d.ranks.each(ctx, func(ctx context.Context, r *rank) (err error) {
		streams := engine.Streams{NewUrgent: func() (*gpu.Stream, error) { return r.own(r.device.NewUrgentStream()) }}
		for stream := range streams.Of {
			if streams.Of[stream], err = r.own(r.device.NewStream()); err != nil {
				return err
			}
		}
		if r.comm, err = group.JoinLocal(ctx, r.number, r.device); err != nil {
			return err
		}
		r.engine = engine.NewRank(r.comm, streams, pipeline.Options{Neighbours: len(d.ranks)})
		if len(d.ranks.byGPU()) == 1 {
			return nil
		}
		return r.checkLinks(ctx)
	})
}

func (r *rank) own(s *gpu.Stream, err error) (*gpu.Stream, error) {
	if err == nil {
		r.streams = append(r.streams, s)
	}
	return s, err
}

// each has all ranks do their work at once. That must have ended on the device when it returns nil.
func (all ranks) each(ctx context.Context, work func(context.Context, *rank) error) error {
	return parallel.Each(ctx, len(all), func(ctx context.Context, at int) error {
		r := all[at]
		r.working = true
		if err := work(ctx, r); err != nil {
			return r.blame(err)
		}
		r.working = false
		return nil
	})
}

func (r *rank) blame(err error) error {
	return fmt.Errorf("device %d (%s): %w", r.number, r.device.Info().Name, err)
}

func (all ranks) busy() bool {
	return slices.ContainsFunc(all, func(r *rank) bool { return r.working })
}

// teardown waits until nothing uses the ranks' memory or the caller's, and frees the ranks.
func (d *Devices) teardown() error {
	var streams []*gpu.Stream
	for _, r := range d.ranks {
		streams = append(streams, r.streams...)
	}
	err := gpu.Drain(context.Background(), streams...)
	for _, r := range d.ranks {
		if r.engine != nil {
			err = errors.Join(err, r.engine.Close(), r.comm.Close(context.Background()))
		}
	}
	for _, s := range streams {
		err = errors.Join(err, s.Close())
	}
	d.ranks = nil
	return err
}

// release frees the device memory that the ranks keep between calls.
func (all ranks) release() (err error) {
	for _, r := range all {
		err = errors.Join(err, r.engine.Release())
	}
	return err
}

// sharers counts the ranks on r's physical device.
func (all ranks) sharers(r *rank) (count int) {
	for _, other := range all {
		if other.device.Index() == r.device.Index() {
			count++
		}
	}
	return count
}

// byGPU returns the first rank on each physical device.
func (all ranks) byGPU() (first ranks) {
	for _, r := range all {
		if first.sharers(r) == 0 {
			first = append(first, r)
		}
	}
	return first
}
