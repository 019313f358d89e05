package matfile

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
)

const (
	unknownSize = -1
	bufferSize  = 64 << 10
	gzipMagic   = "\x1f\x8b"

	// maxDeflateRatio is 258 bytes from a code of two bits.
	maxDeflateRatio = 1032
)

// source is a file's content, decompressed.
type source struct {
	*bufio.Reader
	size    int64 // of the file itself, or unknownSize
	gzipped bool
}

func newSource(file io.Reader, size int64) (*source, error) {
	plain := &source{Reader: bufio.NewReaderSize(file, bufferSize), size: size}
	magic, err := plain.head(len(gzipMagic))
	if err != nil || magic != gzipMagic {
		return plain, err
	}
	unzipped, err := gzip.NewReader(plain.Reader)
	if err != nil {
		return nil, damagedGzip(err)
	}
	return &source{Reader: bufio.NewReaderSize(gzipReader{unzipped}, bufferSize), size: size, gzipped: true}, nil
}

// head returns the next count bytes, or all that are left, without consuming them.
func (s *source) head(count int) (string, error) {
	data, err := s.Peek(count)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return string(data), err
}

// checkRoom fails if the file can't hold need bytes after its header. The claim
// is what the header says, in words.
func (s *source) checkRoom(header, need int64, claim string) error {
	switch {
	case s.size == unknownSize:
	case s.gzipped && (header+need)/maxDeflateRatio > s.size:
		return fmt.Errorf("%s, but %d gzipped bytes hold at most %d", claim, s.size, s.size*maxDeflateRatio)
	case !s.gzipped && need > s.size-header:
		return cutShort(claim, s.size-header)
	}
	return nil
}

func cutShort(claim string, held int64) error {
	return fmt.Errorf("%s, but the file holds only %d; it may be cut short", claim, held)
}

// verify reads a gzip stream to its end, where the checksum is.
func (s *source) verify() error {
	if !s.gzipped {
		return nil
	}
	_, err := io.Copy(io.Discard, s)
	return err
}

// gzipReader keeps a damaged stream from passing for the end of the content.
type gzipReader struct{ stream *gzip.Reader }

func (r gzipReader) Read(data []byte) (int, error) {
	n, err := r.stream.Read(data)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damagedGzip(err)
	}
	return n, err
}

func damagedGzip(err error) error {
	if endedEarly(err) {
		return errors.New("the gzip stream is cut short")
	}
	return fmt.Errorf("the gzip stream is damaged: %w", err)
}

func endedEarly(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
