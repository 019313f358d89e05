//go:build !linux

package mem

func preferHugePages([]byte) {}

// Populate does nothing on this system.
func Populate([]byte) {}

// SharedUsage is [Usage], which on this system knows no limits of a single process.
func SharedUsage() (free, total int64) { return Usage() }

// MappingsCount reports that files that are mapped take nothing from what [Usage] calls free.
func MappingsCount() bool { return false }

// Plannable returns how much of some free bytes to take, which on this system is all.
func Plannable(free float64) float64 { return free }
