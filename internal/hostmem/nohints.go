//go:build !linux

package hostmem

func preferHugePages([]byte) {}

// Populate does nothing on this system.
func Populate([]byte) {}
