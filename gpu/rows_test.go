package gpu_test

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/testing/gputest"
)

// extent is the least memory that holds the rows.
func extent(rows gpu.Rows, pitch int) int { return (rows.Count-1)*pitch + rows.Width }

func TestRowCopiesTouchOnlyTheirRows(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		r := gputest.NewRig(t, backend, backend.Count()-1)
		for _, rows := range []gpu.Rows{
			{Count: 7, Width: 13, DstPitch: 17, SrcPitch: 29},
			{Count: 300, Width: 1024, DstPitch: 1024, SrcPitch: 4096},
			{Count: 300, Width: 1024, DstPitch: 4096, SrcPitch: 1024},
			{Count: 70_000, Width: 2, DstPitch: 6, SrcPitch: 4},
			{Count: 33, Width: 20, DstPitch: 20, SrcPitch: 4100},
			{Count: 5, Width: 8, DstPitch: 8, SrcPitch: 8},
			{Count: 1, Width: 9, DstPitch: math.MaxInt, SrcPitch: 100},
		} {
			// The rectangles start at odd addresses, and end where their memory does.
			source, before := gputest.Noise(3+extent(rows, rows.SrcPitch), 1), gputest.Noise(5+extent(rows, rows.DstPitch), 2)
			want := bytes.Clone(before)
			for row := range rows.Count {
				copy(want[5+row*rows.DstPitch:][:rows.Width], source[3+row*rows.SrcPitch:])
			}

			uploaded, downloaded, copied := r.Put(before), r.Pinned(before), r.Put(before)
			r.Stream.CopyRows(copied.Slice(5, len(before)), r.Put(source).Slice(3, len(source)), rows)
			r.Stream.UploadRows(uploaded.Slice(5, len(before)), r.Pinned(source).Slice(3, len(source)), rows)
			r.Stream.DownloadRows(downloaded.Slice(5, len(before)), r.Put(source).Slice(3, len(source)), rows)
			if !bytes.Equal(r.Get(uploaded), want) {
				t.Errorf("the upload of %+v differs from the same steps on the host", rows)
			}
			if !bytes.Equal(r.Get(copied), want) {
				t.Errorf("the copy of %+v differs from the same steps on the host", rows)
			}
			if !bytes.Equal(downloaded.Bytes(), want) {
				t.Errorf("the download of %+v differs from the same steps on the host", rows)
			}
		}
	})
}

func TestRowCopiesKeepTheStreamsOrder(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		r, rows := gputest.NewRig(t, backend, 0), gpu.Rows{Count: 2, Width: 1, DstPitch: 2, SrcPitch: 2}
		both := r.Alloc(6)
		buffer, second, in, out := both.Slice(0, 3), both.Slice(3, 6), r.Pinned([]byte{1, 2, 3}), r.Pinned(make([]byte, 3))
		r.Stream.Fill(buffer, 7)
		r.Stream.UploadRows(buffer, in, rows)
		r.Stream.Fill(buffer.Slice(2, 3), 8)
		r.Stream.CopyRows(second, buffer, rows)
		r.Stream.Fill(buffer, 9)
		r.Stream.DownloadRows(out, second, rows)
		r.Stream.Fill(second, 9)
		r.Stream.CopyRows(gpu.Buffer{}, gpu.Buffer{}, gpu.Rows{Width: 5})
		r.Stream.UploadRows(gpu.Buffer{}, gpu.Pinned{}, gpu.Rows{Width: 5})
		r.Stream.DownloadRows(gpu.Pinned{}, gpu.Buffer{}, gpu.Rows{Count: 5})
		gputest.Must(t, r.Stream.Sync(t.Context()))
		if want := []byte{1, 0, 8}; !bytes.Equal(out.Bytes(), want) {
			t.Errorf("got %v, want %v", out.Bytes(), want)
		}
	})
}

