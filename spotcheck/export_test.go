package spotcheck

import "testing"

// OnlyChecksums makes the test's small products go the way of large ones.
func OnlyChecksums(t *testing.T) {
	t.Helper()
	usual := wholeTerms
	wholeTerms = -1
	t.Cleanup(func() { wholeTerms = usual })
}
