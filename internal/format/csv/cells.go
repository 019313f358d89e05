package csv

import (
	"bytes"
	"errors"
	"regexp"
)

// delimiter separates cells. A space stands for any run of blanks.
type delimiter byte

const blanks = " \t\v\f"

var delimiterNames = map[delimiter]string{',': "commas", '\t': "tabs", ';': "semicolons", '|': "bars", ' ': "spaces"}

var (
	errOpenQuote  = errors.New("the quote isn't closed on this line")
	errAfterQuote = errors.New("there is text after the closing quote")
)

func (d delimiter) characters() string {
	if d == ' ' {
		return blanks
	}
	return string(rune(d))
}

// pads reports whether c is white space around a cell, as opposed to the end of an empty one.
func (d delimiter) pads(c byte) bool {
	return c <= ' ' && (c == ' ' || c == '\t' && d != '\t' || c == '\v' || c == '\f')
}

func (d delimiter) skipPadding(text []byte) []byte {
	for len(text) > 0 && d.pads(text[0]) {
		text = text[1:]
	}
	return text
}

// cut returns the first cell of text, without padding or quotes, and what
// follows its delimiter, which is nil after the last cell.
func (d delimiter) cut(text []byte) (cell, rest []byte, err error) {
	if text = d.skipPadding(text); len(text) > 0 && text[0] == '"' {
		return d.cutQuoted(text[1:])
	}
	end := bytes.IndexByte(text, byte(d))
	if d == ' ' {
		end = bytes.IndexAny(text, blanks)
	}
	if end < 0 {
		return bytes.TrimSpace(text), nil, nil
	}
	return bytes.TrimSpace(text[:end]), text[end+1:], nil
}

func (d delimiter) cutQuoted(text []byte) (cell, rest []byte, err error) {
	end, doubled := 0, false
	for {
		at := bytes.IndexByte(text[end:], '"')
		if at < 0 {
			return nil, nil, errOpenQuote
		}
		if end += at; end+1 == len(text) || text[end+1] != '"' {
			break
		}
		end, doubled = end+2, true
	}
	cell = bytes.TrimSpace(text[:end])
	if doubled {
		cell = bytes.ReplaceAll(cell, []byte(`""`), []byte(`"`))
	}
	after := text[end+1:]
	switch rest = d.skipPadding(after); {
	case len(rest) == 0:
		return cell, nil, nil
	case d == ' ' && len(rest) < len(after):
		return cell, rest, nil
	case rest[0] == byte(d):
		return cell, rest[1:], nil
	}
	return nil, nil, errAfterQuote
}

// dialect is how a file's lines are split.
type dialect struct {
	delimiter
	// hashWords says that row names or labels may start with #, so that a comment needs a space after it.
	hashWords bool
}

// isComment reports whether all of a line is one.
func (d dialect) isComment(line []byte) bool {
	if line = d.skipPadding(line); len(line) == 0 || line[0] != '#' {
		return bytes.HasPrefix(line, []byte("```"))
	}
	return d.startsComment(line)
}

// isSpacedHash reports whether no word follows at once on the # or ## that text starts with.
func isSpacedHash(text []byte) bool {
	return string(text) == "#" || bytes.HasPrefix(text, []byte("# ")) || bytes.HasPrefix(text, []byte("## "))
}

// inCapitals has the shape of ##### and #HIÁNYZIK, which are a spreadsheet's errors in a row of numbers, and elsewhere comments.
var inCapitals = regexp.MustCompile(`^#(#*|\p{Lu}[\p{Lu}/_.]*)$`)

// startsComment takes text that starts with #.
func (d dialect) startsComment(text []byte) bool {
	if isSpacedHash(text) || d.hashWords {
		return isSpacedHash(text)
	}
	cell, rest, _ := d.cut(text)
	next, _, _ := d.cut(rest)
	if d.delimiter == ' ' && kindOf(next) == word { // as in #NOTE! see above
		return Missing(cell) == nil
	}
	isError := missingNumber(cell) != nil || d.delimiter != ' ' && inCapitals.Match(cell) && kindOf(next) == number
	return !isError
}

// uncomment drops a comment from the end of a row. Since names and labels may have a # too,
// it must follow a number, or stand alone in a line that starts with one. Windows' 1.#INF has none.
func (d dialect) uncomment(line []byte) []byte {
	at := bytes.IndexByte(line, '#')
	if at <= 0 || line[at-1] == '.' || bytes.Count(line[:at], []byte(`"`))%2 != 0 || !d.startsComment(line[at:]) {
		return line
	}
	kept := bytes.TrimRight(line[:at], blanks)
	first, _, _ := d.cut(kept)
	last, _, _ := d.cut(kept[bytes.LastIndexAny(kept, d.characters())+1:])
	next, _, _ := d.cut(line[at+1:])
	standsAlone := len(kept) < at && (d.delimiter == ' ' || isSpacedHash(line[at:]) && kindOf(next) != number) // unlike that of Class # 1
	// After a tab, the # starts a cell of its own.
	followsNumber := kindOf(last) == number && (d.delimiter != '\t' || line[at-1] != '\t')
	if followsNumber || standsAlone && kindOf(first) == number {
		return kept
	}
	return line
}
