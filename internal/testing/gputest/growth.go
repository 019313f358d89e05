package gputest

import (
	"runtime"
	"testing"
)

// GrowsLinearly requires that the bytes which some work allocates grow no faster than the ranks, from 64 to 512 to 4096.
// It counts only the function that prepare returns. The test must not be parallel, since all goroutines' bytes count.
func GrowsLinearly(t *testing.T, prepare func(ranks int) (work func())) {
	t.Helper()
	// Eight times the ranks may take three times as much for each, since slices and maps grow in steps. A square takes eight times.
	const factor, slack = 8, 3
	var before, after runtime.MemStats
	var fewer uint64
	for ranks := 64; ranks <= 4096; ranks *= factor {
		work := prepare(ranks)
		runtime.ReadMemStats(&before)
		work()
		runtime.ReadMemStats(&after)
		bytes := after.TotalAlloc - before.TotalAlloc
		t.Logf("%d ranks: %d bytes", ranks, bytes)
		if fewer > 0 && bytes > factor*slack*fewer {
			t.Errorf("%d ranks take %d bytes, and %d only %d", ranks, bytes, ranks/factor, fewer)
		}
		fewer = max(bytes, 1)
	}
}
