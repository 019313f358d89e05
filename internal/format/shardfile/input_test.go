package shardfile

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/matmul/matmul/internal/format/matfile"
	"github.com/matmul/matmul/internal/format/source/sourcetest"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/shard"
	"github.com/matmul/matmul/matrix"
)

func openStored(t *testing.T, path string) *matfile.File {
	t.Helper()
	file, err := matfile.Open(t.Context(), path)
	must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file
}

// newInputs gives each process one of the paths.
func newInputs(t *testing.T, typ matrix.Type, paths ...string) (inputs []*Input) {
	t.Helper()
	for index, p := range processes(len(paths)) {
		var file *matfile.File
		if p.leads() {
			file = openStored(t, paths[index])
		}
		inputs = append(inputs, NewInput(p, "A", paths[index], file, typ))
		t.Cleanup(inputs[index].Close)
	}
	return inputs
}

func openInputs(t *testing.T, typ matrix.Type, paths ...string) ([]*Input, error) {
	t.Helper()
	inputs := newInputs(t, typ, paths...)
	return inputs, together(t, inputs, func(ctx context.Context, _ int, in *Input) error { return in.Open(ctx) })
}

func loadShares(t *testing.T, inputs []*Input, counted bool) ([]*shard.Matrix, error) {
	file := inputs[leader].file
	blocks, loaded := shares(grid.Whole(file.Rows, file.Cols), len(inputs)), make([]*shard.Matrix, len(inputs))
	return loaded, together(t, inputs, func(ctx context.Context, process int, in *Input) (err error) {
		if loaded[process], err = in.Load(ctx, blocks[process], counted); err == nil && len(loaded[process].Pieces) != len(blocks[process]) {
			err = fmt.Errorf("process %d lacks blocks", process)
		}
		return err
	})
}

func wantPiecesOf(t *testing.T, want *matrix.Dense, loaded []*shard.Matrix) {
	t.Helper()
	whole := shard.Whole(want, false)
	for process, m := range loaded {
		for _, p := range m.Pieces {
			for row := p.Rows.From; row < p.Rows.To; row++ {
				if !bytes.Equal(m.Row(p, row), whole.Row(whole.Find(p.Block), row)) {
					t.Fatalf("process %d has another row %d in %v", process, row, p.Block)
				}
			}
		}
	}
}

// formats returns m as every kind of file.
func formats(t *testing.T, m *matrix.Dense) map[string][]byte {
	npy := encoded(t, m, "a.npy")
	bigEndian := bytes.Replace(npy, []byte("<f8"), []byte(">f8"), 1)
	for element := range slices.Chunk(bigEndian[len(npy)-len(m.Bytes()):], 8) {
		slices.Reverse(element)
	}
	fortran := bytes.Replace(npy, fmt.Appendf(nil, "False, 'shape': (%d, %d)", rows, cols), fmt.Appendf(nil, "True,  'shape': (%d, %d)", cols, rows), 1)
	coordinates := fmt.Appendf(nil, "%%%%MatrixMarket matrix coordinate real general\n%d %d %d\n1 1 1\n", rows, cols, rows*cols+1)
	for at := range rows * cols {
		coordinates = fmt.Appendln(coordinates, at%rows+1, at/rows+1, m.At(at%rows, at/rows))
	}
	return map[string][]byte{
		"npy": npy, "big-endian": bigEndian, "Fortran": fortran, "gzipped": gzipped(t, fortran),
		"safetensors": encoded(t, m, "a.safetensors"), "stored": zipped(t, zip.Store, fortran), "deflated": zipped(t, zip.Deflate, npy),
		"csv": encoded(t, m, "a.csv"), "array": encoded(t, m, "a.mtx"), "coordinates": coordinates,
		"symmetric": []byte("%%MatrixMarket matrix coordinate real symmetric\n30 30 3\n20 1 1e-60\n3 3 2\n4 29 -1\n"),
	}
}

