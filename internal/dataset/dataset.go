// Package dataset reads samples of two classes from LIBSVM, CSV, TSV and .npy files.
package dataset

// Set is samples with their labels.
type Set struct {
	Samples, Features int
	// X is the features, row-major and finite. It is writable, and starts on a page so that it can be pinned.
	X []float32
	// Y is 0 or 1 for each sample. Of two labels the greater, by number or else by text, is 1.
	Y []float32
	// Classes is the labels of 0 and 1, as the file writes them.
	Classes [2]string
	// Notes says what was assumed about the file.
	Notes []string
}

// Options says how to read a file.
type Options struct {
	// Label is the name of the labels' column, or its number from 1. By default it is the last.
	Label string
	// Like is the training set of a test file, which gets the same features and classes.
	Like *Set
}
