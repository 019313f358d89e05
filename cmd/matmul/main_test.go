package main

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/matmul/matmul/internal/testing/gputest"
)

// TestMain lets the test binary act as the command where a real process is needed.
func TestMain(m *testing.M) {
	if os.Getenv("MATMUL_TEST_AS_COMMAND") != "" {
		main()
	}
	os.Exit(m.Run())
}

type outcome struct {
	status   int
	out, err string
}

// matmul runs the command on the CPU, unless the line names another back end.
func matmul(t *testing.T, line string, more ...string) outcome {
	t.Helper()
	args := append(strings.Fields(line), more...)
	if strings.HasPrefix(line, "-") {
		args = append([]string{"-backend=cpu"}, args...)
	}
	var out, err bytes.Buffer
	status := run(t.Context(), args, &invocation{out: &out, err: &err})
	return outcome{status, out.String(), err.String()}
}

func (o outcome) expect(t *testing.T, status int, texts ...string) outcome {
	t.Helper()
	all := strings.Join(strings.Fields(o.out+o.err), " ")
	if o.status != status || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(all, text) }) {
		t.Errorf("want status %d and %q, got %d:\n%s%s", status, texts, o.status, o.out, o.err)
	}
	return o
}

// published is the JSON that scripts rely on, spelled out apart from the code that writes it.
type published struct {
	Schema, M, N, K, Runs      int
	Backend, Comm, DType, Math string
	TFLOPS                     float64
	MS                         map[string]float64
	Ranks                      []struct {
		Rank, Rows int
		Device     string
		Virtual    bool
	}
	Check struct {
		Passed   *bool
		BadRanks []int `json:"bad_ranks"`
	}
}

func (o outcome) decode(t *testing.T) (p published) {
	t.Helper()
	gputest.Must(t, json.Unmarshal([]byte(o.out), &p))
	return p
}

func inFolder(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		gputest.Must(t, os.WriteFile(name, []byte(text), 0o600))
	}
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	gputest.Must(t, err)
	return string(text)
}

const banner = "%%MatrixMarket matrix array real general\n"

func TestTheReportFitsAScreen(t *testing.T) {
	for _, ranks := range []string{"1", "8", "40"} {
		o := matmul(t, "-n 100 -gpus", ranks).expect(t, 0, "upload", "broadcast", "gather", "download", "TFLOP/s", "25 runs", "PASSED")
		lines := strings.Split(strings.TrimSuffix(o.out, "\n"), "\n")
		tooWide := slices.ContainsFunc(lines, func(line string) bool { return utf8.RuneCountInString(line) > 80 })
		if len(lines) > 24 || tooWide || o.err != "" || strings.Contains(o.out, "virtual") != (ranks != "1") {
			t.Errorf("%s ranks:\n%s%s", ranks, o.out, o.err)
		}
	}
	matmul(t, "-n 100 -gpus 12 -runs 13 -v").expect(t, 0, "run compute ms step ms 1 ", " 13 ", "11 CPU, virtual 92–99")
}

func TestJSONHasThePublishedFields(t *testing.T) {
	p := matmul(t, "gemm --backend cpu --gpus=3 -m 10 -n=020 --k 30 -dtype f16 -runs 2 -json").expect(t, 0).decode(t)
	if p.Schema != 1 || p.M != 10 || p.N != 20 || p.K != 30 || p.Runs != 2 ||
		p.Backend != "cpu" || p.Comm != "local" || p.DType != "f16" || p.Math != "ieee" ||
		!*p.Check.Passed || p.Check.BadRanks == nil || len(p.Check.BadRanks) != 0 {
		t.Errorf("got %+v", p)
	}
	for _, name := range []string{"upload", "broadcast", "compute", "gather", "step", "download"} {
		if p.MS[name] <= 0 {
			t.Errorf("ms.%s is %v", name, p.MS[name])
		}
	}
	if want := 2 * 10 * 20 * 30 / p.MS["step"] / 1e9; math.Abs(p.TFLOPS/want-1) > 1e-9 {
		t.Errorf("tflops is %v, want %v", p.TFLOPS, want)
	}
	if last := p.Ranks[2]; last.Rank != 2 || last.Rows != 3 || last.Device == "" || !last.Virtual {
		t.Errorf("rank 2 is %+v", last)
	}
	if p := matmul(t, "-n 8 -math tf32 -check off -json").expect(t, 0).decode(t); p.Math != "tf32" || p.Check.Passed != nil {
		t.Errorf("unchecked TF32: %+v", p)
	}
}

