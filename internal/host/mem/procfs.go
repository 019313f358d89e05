//go:build linux

package mem

import (
	"io/fs"
	"math"
	"path"
	"strconv"
	"strings"
)

const unlimited = math.MaxInt64

// cgroupLayout names the files of one version of control groups.
type cgroupLayout struct{ root, limit, used, statPrefix string }

// cgroupLayouts is keyed by the controller field of /proc/self/cgroup.
var cgroupLayouts = map[string]cgroupLayout{
	"":       {"sys/fs/cgroup", "memory.max", "memory.current", ""},
	"memory": {"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"},
}

// limits is what ulimit -v and -d allow a process.
type limits struct {
	addressSpace, data int64
	// idle is what counts against both, but the heap can use again.
	idle int64
}

// usageFrom takes the tightest of the machine's memory, the process's own
// limits, and those of its control group and that one's parents, which
// is how containers and Slurm confine a job.
func usageFrom(root fs.FS, own limits) (free, total int64) {
	read := func(name ...string) string {
		text, _ := fs.ReadFile(root, path.Join(name...)) // an absent file sets no limit
		return string(text)
	}
	machine := read("proc/meminfo")
	free, total = field(machine, "MemAvailable:")<<10, field(machine, "MemTotal:")<<10
	status := read("proc/self/status")
	left := func(limit int64, key string) int64 { return limit - max(field(status, key)<<10-own.idle, 0) }
	free = min(free, left(own.addressSpace, "VmSize:"), left(own.data, "VmData:"))

	for line := range strings.Lines(read("proc/self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(rest, ":")
		layout, known := cgroupLayouts[controller]
		if !known {
			continue
		}
		for dir := path.Join(layout.root, group); strings.HasPrefix(dir, layout.root); dir = path.Dir(dir) {
			limit := number(read(dir, layout.limit))
			if limit <= 0 || limit >= total {
				continue
			}
			stat := read(dir, "memory.stat")
			cache := field(stat, layout.statPrefix+"inactive_file") + field(stat, layout.statPrefix+"active_file")
			free, total = min(free, limit, limit-number(read(dir, layout.used))+cache), limit
		}
	}
	return max(free, 0), total
}

// field returns the number after key on the line that starts with it, or 0.
func field(text, key string) int64 {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) >= 2 && words[0] == key {
			return number(words[1])
		}
	}
	return 0
}

func number(text string) int64 {
	value, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64) // "max" and "" give 0
	return value
}
