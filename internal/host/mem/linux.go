//go:build linux

package mem

import (
	"context"
	"os"
	"runtime/metrics"

	"golang.org/x/sys/unix"

	"github.com/matmul/matmul/internal/host/parallel"
)

// Huge pages make the first touch three times as fast, and locking twice.
func preferHugePages(data []byte) {
	if len(data) >= 4<<20 {
		_ = unix.Madvise(data, unix.MADV_HUGEPAGE) // only a hint
	}
}

// Populate faults in the pages of data, in parallel. data must be page-aligned.
func Populate(data []byte) {
	_ = parallel.For(context.Background(), len(data), 4<<20, func() func(from, to int) {
		return func(from, to int) { _ = unix.Madvise(data[from:to], unix.MADV_POPULATE_WRITE) } // only a hint
	})
}

// Usage returns the bytes that this process may still allocate, and the most
// that it could ever have. Both are 0 where the system doesn't tell.
func Usage() (free, total int64) {
	return usageFrom(os.DirFS("/"), limits{limitOf(unix.RLIMIT_AS), limitOf(unix.RLIMIT_DATA), idleHeap()})
}

// SharedUsage is [Usage] without the limits that each process has for itself, and so says what processes have between them.
func SharedUsage() (free, total int64) {
	return usageFrom(os.DirFS("/"), limits{addressSpace: unlimited, data: unlimited})
}

// MappingsCount reports whether a file that is mapped takes from what [Usage] calls free, as under ulimit -v.
func MappingsCount() bool { return limitOf(unix.RLIMIT_AS) != unlimited }

// Plannable returns how much of some free bytes to take where there is a choice. That is half under ulimit -v or -d,
// which also count the stacks of later threads and the holes in the heap, and beyond which Go ends the process.
func Plannable(free float64) float64 {
	if MappingsCount() || limitOf(unix.RLIMIT_DATA) != unlimited {
		return free / 2
	}
	return free
}

func limitOf(resource int) int64 {
	var limit unix.Rlimit
	if unix.Getrlimit(resource, &limit) != nil {
		return unlimited
	}
	return int64(min(limit.Cur, unlimited))
}

func idleHeap() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
}