func TestOnlyVerifiedWorkIsCalledPassed(t *testing.T) {
	if o := matmul(t, "-n 50 -check off").expect(t, 0, "nothing was verified"); strings.Contains(o.out, "PASSED") {
		t.Error(o.out)
	}
	matmul(t, "-n 500 -runs 1 -check spot -inject flip:0").expect(t, 0, "only 36 sampled elements", "the injected fault was NOT caught")
}

func TestAnInjectedFaultThatTheFullCheckMissesExitsWith1(t *testing.T) {
	// The terms cancel, so rounding could explain far more than a flipped bit of the result.
	inFolder(t, map[string]string{"a.csv": "1e9,-1e9,1\n", "b.csv": "1\n1\n1\n"})
	const job = "-a a.csv -b b.csv -dtype f32 -runs 1 -inject flip:0 -o c.csv"
	matmul(t, job).expect(t, 1, "FAILED: the product has an injected fault", "NOT caught", "no output file")
	matmul(t, job+" -scale 1,2 -json").expect(t, 1, `"passed": false`, `"bad_ranks": []`, `"missed_injected_fault": true`)

	// The samples cancel too, so the weight stays 0, whose flipped bit is worth next to nothing. Training still finds it.
	inFolder(t, map[string]string{"d.csv": "1,0\n1,1\n2,0\n2,1\n"})
	matmul(t, "train -backend cpu -data d.csv -epochs 3 -inject flip:0 -o w.csv").expect(t, 1, "FAILED on rank 0", "no weights")
}

func TestAWrongProductExitsWith1AndWritesNothing(t *testing.T) {
	inFolder(t, map[string]string{"c.npy": "earlier"})
	matmul(t, "-n 64 -gpus 4 -inject nan:2 -o c.npy").expect(t, 1, "FAILED on rank 2", "is NaN but should be", "no output file")
	p := matmul(t, "-n 64 -gpus 4 -inject flip:3 -json").expect(t, 1).decode(t)
	if *p.Check.Passed || !slices.Equal(p.Check.BadRanks, []int{3}) || read(t, "c.npy") != "earlier" {
		t.Errorf("got %+v, and c.npy holds %q", p.Check, read(t, "c.npy"))
	}
}

func TestAHangExitsWith3(t *testing.T) {
	matmul(t, "-n 8 -gpus 3 -inject hang:1 -timeout 500ms").expect(t, 3, "rank 1 made no progress")
}

func TestFilesGoInAndOut(t *testing.T) {
	inFolder(t, map[string]string{
		"a.mtx": banner + "2 3\n1\n4\n2\n5\n3\n6\n", "b.mtx": banner + "3 1\n1\n10\n100\n",
		"named.csv": "x,y\n1,2\n3,4\n",
		"tiny.mtx":  banner + "1 1\n1e-30\n", "big.mtx": banner + "1 1\n300\n",
	})
	matmul(t, "-a a.mtx -b b.mtx -gpus 8 -o c.mtx").expect(t, 0, "in f64", "wrote c.mtx")
	if got := read(t, "c.mtx"); got != banner+"2 1\n321\n654\n" {
		t.Errorf("c.mtx holds %q", got)
	}
	matmul(t, "-a big.mtx -b big.mtx -dtype f32 -o single.npy").expect(t, 0)
	matmul(t, "-a single.npy -b single.npy").expect(t, 0, "in f32")
	matmul(t, "-a single.npy -b big.mtx").expect(t, 0, "in f64")
	matmul(t, "-a named.csv -b named.csv").expect(t, 0, "note A: ", "header")
	matmul(t, "-a tiny.mtx -b big.mtx -dtype f16").expect(t, 0, "1 nonzero value of A rounded to 0")
	matmul(t, "-a big.mtx -b big.mtx -dtype f16").expect(t, 0, "PASSED: but 1 element of C overflowed f16; a wider -dtype")
}

func TestTheSeedAloneDecidesTheInputs(t *testing.T) {
	inFolder(t, nil)
	for name, flags := range map[string]string{"one.npy": "-seed 5", "seven.npy": "-seed 5 -gpus 7", "other.npy": "-seed 6"} {
		matmul(t, "-n 30 -k 1 "+flags, "-o", name).expect(t, 0)
	}
	if one := read(t, "one.npy"); one != read(t, "seven.npy") || one == read(t, "other.npy") {
		t.Error("the product depends on the ranks, or not on the seed")
	}
}