func TestImpossibleRowsAreRefused(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		r, other := gputest.NewRig(t, backend, 0), gputest.NewRig(t, backend, 1)
		refuses := func(want string, device gpu.Buffer, host gpu.Pinned, rows gpu.Rows) {
			t.Helper()
			r.Refuses(want, func(s *gpu.Stream) { s.UploadRows(device, host, rows) })
			r.Refuses(want, func(s *gpu.Stream) { s.DownloadRows(host, device, rows) })
		}
		buffer, host := r.Alloc(64), r.Pinned(make([]byte, 64))
		for _, rows := range []gpu.Rows{
			{Count: 2, Width: 8, DstPitch: 57, SrcPitch: 8},
			{Count: 2, Width: 8, DstPitch: 8, SrcPitch: 57},
			{Count: 2, Width: 8, DstPitch: 7, SrcPitch: 8},
			{Count: 2, Width: 8, DstPitch: 8, SrcPitch: -8},
			{Count: 1, Width: 65, DstPitch: 65, SrcPitch: 65},
			{Count: -1, Width: 8, DstPitch: 8, SrcPitch: 8},
			{Count: 0, Width: -8},
			{Count: 5, Width: 8, DstPitch: 8, SrcPitch: math.MaxInt/2 + 1}, // the extent wraps round to 8
		} {
			refuses("can't hold rows", buffer, host, rows)
			r.Refuses("can't hold rows", func(s *gpu.Stream) { s.CopyRows(buffer, r.Alloc(64), rows) })
		}

		fitting, freed, unpinned := gpu.Rows{Count: 2, Width: 8, DstPitch: 56, SrcPitch: 56}, r.Alloc(64), r.Pinned(make([]byte, 64))
		gputest.Must(t, freed.Close())
		gputest.Must(t, unpinned.Close())
		refuses("can't hold rows", buffer, gpu.Pinned{}, fitting)
		refuses("another device", other.Alloc(64), host, fitting)
		refuses("buffer used after Close", freed, host, fitting)
		refuses("pinned memory used after Close", buffer, unpinned, fitting)
		for want, second := range map[string]gpu.Buffer{"another device": other.Alloc(64), "used after Close": freed, "overlap": buffer} {
			r.Refuses(want, func(s *gpu.Stream) { s.CopyRows(buffer, second, fitting) })
			r.Refuses(want, func(s *gpu.Stream) { s.CopyRows(second, buffer, fitting) })
		}
	})
}

func TestPitchesBeyond31Bits(t *testing.T) {
	gputest.Large(t)
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		const width, beyond = 8, 1<<31 + 24
		r, want := gputest.NewRig(t, backend, 0), gputest.Noise(2*width, 1)
		host, err := r.Device.Pin(mem.Alloc(beyond + width))
		gputest.Must(t, err)
		defer func() { gputest.Must(t, host.Close()) }()
		device := r.Alloc(beyond + width)
		for _, pitch := range []int{math.MaxInt32, beyond} {
			r.Stream.UploadRows(device, r.Pinned(want), gpu.Rows{Count: 2, Width: width, DstPitch: pitch, SrcPitch: width})
			r.Stream.DownloadRows(host, device, gpu.Rows{Count: 2, Width: width, DstPitch: pitch, SrcPitch: pitch})
			if got := r.Get(device.Slice(pitch, pitch+width)); !bytes.Equal(got, want[width:]) {
				t.Errorf("pitch %d: the second row on the device is %v, want %v", pitch, got, want[width:])
			}
			packed := r.Alloc(2 * width)
			r.Stream.CopyRows(packed, device, gpu.Rows{Count: 2, Width: width, DstPitch: width, SrcPitch: pitch})
			if got := r.Get(packed); !bytes.Equal(got, want) {
				t.Errorf("pitch %d: the rows copied on the device are %v, want %v", pitch, got, want)
			}
			if got := slices.Concat(host.Bytes()[:width], host.Bytes()[pitch:][:width]); !bytes.Equal(got, want) {
				t.Errorf("pitch %d: the rows on the host are %v, want %v", pitch, got, want)
			}
		}
	})
}
