package compare

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/report/reporttest"
	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/internal/workload/stats"
)

// object joins fields, of which a later one replaces an earlier one.
func object(fields ...string) string {
	return `{"schema": 1, "backend": "cuda", "comm": "nccl", ` + strings.Join(fields, ", ") + "}\n"
}

func list(name string, items []string) string {
	return fmt.Sprintf("%q: [%s]", name, strings.Join(items, ", "))
}

func place(rank int, host string, index int, more string) string {
	return fmt.Sprintf(`{"rank": %d, "host": %q, "index": %d, "device": "H100", "cores": 132%s}`, rank, host, index, more)
}

// gemm has only the fields of the first release.
func gemm(host string, tflops float64, more ...string) string {
	return object(append([]string{
		`"m": 8192, "n": 8192, "k": 8192, "dtype": "f32", "math": "ieee", "overlap": true, "runs": 25, "check": {"passed": true}`,
		fmt.Sprint(`"tflops": `, tflops), list("ranks", []string{place(0, host, 0, "")}),
	}, more...)...)
}

// burn has a GPU for each rate, on the host that is named by the same letter of hosts.
func burn(hosts string, tflops []float64, more ...string) string {
	var ranks []string
	for rank, rate := range tflops {
		host := hosts[rank : rank+1]
		ranks = append(ranks, place(rank, host, strings.Count(hosts[:rank], host), fmt.Sprintf(`, "rates": [{"dtype": "f32", "tflops": %v}], "timeline": [{"tflops": [1]}, {"tflops": []}]`, rate)))
	}
	return object(append([]string{`"passed": true, "units": [{"dtype": "f32", "n": 64, "k": 64}]`, list("ranks", ranks)}, more...)...)
}

func links(ranks int, gbps func(from, to int) float64) string {
	var all []string
	for at := range ranks * ranks {
		if from, to := at/ranks, at%ranks; from != to {
			all = append(all, fmt.Sprintf(`{"from": %d, "to": %d, "gb_per_s": %v, "latency_us": 9}`, from, to, gbps(from, to)))
		}
	}
	return list("links", all)
}

// pairs has a rank for each letter of hosts.
func pairs(hosts string, gbps func(a, b int) float64, more ...string) string {
	ends, between := slices.Compact([]byte(hosts)), "hosts"
	if len(ends) == 1 {
		ends, between = []byte(hosts), "ranks"
	}
	var all []string
	for b := range ends {
		for a := range b {
			all = append(all, fmt.Sprintf(`{"a": %d, "b": %d, "host_a": "%c", "host_b": "%c", "busbw": %v}`, a, b, ends[a], ends[b], gbps(a, b)))
		}
	}
	return burn(hosts, make([]float64, len(hosts)), append(more, fmt.Sprintf(`"units": null, "between": %q`, between), list("pairs", all))...)
}

// collective has three small sizes with the given times, and a large one.
func collective(host string, small [3]float64, outOfPlace, inPlace float64) string {
	const row = `{"size": %d, "type": "float", "redop": "sum", "root": -1, "out_of_place": {"time_us": %v, "busbw": %v}, "in_place": {"time_us": %[2]v, "busbw": %[4]v}}`
	rows := []string{fmt.Sprintf(row, 1<<27, 600, outOfPlace, inPlace)}
	for at, us := range small {
		rows = append(rows, fmt.Sprintf(row, 8<<at, us, 1/us, 1/us))
	}
	return object(`"operation": "all_reduce", "avg_busbw": 100`, list("results", rows), list("ranks", []string{place(0, host, 0, ""), place(1, host, 1, "")}))
}

func devices(host string, nvlinks ...int) string {
	var all []string
	for index, up := range nvlinks {
		all = append(all, fmt.Sprintf(`{"host": %q, "index": %d, "backend": "cuda", "name": "H100", "fabric": {"links": %d}}`, host, index, up))
	}
	return object(list("devices", all))
}

// compareFiles saves the contents as 0.json, 1.json and so on.
func compareFiles(t *testing.T, baseline string, contents ...string) (*Report, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	job := Job{Tolerance: 0.1}
	for at, content := range contents {
		job.Files = append(job.Files, fmt.Sprint(at, ".json"))
		gputest.Must(t, os.WriteFile(job.Files[at], []byte(content), 0o600))
	}
	if baseline != "" {
		job.Baseline = "base.json"
		gputest.Must(t, os.WriteFile(job.Baseline, []byte(baseline), 0o600))
	}
	return Run(t.Context(), job)
}

