package matfile

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/matmul/matmul/internal/format/source"
)

func isZip(src *source.Source) bool { return strings.HasPrefix(src.Head, "PK\x03\x04") }

func openNpz(src *source.Source, at Address) (*File, error) {
	content, err := src.Replay()
	if err != nil {
		return nil, err
	}
	whole, seekable := content.(*io.SectionReader)
	if !seekable {
		return nil, errors.New("this zip archive is compressed again; decompress it first")
	}
	archive, err := zip.NewReader(whole, whole.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // nothing is unpacked
		return nil, fmt.Errorf("this zip archive, such as .npz, has no valid directory at its end; it may be cut short (%w)", err)
	}
	var members []member
	for _, file := range archive.File {
		name, isArray := strings.CutSuffix(file.Name, ".npy")
		if !isArray {
			continue
		}
		from, err := file.DataOffset()
		if err != nil || from < 0 || from > whole.Size() || file.CompressedSize64 > uint64(whole.Size()-from) {
			return nil, fmt.Errorf("the zip archive is damaged: %.200q is not where its directory says", name)
		}
		members = append(members, member{name, from, from + int64(file.CompressedSize64),
			func() string { return describeZipped(src, file) },
			func() (*File, error) { return openZipped(src, file, from) },
		})
	}
	if members == nil {
		return nil, errors.New("this zip archive is no .npz, since it holds no .npy files; save a workbook's sheet as CSV, " +
			"save a PyTorch checkpoint as safetensors, or unzip it and name one file")
	}
	has := func(name string) bool {
		return slices.ContainsFunc(members, func(m member) bool { return m.name == name })
	}
	if !at.Named && has("format") && has("shape") && has("data") { // as scipy.sparse.save_npz names them in every layout
		return nil, errors.New("this is a SciPy sparse matrix; save it as Matrix Market, with scipy.io.mmwrite")
	}
	if !has(at.Name) {
		at.Name = strings.TrimSuffix(at.Name, ".npy") // NumPy takes either
	}
	return openMember(members, at)
}

func describeZipped(src *source.Source, file *zip.File) string {
	content, err := unzip(src, file)
	var header npyHeader
	if err == nil {
		header, err = readNpyHeader(content)
	}
	if err != nil {
		return "?\t" + printable(err.Error())
	}
	return shapeText(header.shape) + "\t" + printable(numpyName(header.descr))
}

// openZipped opens a .npy file whose bytes start at from.
func openZipped(src *source.Source, file *zip.File, from int64) (*File, error) {
	content, err := unzip(src, file)
	if err != nil {
		return nil, err
	}
	a, err := readNpyArray(content)
	if err != nil {
		return nil, err
	}
	// With nothing after the array, reading on to the checksum costs no more than the array does.
	if held := int64(file.UncompressedSize64) - a.Offset; held != a.Bytes() {
		return nil, fmt.Errorf("%s, but the zip archive gives it %d", a.claim(), held)
	}
	verify := func() error {
		_, err := io.Copy(io.Discard, content)
		return err
	}
	a.Offset += from
	return newArrayFile(a, content, verify, src.IsPlainFile() && file.Method == zip.Store), nil
}

// unzip returns a member's content, if its size is possible. There is nothing to close.
func unzip(src *source.Source, file *zip.File) (io.Reader, error) {
	const encrypted = 1
	size, packed := file.UncompressedSize64, file.CompressedSize64
	switch {
	case file.Flags&encrypted != 0:
		return nil, errors.New("the array is encrypted; unzip it first")
	case file.Method != zip.Store && file.Method != zip.Deflate:
		return nil, fmt.Errorf("the array is compressed with zip's method %d, which NumPy doesn't write; unzip it first", file.Method)
	case file.Method == zip.Store && size != packed, size/source.MaxDeflateRatio > packed:
		return nil, fmt.Errorf("the zip archive claims %d bytes for the array, which its %d can't hold", size, packed)
	}
	content, err := file.Open()
	return src.Unpacked("zip archive", content), err
}
