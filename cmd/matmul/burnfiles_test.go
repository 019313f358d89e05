package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/testing/gputest"
)

const (
	tinyBurn     = "burn -backend=cpu -duration 1ms -mem 2M -n 16 -dtype f32 "
	machineFiles = " -prometheus m.prom -junit j.xml "
)

// expectMachineFiles wants both files to give a burn's only host this verdict, and a reason with the text.
func expectMachineFiles(t *testing.T, verdict, reason string) {
	t.Helper()
	metrics, junit := read(t, "m.prom"), read(t, "j.xml")
	passed := verdict == "passed"
	if !regexp.MustCompile(`verdict="`+verdict+`",reason=".*`+reason).MatchString(metrics) || strings.Contains(metrics, "\nmatmul_burn_passed 1\n") != passed {
		t.Errorf("want %s and %q in\n%s", verdict, reason, metrics)
	}
	if !strings.Contains(junit, reason) || !strings.HasSuffix(junit, "</testsuites>\n") || strings.Contains(junit, `tests="1" failures="0" errors="0"`) != passed {
		t.Errorf("want %s and %q in\n%s", verdict, reason, junit)
	}
}

func TestNoEarlierPassOutlastsABurn(t *testing.T) {
	inFolder(t, nil)
	matmul(t, tinyBurn+machineFiles).expect(t, 0, "prometheus m.prom junit j.xml")
	expectMachineFiles(t, "passed", "")
	earlier := map[string]string{"m.prom": read(t, "m.prom"), "j.xml": read(t, "j.xml")}
	for _, c := range []struct {
		flags           string
		status          int
		verdict, reason string
	}{
		{"-inject flip:0", 1, "failed", "came out wrong"},
		{"-inject hang:0 -timeout 300ms", 1, "failed", "hang"},
		{"-gpus 8", 2, "unjudged", "8 ranks were asked for"},
		{"-baseline none.json", 2, "unjudged", "-baseline none.json: "},
		{"-report no/r.html", 2, "unjudged", "no/r.html"},
		{"extra", 2, "unjudged", "unexpected argument"},
	} {
		inFolder(t, earlier)
		matmul(t, tinyBurn+machineFiles+"-json "+c.flags).expect(t, c.status, `"passed": false, "verdict": "`+c.verdict)
		expectMachineFiles(t, c.verdict, c.reason)
	}
	matmul(t, tinyBurn+"-prometheus no/m.prom").expect(t, 2, "can't write no/m.prom")
	matmul(t, tinyBurn+"-prometheus same -junit ./same").expect(t, 2, "-prometheus and -junit both name")
}

func TestABurnAgainstABaseline(t *testing.T) {
	const burn = tinyBurn + "-gpus 2 -virtual "
	released := read(t, "testdata/e2db7fc/burn.json") // of this same command line
	own := matmul(t, burn+"-json").expect(t, 0).out
	withRates := func(text, rate string) string {
		return regexp.MustCompile(`("tflops"|"gb_per_s"): [\d.e+-]+`).ReplaceAllString(text, "$1: "+rate)
	}
	for _, name := range []string{"device", "cores"} {
		field := regexp.MustCompile(`"` + name + `": .*`)
		released = field.ReplaceAllLiteralString(released, field.FindString(own))
	}
	for _, text := range []string{own, "\ufeffsrun: job 7 queued\r\n" + own + "NCCL INFO comm destroyed\n", released} {
		inFolder(t, map[string]string{"slow.json": withRates(text, "1e-9"), "fast.json": withRates(text, "1e3")})
		matmul(t, burn+"-baseline slow.json").expect(t, 0, "baseline slow.json, against 2 rates, 0 links")
		matmul(t, burn+"-baseline fast.json").expect(t, 1, "FAILED on ranks 0–1", "0% of the baseline's 1000")
	}
	matmul(t, burn+"-baseline fast.json -tolerance 99.99999999%").expect(t, 0)
	matmul(t, burn+"-baseline slow.json -dtype f32,f64").expect(t, 0, "did not judge them: f64 (16×16×16) on ranks 0–1")
	matmul(t, burn+"-baseline slow.json -n 32").expect(t, 2, "no rate to compare with: it has f32 (16×16×16)")
	matmul(t, burn+"-baseline slow.json -junit slow.json").expect(t, 2, "-junit and -baseline both name")
	matmul(t, burn+"-tolerance 5%").expect(t, 2, "-tolerance needs -baseline")
	if !strings.HasPrefix(read(t, "slow.json"), "{") {
		t.Error("the baseline was replaced")
	}

	for text, want := range map[string]string{
		"": "the file is empty", own[:len(own)/2]: "cut short", own + own: "more than one result", `{"schema": 1}`: "no result of a burn",
		`{"schema": 2}`: "has schema 2", strings.Replace(own, `"passed": true`, `"passed": false`, 1): "did not pass", withRates(own, "null"): "rank 0 lacks a rate",
	} {
		gputest.Must(t, os.WriteFile("bad.json", []byte(text), 0o600))
		matmul(t, burn+"-duration 1h -baseline bad.json").expect(t, 2, "-baseline bad.json: ", want)
	}
}

func TestAFloorForLinks(t *testing.T) {
	matmul(t, tinyBurn+"-gpus 2 -virtual -min-gbps 1e6").expect(t, 1, "rank 0 link", "is below -min-gbps 1e+06")
	matmul(t, tinyBurn+"-gpus 2 -virtual -min-gbps 1e-9 -min-gbps network=1e6").expect(t, 0, "-min-gbps network judged nothing")
	matmul(t, tinyBurn+"-min-gbps 1e6").expect(t, 0, "-min-gbps judged nothing")
	matmul(t, tinyBurn+"-min-gbps usb=1").expect(t, 2, `"usb" is none of`)
}
