package main

import (
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/testing/gputest"
)

// fetches matches all that could run or load anything, and what a broken template or number leaves.
var fetches = regexp.MustCompile(`(?i)<(script|link|img|iframe|object)|\b(src|href)=|url\(|@import|ZgotmplZ|%!|"[^"<>]*(NaN|Inf)%"`)

// expectPage wants r.html to be a whole, self-contained page with the texts in the given order.
func expectPage(t *testing.T, texts ...string) {
	t.Helper()
	const name = "r.html"
	page := read(t, name)
	if !strings.HasPrefix(page, "<!DOCTYPE html>") || !strings.HasSuffix(page, "</html>\n") || fetches.MatchString(page) {
		t.Errorf("%s is not whole, or has %q", name, fetches.FindString(page))
	}
	_, rest, _ := strings.Cut(page, "<body>")
	for _, text := range texts {
		_, after, found := strings.Cut(rest, text)
		if !found {
			t.Errorf("%s lacks %q, or has it too early", name, text)
			continue
		}
		rest = after
	}
}

func TestPagesHaveTheVerdictThenTheHardwareThenPictures(t *testing.T) {
	inFolder(t, nil)
	const (
		product  = "-n 96 -runs 2 "
		sweep    = "collective all_reduce -backend cpu -g 2 -b 1K -e 4K -f 2 -n 1 -w 0 "
		training = "train -backend cpu -samples 64 -features 8 -epochs 4 "
	)
	for _, c := range []struct {
		line   string
		status int
		texts  []string
	}{
		{product + "-gpus 2", 0, []string{"-gpus 2 -report r.html", "PASSED", "Hardware", "The median step", "gather C", "From host to host", "upload B", "Each rank", "Each run"}},
		{product + "-gpus 2 -inject flip:1", 1, []string{"FAILED", "Rank 1", "but should be", "Hardware", "0–1 (wrong: rank 1)", "✕ wrong"}},
		{product + "-gpus 2 -m 1", 0, []string{"Each rank", " ms<", "rank 1", "no work", "all ranks together"}},
		{product + "-mem 60K", 0, []string{"PASSED", "The last step", "download C"}},
		{product + "-check off -scale 1,2", 0, []string{"NOT CHECKED", "merely share", "Hardware", "against the ideal", "efficiency", "Speed on 2 ranks"}},
		{sweep, 0, []string{"PASSED", "Hardware", "Bandwidth against size", "4 KiB", "in place", "Time against size", "4096"}},
		{sweep + "-inject nan:1", 1, []string{"FAILED", "Rank 1", "wrong result</li>", `<tr class="bad">`}},
		{sweep + "-c 0 -d all", 0, []string{"NOT CHECKED", "median of 12 variants"}},
		{training + "-gpus 2", 0, []string{"PASSED", "Hardware", "log loss", "The first steps", "reduce gradient", "Each rank"}},
		{training + "-gpus 3 -samples 2", 0, []string{"Each rank", "rank 2", "no work"}},
		{training + "-gpus 2 -compare", 0, []string{"PASSED", "Modes compared", "baseline", "Δw"}},
		{training + "-gpus 2 -inject nan:1", 1, []string{"FAILED", "Rank 1", "✕ wrong"}},
		{"burn -backend cpu -gpus 2 -virtual -n 32 -mem 1M -dtype f32 -duration 1ms -inject flip:1", 1, []string{"FAILED", "Rank 1", "f32 over time", "between ranks"}},
		{training + "-lr 3e38", 1, []string{"DIVERGED", "no longer finite"}},
	} {
		if o := matmul(t, c.line+" -report r.html").expect(t, c.status); strings.HasPrefix(c.line, product) && !strings.HasSuffix(o.out, " r.html\n") {
			t.Errorf("the page goes unmentioned:\n%s", o.out)
		}
		expectPage(t, c.texts...)
	}
	matmul(t, sweep+"-report nowhere/r.html").expect(t, 2, "can't write nowhere/r.html")
	matmul(t, "train -data r.html -report ./r.html").expect(t, 2, "-report and -data both name")
}

func TestASweepThatIsTooSlowFailsOnItsPage(t *testing.T) {
	inFolder(t, nil)
	t.Setenv("NCCL_TESTS_MIN_BW", "1e9")
	matmul(t, "collective broadcast -backend cpu -g 2 -e 1K -report r.html").expect(t, 1)
	expectPage(t, "FAILED", "NCCL_TESTS_MIN_BW")
}

func TestNamesOnAPageStayText(t *testing.T) {
	const name = "<script>'a\u202e.csv"
	if runtime.GOOS == "windows" {
		t.Skip("Windows allows no such names")
	}
	inFolder(t, map[string]string{name: "1,<img>\n2,<link>\n3,<img>\n"})
	matmul(t, "train -backend cpu -epochs 2 -report r.html -data", name).expect(t, 0)
	expectPage(t, `&lt;script&gt;&#39;a\u202e.csv`, "&lt;link&gt;", `-data $&#39;&lt;script&gt;\&#39;a\u202e.csv&#39;`)
}

func TestAPageThatCannotBeWrittenLeavesTheResult(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip(err)
	}
	if p := matmul(t, "-n 8 -json -report /dev/full").expect(t, 2, "can't write /dev/full").decode(t); !*p.Check.Passed {
		t.Errorf("got %+v", p)
	}
	matmul(t, "-n 8 -inject nan:0 -report /dev/full").expect(t, 1, "FAILED on rank 0", "can't write /dev/full")
}

func TestAPageReplacesNoOtherOutput(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs symbolic links")
	}
	inFolder(t, nil)
	gputest.Must(t, os.MkdirAll("deep/er", 0o755))
	gputest.Must(t, os.Symlink("deep/er", "folder"))
	gputest.Must(t, os.Symlink("../c.npy", "deep/link"))
	matmul(t, "-n 8 -o c.npy -report deep/link").expect(t, 2, "-report and -o both name")
	matmul(t, "-n 8 -trace deep/t -report folder/../t").expect(t, 2, "-report and -trace both name")

	result, err := os.Create("result")
	gputest.Must(t, err)
	stdout := os.Stdout
	os.Stdout = result
	o := matmul(t, "-n 8 -report result")
	os.Stdout = stdout
	gputest.Must(t, result.Close())
	o.expect(t, 2, "would replace the result")
}
