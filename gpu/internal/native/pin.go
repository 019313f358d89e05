package native

import (
	"runtime"
	"sync"
)

// pinners keeps registered memory alive even if its owner is dropped unclosed,
// as happens when a GPU hangs with a copy in flight.
var pinners sync.Map

func keepPinned(data []byte) *runtime.Pinner {
	pinner := new(runtime.Pinner)
	pinner.Pin(&data[0])
	pinners.Store(pinner, nil)
	return pinner
}

func releasePinned(pinner *runtime.Pinner) {
	pinner.Unpin()
	pinners.Delete(pinner)
}
