package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/matmul/matmul/internal/format/text"
)

// maxFeatures is far beyond what fits as dense rows in any useful number.
const maxFeatures = 1 << 26

// libsvmStart matches a label, which may be missing, and a pair.
var libsvmStart = regexp.MustCompile(`^\s*(\S+\s+)?(qid|[-+]?\d+):[-+.\w]*(,\d+)?(\s|$)`)

// isLibsvm counts lines, since a title or a time of day can look like a pair.
func isLibsvm(head []text.Line) bool {
	pairs, others := 0, 0
	for _, l := range head {
		line, _, _ := bytes.Cut(l.Text, []byte("#"))
		line = bytes.TrimSpace(line)
		switch last := line[bytes.LastIndexAny(line, " \t")+1:]; {
		case bytes.ContainsRune(last, ':') && libsvmStart.Match(line):
			pairs++
		case bytes.ContainsAny(line, " \t,;|"):
			others++
		}
	}
	return pairs > 0 && pairs >= others
}

// libsvmLine reads "label qid:7 index:value … # comment". One goroutine uses it for line after line.
type libsvmLine struct {
	label    []byte     // nil if the line has no sample
	hasQuery bool       // on any line so far
	place    text.Place // of the latest word
	indices  []int
}

// parse checks all of a line but its values, and passes on each pair.
func (l *libsvmLine) parse(line text.Line, take func(index int, value []byte) error) (err error) {
	l.label, l.place, l.indices = nil, text.Place{Line: line.Number}, l.indices[:0]
	words, _, _ := bytes.Cut(line.Text, []byte{'#'})
	tabsToSpaces(words) // bytes.FieldsSeq would slow a file by half
	for word := range bytes.SplitSeq(bytes.TrimSpace(words), []byte{' '}) {
		if len(word) == 0 {
			continue
		}
		switch l.place.Column++; {
		case l.place.Column == 1:
			l.label, err = word, checkLabel(word)
		case l.place.Column == 2 && bytes.HasPrefix(word, []byte("qid:")):
			l.hasQuery = true
		default:
			var index int
			if index, word, err = cutPair(word); err == nil {
				l.indices, err = append(l.indices, index), take(index, word)
			}
		}
		if err != nil {
			return l.place.Errorf("%w", err)
		}
	}
	slices.Sort(l.indices)
	for at := 1; at < len(l.indices); at++ {
		if l.indices[at] == l.indices[at-1] {
			return fmt.Errorf("line %d: the index %d stands twice on this line", line.Number, l.indices[at])
		}
	}
	return nil
}

func tabsToSpaces(text []byte) {
	for at := bytes.IndexByte(text, '\t'); at >= 0; at = bytes.IndexByte(text, '\t') {
		text[at], text = ' ', text[at:]
	}
}

func checkLabel(word []byte) error {
	switch {
	case bytes.ContainsRune(word, ':'):
		return fmt.Errorf("the label is missing before %.40q", word)
	case bytes.ContainsRune(word, ','):
		return fmt.Errorf("%.40q is a list of labels, and a sample must have one", word)
	}
	return nil
}

func cutPair(word []byte) (index int, value []byte, err error) {
	at := 0
	for ; at < len(word) && word[at]-'0' <= 9; at++ {
		if index <= maxFeatures { // beyond that it could overflow
			index = 10*index + int(word[at]-'0')
		}
	}
	switch {
	case at == 0 || at == len(word) || word[at] != ':':
		return 0, nil, fmt.Errorf("expected index:value with a whole index from 0 or 1, found %.40q", word)
	case index > maxFeatures:
		return 0, nil, fmt.Errorf("the feature index %.40s is too large; samples are held as dense rows, and the limit is %d", word[:at], maxFeatures)
	case at+1 == len(word):
		return 0, nil, errors.New("a value is missing after the colon")
	}
	return index, word[at+1:], nil
}
