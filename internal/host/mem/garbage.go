package mem

import (
	"runtime"
	"sync/atomic"
)

// relayed counts the bytes passed to [CollectAfter].
var relayed atomic.Int64

// CollectAfter is called for data sent to or received from another process, which leaves several copies as garbage. Left to itself,
// the collector would wait until there is as much of that as of the process's share, and so double its memory.
func CollectAfter(bytes int) {
	const interval = 4 << 20
	if now := relayed.Add(int64(bytes)); now/interval != (now-int64(bytes))/interval {
		runtime.GC()
	}
}
