package csv

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	"github.com/matmul/matmul/internal/format/text"
)

// ErrMissing is the error of a cell without a value.
var ErrMissing = errors.New("a value is missing")

// maxNumber is far more bytes than a number has. A whole line, split by the wrong delimiter, then costs nothing to refuse.
const maxNumber = 1 << 16

var (
	missingMark = regexp.MustCompile(`(?i)^(\?|NA|N/A|<NA>|NaN|null|\\N|#N/A( (?-i:[A-Z]).*)?|#(DIV/0|VALUE|REF|NUM|NULL)!|#NAME\?)$`)
	// spreadsheetError is #SPILL!, #¿NOMBRE?, #N/D and their like, in any language.
	spreadsheetError = regexp.MustCompile(`^#([^#!?\s\d\p{Ll}][^#\s\p{Ll}]*[!?]|N/[BDV]|I/T|Н/Д|Δ/Υ|NA|NV|GETTING_DATA)$`)
)

// Missing returns an error if cell is empty, or is what some program writes for no value.
func Missing(cell []byte) error {
	switch {
	case len(cell) == 0:
		return ErrMissing
	case missingMark.Match(cell):
		return fmt.Errorf("%w (%.40s)", ErrMissing, text.Word(cell))
	}
	return nil
}

// missingNumber is [Missing] where a number should stand. A label or a comment may look like a spreadsheet's error.
func missingNumber(cell []byte) error {
	if spreadsheetError.Match(cell) {
		return fmt.Errorf("%w (%.40s)", ErrMissing, text.Word(cell))
	}
	return Missing(cell)
}

// errNotNumber is the error of a cell with a word.
var errNotNumber = errors.New("is not a number")

// ParseNumber returns a cell's number as spreadsheets write it, and its decimal mark or 0.
func ParseNumber(cell []byte) (v float64, mark byte, err error) {
	if v, length, mark := text.Prefix(cell, true); length > 0 && length == len(cell) {
		return v, mark, nil
	}
	spelled := cell
	if bytes.ContainsAny(cell, ",−") {
		spelled = bytes.Replace(bytes.ReplaceAll(cell, []byte(","), []byte(".")), []byte("−"), []byte("-"), 1)
	}
	if at := bytes.IndexAny(cell, ".,"); at >= 0 {
		mark = cell[at]
	}
	switch v, err = text.ParseNumber(spelled); {
	case err == nil || errors.Is(err, text.ErrRange):
		return v, mark, err
	case missingNumber(cell) != nil:
		return 0, 0, missingNumber(cell)
	case bytes.Count(spelled, []byte(".")) > 1 && len(bytes.Trim(cell, "+-0123456789.,")) == 0:
		return 0, 0, fmt.Errorf("%.40q is not a number; write it without thousands separators", cell)
	}
	return 0, 0, fmt.Errorf("%.40q %w", cell, errNotNumber)
}

// parseValue is ParseNumber with true and false as 1 and 0, since pandas encodes categories so.
func parseValue(cell []byte) (v float64, mark byte, err error) {
	switch {
	case bytes.EqualFold(cell, []byte("true")):
		return 1, 0, nil
	case bytes.EqualFold(cell, []byte("false")):
		return 0, 0, nil
	case len(cell) > maxNumber:
		return 0, 0, fmt.Errorf("%.40q %w", cell, errNotNumber)
	}
	return ParseNumber(cell)
}
