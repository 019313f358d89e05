package matfile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/matmul/matmul/internal/format/loss"
	"github.com/matmul/matmul/internal/format/source"
	"github.com/matmul/matmul/internal/format/text"
)

const arrayBanner = "%%MatrixMarket matrix array real general"

// symmetries has, for each, the factor that gives an entry's mirror image, or 0 if there is none.
var symmetries = map[string]float64{"general": 0, "symmetric": 1, "hermitian": 1, "skew-symmetric": -1}

// mtxReader reads a Matrix Market file: a banner, a size line and the entries.
type mtxReader struct {
	*text.Lines
	// words is the first few of the latest line.
	words [][]byte

	coordinate bool
	// The field is real unless one of these says otherwise.
	integer, unsigned, pattern bool
	// mirror is a value of symmetries.
	mirror float64
	// Each entry has width words, and taken have been read.
	rows, cols, entries, width, taken int
	lost                              *loss.Tally
}

// banner matches "%%MatrixMarket". Some collections write only one %.
var banner = regexp.MustCompile(`^[\x{feff}\s]*%[% ]*(?i:matrixmarket)`)

// HasBanner reports whether text starts as a Matrix Market file does.
func HasBanner(text []byte) bool { return banner.Match(text) }

// openMtx takes lines for which HasBanner is true.
func openMtx(src *source.Source, lines *text.Lines) (*File, error) {
	r := &mtxReader{Lines: lines}
	for !HasBanner(lines.Text) { // a byte order mark may have a line of its own
		if !lines.Next() {
			return nil, cmp.Or(lines.Err, errors.New("the Matrix Market banner must be on one line"))
		}
	}
	if err := r.parseBanner(strings.ToLower(string(banner.ReplaceAll(lines.Text[:min(len(lines.Text), source.BufferSize)], nil)))); err != nil {
		return nil, r.locate(err)
	}
	if err := r.readSize(); err != nil {
		return nil, err
	}
	// Each word takes a character and a separator.
	need := int64(r.entries) * 2 * int64(r.width)
	if err := src.CheckRoom(0, need, fmt.Sprintf("the size line claims %d entries, which take at least %d bytes", r.entries, need)); err != nil {
		return nil, r.locate(err)
	}
	return r.file(), nil
}

func (r *mtxReader) parseBanner(rest string) error {
	words := strings.Fields(rest)
	if len(words) != 4 {
		return fmt.Errorf("the banner must name just an object, a format, a field and a symmetry, as in %q, not %.80q",
			arrayBanner, strings.TrimSpace(rest))
	}
	var knownSymmetry bool
	r.coordinate, r.pattern, r.unsigned = words[1] == "coordinate", words[2] == "pattern", words[2] == "unsigned-integer"
	r.integer = r.unsigned || words[2] == "integer"
	r.mirror, knownSymmetry = symmetries[words[3]]
	switch {
	case words[0] != "matrix":
		return fmt.Errorf("the object is %.40q, not matrix", words[0])
	case !r.coordinate && words[1] != "array":
		return fmt.Errorf("the format is %.40q, not coordinate or array", words[1])
	case words[2] == "complex":
		return notReal("complex numbers")
	case !r.integer && !r.pattern && words[2] != "real" && words[2] != "double":
		return fmt.Errorf("the field is %.40q, not real, integer or pattern", words[2])
	case !knownSymmetry:
		return fmt.Errorf("the symmetry is %.40q, not general, symmetric or skew-symmetric", words[3])
	case r.pattern && !r.coordinate:
		return errors.New("a pattern has no values, so its format must be coordinate, not array")
	case r.pattern:
		r.width = 2
	case r.coordinate:
		r.width = 3
	default:
		r.width = 1
	}
	return nil
}

func (r *mtxReader) readSize() error {
	if !r.nextWords() {
		return cmp.Or(r.Err, r.errorf("the file ends before its size line"))
	}
	sizes, layout := []*int{&r.rows, &r.cols}, "an array's size line (rows, columns)"
	if r.coordinate {
		sizes, layout = append(sizes, &r.entries), "a size line (rows, columns, entries)"
	}
	if len(r.words) != len(sizes) {
		return r.expected(layout)
	}
	for at, word := range r.words {
		var ok bool
		if *sizes[at], ok = parseCount(word); !ok {
			return r.errorf("the size %.40q is not a whole number from 0 to %d", word, math.MaxInt)
		}
	}
	if err := checkSize(r.rows, r.cols); err != nil {
		return r.locate(err)
	}
	switch n := r.rows; {
	case r.mirror != 0 && r.cols != n:
		return r.errorf("a matrix with a symmetry must be square, not %d×%d", n, r.cols)
	case r.entries > math.MaxInt/widestElement:
		return r.errorf("the size line claims %d entries, more than any file holds", r.entries)
	case r.coordinate:
	case r.mirror == 0:
		r.entries = n * r.cols
	default: // a triangle, with its diagonal unless it is skew
		r.entries = n * (n + int(r.mirror)) / 2
	}
	return nil
}
