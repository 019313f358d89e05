package pipeline

import (
	"context"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/intmath"
)

// Host is host memory: either pinned, or else pageable.
type Host struct {
	Pinned   gpu.Pinned
	Pageable []byte
}

// From returns h without its first bytes.
func (h Host) From(offset int) Host {
	if h.Pageable != nil {
		return Host{Pageable: h.Pageable[offset:]}
	}
	return Host{Pinned: h.Pinned.Slice(offset, len(h.Pinned.Bytes()))}
}

// Transfer is Rows rows of Width bytes, at the start of memory on the device and on the host.
type Transfer struct {
	Device                 gpu.Buffer
	Host                   Host
	DevicePitch, HostPitch int
	Rows, Width            int
	// Span, unless nil, returns the only bytes of a row that may be touched on the host, which must be pageable. Both ends
	// move one way from row to row, as in a triangle. An upload leaves the rest of the device's rows unspecified.
	Span func(row int) (from, to int)
}

func (t Transfer) span(row int) (from, to int) {
	if t.Span == nil {
		return 0, t.Width
	}
	return t.Span(row)
}

// Whole returns the transfer between all of a buffer and the start of host.
func Whole(device gpu.Buffer, host Host) Transfer {
	return Transfer{Device: device, Host: host, DevicePitch: device.Len(), HostPitch: device.Len(), Rows: 1, Width: device.Len()}
}

// Copy queues a [plan.Upload] or a [plan.Download] on s. Pageable memory needs
// [Pipeline.ReserveStaging], and is no longer in use when Copy returns.
func (p *Pipeline) Copy(ctx context.Context, s *gpu.Stream, kind plan.Kind, t Transfer) error {
	switch {
	case t.Rows == 0 || t.Width == 0:
	case t.Host.Pageable == nil:
		t.queue(s, kind)
	default:
		return (*p.stagerFor(kind)).copy(ctx, s, kind, t)
	}
	return s.Err()
}

// queue needs pinned memory.
func (t Transfer) queue(s *gpu.Stream, kind plan.Kind) {
	if kind == plan.Upload {
		s.UploadRows(t.Device, t.Host.Pinned, gpu.Rows{Count: t.Rows, Width: t.Width, DstPitch: t.DevicePitch, SrcPitch: t.HostPitch})
	} else {
		s.DownloadRows(t.Host.Pinned, t.Device, gpu.Rows{Count: t.Rows, Width: t.Width, DstPitch: t.HostPitch, SrcPitch: t.DevicePitch})
	}
}

// pieces returns how many pieces of at most size bytes t has, and a way to get each.
func (t Transfer) pieces(size int) (count int, piece func(int) Transfer) {
	if t.DevicePitch == t.Width && t.HostPitch == t.Width && t.Span == nil {
		t.Rows, t.Width = 1, t.Rows*t.Width
		t.DevicePitch, t.HostPitch = t.Width, t.Width
	}
	height, perRow := max(size/t.Width, 1), intmath.CeilDiv(t.Width, size)
	return intmath.CeilDiv(t.Rows, height) * perRow, func(index int) Transfer {
		row, left, p := index/perRow*height, index%perRow*size, t
		p.Rows = min(height, t.Rows-row)
		topFrom, topTo := t.span(row)
		bottomFrom, bottomTo := t.span(row + p.Rows - 1)
		column := max(left, min(topFrom, bottomFrom))
		width := max(min(left+size, max(topTo, bottomTo))-column, 0)
		p.Width, p.Device, p.Host = width, t.Device.Slice(row*t.DevicePitch+column, t.Device.Len()), t.Host.From(row*t.HostPitch+column)
		if t.Span != nil {
			p.Span = func(below int) (int, int) {
				from, to := t.Span(row + below)
				return min(max(from-column, 0), width), min(max(to-column, 0), width)
			}
		}
		return p
	}
}
