package fakegpu

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/matmul/matmul/internal/testing/gputest"
)

const moduleRoot = "../../.."

// scratch is the folder for what the tests build. They all share it.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "fake"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	m.Run()
}

// compiler returns the C compiler's command, or why there can be no fake libraries.
var compiler = sync.OnceValues(func() ([]string, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("the GPU back ends need Linux")
	}
	output, err := exec.Command("go", "env", "CGO_ENABLED", "CC").Output()
	if err != nil {
		return nil, fmt.Errorf("go env: %w", err)
	}
	settings := strings.Fields(string(output))
	if settings[0] != "1" {
		return nil, errors.New("the GPU back ends need cgo and a C compiler")
	}
	_, err = exec.LookPath(settings[1])
	return settings[1:], err
})

// cxxProblem is why the fake libraries can't compile kernels on this machine, or nil.
var cxxProblem = sync.OnceValue(func() error {
	trial := exec.Command("c/host/compile.sh", filepath.Join(scratch, "trial.so"))
	trial.Stdin = strings.NewReader("_Float16 half;")
	if output, err := trial.CombinedOutput(); err != nil {
		return fmt.Errorf("running kernels from their source needs a C++17 compiler with _Float16: %w\n%s", err, output)
	}
	return nil
})

// watchSources stats every source file. The cache of go test tracks the files that a test looks at,
// and would otherwise miss a change to one that only the compilers read.
var watchSources = sync.OnceValue(func() error {
	return filepath.WalkDir(moduleRoot, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != moduleRoot && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case slices.Contains([]string{".go", ".c", ".h", ".s", ".cu", ".sh", ".mod"}, filepath.Ext(path)):
			_, err = os.Stat(path)
		}
		return err
	})
})

var builds sync.Map

// build returns the path in scratch that the command writes, running it only once.
func build(t *testing.T, name string, command func(output string) []string) string {
	t.Helper()
	if _, err := compiler(); err != nil {
		t.Skip(err)
	}
	must(t, watchSources())
	path := filepath.Join(scratch, name)
	words := command(path)
	once, _ := builds.LoadOrStore(name, sync.OnceValue(func() error {
		builder := exec.Command(words[0], words[1:]...)
		builder.Env = append(os.Environ(), "GOGC=400") // which speeds up Go's tools
		if output, err := builder.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", strings.Join(words, " "), err, output)
		}
		return nil
	}))
	must(t, once.(func() error)())
	return path
}

// fakes returns the folder that has a subfolder of libraries for each stack.
func fakes(t *testing.T) string {
	t.Helper()
	return build(t, "fakes", func(output string) []string {
		cc, _ := compiler()
		return []string{"env", "CC=" + strings.Join(cc, " "), moduleRoot + "/scripts/fakes.sh", output, "cuda", "cuda12", "rocm", "rocm6"}
	})
}

// matmul returns the command, built with the given tags.
func matmul(t *testing.T, tags string) string {
	t.Helper()
	return build(t, "matmul-"+tags, func(output string) []string {
		return []string{"go", "build", "-C", moduleRoot, "-buildvcs=false", "-ldflags=-s", "-tags=" + tags, "-o", output, "./cmd/matmul"}
	})
}

// suite returns the test program of one of the module's packages.
func suite(t *testing.T, name string) string {
	t.Helper()
	return build(t, name+".test", func(output string) []string {
		return []string{"go", "test", "-C", moduleRoot, "-c", "-vet=off", "-ldflags=-s", "-o", output, "./" + name}
	})
}

var must = gputest.Must
