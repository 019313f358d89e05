package matfile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/matmul/matmul/internal/format/source"
	"github.com/matmul/matmul/internal/format/text"
)

const arrayBanner = "%%MatrixMarket matrix array real general"

// symmetries has, for each, the factor that gives an entry's mirror image, or 0 if there is none.
var symmetries = map[string]float64{"general": 0, "symmetric": 1, "hermitian": 1, "skew-symmetric": -1}

// mtxHeader is a Matrix Market file's banner and size line.
type mtxHeader struct {
	coordinate bool
	// The field is real unless one of these says otherwise.
	integer, unsigned, pattern bool
	// mirror is a value of symmetries.
	mirror              float64
	rows, cols, entries int
}

// banner matches "%%MatrixMarket". Some collections write only one %.
var banner = regexp.MustCompile(`^[\x{feff}\s]*%[% ]*(?i:matrixmarket)`)

// HasBanner reports whether text starts as a Matrix Market file does.
func HasBanner(text []byte) bool { return banner.Match(text) }

// openMtx takes lines for which HasBanner is true.
func openMtx(src *source.Source, lines *text.Lines) (*File, error) {
	b := &mtxBody{lines: lineReader{Lines: lines}}
	for !HasBanner(lines.Text) { // a byte order mark may have a line of its own
		if !lines.Next() {
			return nil, cmp.Or(lines.Err, errors.New("the Matrix Market banner must be on one line"))
		}
	}
	if err := b.parseBanner(strings.ToLower(string(banner.ReplaceAll(lines.Text[:min(len(lines.Text), source.BufferSize)], nil)))); err != nil {
		return nil, b.lines.locate(err)
	}
	if err := b.readSize(&b.lines); err != nil {
		return nil, err
	}
	// Each word takes a character and a separator.
	need := int64(b.entries) * 2 * int64(b.wordsPerEntry())
	if err := src.CheckRoom(0, need, fmt.Sprintf("the size line claims %d entries, which take at least %d bytes", b.entries, need)); err != nil {
		return nil, b.lines.locate(err)
	}
	return b.file(), nil
}

func (h *mtxHeader) parseBanner(rest string) error {
	words := strings.Fields(rest)
	if len(words) != 4 {
		return fmt.Errorf("the banner must name just an object, a format, a field and a symmetry, as in %q, not %.80q",
			arrayBanner, strings.TrimSpace(rest))
	}
	var knownSymmetry bool
	h.coordinate, h.pattern, h.unsigned = words[1] == "coordinate", words[2] == "pattern", words[2] == "unsigned-integer"
	h.integer = h.unsigned || words[2] == "integer"
	h.mirror, knownSymmetry = symmetries[words[3]]
	switch {
	case words[0] != "matrix":
		return fmt.Errorf("the object is %.40q, not matrix", words[0])
	case !h.coordinate && words[1] != "array":
		return fmt.Errorf("the format is %.40q, not coordinate or array", words[1])
	case words[2] == "complex":
		return notReal("complex numbers")
	case !h.integer && !h.pattern && words[2] != "real" && words[2] != "double":
		return fmt.Errorf("the field is %.40q, not real, integer or pattern", words[2])
	case !knownSymmetry:
		return fmt.Errorf("the symmetry is %.40q, not general, symmetric or skew-symmetric", words[3])
	case h.pattern && !h.coordinate:
		return errors.New("a pattern has no values, so its format must be coordinate, not array")
	}
	return nil
}

func (h *mtxHeader) readSize(lines *lineReader) error {
	words, err := lines.next()
	if err != nil {
		return err
	}
	if words == nil {
		return lines.errorf("the file ends before its size line")
	}
	sizes, layout := []*int{&h.rows, &h.cols}, "an array's size line (rows, columns)"
	if h.coordinate {
		sizes, layout = append(sizes, &h.entries), "a size line (rows, columns, entries)"
	}
	if len(words) != len(sizes) {
		return lines.expected(layout)
	}
	for at, word := range words {
		var ok bool
		if *sizes[at], ok = parseCount(word); !ok {
			return lines.errorf("the size %.40q is not a whole number from 0 to %d", word, math.MaxInt)
		}
	}
	if err := checkSize(h.rows, h.cols); err != nil {
		return lines.locate(err)
	}
	switch n := h.rows; {
	case h.mirror != 0 && h.cols != n:
		return lines.errorf("a matrix with a symmetry must be square, not %d×%d", n, h.cols)
	case h.entries > math.MaxInt/widestElement:
		return lines.errorf("the size line claims %d entries, more than any file holds", h.entries)
	case h.coordinate:
	case h.mirror == 0:
		h.entries = n * h.cols
	default: // a triangle, with its diagonal unless it is skew
		h.entries = n * (n + int(h.mirror)) / 2
	}
	return nil
}

// entryLayouts describes an entry by its number of words.
var entryLayouts = [...]string{1: "one value", 2: "a row and a column", 3: "a row, a column and a value"}

func (h *mtxHeader) wordsPerEntry() int {
	switch {
	case !h.coordinate:
		return 1
	case h.pattern:
		return 2
	default:
		return 3
	}
}
