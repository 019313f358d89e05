package collective

import (
	"context"
	"fmt"

	"github.com/matmul/matmul/gpu"
)

// Group is where the ranks of one communicator find each other. Every rank
// joins once, from its own goroutine, and all by the same method.
type Group struct {
	size     int
	messages *meeting[[]byte]
	devices  *meeting[*gpu.Device]
	offers   *meeting[offer]
}

// NewGroup returns a group of size ranks, all in this process.
func NewGroup(size int) *Group {
	return &Group{size, newMeeting[[]byte](size), newMeeting[*gpu.Device](size), newMeeting[offer](size)}
}

// join returns a communicator that still lacks its transport, and every rank's device.
func (g *Group) join(ctx context.Context, rank int, device *gpu.Device) (*Comm, []*gpu.Device, error) {
	if rank < 0 || rank >= g.size {
		return nil, nil, fmt.Errorf("a group of %d has no rank %d", g.size, rank)
	}
	devices, err := g.devices.meet(ctx, rank, device)
	return &Comm{rank: rank, group: g, device: device}, devices, err
}
