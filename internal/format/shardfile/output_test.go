package shardfile

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/format/matfile"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch/rpc"
	"github.com/matmul/matmul/internal/shard"
	"github.com/matmul/matmul/matrix"
)

// createOutputs returns three processes' outputs, of which the last is on a host that has a disk of its own.
func createOutputs(t *testing.T, path string, typ matrix.Type) (outputs []*Output) {
	t.Helper()
	for index, p := range processes(3) {
		outputs = append(outputs, NewOutput(p, []string{path, "", path}[index], typ, rows, cols))
		t.Cleanup(outputs[index].Close)
	}
	rpc.Register(outputs[2].Peers, "join the output", func(ctx context.Context, in invitation) (finding, error) {
		in.File.Place.System = "another"
		return outputs[2].onJoin(ctx, in)
	})
	must(t, together(t, outputs, func(ctx context.Context, _ int, o *Output) error { return o.Create(ctx, false) }))
	return outputs
}

// writeShares writes the part of m that lies within at.
func writeShares(t *testing.T, outputs []*Output, m *matrix.Dense, at grid.Block) error {
	blocks, window := shares(grid.Whole(at.Rows.Len(), at.Cols.Len()), len(outputs)), shard.Whole(m, false).Window(at)
	return together(t, outputs, func(ctx context.Context, process int, o *Output) error {
		own := &shard.Matrix{Type: window.Type, Data: window.Data}
		for _, b := range blocks[process] {
			own.Pieces = append(own.Pieces, window.Find(b))
		}
		return o.Write(ctx, own, at)
	})
}

func commit(t *testing.T, outputs []*Output) error {
	return together(t, outputs, func(ctx context.Context, _ int, o *Output) error { return o.Commit(ctx) })
}

func wantOnly(t *testing.T, outputs []*Output, path string, want []byte) {
	t.Helper()
	for _, o := range outputs {
		o.Close()
	}
	entries, err := os.ReadDir(filepath.Dir(path))
	must(t, err)
	if got, err := os.ReadFile(path); !bytes.Equal(got, want) || len(entries) != 1 {
		t.Errorf("%s has other bytes, or %v isn't only that: %v", path, entries, err)
	}
}

func TestTheBytesAreThoseOfOneProcess(t *testing.T) {
	for _, name := range []string{"c.npy", "c.safetensors", "c.npy.gz", "c.mtx", "c.csv"} {
		for _, typ := range []matrix.Type{matrix.F64, matrix.BF16} {
			m, path := uniform(t, typ), filepath.Join(t.TempDir(), name)
			outputs := createOutputs(t, path, typ)
			for _, at := range []grid.Block{grid.Whole(10, cols), grid.Whole(rows-10, 300).Plus(10, 0), grid.Whole(rows-10, cols-300).Plus(10, 300)} {
				must(t, writeShares(t, outputs, m, at))
			}
			if _, err := os.Stat(path); err == nil {
				t.Errorf("%s is there before the commit", name)
			}
			must(t, commit(t, outputs))
			wantOnly(t, outputs, path, encoded(t, m, name))
			if matfile.IsPlainBinary(name) && runtime.GOOS == "linux" {
				if blind := outputs[leader].Blind(); !slices.Equal(blind, []string{"host2"}) || outputs[1].stored.Load() == 0 {
					t.Errorf("%v are said not to see the file, and one that does wrote %d elements", blind, outputs[1].stored.Load())
				}
			}
		}
	}
}

func TestAFailureLeavesAnEarlierFileAlone(t *testing.T) {
	m, whole := uniform(t, matrix.F32), grid.Whole(rows, cols)
	for name, fail := range map[string]func([]*Output) error{
		"blocks are missing": func(outputs []*Output) error {
			must(t, writeShares(t, outputs, m, grid.Whole(rows-1, cols)))
			return commit(t, outputs)
		},
		"a process can't flush": func(outputs []*Output) error {
			must(t, writeShares(t, outputs, m, whole))
			rpc.Register(outputs[1].Peers, "flush the output", func(context.Context, bool) (int64, error) {
				return outputs[1].stored.Load(), errors.New("the disk is full")
			})
			return commit(t, outputs)
		},
		"interrupted": func(outputs []*Output) error {
			must(t, writeShares(t, outputs, m, whole))
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			return outputs[leader].Commit(ctx)
		},
	} {
		for _, file := range []string{"c.npy", "c.csv"} {
			path := filepath.Join(t.TempDir(), file)
			must(t, os.WriteFile(path, []byte("earlier"), 0o644))
			outputs := createOutputs(t, path, matrix.F32)
			if fail(outputs) == nil {
				t.Errorf("%s: no error", name)
			}
			wantOnly(t, outputs, path, []byte("earlier"))
		}
	}
}

func TestTooLittleDiskIsRefusedAtTheStart(t *testing.T) {
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" {
		t.Skip("the free space is unknown")
	}
	for _, name := range []string{"c.npy", "c.csv"} {
		path := filepath.Join(t.TempDir(), name)
		must(t, os.WriteFile(path, []byte("earlier"), 0o644))
		o := NewOutput(processes(2)[leader], path, matrix.F32, 1<<28, 1<<28)
		if err := o.Create(t.Context(), false); !inputerr.Is(err) || !strings.Contains(err.Error(), "need 256.0 PiB of disk, ") {
			t.Errorf("%s: got %v", name, err)
		}
		wantOnly(t, []*Output{o}, path, []byte("earlier"))
	}
}
