package matfile

import (
	"errors"
	"io"
	"strings"
)

// headSize covers every signature.
const headSize = 512

const saveAsUTF8 = "this is UTF-16 or UTF-32 text; save it as UTF-8"

// foreignFormats are files that get mistaken for ours, and what to do with each.
var foreignFormats = []struct {
	offset         int
	magic, problem string
}{
	{0, "PK\x03\x04", "this is a zip archive, such as .npz; unzip it and name one file from it"},
	{0, "PK\x05\x06", "this is an empty zip archive"},
	{257, "ustar", "this is a tar archive; unpack it and name one file from it"},
	{0, "version https://git-lfs", "this is a Git LFS pointer, not the data; run git lfs pull"},
	{0, gzipMagic, "this is gzipped twice; gunzip it once"},
	{0, "BZh", "this is compressed with bzip2; decompress it first"},
	{0, "\xfd7zXZ\x00", "this is compressed with xz; decompress it first"},
	{0, "\x28\xb5\x2f\xfd", "this is compressed with zstd; decompress it first"},
	{0, "\x89HDF", "this is an HDF5 file; save the matrix as .npy or .mtx"},
	{0, "MATLAB ", "this is a MATLAB file; save the matrix as .npy or .mtx"},
	{0, "\xff\xfe", saveAsUTF8},
	{0, "\xfe\xff", saveAsUTF8},
	{0, "%\x00", saveAsUTF8},
	{0, "\x00%", saveAsUTF8},
}

// readHeader passes the content to the reader of its format.
func readHeader(file io.Reader, size int64) (*File, error) {
	src, err := newSource(file, size)
	if err != nil {
		return nil, err
	}
	head, err := src.head(headSize)
	switch {
	case err != nil:
		return nil, err
	case head == "":
		return nil, errors.New("the file is empty")
	case strings.HasPrefix(head, npyMagic):
		return openNpy(src)
	case hasBanner(head):
		return openMtx(src)
	}
	for _, format := range foreignFormats {
		if strings.HasPrefix(head[min(format.offset, len(head)):], format.magic) {
			return nil, errors.New(format.problem)
		}
	}
	if strings.ContainsRune(head, 0) {
		return nil, errors.New("this is neither a .npy nor a Matrix Market file")
	}
	return nil, errors.New(`this text doesn't start with a Matrix Market banner, such as "` + arrayBanner + `"`)
}
