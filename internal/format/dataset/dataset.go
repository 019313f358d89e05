// Package dataset reads samples of two classes from LIBSVM, CSV, TSV and .npy files.
package dataset

import (
	"fmt"

	"github.com/matmul/matmul/internal/format/loss"
)

// Set is samples with their labels.
type Set struct {
	Samples, Features int
	// X is the features, row-major and finite. It is writable, and starts on a page so that it can be pinned.
	X []float32
	// Origin, unless it is nil, is what was subtracted from each feature before it was rounded.
	Origin []float64
	// Y is 0 or 1 for each sample. Of two labels the greater, by number or else by text, is 1.
	Y []float32
	// Classes is the labels of 0 and 1, as the file writes them.
	Classes [2]string
	// Notes says what was assumed about the file.
	Notes []string

	// What a test file has to match: the columns of a table, or else the first index of LIBSVM.
	columns    *columns
	firstIndex int
	lost       *loss.Tally
}

// Options says how to read a file.
type Options struct {
	// Label is the name of the labels' column, or its number from 1. By default it is the last.
	Label string
	// Shift allows a [Set.Origin], for callers who will centre the features anyway.
	Shift bool
	// Like is the training set of a test file, which gets the same features and classes.
	Like *Set
}

func (s *Set) note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

func (s *Set) row(i int) []float32 { return s.X[i*s.Features:][:s.Features] }
