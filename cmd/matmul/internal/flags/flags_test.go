package flags

import (
	"slices"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/inputerr"
)

type values struct {
	count int
	path  string
	on    bool
}

func parse(args []string) (v values, rest []string, err error) {
	set := NewSet()
	set.Count(&v.count, "gpus", "")
	set.Output(&v.path, "o", "")
	set.Bool(&v.on, "json", "")
	rest, err = set.Parse(args)
	return v, rest, err
}

func TestEverySpellingMeansTheSame(t *testing.T) {
	for _, line := range []string{
		"op -gpus 8 -o -json -json", "--gpus 8 op --o -json --json", "-gpus=8 -o=-json -json=true op", "-json --gpus=08 -o -json -- op",
	} {
		v, rest, err := parse(strings.Fields(line))
		if v != (values{8, "-json", true}) || !slices.Equal(rest, []string{"op"}) || err != nil {
			t.Errorf("%s: got %+v, %v, %v", line, v, rest, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"-gpus 8 -o x -json", "--", "- -=", "---o", "-o -- -gpus", "-json=false -gpus=0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if v, _, err := parse(strings.Split(line, " ")); err != nil && !inputerr.Is(err) || err == nil && v.count < 0 {
			t.Errorf("%q: got %+v, %v", line, v, err)
		}
	})
}

func FuzzCounts(f *testing.F) {
	for _, seed := range []string{"1,2,4,8", "8, 1", "", ",", "1,1", "0", "+3,03", "99999999999999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		var counts []int
		set := NewSet()
		set.Counts(&counts, "scale", "")
		if _, err := set.Parse([]string{"-scale", list}); err != nil {
			if !inputerr.Is(err) {
				t.Errorf("%q: %v is no refusal", list, err)
			}
			return
		}
		if len(slices.Compact(slices.Clone(counts))) != strings.Count(list, ",")+1 || !slices.IsSorted(counts) || counts[0] < 1 {
			t.Errorf("%q: got %v", list, counts)
		}
	})
}

func TestAPercentageNeedsItsSign(t *testing.T) {
	const refused = -1
	for text, want := range map[string]float64{
		"10%": 0.1, "2.5 %": 0.025, "0": 0, "0%": 0, "10": refused, "0.1": refused, "100%": refused, "-5%": refused, "NaN%": refused, "%": refused,
	} {
		set, got := NewSet(), float64(refused)
		set.Percent(&got, "tolerance", "")
		if _, err := set.Parse([]string{"-tolerance", text}); got != want || (err != nil) != (want == refused) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}
