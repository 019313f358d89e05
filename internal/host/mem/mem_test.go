//go:build linux

package mem

import (
	"os"
	"testing"
	"testing/fstest"
	"unsafe"
)

func TestAllocStartsOnAPage(t *testing.T) {
	for _, size := range []int{1, 100, 4096, 5 << 20} {
		data := Alloc(size)
		if address := uintptr(unsafe.Pointer(&data[0])); len(data) != size || address%uintptr(os.Getpagesize()) != 0 {
			t.Errorf("Alloc(%d) gave %d bytes at %#x", size, len(data), address)
		}
	}
}

func TestUsageTakesTheTightestLimit(t *testing.T) {
	none := limits{unlimited, unlimited, 0}
	for name, c := range map[string]struct {
		files       map[string]string
		own         limits
		free, total int64
	}{
		"machine":   {nil, none, 60 << 10, 100 << 10},
		"ulimit -v": {map[string]string{"proc/self/status": "VmSize:\t2 kB\n"}, limits{5000, unlimited, 0}, 2952, 100 << 10},
		"ulimit -d": {map[string]string{"proc/self/status": "VmSize:\t9 kB\nVmData:\t2 kB\n"}, limits{unlimited, 5000, 48}, 3000, 100 << 10},
		"cgroup 2 parent": {map[string]string{
			"proc/self/cgroup":                  "0::/job/step\n",
			"sys/fs/cgroup/job/step/memory.max": "max\n",
			"sys/fs/cgroup/job/memory.max":      "9000\n",
			"sys/fs/cgroup/job/memory.current":  "5000\n",
			"sys/fs/cgroup/job/memory.stat":     "anon 1\ninactive_file 700\nactive_file 300\n",
		}, none, 5000, 9000},
		"cgroup 1 container": {map[string]string{
			"proc/self/cgroup":                           "3:cpu:/x\n4:memory:/docker/abc\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "8000\n",
			"sys/fs/cgroup/memory/memory.usage_in_bytes": "1000\n",
		}, none, 7000, 8000},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal: 100 kB\nMemAvailable: 60 kB\n")}}
		for file, text := range c.files {
			root[file] = &fstest.MapFile{Data: []byte(text)}
		}
		if free, total := usageFrom(root, c.own); free != c.free || total != c.total {
			t.Errorf("%s: %d free of %d, want %d of %d", name, free, total, c.free, c.total)
		}
	}
}
