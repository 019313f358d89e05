//go:build linux

package hosts_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/matmul/matmul/internal/format/matfile"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/matrix"
)

// operands returns a folder with a.npy and b.npy, and the file of their product. The elements are
// whole numbers from -2 to 2, so that the sums are exact in any order.
func operands(t *testing.T, seed uint64, m, n, k int) (folder string, product []byte) {
	t.Helper()
	folder = t.TempDir()
	random := rand.New(rand.NewPCG(seed, 0))
	view := func(m *matrix.Dense) blas32.General {
		rows, cols := m.Dims()
		return blas32.General{Rows: rows, Cols: cols, Stride: cols, Data: mem.View[float32](m.Bytes())}
	}
	write := func(name string, rows, cols int, fill func(blas32.General)) blas32.General {
		m, err := matrix.New(matrix.F32, rows, cols)
		gputest.Must(t, err)
		fill(view(m))
		gputest.Must(t, matfile.Write(t.Context(), filepath.Join(folder, name), m))
		return view(m)
	}
	draw := func(m blas32.General) {
		for at := range m.Data {
			m.Data[at] = float32(random.IntN(5) - 2)
		}
	}
	a, b := write("a.npy", m, k, draw), write("b.npy", k, n, draw)
	write("want.npy", m, n, func(c blas32.General) { blas32.Gemm(blas.NoTrans, blas.NoTrans, 1, a, b, 0, c) })
	product, err := os.ReadFile(filepath.Join(folder, "want.npy"))
	gputest.Must(t, err)
	return folder, product
}

// multiplyFiles starts a sharded product of a.npy and b.npy. Each process first runs a line of the shell, which chooses its folder.
func (r *run) multiplyFiles(perHost int, setup, flags string) {
	r.t.Helper()
	r.startAfter(perHost, setup, "-json -sharded -a a.npy -b b.npy "+flags)
}

// wrote requires a passed check, and a file with the product.
func (r *run) wrote(path string, product []byte) {
	r.t.Helper()
	r.expect(0)
	if got, err := os.ReadFile(path); !r.result().Check.Passed || !bytes.Equal(got, product) {
		r.fatalf("%s is not the product: %v", path, err)
	}
}

func TestOperandsThreeTimesWhatAProcessMayAllocate(t *testing.T) {
	// Some 110 MiB of the limit go to what Go and MPI map at the start.
	const limit, m, n = 320 << 20, 37, 27
	const k = 3*limit/(4*(m+n)) + 1
	alone(t, "Open MPI", func(r *run) {
		folder, product := operands(r.t, 1, m, n, k)
		// The kernel refuses what would take a process's data past the limit. Threads' stacks count, so they are made small.
		setup := fmt.Sprintf("ulimit -s 512 && ulimit -d %d && cd %s", limit>>10, folder)
		output := filepath.Join(r.t.TempDir(), "c.npy")
		r.multiplyFiles(4, setup, "-grid auto -runs 0 -o "+output)
		// That limit leaves out mapped files, which the resident size includes.
		peak := 0
		r.Await("the job to end", func() bool {
			peak = max(peak, r.PeakMemory())
			return r.Ended()
		})
		r.wrote(output, product)
		if share := 3 * limit / 12; peak < share/2 || peak > limit {
			r.fatalf("the largest process had %d MiB, for a share of %d MiB", peak>>20, share>>20)
		}
		r.t.Logf("the largest process had %d MiB, and the hosts sent %d MiB", peak>>20, r.Traffic()>>20)
	})
}

func TestAHostThatCannotSeeTheFiles(t *testing.T) {
	eachMPI(t, 3, func(r *run) {
		folder, product := operands(r.t, 1, 701, 503, 1901)
		r.multiplyFiles(2, fmt.Sprintf(`if [ "$(hostname)" != node3 ]; then cd %s; fi`, folder), "-grid 3x1x2 -runs 1 -o c.npy")
		r.wrote(filepath.Join(folder, "c.npy"), product)
		names, err := filepath.Glob(filepath.Join(folder, "*"))
		strays, _ := os.ReadDir(r.Folder)
		if err != nil || len(names) != 4 || len(strays) > 0 {
			r.fatalf("the job left %v, and on node3 %v: %v", names, strays, err)
		}
	})
}

func TestAHostThatSeesOtherFiles(t *testing.T) {
	eachMPI(t, 3, func(r *run) {
		folder, _ := operands(r.t, 1, 70, 50, 90)
		other, _ := operands(r.t, 2, 70, 50, 90)
		r.multiplyFiles(1, fmt.Sprintf(`if [ "$(hostname)" != node3 ]; then cd %s; else cd %s; fi`, folder, other), "-grid k -runs 1 -o c.npy")
		r.expect(2, "a.npy: ranks on node3 see a different file")
		if names, _ := os.ReadDir(folder); slices.ContainsFunc(names, func(e os.DirEntry) bool { return strings.Contains(e.Name(), "c.npy") }) {
			r.fatalf("the job left %v", names)
		}
	})
}
