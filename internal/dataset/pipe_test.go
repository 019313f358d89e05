//go:build linux

package dataset

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// pipe returns a path like a shell's <(…), and the end that content was written to.
func pipe(t *testing.T, content string) (string, *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { must(t, r.Close()) })
	_, err = w.WriteString(content)
	must(t, err)
	return fmt.Sprintf("/dev/fd/%d", r.Fd()), w
}

func TestPipesAreRead(t *testing.T) {
	for _, content := range []string{plain, gzipped(sparse), npy("True", "(3, 3)", 1.5, 0, 5, -2, 4, 0.25, 0, 1, 0)} {
		path, w := pipe(t, content)
		must(t, w.Close())
		s, err := Read(t.Context(), path, Options{})
		must(t, err)
		wantSet(t, s, sameX, sameY)
	}
}

func TestCancellingEndsAWaitForAPipe(t *testing.T) {
	path, w := pipe(t, strings.Repeat(plain, 100))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := Read(ctx, path, Options{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	must(t, w.Close())
}
