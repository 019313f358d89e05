package source

import (
	"errors"
	"strings"
)

// foreignFormats are files that get mistaken for ours, and what to do with each.
var foreignFormats = []struct {
	offset         int
	magic, problem string
}{
	{0, "PK\x03\x04", "this is a zip archive, such as .npz or .xlsx; unzip it and name one file from it, or save the sheet as CSV"},
	{0, "PK\x05\x06", "this is an empty zip archive"},
	{257, "ustar", "this is a tar archive; unpack it and name one file from it"},
	{0, "version https://git-lfs", "this is a Git LFS pointer, not the data; run git lfs pull"},
	{0, gzipMagic, "this is compressed twice; decompress it once"},
	{4, "1AY&SY", "this is compressed twice; decompress it once"},
	{0, "\xfd7zXZ\x00", "this is compressed with xz; decompress it first"},
	{0, "\x28\xb5\x2f\xfd", "this is compressed with zstd; decompress it first"},
	{0, "\x89HDF", "this is an HDF5 file; save the data as .npy or CSV"},
	{0, "MATLAB 5.0 MAT", "this is a MATLAB file; save the data as .npy or CSV"},
	{0, "MATLAB 7.3 MAT", "this is a MATLAB file; save the data as .npy or CSV"},
	{0, "{\n  \"metadata\": {", "this is the index of a model's files; name the .safetensors file that it gives for the tensor"},
	{0, "GGUF\x03\x00", "this is a GGUF file; save the tensor as .safetensors or .npy"},
	{0, "PAR1\x15", "this is a Parquet file; save the data as .npy or CSV"},
	{0, "\xd0\xcf\x11\xe0", "this is an Excel workbook; save the sheet as CSV"},
	{0, "<!DOCTYPE html", "this is a web page, not the data; download the raw file, or save a run with -json"},
	{0, "<!doctype html", "this is a web page, not the data; download the raw file, or save a run with -json"},
	{0, "\xff\xfe\x00\x00", "this is UTF-32 text; save it as UTF-8"},
	{0, "\x00\x00\xfe\xff", "this is UTF-32 text; save it as UTF-8"},
}

// Foreign says what to do with a file in a well-known format that no reader
// takes. It returns nil for any other.
func (s *Source) Foreign() error {
	for _, format := range foreignFormats {
		if strings.HasPrefix(s.Head[min(format.offset, len(s.Head)):], format.magic) {
			return errors.New(format.problem)
		}
	}
	return nil
}
