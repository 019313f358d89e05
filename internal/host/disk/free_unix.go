//go:build linux || darwin

package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

func freeBytes(file *os.File) (free int64, known bool) {
	var system unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &system) != nil || system.Blocks == 0 { // some have no size
		return 0, false
	}
	return int64(min(float64(system.Bavail)*float64(system.Bsize), 1<<62)), true
}
