package gpu

import (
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
		return s.copyRows(dst, src, driver.RowCopy{Rows: rows}, rows.DstPitch, rows.SrcPitch)
	})
}

// DownloadRows is [Stream.Download] for a rectangle that begins at the start of both buffers.
func (s *Stream) DownloadRows(dst Pinned, src Buffer, rows Rows) {
	s.queue("download", func() error {
		return s.copyRows(src, dst, driver.RowCopy{Rows: rows, ToHost: true}, rows.SrcPitch, rows.DstPitch)
	})
}

func (s *Stream) copyRows(device Buffer, host Pinned, c driver.RowCopy, devicePitch, hostPitch int) error {
	if min(c.Count, c.Width) == 0 {
		return nil
	}
	holds := func(size, pitch int) bool {
		return c.Count > 0 && c.Width > 0 && pitch >= c.Width && size >= c.Width && c.Count-1 <= (size-c.Width)/pitch
	}
	if !holds(device.size, devicePitch) || !holds(len(host.data), hostPitch) {
		return fmt.Errorf("%d bytes on the device and %d on the host can't hold rows %+v", device.size, len(host.data), c.Rows)
	}
	if err := host.Slice(0, c.Width).pairsWith(device.Slice(0, c.Width), s.device); err != nil {
		return err
	}
	gapless := c.Count == 1 || devicePitch == c.Width && hostPitch == c.Width
	switch {
	case gapless && c.ToHost:
		return s.driver.Download(host.data[:c.Count*c.Width], device.Address())
	case gapless:
		return s.driver.Upload(device.Address(), host.data[:c.Count*c.Width])
	case c.ToHost:
		c.Dst, c.Src = unsafe.Pointer(&host.data[0]), device.Address()
	default:
		c.Dst, c.Src = device.Address(), unsafe.Pointer(&host.data[0])
	}
	return s.driver.CopyRows(c)
}
