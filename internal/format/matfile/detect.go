package matfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/matmul/matmul/internal/format/source"
	"github.com/matmul/matmul/internal/format/text"
)

// IsNpy reports whether src is a .npy file.
func IsNpy(src *source.Source) bool { return strings.HasPrefix(src.Head, npyMagic) }

// readHeader passes the content to the reader of its format.
func readHeader(ctx context.Context, src *source.Source, at Address) (*File, error) {
	switch {
	case isZip(src):
		return openNpz(src, at)
	case !IsNpy(src) && isSafetensors(src):
		return openSafetensors(src, at)
	case at.Named:
		return nil, cmp.Or(src.Foreign(), errors.New("only .npz and .safetensors files have arrays by name; leave out the colon and what follows"))
	case IsNpy(src):
		return openNpy(src)
	case HasBanner([]byte(src.Head)):
		return openMtx(src, text.Stream(src))
	}
	file, err := text.Open(src)
	if err != nil {
		return nil, err
	}
	// A damaged Matrix Market file would pass for a table of three columns.
	for at, line := range file.Head[:min(len(file.Head), 8)] {
		switch {
		case at == 0 && HasBanner(line.Text):
			return openMtx(src, file.Lines())
		case bytes.Contains(bytes.ToLower(line.Text[:min(len(line.Text), source.HeadSize)]), []byte("%matrixmarket")):
			return nil, errors.New("the Matrix Market banner must start the file; remove what is before it")
		}
	}
	if head := file.Head; len(head) > 0 && bytes.TrimSpace(head[0].Text)[0] == '%' && !bytes.ContainsAny(head[len(head)-1].Text, ",;") {
		return nil, errors.New(`this text doesn't start with a Matrix Market banner, such as "` + arrayBanner + `"`)
	}
	return openCsv(ctx, file)
}
