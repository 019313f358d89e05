package matfile

import (
	"bytes"
	"fmt"
	"math"
)

// maxWords is more than any line of Matrix Market has.
const maxWords = 8

// nextWords moves to the next line that has any, without allocating. It fails at the end of the text, or with r.Err.
// A word that starts with % starts a comment.
func (r *mtxReader) nextWords() bool {
	for r.Next() {
		r.words = r.words[:0]
		for line, at := r.Text, 0; at < len(line) && line[at] != '%' && len(r.words) < maxWords; at++ {
			start := at
			for at < len(line) && !isSpace(line[at]) {
				at++
			}
			if at > start {
				r.words = append(r.words, line[start:at])
			}
		}
		if len(r.words) > 0 {
			return true
		}
	}
	return false
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || '\t' <= c && c <= '\r') }

// locate adds the latest line's number to err.
func (r *mtxReader) locate(err error) error { return fmt.Errorf("line %d: %w", r.Number, err) }

func (r *mtxReader) errorf(format string, args ...any) error {
	return r.locate(fmt.Errorf(format, args...))
}

// expected describes a line that doesn't have the words it should.
func (r *mtxReader) expected(what string) error {
	return r.errorf("expected %s, found %.60q", what, bytes.TrimSpace(r.Text))
}

// parseCount reads a size or an index. It fails on one that overflows. strconv would slow a sparse file by a tenth.
func parseCount(word []byte) (count int, ok bool) {
	if len(word) > 1 && word[0] == '+' {
		word = word[1:]
	}
	for _, c := range word {
		digit := int(c - '0')
		if digit > 9 || count > (math.MaxInt-digit)/10 {
			return 0, false
		}
		count = 10*count + digit
	}
	return count, true
}
