package matfile

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/matmul/matmul/internal/format/source"
	"github.com/matmul/matmul/matrix"
)

const (
	arrayBanner   = "%%MatrixMarket matrix array real general"
	byteOrderMark = "\ufeff"
	blanks        = " \t\r\n"
)

// field is the kind of value in a Matrix Market file.
type field uint8

const (
	realField field = iota
	integerField
	unsignedField
	patternField
)

var fields = map[string]field{
	"real":             realField,
	"double":           realField,
	"integer":          integerField,
	"unsigned-integer": unsignedField,
	"pattern":          patternField,
}

// symmetry says how the listed entries give the others.
type symmetry uint8

const (
	general symmetry = iota
	symmetric
	skew
)

var symmetries = map[string]symmetry{
	"general":        general,
	"symmetric":      symmetric,
	"hermitian":      symmetric,
	"skew-symmetric": skew,
}

// mtxHeader is a Matrix Market file's banner and size line.
type mtxHeader struct {
	coordinate          bool
	field               field
	symmetry            symmetry
	rows, cols, entries int
}

// cutBanner returns what follows "%%MatrixMarket", in lower case. Some
// collections write only one %.
func cutBanner(text string) (rest string, found bool) {
	text, marked := strings.CutPrefix(strings.TrimLeft(text, byteOrderMark+blanks), "%")
	rest, found = strings.CutPrefix(strings.ToLower(strings.TrimLeft(text, "% ")), "matrixmarket")
	return rest, marked && found
}

func hasBanner(head string) bool {
	_, found := cutBanner(head)
	return found
}

func openMtx(src *source.Source) (*File, error) {
	b := &mtxBody{lines: lineReader{src: src.Reader}}
	if err := b.readBanner(&b.lines); err != nil {
		return nil, err
	}
	if err := b.readSize(&b.lines); err != nil {
		return nil, err
	}
	// Each word takes a character and a separator, which the last may lack.
	need := int64(b.entries)*2*int64(b.wordsPerEntry()) - 1
	claim := fmt.Sprintf("the size line claims %d entries, which take at least %d bytes", b.entries, need)
	if err := checkRoom(src, b.lines.offset, need, claim); err != nil {
		return nil, b.lines.locate(err)
	}
	return &File{Rows: b.rows, Cols: b.cols, Type: matrix.F64, readInto: b.readInto, mtx: b}, nil
}

// readBanner expects text for which hasBanner is true.
func (h *mtxHeader) readBanner(lines *lineReader) error {
	for {
		line, err := lines.nextLine()
		if err != nil {
			return err
		}
		if rest, found := cutBanner(string(line)); found || len(line) == 0 {
			if err := h.parseBanner(strings.TrimSpace(rest)); err != nil {
				return lines.locate(err)
			}
			return nil
		}
	}
}

func (h *mtxHeader) parseBanner(text string) error {
	if strings.ContainsRune(text, '\r') {
		return errors.New("lines end in a lone carriage return; save the file with LF or CRLF line ends")
	}
	words := strings.Fields(text)
	if len(words) != 4 {
		return fmt.Errorf("the banner must name just an object, a format, a field and a symmetry, as in %q, not %.80q",
			arrayBanner, text)
	}
	var knownField, knownSymmetry bool
	h.coordinate = words[1] == "coordinate"
	h.field, knownField = fields[words[2]]
	h.symmetry, knownSymmetry = symmetries[words[3]]
	switch {
	case words[0] != "matrix":
		return fmt.Errorf("the object is %.40q, not matrix", words[0])
	case !h.coordinate && words[1] != "array":
		return fmt.Errorf("the format is %.40q, not coordinate or array", words[1])
	case words[2] == "complex":
		return notReal("complex numbers")
	case !knownField:
		return fmt.Errorf("the field is %.40q, not real, integer or pattern", words[2])
	case !knownSymmetry:
		return fmt.Errorf("the symmetry is %.40q, not general, symmetric or skew-symmetric", words[3])
	case h.field == patternField && !h.coordinate:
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
	case h.symmetry != general && h.cols != n:
		return lines.errorf("a matrix with a symmetry must be square, not %d×%d", n, h.cols)
	case h.entries > math.MaxInt/widestElement:
		return lines.errorf("the size line claims %d entries, more than any file holds", h.entries)
	case h.coordinate:
	case h.symmetry == general:
		h.entries = n * h.cols
	case h.symmetry == symmetric:
		h.entries = n * (n + 1) / 2
	case h.symmetry == skew:
		h.entries = n * (n - 1) / 2
	}
	return nil
}

// entryLayouts describes an entry by its number of words.
var entryLayouts = [...]string{1: "one value", 2: "a row and a column", 3: "a row, a column and a value"}

func (h *mtxHeader) wordsPerEntry() int {
	switch {
	case !h.coordinate:
		return 1
	case h.field == patternField:
		return 2
	default:
		return 3
	}
}
