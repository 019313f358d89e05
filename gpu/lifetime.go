package gpu

import "sync/atomic"

// lifetime releases a resource once, and lets later uses be refused.
type lifetime struct {
	release func() error
	closed  atomic.Bool
}

func (l *lifetime) close() error {
	if l.closed.Swap(true) {
		return nil
	}
	return l.release()
}
