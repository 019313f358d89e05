package matfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/format/source"
	"github.com/matmul/matmul/matrix"
)

const (
	npyMagic = "\x93NUMPY"
	// maxNpyHeader is far more than any array that isn't structured needs.
	maxNpyHeader = 1 << 20
)

// npyHeader is the Python dictionary at the start of a .npy file.
type npyHeader struct {
	descr   string
	fortran bool
	shape   []int
	// size is that of all that comes before the elements.
	size int64
}

// OpenNpy reads the header of src, for which [IsNpy] holds, for [File.Load]. The file is never [File.Transposed].
func OpenNpy(src *source.Source) (*File, error) {
	f, err := openNpy(src)
	if err == nil && f.Transposed {
		f.Rows, f.Cols, f.Transposed = f.Cols, f.Rows, false
	}
	return f, err
}

func openNpy(src *source.Source) (*File, error) {
	a, err := readNpyArray(src)
	if err != nil {
		return nil, err
	}
	f := newArrayFile(a, src, src.Verify, src.IsPlainFile())
	if dtype.Of(f.Type).Kind != dtype.Float {
		f.Type = matrix.F64 // as it was before matrices could hold integers
	}
	return f, src.CheckRoom(a.Offset, a.Bytes(), a.claim())
}

// readNpyArray reads up to the first element.
func readNpyArray(content io.Reader) (a Array, err error) {
	header, err := readNpyHeader(content)
	if source.EndedEarly(err) {
		return a, errors.New("the file ends within its .npy header")
	} else if err != nil {
		return a, err
	}
	if a.Code, a.BigEndian, err = parseDescr(header.descr); err != nil {
		return a, err
	}
	a.Offset = header.size
	return newArray(a, header.shape, header.fortran)
}

func readNpyHeader(content io.Reader) (header npyHeader, err error) {
	var start struct {
		Magic        [len(npyMagic)]byte
		Major, Minor byte
	}
	switch err := binary.Read(content, le, &start); {
	case err != nil:
		return header, err
	case string(start.Magic[:]) != npyMagic:
		return header, errors.New("the array is not in .npy format")
	case start.Major < 1 || start.Major > 3 || start.Minor != 0:
		return header, fmt.Errorf(".npy version %d.%d is unknown; 1.0, 2.0 and 3.0 can be read", start.Major, start.Minor)
	}
	var digits [4]byte
	width := 2 * min(int(start.Major), 2) // of the length, which version 2 doubled
	if _, err := io.ReadFull(content, digits[:width]); err != nil {
		return header, err
	}
	length := le.Uint32(digits[:])
	if length > maxNpyHeader {
		return header, fmt.Errorf("the .npy header claims to be %d bytes long, and the limit is %d", length, maxNpyHeader)
	}
	dictionary := make([]byte, length)
	if _, err := io.ReadFull(content, dictionary); err != nil {
		return header, err
	}
	header, err = parseNpyHeader(string(dictionary))
	header.size = int64(binary.Size(start) + width + len(dictionary))
	return header, err
}

// npyItem matches a key, its value and the comma after it. A descr may be a tuple with a shape of one element; a list means a structured type.
var npyItem = regexp.MustCompile(strings.NewReplacer(" ", `\s*`, "'", `['"]`).Replace(
	`u?'(?:descr' : (?:(\[)|u?'([^\x22\x27]*)'|\( u?'([^\x22\x27]*)' , (?:1|\((?: 1 ,)? \)) ,? \))|fortran_order' : (True|False)|shape' : \(((?: \d+L? ,)*(?: \d+L?)?) \)) ,?`))

func parseNpyHeader(text string) (header npyHeader, _ error) {
	text = strings.TrimSpace(strings.TrimRight(text, "\x00"))
	keys := map[byte]bool{}
	for _, match := range npyItem.FindAllStringSubmatch(text, -1) {
		if match[1] != "" {
			return header, notReal("structured records")
		}
		keys[strings.TrimPrefix(match[0], "u")[1]] = true
		header.descr, header.fortran = header.descr+match[2]+match[3], header.fortran || match[4] == "True"
		for _, digits := range strings.FieldsFunc(match[5], func(c rune) bool { return !unicode.IsDigit(c) }) {
			length, err := strconv.Atoi(digits)
			if err != nil {
				return header, fmt.Errorf("the shape (%.100s) is too large to address", match[5])
			}
			header.shape = append(header.shape, length)
		}
	}
	// Each of the three keys must stand once, with nothing else between the braces.
	if len(keys) != 3 || strings.Join(strings.Fields(npyItem.ReplaceAllString(text, "@")), "") != "{@@@}" {
		return header, fmt.Errorf("the .npy header is malformed: %.100q", text)
	}
	return header, nil
}
