package text

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/matmul/matmul/internal/format/source"
)

// Copy writes all of src, of which nothing may have been read, as UTF-8 without a byte order mark.
func Copy(w io.Writer, src *source.Source) error {
	if err := checkText(src); err != nil {
		return err
	}
	_, err := io.Copy(w, decode(src, src.Head))
	return err
}

func checkText(src *source.Source) error {
	if err := src.Foreign(); err != nil || utf16Of(src.Head) != nil || !strings.ContainsRune(src.Head, 0) {
		return err
	}
	return errors.New("this is not text, and in no format that can be read here")
}

// decode returns content, which starts with head, as UTF-8 without a byte order mark.
func decode(content io.Reader, head string) io.Reader {
	decoder := unicode.BOMOverride(transform.Nop)
	if utf16 := utf16Of(head); utf16 != nil {
		decoder = strictUTF16{utf16.NewDecoder()}
	} else if !strings.HasPrefix(head, "\ufeff") {
		return content
	}
	return transform.NewReader(bufio.NewReaderSize(content, source.BufferSize), decoder)
}

// utf16Of returns the encoding of a text that starts with head, or nil if that is not UTF-16.
func utf16Of(head string) encoding.Encoding {
	// Without a byte order mark, UTF-16 shows by the zero in each ASCII character.
	var zeros [2]int
	for at := range len(head) {
		if head[at] == 0 {
			zeros[at%2]++
		}
	}
	switch threshold := len(head) * 3 / 8; {
	case strings.HasPrefix(head, "\xff\xfe"), zeros[0] == 0 && zeros[1] > threshold:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case strings.HasPrefix(head, "\xfe\xff"), zeros[1] == 0 && zeros[0] > threshold:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

// strictUTF16 refuses half a character at the end, which the decoder would replace.
type strictUTF16 struct{ transform.Transformer }

func (d strictUTF16) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	if atEOF && len(src)%2 != 0 {
		return 0, 0, errors.New("the UTF-16 text ends within a character; it may be cut short")
	}
	return d.Transformer.Transform(dst, src, atEOF)
}

// Word returns a name or a label as UTF-8. Bytes that aren't UTF-8 are taken
// for Windows-1252, as Excel's plain CSV is in much of the world.
func Word(text []byte) string {
	if !utf8.Valid(text) {
		text, _ = charmap.Windows1252.NewDecoder().Bytes(text) // it takes any byte
	}
	return string(text)
}
