package gpu

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/matmul/matmul/gpu/internal/driver"
)

// Rows is the shape of a copy of Count rows of Width bytes each. The pitches are
// the bytes from the start of one row to the start of the next.
type Rows = driver.Rows

// UploadRows is [Stream.Upload] for a rectangle that begins at the start of both buffers.
func (s *Stream) UploadRows(dst Buffer, src Pinned, rows Rows) {
	s.queue("upload", func() error {
		return s.transferRows(dst, src, driver.RowCopy{Rows: rows, FromHost: true}, rows.DstPitch, rows.SrcPitch)
	})
}

// DownloadRows is [Stream.Download] for a rectangle that begins at the start of both buffers.
func (s *Stream) DownloadRows(dst Pinned, src Buffer, rows Rows) {
	s.queue("download", func() error {
		return s.transferRows(src, dst, driver.RowCopy{Rows: rows, ToHost: true}, rows.SrcPitch, rows.DstPitch)
	})
}

// CopyRows is [Stream.Copy] for a rectangle that begins at the start of both buffers.
// Both belong to the stream's device, and one rectangle ends before the other begins.
func (s *Stream) CopyRows(dst, src Buffer, rows Rows) {
	s.queue("copy", func() error {
		if min(rows.Count, rows.Width) == 0 {
			return nil
		}
		if !holds(dst.size, rows, rows.DstPitch) || !holds(src.size, rows, rows.SrcPitch) {
			return fmt.Errorf("a destination of %d bytes and a source of %d can't hold rows %+v", dst.size, src.size, rows)
		}
		dst, src = dst.Slice(0, (rows.Count-1)*rows.DstPitch+rows.Width), src.Slice(0, (rows.Count-1)*rows.SrcPitch+rows.Width)
		switch err := errors.Join(dst.on(s.device), src.on(s.device)); {
		case err != nil:
			return err
		case dst.Overlaps(src):
			return errors.New("the buffers overlap")
		case gapless(rows):
			return s.driver.Copy(dst.region(), src.region(), dst.size)
		}
		return s.driver.CopyRows(driver.RowCopy{Rows: rows, Dst: dst.Address(), Src: src.Address()})
	})
}

func (s *Stream) transferRows(device Buffer, host Pinned, c driver.RowCopy, devicePitch, hostPitch int) error {
	if min(c.Count, c.Width) == 0 {
		return nil
	}
	if !holds(device.size, c.Rows, devicePitch) || !holds(len(host.data), c.Rows, hostPitch) {
		return fmt.Errorf("%d bytes on the device and %d on the host can't hold rows %+v", device.size, len(host.data), c.Rows)
	}
	if err := host.Slice(0, c.Width).pairsWith(device.Slice(0, c.Width), s.device); err != nil {
		return err
	}
	switch {
	case gapless(c.Rows) && c.ToHost:
		return s.driver.Download(host.data[:c.Count*c.Width], device.Address())
	case gapless(c.Rows):
		return s.driver.Upload(device.Address(), host.data[:c.Count*c.Width])
	case c.ToHost:
		c.Dst, c.Src = unsafe.Pointer(&host.data[0]), device.Address()
	default:
		c.Dst, c.Src = device.Address(), unsafe.Pointer(&host.data[0])
	}
	return s.driver.CopyRows(c)
}

// holds reports whether size bytes have room for the rows at a pitch.
func holds(size int, rows Rows, pitch int) bool {
	return rows.Count > 0 && rows.Width > 0 && pitch >= rows.Width && size >= rows.Width && rows.Count-1 <= (size-rows.Width)/pitch
}

func gapless(rows Rows) bool {
	return rows.Count == 1 || rows.DstPitch == rows.Width && rows.SrcPitch == rows.Width
}
