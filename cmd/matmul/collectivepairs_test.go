package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/testing/gputest"
	"github.com/matmul/matmul/internal/workload/collbench"
)

// Two ranks are never compared, so these tests don't depend on speed.
const twoInPairs = "collective -pairs -backend cpu -gpus 2 -e 4K -n 1 "

func TestPairsVerifyEveryCollective(t *testing.T) {
	for op := range strings.SplitSeq(collbench.Operations+", all_reduce -algo ring, all_reduce -algo naive", ", ") {
		matmul(t, twoInPairs+op).expect(t, 0, "PASSED: every result was right, and speed was not judged", "nothing can be compared")
		var result struct {
			Passed   bool
			BadRanks []int `json:"bad_ranks"`
			Pairs    []struct {
				A, B  int
				Busbw float64
			}
		}
		gputest.Must(t, json.Unmarshal([]byte(matmul(t, twoInPairs+op+" -json -inject flip:1").expect(t, 1).out), &result))
		if p := result.Pairs; result.Passed || fmt.Sprint(result.BadRanks) != "[1]" || len(p) != 1 || p[0].A != 0 || p[0].B != 1 || p[0].Busbw <= 0 {
			t.Errorf("%s: got %+v", op, result)
		}
	}
}

func TestPairsHaveAFloorAndSayWhatTheyDrop(t *testing.T) {
	matmul(t, twoInPairs+"-min-gbps 1e9").expect(t, 1, "is below the floor of 1e+09")
	matmul(t, twoInPairs+"-min-gbps 1e-12 -b 8 -z 1").expect(t, 0, "all_reduce of 4.0 KiB", "no pair is below the floor", "only the greatest size", "-z has no effect")
	matmul(t, twoInPairs+"-c 0").expect(t, 0, "NOT CHECKED")
	matmul(t, twoInPairs+"-inject slow:1").expect(t, 0, "the injected fault was NOT caught")
}

func TestPairsRefuseWhatTheyCannotDo(t *testing.T) {
	for line, want := range map[string]string{
		twoInPairs + "-gpus 1":              "needs two ranks",
		twoInPairs + "-d all":               "one type",
		twoInPairs + "-J a.json":            "use -json",
		twoInPairs + "-trace a.json":        "no timeline",
		twoInPairs + "-min-gbps NaN":        "need a rate",
		twoInPairs + "-b 1M":                "more than -e",
		twoInPairs + "alltoall -e 16":       "moves nothing",
		twoInPairs + "allreduce":            "unknown collective",
		"collective all_reduce -min-gbps 1": "is for -pairs",
	} {
		if o := matmul(t, line).expect(t, 2); !strings.Contains(o.err, want) {
			t.Errorf("%s: want %q in %s", line, want, o.err)
		}
	}
}
