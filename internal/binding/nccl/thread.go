//go:build cgo && linux

package nccl

import "runtime"

// thread runs functions on one OS thread that nothing else uses. NCCL keeps the
// state of a group in the thread, and older versions go on using it in the
// background after a non-blocking call has returned. A blocking call leaves nothing
// behind, so the nil thread runs functions on the caller's, which saves two hand-offs.
type thread chan func()

func newThread() thread {
	t := make(thread)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
		for f := range t {
			f()
		}
	}()
	return t
}

func (t thread) do(f func() error) error {
	if t == nil {
		return f()
	}
	result := make(chan error, 1)
	t <- func() { result <- f() }
	return <-result
}

func (t thread) end() {
	if t != nil {
		close(t)
	}
}
