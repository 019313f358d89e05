// Package source opens the content of a file or a pipe, which may be compressed with gzip or bzip2.
package source

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"github.com/matmul/matmul/internal/binding/poll"
)

const (
	// UnknownSize is the size of a pipe.
	UnknownSize = -1
	// HeadSize covers every format's signature.
	HeadSize = 512

	// BufferSize is the most that can be peeked at.
	BufferSize = 64 << 10
)

// Source is a file's content, decompressed.
type Source struct {
	*bufio.Reader
	// Head is the first HeadSize bytes of the content, or all of it. It isn't empty.
	Head string
	// Size is that of the file itself, or UnknownSize.
	Size int64
	// File is the open file, if the Source came from [Open].
	File *os.File

	raw         io.Reader
	compression string
	closeFile   func() error
	interrupted atomic.Bool
	// copied is a pipe's content, once [Source.Replay] has been called. closeCopy frees it.
	copied    *io.SectionReader
	closeCopy func()
}

// Open opens a file or a pipe. Its errors lack the path, which [Naming] adds. If ctx ends, so does Open, with the cause.
func Open(ctx context.Context, path string) (*Source, error) {
	type opening struct {
		source *Source
		err    error
	}
	opened, _ := poll.Call(ctx, func() (o opening) { // nothing wakes the wait for a named pipe's writer
		o.source, o.err = open(ctx, path)
		return o
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx) // a file that has been opened by now is closed by its finalizer
	}
	return opened.source, opened.err
}

func open(ctx context.Context, path string) (s *Source, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = errors.New("this is a directory, not a file")
	case info.Mode().IsRegular():
		s, err = New(file, info.Size())
	default:
		s, err = New(file, UnknownSize)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	s.File, s.closeFile = file, sync.OnceValue(file.Close)
	return s, nil
}

// New returns the content of raw, which has the given size or [UnknownSize].
func New(raw io.Reader, size int64) (*Source, error) {
	s := &Source{Reader: bufio.NewReaderSize(raw, BufferSize), Size: size, raw: raw, closeFile: func() error { return nil }}
	magic, err := s.peek(HeadSize)
	if err != nil {
		return nil, err
	}
	if s.compression = compressionOf(magic); s.compression != "" {
		content, err := s.decompress(s.Reader)
		if err != nil {
			return nil, err
		}
		s.Reader = bufio.NewReaderSize(content, BufferSize)
	}
	if s.Head, err = s.peek(HeadSize); err == nil && s.Head == "" {
		err = errors.New("the file is empty")
	}
	return s, err
}

// IsPlainFile reports whether the content is File itself, and can be read in any order.
func (s *Source) IsPlainFile() bool {
	return s.File != nil && s.Size != UnknownSize && s.compression == ""
}

func (s *Source) peek(count int) (string, error) {
	data, err := s.Peek(count)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return string(data), err
}

// Interrupt fails the next read of the file, and wakes one that waits on a
// pipe. Any goroutine may call it.
func (s *Source) Interrupt() {
	s.interrupted.Store(true)
	_ = s.closeFile()
}

// Close releases the file. It may be called more than once.
func (s *Source) Close() error {
	if s.closeCopy != nil {
		s.closeCopy()
	}
	return s.closeFile()
}

// Naming puts path before err, and drops the copy of it in an error of the file system.
func Naming(path string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == path {
		err = failed.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
