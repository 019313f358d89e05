package engine

import (
	"encoding/binary"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/engine/narrow"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

// Package narrow is tested here, so that it needs no suite of its own on the GPU.
func TestKernelsNarrowAsTheHostDoes(t *testing.T) {
	// Every value and tie of both types, with its two neighbours.
	var sums []byte
	for high := range uint32(1 << 20) {
		for step := range uint32(3) {
			sums = binary.NativeEndian.AppendUint32(sums, high<<12+step-1)
		}
	}
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		r := gputest.NewRig(t, backend, 0)
		src, all := r.Put(sums), len(sums)/4
		gputest.Fails(t, narrow.Load(r.Device, matrix.F32), "need no rounding")
		for _, typ := range []matrix.Type{matrix.F16, matrix.BF16} {
			gputest.Must(t, narrow.Load(r.Device, typ))
			for _, c := range []struct{ to, from, count int }{{0, 0, all}, {4, all / 4, 1027}, {1, all / 4, 1027}, {4, all/4 + 1, 2050}, {3, 5, 1}, {1, 1, 0}} {
				want := gputest.Noise(2*(c.to+c.count+8), 1)
				dst := r.Put(want)
				dtype.Of(typ).Encode32(want[2*c.to:], mem.View[float32](sums)[c.from:][:c.count])
				narrow.Queue(r.Stream, typ, dst.Slice(2*c.to, 2*(c.to+c.count)), src.Slice(4*c.from, 4*(c.from+c.count)))
				for at, got := range mem.View[uint16](r.Get(dst)) {
					if want := mem.View[uint16](want)[at]; got != want {
						t.Fatalf("%v, %+v: element %d is %#x, want %#x", typ, c, at, got, want)
					}
				}
			}
		}
	})
}
