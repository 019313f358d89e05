package collbench

import (
	"fmt"
	"testing"

	"github.com/matmul/matmul/internal/testing/gputest"
)

func TestSplitsAreReadAsInNCCLTests(t *testing.T) {
	groupsOf := func(s *Split, err error) string {
		gputest.Must(t, err)
		return fmt.Sprint(s.groupOf(3), s.groupOf(8), s.groupOf(29))
	}
	for text, want := range map[string]string{
		"AND 0x7": "3 0 5", "&0b111": "3 0 5", "and7": "3 0 5", "MOD 8": "3 0 5", " % 010 ": "3 0 5",
		"OR 0X7": "7 15 31", "|1": "3 9 29", "DIV 8": "0 1 3", "/0x10": "0 0 1", "AND 0": "0 0 0",
	} {
		if got := groupsOf(ParseSplit(text)); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
	for text, want := range map[string]string{"0x7": "3 0 5", "7": "3 0 5", "10": "0 0 16", "0x0": "0 0 0", "0XFFFFFFF8": "0 8 24"} {
		if got := groupsOf(ParseSplitMask(text)); got != want {
			t.Errorf("the mask %q: got %s, want %s", text, got, want)
		}
	}
	for text, want := range map[string]string{"8": "need AND", "XOR 1": "need AND", "MOD -1": "need AND", "DIV 0": "divides by 0", "MOD 8x": "is no number"} {
		_, err := ParseSplit(text)
		gputest.Fails(t, err, want)
	}
}

func FuzzSplits(f *testing.F) {
	f.Add("MOD 8")
	f.Add("0xf")
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (*Split, error){ParseSplit, ParseSplitMask} {
			if s, err := parse(text); err == nil {
				if again, err := ParseSplit(s.String()); err != nil || *again != *s || s.groupOf(12345) < 0 {
					t.Errorf("%q gave %v, and that %v: %v", text, s, again, err)
				}
			}
		}
	})
}
