package progress

import (
	"strings"
	"testing"
	"time"
)

func TestALogGetsFewLinesAndOnlyForLongWork(t *testing.T) {
	log := func(count int, each time.Duration) string {
		var out strings.Builder
		parts := Start(&out).Parts("block", count)
		for index := range count {
			parts.Begin(index, time.Unix(0, 0).Add(time.Duration(index)*each))
			parts.Stage("checking")
		}
		return out.String()
	}
	if got := log(4, time.Second) + log(1, time.Hour); got != "" {
		t.Errorf("short work, or one part, printed %q", got)
	}
	if got := log(4, 3*time.Second); got != "matmul: block 3 of 4, 50% done, about 6s left\n" {
		t.Errorf("got %q", got)
	}
	if lines := strings.Count(log(5000, time.Minute), "\n"); lines != 99 {
		t.Errorf("got %d lines", lines)
	}
}