func TestAllProcessesQuantiseWithOneScale(t *testing.T) {
	m := uniform(t, matrix.F64)
	m.Set(rows-1, cols-1, 1000)
	for _, name := range []string{"a.safetensors", "a.safetensors.gz"} {
		path := save(t, encoded(t, m, name)) + ":C"
		alone := openStored(t, path)
		_, err := alone.Quantise(t.Context(), matrix.FP8)
		must(t, err)
		want, err := alone.Read(t.Context(), matrix.FP8)
		vanished := alone.Lost.Vanished.Load()
		must(t, err)
		inputs := newInputs(t, matrix.FP8, path, path, "")
		scale, err := inputs[leader].file.Quantise(t.Context(), matrix.FP8)
		must(t, err)
		must(t, together(t, inputs, func(ctx context.Context, _ int, in *Input) error { return in.Open(ctx) }))
		loaded, err := loadShares(t, inputs, true)
		must(t, err)
		wantPiecesOf(t, want, loaded)
		if got := inputs[leader].file.Lost.Vanished.Load(); scale != 4 || got != vanished || got == 0 || (inputs[1].array != nil) != (name == "a.safetensors") {
			t.Errorf("%s: the scale is %g, %d of %d vanished, and process 1 has the array %v", name, scale, got, vanished, inputs[1].array)
		}
	}
}

func TestRoundedIntegersOfAllProcessesAreCounted(t *testing.T) {
	m, err := matrix.New(matrix.Int32, rows, cols)
	must(t, err)
	for i := range rows {
		m.Set(i, 30*i, 1<<24+1)
	}
	for _, name := range []string{"a.npy", "a.csv"} {
		path := save(t, encoded(t, m, name))
		inputs, err := openInputs(t, matrix.F32, path, path, "")
		must(t, err)
		_, err = loadShares(t, inputs, true)
		if got := inputs[leader].file.Lost.Rounded.Load(); err != nil || got != rows {
			t.Errorf("%s: got %d and %v", name, got, err)
		}
	}
}

func TestADamagedMemberIsNotReadInBlocks(t *testing.T) {
	content := zipped(t, zip.Store, encoded(t, uniform(t, matrix.F32), "a.npy"))
	content[len(content)/2]++
	path := save(t, content)
	if _, err := openInputs(t, matrix.F32, path, path); !inputerr.Is(err) || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("got %v", err)
	}
}

func TestSharesAndCountsAreThoseOfTheWholeFile(t *testing.T) {
	m := uniform(t, matrix.F64)
	for i := range rows {
		m.Set(i, 30*i, 1e-60)
	}
	for name, content := range formats(t, m) {
		for _, typ := range []matrix.Type{matrix.F64, matrix.BF16} {
			t.Run(fmt.Sprint(name, " ", typ), func(t *testing.T) {
				path := save(t, content)
				alone := openStored(t, path)
				want, err := alone.Read(t.Context(), typ)
				vanished := alone.Lost.Vanished.Load()
				must(t, err)
				// These have the file itself, no name for it, a name that isn't there, and a copy.
				inputs, err := openInputs(t, typ, path, path, "", filepath.Join(t.TempDir(), "absent"), save(t, content))
				must(t, err)
				for _, counted := range []bool{true, false} {
					loaded, err := loadShares(t, inputs, counted)
					must(t, err)
					wantPiecesOf(t, want, loaded)
				}
				if got := inputs[leader].file.Lost.Vanished.Load(); got != vanished || (got > 0) != (typ == matrix.BF16) {
					t.Errorf("%d values vanished, and %d in one process", got, vanished)
				}
				if _, direct := inputs[leader].file.Array(); direct {
					if blind := inputs[leader].Blind(); !slices.Equal(blind, []string{"host2", "host3"}) {
						t.Errorf("%v are said not to see the file", blind)
					}
					if received := max(inputs[1].Received(), inputs[4].Received()); received > 4096 {
						t.Errorf("a process that sees the file received %d bytes", received)
					}
				}
			})
		}
	}
}

func TestAnOverflowIsNamedAsInOneProcess(t *testing.T) {
	m := uniform(t, matrix.F64)
	m.Set(rows-2, 600, 1e9)
	for name, content := range formats(t, m) {
		path := save(t, content)
		file, err := matfile.Open(t.Context(), path)
		must(t, err)
		_, want := file.Read(t.Context(), matrix.F16)
		must(t, file.Close())
		for _, other := range []string{path, ""} {
			inputs, err := openInputs(t, matrix.F16, path, other)
			must(t, err)
			if _, err = loadShares(t, inputs, true); fmt.Sprint(err) != fmt.Sprint(want) || inputerr.Is(err) == (name == "symmetric") {
				t.Errorf("%s: got %v, want %v", name, err, want)
			}
		}
	}
}

