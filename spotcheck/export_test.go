package spotcheck

import (
	"testing"

	"github.com/matmul/matmul/internal/check"
)

// OnlyChecksums makes the test's small products go the way of large ones.
func OnlyChecksums(t *testing.T) {
	t.Helper()
	usual := check.MaxCheapTerms
	check.MaxCheapTerms = -1
	t.Cleanup(func() { check.MaxCheapTerms = usual })
}

// GatherOneByOne makes the test's columns go the way of very long ones.
func GatherOneByOne(t *testing.T) {
	t.Helper()
	usual := check.MaxVector
	check.MaxVector = 1
	t.Cleanup(func() { check.MaxVector = usual })
}
