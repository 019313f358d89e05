//go:build linux

package matfile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/matmul/matmul/internal/source"
	"github.com/matmul/matmul/matrix"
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
	for _, content := range append([]string{gzipped(oneByTwo[0])}, oneByTwo...) {
		path, w := pipe(t, content)
		must(t, w.Close())
		m, _, err := open(t, path).Read(t.Context(), matrix.F32)
		must(t, err)
		wantMatrix(t, m, 2, 1, 2)
	}
}

func TestCancellingEndsAWaitForAPipe(t *testing.T) {
	path, w := pipe(t, npy("<f8", "False", "(1000,)", string(make([]byte, source.HeadSize))))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, _, err := open(t, path).Read(ctx, matrix.F64); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	must(t, w.Close())
}
