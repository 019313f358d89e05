package rpc

import (
	"context"
	"math/bits"
	"slices"
	"sync"
)

// maxRelayed is how many bytes of other processes' messages may wait in a router before it asks for a pause.
const maxRelayed = 8 << 20

// Router turns a process's messages into streams of bytes, one for each link. Link j leads to the process 2^j ahead,
// and a message takes the links of the bits of its distance, lowest first, as in Bruck's algorithm.
// So each of p processes has only 2·log₂ p neighbours.
//
// One goroutine at a time may use a router, while any make calls.
type Router struct {
	peers   *Peers
	session *session
	end     context.CancelCauseFunc
	queued  chan struct{}
	// arriving has the part of a message that each link has brought so far.
	arriving []message

	mutex  sync.Mutex
	queues []queue
}

// queue has the messages that wait for one link.
type queue struct {
	messages []message
	// sent is how much of the first has gone, and relayed is the size of those from other processes.
	sent, relayed int
}

// Route lets calls travel until ctx ends or the router is closed. Handlers get a context that ends then.
func (p *Peers) Route(ctx context.Context) *Router {
	links := bits.Len(uint(p.count - 1))
	r := &Router{peers: p, queued: make(chan struct{}, 1), arriving: make([]message, links), queues: make([]queue, links)}
	ctx, r.end = context.WithCancelCause(ctx)
	r.session = &session{ctx: ctx, send: r.enqueue}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.session = r.session
	return r
}

// Close fails the calls that are under way, and waits for this process's handlers.
func (r *Router) Close() {
	r.end(errNotServing)
	r.session.handling.Wait()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	clear(r.queues)
	clear(r.arriving)
}

// Links returns the number of links.
func (r *Router) Links() int { return len(r.queues) }

// Neighbours returns the processes that a link leads to and comes from.
func (r *Router) Neighbours(link int) (to, from int) {
	p := r.peers
	return (p.index + 1<<link) % p.count, (p.index + p.count - 1<<link) % p.count
}

func (r *Router) enqueue(m message) {
	if r.session.ctx.Err() != nil {
		return
	}
	p := r.peers
	r.mutex.Lock()
	defer r.mutex.Unlock()
	q := &r.queues[bits.TrailingZeros(uint((m.to()+p.count-p.index)%p.count))]
	q.messages = append(q.messages, m)
	if m.from() != p.index {
		q.relayed += len(m)
	}
	select {
	case r.queued <- struct{}{}:
	default:
	}
}

// Queued has a value if a message was queued since the last call of [Router.State].
func (r *Router) Queued() <-chan struct{} { return r.queued }

// State reports whether there is anything to send, and the first link on which the process has room to receive.
// What comes by a link leaves by a later one, so the last always has room, and no cycle of full routers can form.
func (r *Router) State() (busy bool, firstOpen int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	select {
	case <-r.queued:
	default:
	}
	relayed := 0
	for link, q := range slices.Backward(r.queues) {
		busy = busy || len(q.messages) > 0
		if relayed += q.relayed; relayed > maxRelayed {
			firstOpen = max(firstOpen, link)
		}
	}
	return busy, firstOpen
}

// Read moves a link's next outgoing bytes to data, and returns how many there were.
func (r *Router) Read(link int, data []byte) (n int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for q := &r.queues[link]; n < len(data) && len(q.messages) > 0; {
		m := q.messages[0]
		copied := copy(data[n:], m[q.sent:])
		n, q.sent = n+copied, q.sent+copied
		if q.sent < len(m) {
			break
		}
		if m.from() != r.peers.index {
			q.relayed -= len(m)
		}
		q.messages[0] = nil
		q.messages, q.sent = q.messages[1:], 0
	}
	return n
}

// Write takes a link's next incoming bytes, which must be just what the neighbour's [Router.Read] gave.
func (r *Router) Write(link int, data []byte) {
	for len(data) > 0 {
		m, size := r.arriving[link], headerSize
		if len(m) >= headerSize {
			size = m.size()
		}
		n := min(size-len(m), len(data))
		m, data = append(slices.Grow(m, size-len(m)), data[:n]...), data[n:]
		switch {
		case len(m) <= headerSize || len(m) < size:
			r.arriving[link] = m
			continue
		case m.to() == r.peers.index:
			r.peers.deliver(r.session, m)
		default:
			r.enqueue(m)
		}
		r.arriving[link] = nil
	}
}