func TestVerdicts(t *testing.T) {
	type rates = []float64
	type texts = []string
	const (
		injected = `"notes": ["this run has an injected fault: slow in rank 0"]`
		transfer = `"bytes": {"upload": %d}, "gb_per_s": {"upload": %d}, "host_to_host": {"tflops": 40}`
	)
	wired := func(from, to int) float64 { return []float64{25, 300}[1-min((from/2)^(to/2), 1)] } // NVLink in pairs
	even := func(gbps float64) func(a, b int) float64 { return func(int, int) float64 { return gbps } }
	uneven := func(gbps float64) func(a, b int) float64 { // between 1 and 2
		return func(a, b int) float64 {
			if a == 1 && b == 2 {
				return gbps
			}
			return 40
		}
	}
	oneDevice := strings.NewReplacer(`"index": 1`, `"index": 0`, `"index": 2`, `"index": 0`).Replace
	twoRanks := func(host string, ms float64) string {
		return gemm(host, 100, list("ranks", texts{place(0, host, 0, `, "compute_ms": 0.05`), place(1, host, 1, fmt.Sprint(`, "compute_ms": `, ms))}))
	}
	for name, c := range map[string]struct {
		baseline string
		// says is in the text.
		files, outliers, uncompared, says texts
	}{
		"one of several": {files: texts{gemm("a", 98), gemm("b", 100), gemm("c", 102), gemm("d", 80)}, outliers: texts{"3.json d tflops 80 99"}},
		"at the limit":   {files: texts{gemm("a", 100), gemm("b", 100), gemm("c", 90), gemm("d", 200)}},
		"two files":      {files: texts{gemm("a", 88), gemm("b", 100)}, outliers: texts{"0.json a tflops 88 100"}},
		"two burns": {
			files:    texts{burn("aa", rates{98, 102}), burn("bb", rates{86, 89})},
			outliers: texts{"1.json b GPU 0 f32 tflops 86 100", "1.json b GPU 1 f32 tflops 89 100"},
		},
		"a missing rate": {files: texts{gemm("a", 50), gemm("b", 0)}, outliers: texts{"1.json b tflops 0 50"}},
		"one GPU": {
			files:    texts{burn("aaaa", rates{50, 50, 50, 50}), burn("bbbb", rates{50, 50, 40, 50})},
			outliers: texts{"1.json b GPU 2 f32 tflops 40 50"},
		},
		"a host within a file": {files: texts{burn("abc", rates{50, 40, 50})}, outliers: texts{"0.json b GPU 0 f32 tflops 40 50"}},
		"one host alone":       {files: texts{burn("aa", rates{50, 50})}, uncompared: texts{"0.json"}},
		"uneven wiring": {
			files: texts{burn("aaaa", rates{1, 1, 1, 1}, links(4, wired)), burn("bbbb", rates{1, 1, 1, 1}, links(4, func(from, to int) float64 {
				if from == 2 && to == 3 {
					return 25
				}
				return wired(from, to)
			}))},
			outliers: texts{"1.json b GPU 2 → GPU 3 link gb_per_s 25 300"},
		},
		"one host's network": {
			files:    texts{burn("abc", rates{1, 1, 1}, links(3, func(from, to int) float64 { return 40 - 30*float64(max(from, to)/2) }))},
			outliers: texts{"0.json c GPU 0 network gb_per_s 10 40"},
		},
		"one host's pairs":           {files: texts{pairs("abc", func(a, b int) float64 { return 40 - 10*float64(a%2+b%2) })}, outliers: texts{"0.json b busbw 30 40"}},
		"hosts under a small switch": {files: texts{pairs("abcdefgh", func(a, b int) float64 { return 40 - 20*float64(b/6-a/6) })}},
		"a host with fewer ranks":    {files: texts{pairs("aabbc", func(_, b int) float64 { return 40 - 20*float64(b/2) })}, says: texts{"a standard for busbw on c"}},
		"the only pair":              {files: texts{pairs("ab", even(40))}, uncompared: texts{"0.json"}},
		"a pair of GPUs":             {files: texts{pairs("aaa", even(40)), pairs("bbb", uneven(30))}, outliers: texts{"1.json b GPU 1 ↔ GPU 2 busbw of a pair 30 40"}},
		"pairs on one device": {
			files:    texts{oneDevice(pairs("aaa", even(40))), oneDevice(pairs("bbb", uneven(30))), oneDevice(pairs("ccc", uneven(15))), oneDevice(pairs("ddd", even(40)))},
			outliers: texts{"2.json c rank 1 ↔ rank 2 busbw of a pair 15 35"},
		},
		"links on one device": {files: texts{oneDevice(burn("aa", rates{1, 1}, links(2, even(40)))), oneDevice(burn("bb", rates{1, 1}, links(2, even(30))))}},
		"the pair that a run blames": {
			files:    texts{pairs("abcd", uneven(10), `"passed": false, "findings": [{"hosts": ["b", "c"], "detail": "fine with others"}, {"hosts": ["d"], "ranks": [3], "detail": "slow"}]`)},
			outliers: texts{"0.json b,c passed 0 1", "0.json d passed 0 1"}, says: texts{"b,c (0.json): fine with others", "d (0.json): rank 3: slow"},
		},
		"a burn that lacks a GPU": {files: texts{burn("aa", rates{1, 1}), burn("bb", rates{1, 1}), burn("c", rates{1})}, uncompared: texts{"2.json"}},
		"a missing time": {
			files: texts{collective("a", [3]float64{8, 20, 30}, 4, 4), strings.ReplaceAll(collective("b", [3]float64{8, 20, 30}, 4, 4), ": 30,", ": null,")},
			says:  texts{"time_us below 1 MiB could not be judged for lack of a value in 1.json"},
		},
		"xGMI links": {
			files:    texts{strings.ReplaceAll(devices("a", 7), "links", "xgmi_links"), strings.ReplaceAll(devices("b", 6), "links", "xgmi_links")},
			outliers: texts{"1.json b GPU 0 fabric.links 6 7"},
		},
		"a rank's time":       {files: texts{twoRanks("a", 5), twoRanks("b", 6)}, outliers: texts{"1.json b GPU 1 compute_ms 6 5"}},
		"a rank's short time": {files: texts{twoRanks("a", 0.05), twoRanks("b", 0.1)}},
		"a small transfer":    {files: texts{gemm("a", 50, fmt.Sprintf(transfer, 1<<20, 50)), gemm("b", 50, fmt.Sprintf(transfer, 1<<20, 5))}},
		"a large transfer": {
			files:    texts{gemm("a", 50, fmt.Sprintf(transfer, 1<<29, 50)), gemm("b", 50, fmt.Sprintf(transfer, 1<<29, 25))},
			outliers: texts{"1.json b gb_per_s.upload 25 50"},
		},
		"hiccups": {files: texts{collective("a", [3]float64{20, 20, 20}, 400, 400), collective("b", [3]float64{200, 30, 35}, 250, 400)}},
		"a slow collective": {
			files:    texts{collective("a", [3]float64{20, 20, 20}, 400, 400), collective("b", [3]float64{50, 50, 50}, 300, 300)},
			outliers: texts{"1.json b time_us below 1 MiB 50 20", "1.json b busbw at 128.0 MiB 300 400"},
		},
		"counts": {
			files:    texts{devices("a", 18, 18, 18), devices("b", 18, 17, 18), devices("c", 18, 18)},
			outliers: texts{"2.json c devices 2 3", "1.json b GPU 1 fabric.links 17 18"},
		},
		"other settings": {
			files: texts{gemm("a", 50), gemm("b", 50), gemm("c", 700, `"dtype": "bf16"`), gemm("d", 700, `"dtype": "bf16"`)},
			says:  texts{"differ in dtype: f32 in 0.json, 1.json; bf16 in 2.json, 3.json"},
		},
		"other hardware": {
			files:      texts{gemm("a", 50), gemm("b", 50), strings.ReplaceAll(gemm("c", 19), "H100", "A100")},
			uncompared: texts{"2.json"}, says: texts{"INCOMPLETE", "differs from 0.json in device (A100 (132 SMs) against H100 (132 SMs))"},
		},
		"another model within a file": {
			files: texts{strings.Replace(burn("abc", rates{19, 50, 50}), "H100", "A100", 1)}, says: texts{"no other host or file has a standard for f32 tflops on a (0.json)"},
		},
		"another driver and release": {
			baseline: gemm("a", 50, `"libraries": [{"name": "cuBLAS", "version": "12"}]`),
			files:    texts{gemm("a", 40, `"libraries": [{"name": "cuBLAS", "version": "13"}], "grid": [1, 1, 1], "otype": "f32", "version": "v2"`)},
			outliers: texts{"0.json a tflops 40 50"}, says: texts{"cuBLAS: 12 in base.json; 13 in 0.json"},
		},
		"all below the baseline": {
			baseline: gemm("z", 50), files: texts{gemm("a", 40), gemm("b", 40)}, outliers: texts{"0.json a tflops 40 50", "1.json b tflops 40 50"},
		},
		"a GPU's own past": {
			baseline: burn("aaa", rates{110, 100, 100}), files: texts{burn("aaa", rates{95, 95, 95}), burn("bbb", rates{95, 95, 95})},
			outliers: texts{"0.json a GPU 0 f32 tflops 95 110"},
		},
		"unlike the baseline": {baseline: gemm("a", 50, `"sharded": true`), files: texts{gemm("a", 50)}, uncompared: texts{"0.json"}, says: texts{"sharded (default against true)"}},
		"injected faults have no vote": {
			files:    texts{gemm("a", 50), gemm("b", 20, injected), gemm("c", 20, injected)},
			outliers: texts{"1.json b tflops 20 50", "2.json c tflops 20 50"}, says: texts{"an injected fault: 1.json, 2.json"},
		},
		"failed runs": {
			files: texts{
				gemm("a", 50), gemm("b", 500, `"check": {"passed": false}`), gemm("c", 1, `"finished": false`), object(`"passed": false, "host": "d", "error": "no GPU"`),
			},
			outliers: texts{"1.json b passed 0 1", "2.json c passed 0 1", "3.json d passed 0 1"}, says: texts{"d (3.json): no GPU", "c (2.json): the run ended early"},
		},
		"the host that a burn blames": {
			files: texts{burn("abc", rates{50, 50, 50}, `"passed": false, "bad_ranks": [1]`,
				`"hosts": [{"host": "a", "verdict": "unjudged"}, {"host": "b", "verdict": "failed", "reason": "too hot"}, {"host": "c", "passed": true}]`)},
			outliers: texts{"0.json b passed 0 1"}, says: texts{"b (0.json): too hot"},
		},
		"copies": {files: texts{gemm("a", 50), gemm("a", 50)}, says: texts{"the same result as another file: 0.json, 1.json"}},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := compareFiles(t, c.baseline, c.files...)
			gputest.Must(t, err)
			outliers := stats.Column(r.Outliers, func(o Outlier) string {
				return strings.Join(strings.Fields(fmt.Sprintln(o.File, o.Host, o.Part, o.Figure, o.Value, o.Expected)), " ")
			})
			uncompared, text := stats.Column(r.Uncompared, func(o Omission) string { return o.File }), reporttest.Text(t, r.Document(false))
			if !slices.Equal(outliers, c.outliers) || !slices.Equal(uncompared, c.uncompared) || r.Passed != (c.outliers == nil && c.uncompared == nil) ||
				slices.ContainsFunc(c.says, func(part string) bool { return !strings.Contains(text, part) }) {
				t.Errorf("passed: %v, with outliers %q and %q left out:\n%s", r.Passed, outliers, uncompared, text)
			}
		})
	}
}

