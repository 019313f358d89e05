package main

import (
	"encoding/json"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/format/source/sourcetest"
	"github.com/matmul/matmul/internal/testing/gputest"
)

// publishedCount is a row of "scale", spelled out apart from the code that writes it.
type publishedCount struct {
	Ranks                       int
	StepMS                      float64 `json:"step_ms"`
	TFLOPS, Speedup, Efficiency float64
	Passed                      *bool
	Shared, Tiled               bool
}

func (o outcome) scaled(t *testing.T) []publishedCount {
	t.Helper()
	var p struct{ Scale []publishedCount }
	gputest.Must(t, json.Unmarshal([]byte(o.out), &p))
	return p.Scale
}

func TestScaleComparesEachCountWithTheLeast(t *testing.T) {
	for list, counts := range map[string][]int{"1,2,4": {1, 2, 4}, "6,2,3": {2, 3, 6}} {
		o := matmul(t, "-n 48 -runs 2 -json -scale", list).expect(t, 0)
		p, rows := o.decode(t), o.scaled(t)
		if len(rows) != len(counts) || p.Schema != 1 || len(p.Ranks) != counts[2] || p.MS["step"] != rows[2].StepMS || p.Check.BadRanks == nil {
			t.Fatalf("-scale %s: got %+v and %+v", list, p, rows)
		}
		for at, row := range rows {
			speedup := rows[0].StepMS / row.StepMS
			off := math.Abs(row.Speedup/speedup-1) + math.Abs(row.Efficiency*float64(counts[at])/float64(counts[0])/speedup-1) +
				math.Abs(row.TFLOPS*row.StepMS*1e9/(2*48*48*48)-1)
			if row.Ranks != counts[at] || !(off < 1e-9) || !*row.Passed || row.Shared != (row.Ranks > 1) {
				t.Errorf("-scale %s: row %d is %+v", list, at, row)
			}
		}
	}
	matmul(t, "-n 48 -runs 1 -scale 2,4 -gpus 4").expect(t, 0, "speed-up efficiency", "1.00× 100% passed", "as fast as 2; the ideal is 2",
		"PASSED: every element, at each count", "merely share one CPU, so no speed-up is to be expected")
	if o := matmul(t, "-n 48 -runs 1 -scale 1,2 -check off -json").expect(t, 0); o.scaled(t)[0].Passed != nil || o.decode(t).Check.Passed != nil {
		t.Errorf("unchecked counts have a verdict:\n%s", o.out)
	}
	if o := matmul(t, "-n 48 -runs 1 -json"); strings.Contains(o.out, `"scale"`) {
		t.Errorf("a scale that nobody asked for:\n%s", o.out)
	}
}

func TestPartitionsAreReportedAndKeepTheirSize(t *testing.T) {
	if runtime.GOMAXPROCS(0) < 2 {
		t.Skip("needs a core for each partition")
	}
	o := matmul(t, "-n 48 -runs 1 -scale 1,2 -partition -json").expect(t, 0, `"partitioned": true`)
	if o.scaled(t)[1].Shared || strings.Contains(o.out, "merely share") {
		t.Errorf("partitions are said to compete:\n%s", o.out)
	}
	matmul(t, "-n 48 -runs 1 -gpus 2 -partition").expect(t, 0, "in partitions of", "1 CPU, virtual, partition of")
	matmul(t, "collective broadcast -backend cpu -g 2 -e 1K -partition").expect(t, 0, "(virtual, partition of")

	options := gemmOptions{runs: -1, scale: []int{1, 2, 8}}
	options.ranks.Partition = true
	if gputest.Must(t, options.settleScale()); options.ranks.PartitionRanks != 8 {
		t.Errorf("partitions are sized for %d ranks", options.ranks.PartitionRanks)
	}
}

func TestAnInjectedFaultStrikesEachCountThatHasItsRank(t *testing.T) {
	inFolder(t, map[string]string{"c.npy": "earlier"})
	o := matmul(t, "-n 64 -runs 1 -scale 1,2,3,4 -inject flip:2 -o c.npy -json").expect(t, 1, "with 3 ranks, ", "with 4 ranks, ")
	var passed []bool
	for _, row := range o.scaled(t) {
		passed = append(passed, *row.Passed)
	}
	if !slices.Equal(passed, []bool{true, true, false, false}) || !slices.Equal(o.decode(t).Check.BadRanks, []int{2}) || read(t, "c.npy") != "earlier" {
		t.Errorf("got %s", o.out)
	}
	matmul(t, "-n 8 -scale 1,2 -inject hang:1 -timeout 300ms").expect(t, 3, "rank 1 made no progress")
}

func TestScaleReadsOnceAndWritesTheGreatestCount(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /dev/fd")
	}
	inFolder(t, map[string]string{"b.csv": "1\n10\n"})
	pipe, writer := sourcetest.Pipe(t, "1,2\n3,4\n5,6\n")
	gputest.Must(t, writer.Close())
	matmul(t, "-runs 1 -scale 1,2,3 -b b.csv -o c.csv -trace t.json -a", pipe).expect(t, 0, "at each count", "wrote c.csv", "wrote t.json")
	if c, streams := read(t, "c.csv"), traced(t, "t.json"); c != "21\n43\n65\n" || len(streams) != 3 {
		t.Errorf("c.csv holds %q, and the trace %v", c, streams)
	}
}

func TestScaleSaysWhenOnlySomeCountsAreTiled(t *testing.T) {
	o := matmul(t, "-m 512 -n 16 -k 512 -runs 1 -mem 900K -scale 1,8 -json").expect(t, 0, "compare unlike work")
	if rows := o.scaled(t); !rows[0].Tiled || rows[1].Tiled {
		t.Errorf("got %+v", rows)
	}
}

func TestBadScalesAreRefusedBeforeAnyRun(t *testing.T) {
	for line, want := range map[string]string{
		"-scale 4":                      "two counts or more",
		"-scale 1,,2":                   "such as 1,2,4,8",
		"-scale 0,1":                    "at least 1",
		"-scale 1-8":                    "whole number",
		"-scale 1,2,2":                  "2 is there twice",
		"-scale 1,2000":                 "1 to 1024 ranks",
		"-scale 1,2 -gpus 4":            "contradicts -scale",
		"-scale 1,2 -comm mpi":          "MPI starts only once",
		"-scale 1,2 -inject flip:2":     "ranks are 0 to 1",
		"-scale 1,4 -m 2 -inject nan:3": "gets none of the 2 rows",
	} {
		if o := matmul(t, line).expect(t, 2, want); o.out != "" {
			t.Errorf("%s wrote a result: %s", line, o.out)
		}
	}
}