func TestFilesThatDifferAnywhereAreRefused(t *testing.T) {
	for _, name := range []string{"a.npy", "a.csv"} {
		content := encoded(t, uniform(t, matrix.F32), name)
		// The first and the last digit or element lie in other processes' blocks.
		for _, at := range []int{130, len(content) - 2, len(content)} {
			other := append(slices.Clone(content), 0)[:max(len(content), at+1)]
			other[at] ^= 1
			own, copied, changed := save(t, content), save(t, content), save(t, other)
			for _, path := range []string{own, changed} {
				must(t, os.Chtimes(path, time.Unix(1e9, 0), time.Unix(1e9, 0)))
			}
			_, err := openInputs(t, matrix.F32, own, changed, copied, changed, own)
			if !inputerr.Is(err) || !strings.Contains(err.Error(), "ranks on host1, host3 see a different file from rank 0's on host0") {
				t.Errorf("%s, byte %d: got %v", name, at, err)
			}
		}
	}
}

func TestOnlyTheLeadersPipeIsRead(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the pipes' paths need Linux")
	}
	pipe := func(content []byte) string {
		path, end := sourcetest.Pipe(t, string(content))
		must(t, end.Close())
		return path
	}
	m := uniform(t, matrix.F16)
	content, other := encoded(t, m, "a.npy"), []byte("1,2\n")
	for _, paths := range [][]string{{pipe(content), pipe(other), save(t, other)}, {save(t, content), pipe(other), os.DevNull}} {
		inputs, err := openInputs(t, matrix.F16, paths...)
		must(t, err)
		loaded, err := loadShares(t, inputs, true)
		must(t, err)
		wantPiecesOf(t, m, loaded)
		if left, err := os.ReadFile(paths[1]); !bytes.Equal(left, other) {
			t.Errorf("another process's pipe has %q left: %v", left, err)
		}
	}
}

func TestAFileThatChangesIsAnInputError(t *testing.T) {
	content := encoded(t, uniform(t, matrix.F32), "a.npy")
	for want, change := range map[string]func(path string) error{
		"changed":   func(path string) error { return os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)) },
		"cut short": func(path string) error { return os.Truncate(path, 200) },
	} {
		for victim := range 2 {
			paths := []string{save(t, content), save(t, content), ""}
			inputs, err := openInputs(t, matrix.F32, paths...)
			must(t, err)
			must(t, change(paths[victim]))
			if _, err := loadShares(t, inputs, true); !inputerr.Is(err) || !strings.Contains(err.Error(), paths[victim]+": the file was "+want) {
				t.Errorf("process %d's copy was %s, and got %v", victim, want, err)
			}
		}
	}
}

func TestBlocksMayBeViewsOfTheMapping(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("files aren't mapped")
	}
	m := uniform(t, matrix.F32)
	path := save(t, encoded(t, m, "a.npy"))
	inputs, err := openInputs(t, matrix.F32, path, path, "")
	must(t, err)
	maps := []bool{inputs[0].Map(), inputs[1].Map(), inputs[2].Map()}
	loaded, err := loadShares(t, inputs, true)
	must(t, err)
	wantPiecesOf(t, m, loaded)
	if !slices.Equal(maps, []bool{true, true, false}) || !loaded[1].Mapped || loaded[2].Mapped {
		t.Errorf("mapped: %v", maps)
	}
	if inputs, err = openInputs(t, matrix.F64, path, path); err != nil || inputs[1].Map() {
		t.Errorf("f32 was mapped as f64, or %v", err)
	}
}

func TestALackOfScratchSpaceIsAnInputError(t *testing.T) {
	inputs, err := openInputs(t, matrix.F32, save(t, encoded(t, uniform(t, matrix.F32), "a.csv")), "")
	must(t, err)
	absent := filepath.Join(t.TempDir(), "absent")
	t.Setenv("TMPDIR", absent)
	t.Setenv("TMP", absent)
	if _, err := loadShares(t, inputs, true); !inputerr.Is(err) || !strings.Contains(err.Error(), "set TMPDIR") {
		t.Errorf("got %v", err)
	}
}