func TestMixedCommandsAndABadBaselineAreRefused(t *testing.T) {
	for baseline, want := range map[string]string{
		devices("a", 18):                        "devices in base.json; gemm in 0.json",
		gemm("a", 50, `"error": "interrupted"`): "base.json: a run that did not pass is no standard: interrupted",
		"{":                                     "-baseline base.json: the JSON is cut short",
	} {
		if _, err := compareFiles(t, baseline, gemm("a", 50)); !inputerr.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestThePageOfManyFilesIsSmallAndKeepsTextAsText(t *testing.T) {
	files := []string{gemm("<b>slow", 10)}
	for at := range 300 {
		files = append(files, gemm(fmt.Sprint("node", at), 50, fmt.Sprint(`"m": `, max(8192, 8000+at))))
	}
	r, err := compareFiles(t, "", files...)
	gputest.Must(t, err)
	if page := reporttest.Page(t, r.Document, "FAILED", "&lt;b&gt;slow (0.json)", "from the worst to the best"); strings.Contains(page, "<b>slow") {
		t.Error("a host's name became markup")
	}
}

func FuzzCompare(f *testing.F) {
	for _, seed := range []string{
		gemm("a", 50), devices("a", 18, 0), collective("a", [3]float64{1, 2, 3}, 4, 5), gemm("a", 1e300),
		pairs("aaa", func(a, _ int) float64 { return float64(a) }),
		burn("aab", []float64{1, 2, 3}, links(3, func(from, _ int) float64 { return float64(from) })),
	} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		c := comparison{Job: Job{Tolerance: 0.1}}
		for _, content := range []string{first, second} {
			r, err := parse([]byte(content))
			if err != nil {
				return
			}
			c.results = append(c.results, r)
		}
		c.judge()
		r := c.report(nil, nil)
		reporttest.Text(t, r.Document(true))
		_, err := json.Marshal(r)
		gputest.Must(t, err)
	})
}
