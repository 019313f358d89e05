package collective

import (
	"context"
	"unsafe"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/host/mem"
)

const (
	// slotSize is large enough for full copy speed, and small enough that the copies of a medium-sized message overlap.
	slotSize = 4 << 20
	// directSize is how much of the CPU's own memory goes into one call.
	directSize = 256 << 20
)

// staging lets a library that knows only host memory work on device buffers.
type staging struct {
	memory gpu.Pinned // two slots for each direction
}

func newStaging(device *gpu.Device) (staging, error) {
	memory, err := device.Pin(mem.Alloc(4 * slotSize))
	return staging{memory}, err
}

// chunk is the pieces of device memory that one host call reads and writes.
type chunk struct{ out, in []gpu.Buffer }

// chunksOf cuts the buffers into chunks. Each chunk has the same range of bytes from every buffer.
func chunksOf(out, in []gpu.Buffer, pieceSize int) []chunk {
	var chunks []chunk
	for from := 0; ; from += pieceSize {
		more := false
		cut := func(buffers []gpu.Buffer) (pieces []gpu.Buffer) {
			for _, b := range buffers {
				pieces, more = append(pieces, b.Slice(min(from, b.Len()), min(from+pieceSize, b.Len()))), more || from < b.Len()
			}
			return pieces
		}
		next := chunk{cut(out), cut(in)}
		if !more {
			return chunks
		}
		chunks = append(chunks, next)
	}
}

// pipe passes the buffers through host memory a chunk at a time: call reads the pieces of out, back to back, and writes
// those of in. While it works on one chunk, the next is being downloaded and the previous one uploaded.
func (g staging) pipe(ctx context.Context, s *gpu.Stream, out, in []gpu.Buffer, call func(c chunk, out, in []byte) error) error {
	pieces := max(len(out), len(in))
	if pieces == 1 && s.Device().Info().Host {
		return direct(ctx, s, chunksOf(out, in, directSize), call)
	}
	chunks := chunksOf(out, in, slotSize/pieces&^15)
	slot := func(index int, pieces []gpu.Buffer, each func(gpu.Pinned, gpu.Buffer)) []byte {
		from, to := index*slotSize, index*slotSize
		for _, piece := range pieces {
			each(g.memory.Slice(to, to+piece.Len()), piece)
			to += piece.Len()
		}
		return g.memory.Slice(from, to).Bytes()
	}
	nothing := func(gpu.Pinned, gpu.Buffer) {}
	for at := -1; at < len(chunks); at++ {
		if at+1 < len(chunks) {
			slot((at+1)%2, chunks[at+1].out, s.Download)
		}
		if at >= 0 {
			c := chunks[at]
			if err := call(c, slot(at%2, c.out, nothing), slot(2+at%2, c.in, nothing)); err != nil {
				return err
			}
		}
		if err := s.Sync(ctx); err != nil {
			return err
		}
		if at >= 0 {
			slot(2+at%2, chunks[at].in, func(staged gpu.Pinned, piece gpu.Buffer) { s.Upload(piece, staged) })
		}
	}
	return s.Sync(ctx)
}

// hostBytes returns the memory of one of the CPU's buffers.
func hostBytes(b gpu.Buffer) []byte { return unsafe.Slice((*byte)(b.Address()), b.Len()) }

// direct needs no staging, since the CPU's buffers are host memory.
func direct(ctx context.Context, s *gpu.Stream, chunks []chunk, call func(c chunk, out, in []byte) error) error {
	bytesOf := func(pieces []gpu.Buffer) []byte {
		if len(pieces) == 0 {
			return nil
		}
		return hostBytes(pieces[0])
	}
	for _, c := range chunks {
		if err := s.Sync(ctx); err != nil {
			return err
		}
		if err := call(c, bytesOf(c.out), bytesOf(c.in)); err != nil {
			return err
		}
	}
	return nil
}
