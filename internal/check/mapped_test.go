//go:build unix

package check

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/filemap"
	"github.com/matmul/matmul/internal/host/parallel"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

// Process 0 recomputes its product from a B that process 1 has mapped, and must not take a changed file for a fault.
func TestAFileThatChangesInAnotherProcessIsAnErrorAndNoFault(t *testing.T) {
	j := plainJob(grid.Grid{2, 1, 1}, matrix.F32, 8, 64, 64)
	j.transposed[grid.B] = true
	for _, left := range []int64{0, 4*32*64 - 4} { // the second loses no page, so nothing faults
		checkers := j.multiply().reduce().newCheckers(t)
		b, path := &checkers[1].b, filepath.Join(t.TempDir(), "b")
		gputest.Must(t, os.WriteFile(path, b.data, 0o644))
		file, err := os.Open(path)
		gputest.Must(t, err)
		b.data, err = filemap.Map(file, 0, len(b.data))
		gputest.Must(t, err)
		gputest.Must(t, file.Close())
		gputest.Must(t, os.Truncate(path, left))
		gputest.Must(t, parallel.Each(t.Context(), 2, func(ctx context.Context, process int) error {
			report, err := checkers[process].Check(ctx, j.held(grid.C, process), nil)
			if err == nil || !strings.HasPrefix(err.Error(), path+": the file was cut short") {
				t.Errorf("process %d, %d bytes left: got %+v, %v", process, left, report, err)
			}
			return nil
		}))
	}
}
