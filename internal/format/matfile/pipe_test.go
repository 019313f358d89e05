//go:build linux

package matfile

import (
	"context"
	"errors"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/matmul/matmul/internal/format/source"
	"github.com/matmul/matmul/internal/format/source/sourcetest"
	"github.com/matmul/matmul/matrix"
)

func TestPipesAreRead(t *testing.T) {
	for _, content := range append([]string{gzipped(oneByTwo[0])}, oneByTwo...) {
		path, w := sourcetest.Pipe(t, content)
		must(t, w.Close())
		f := open(t, path)
		m, err := f.Read(t.Context(), matrix.F32)
		must(t, err)
		wantMatrix(t, asKnown(t, f, m), 2, 1, 2)
	}
}

func TestCancellingEndsAWaitForTheFirstBytes(t *testing.T) {
	silent, w := sourcetest.Pipe(t, "1,")
	unopened := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(unopened, 0o600))
	for _, path := range []string{silent, unopened} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if _, err := Open(ctx, path); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v", path, err)
		}
		cancel()
	}
	must(t, w.Close())
}

func TestCancellingEndsAWaitForAPipe(t *testing.T) {
	path, w := sourcetest.Pipe(t, npy("<f8", "False", "(1000,)", string(make([]byte, source.HeadSize))))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := open(t, path).Read(ctx, matrix.F64); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	must(t, w.Close())
}