func TestFileNamesStayText(t *testing.T) {
	const name = "-dtype\x1b[2J.mtx"
	if filepath.Separator != '/' {
		t.Skip("Windows allows no control characters in names")
	}
	inFolder(t, map[string]string{name: banner + "1 1\n2\n"})
	for _, o := range []outcome{
		matmul(t, "-runs 1", "-a", name, "-b", name).expect(t, 0),
		matmul(t, "-runs 1", "-a", name, "-b", name+"x").expect(t, 2),
	} {
		if strings.Contains(o.out+o.err, "\x1b") {
			t.Errorf("an escape got through: %q", o.out+o.err)
		}
	}
}

func TestBadUsageAndInputExitWith2(t *testing.T) {
	inFolder(t, map[string]string{
		"a.mtx":       banner + "1 2\n1\n1e30\n",
		"b.mtx":       banner + "2 1\n1\n1\n",
		"short.mtx":   banner + "1000 1000\n1\n",
		"complex.mtx": "%%MatrixMarket matrix array complex general\n1 1\n1 0\n",
		"huge.mtx":    "%%MatrixMarket matrix coordinate real general\n2000000 2000000 1\n1 1 1\n",
	})
	for line, want := range map[string]string{
		"frobnicate":                      `unknown command "frobnicate"`,
		"-size 3":                         `unknown flag "-size"`,
		"-n":                              "-n needs a value",
		"-n 0":                            "at least 1",
		"-n -5":                           "at least 1",
		"-n 1e3":                          "whole number",
		"-n 99999999999999999999":         "overflows",
		"-n 4000000000":                   "too large to address",
		"-n 2000000 -k 1":                 "or -runs 0",
		"-n 2000000":                      "TiB of host memory",
		"-n 8 extra":                      `unexpected argument "extra"`,
		"-json=maybe":                     "true or false",
		"-dtype f8":                       "use one of f32",
		"-dtype f64 -math tf32":           "applies to f32",
		"-dtype f16 -math split":          "applies to f32",
		"-split-by-vendor":                "goes with -math split",
		"-mem 0":                          "leaves no memory",
		"-mem lots":                       "-mem",
		"-n 4096 -mem 1K":                 "within -mem",
		"-trace nowhere/t.json":           "nowhere/t.json",
		"-o c.npy -trace ./c.npy":         "-trace and -o both name",
		"-a a.mtx -b b.mtx -trace b.mtx":  "-trace and -b both name",
		"-report nowhere/r.html":          "nowhere/r.html",
		"-report .":                       "it is a directory",
		"-trace t -report ./t":            "-report and -trace both name",
		"-o c.npy -report c.npy":          "-report and -o both name",
		"-a a.mtx -b b.mtx -report a.mtx": "-report and -a both name",
		"-timeout 5":                      "with its unit",
		"-seed x":                         "whole number",
		"-inject flip":                    "flip:3",
		"-inject fire:0":                  "unknown fault",
		"-gpus 2 -inject flip:2":          "ranks are 0 to 1",
		"-comm nccl":                      "needs a GPU",
		"-a a.mtx -b a.mtx":               "shapes don't match",
		"-a a.mtx -b b.mtx -k 3":          "contradicts the files",
		"-a a.mtx -b b.mtx -dtype f16":    "a.mtx",
		"-a a.mtx -b missing.mtx":         "missing.mtx",
		"-a short.mtx -b short.mtx":       "short.mtx",
		"-a complex.mtx -b complex.mtx":   "complex",
		"-a huge.mtx -b huge.mtx":         "free",
		"-o nowhere/c.npy":                "nowhere/c.npy",
		"-o c.txt":                        "c.txt",
	} {
		if o := matmul(t, line).expect(t, 2, want); o.out != "" {
			t.Errorf("%s wrote a result: %s", line, o.out)
		}
	}
}

func TestATransferThatMovesNothingHasDashes(t *testing.T) {
	matmul(t, "-backend cpu -n 8 -runs 1").expect(t, 0, "broadcast B – – –")
}

func TestHelpAndVersion(t *testing.T) {
	for _, line := range []string{"-help", "-h", "--help", "help", "gemm -help"} {
		matmul(t, line).expect(t, 0, "Examples:", "matmul -gpus 8 -n 8192", "-dtype f32|f64|f16|bf16", "Exit status")
	}
	matmul(t, "-version").expect(t, 0, "matmul ", "back ends: cpu")
}
