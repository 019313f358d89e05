package fakegpu

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// runBare runs matmul in folder with only the given variables, requires success, and returns what it printed.
func runBare(t *testing.T, folder, line string, variables ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), matmul(t, ""), strings.Fields(line)...)
	command.Dir, command.Env = folder, variables
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("matmul %s: %v\n%s", line, err, output)
	}
	return string(output)
}

func TestTheLibraryPathIsAllThatACommandNeeds(t *testing.T) {
	needCXX(t)
	skipUnlessAutoIsFree(t)
	eachStack(t, newestStacks, func(t *testing.T, s stack) {
		const copied = "it's a copy" // a relative path, and one that a shell would misread
		folder := t.TempDir()
		must(t, os.CopyFS(filepath.Join(folder, copied), os.DirFS(s.folder(t))))
		const product = "gemm -n 64 -runs 1 "
		for line, want := range map[string]string{
			product + "-dtype f32":                          "on all 8 ranks",
			product + "-dtype f64":                          "on all 8 ranks",
			product + "-dtype f16":                          "on all 8 ranks",
			product + "-dtype bf16":                         "on all 8 ranks",
			product + "-math tf32":                          "as tf32",
			product + "-math split -split-by-vendor -k 256": "as split",
			product + "-scale 1,2,4,8":                      "8 ranks are",
			product + "-gpus 16 -partition":                 "in partitions of",
			"collective all_reduce -b 1K -e 1K":             "nGpus 8",
			"train -samples 64 -features 8 -epochs 2":       "GPUs 0–7",
			"burn -duration 1ms -n 16 -mem 131M":            "over all 56",
			"devices":                                       "8 GPUs",
			"devices -measure":                              "0–7 on GPUs 0–7",
		} {
			variables := []string{"LD_LIBRARY_PATH=" + copied}
			if !strings.HasPrefix(line, "train") { // one command shows that compiling needs nothing more
				variables = append(variables, "FAKE_COMPILED="+scratch)
			}
			output := runBare(t, folder, line, variables...)
			if !strings.Contains(output, want) || !strings.Contains(output, s.pick("Fake H100", "Fake MI300X")) {
				t.Errorf("matmul %s doesn't say %q, or that the GPUs are fake:\n%s", line, want, output)
			}
		}
	})
}

func TestCachedKernelsNeedNoOtherFile(t *testing.T) {
	t.Parallel()
	const line = "train -backend cuda -gpus 1 -samples 8 -features 2 -epochs 1"
	temporary := t.TempDir()
	environment := cuda13.environment(t, append(withCXX(t, "MATMUL_CACHE="+t.TempDir()), "TMPDIR="+temporary)...)
	runBare(t, "", line, environment...)
	left, err := os.ReadDir(temporary)
	must(t, err)
	equal(t, "temporary files", fmt.Sprint(left), "[]")
	runBare(t, "", line, append(environment, "CXX=absent++")...)
}
