package launch

import (
	"context"

	"github.com/matmul/matmul/internal/hostmem"
	"github.com/matmul/matmul/internal/refusal"
	"github.com/matmul/matmul/internal/units"
)

// Need is the bytes that a rank will allocate. They are floats, which sizes can't overflow.
type Need struct {
	Device, Host float64
}

// Fits returns an error on every process, with the bytes needed and free and
// then the remedy, unless every device and host has room for all its ranks.
func (w *World) Fits(ctx context.Context, need func(rank int) Need, remedy string) error {
	short := func(where string, needed float64, free int64) error {
		return refusal.Newf("need %s %s, %s free; %s", units.Bytes(needed), where, units.Bytes(float64(free)), remedy)
	}
	_, err := Together(ctx, w, func(context.Context) (none struct{}, _ error) {
		onHost, onDevices := 0.0, make([]float64, min(len(w.ranks), w.backend.Count()))
		own := w.places[w.ranks[0].number:]
		for _, place := range w.places {
			if place.Host != own[0].Host {
				continue
			}
			n := need(place.Rank)
			if onHost += n.Host; place.Info.Host {
				onHost += n.Device
				continue
			}
			for at := range onDevices {
				if place.SharesDevice(own[at]) {
					onDevices[at] += n.Device
				}
			}
		}
		for at, needed := range onDevices {
			free, err := w.ranks[at].Device().FreeMemory()
			if err == nil && needed > float64(free) {
				err = short("on the GPU", needed, free)
			}
			if err != nil {
				return none, w.ranks[at].blame(err)
			}
		}
		if free, total := hostmem.Usage(); total > 0 && onHost > float64(free) {
			return none, short("of host memory", onHost, free)
		}
		return none, nil
	})
	return err
}
