// Package rpc lets host code in one process of a job call functions in another.
//
// It knows nothing of devices or networks. Package launch moves a [Router]'s bytes while it serves,
// and [Loopback] joins the processes of a test.
package rpc

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
)

// Peers is one process's end of the calls. Any goroutine may use it.
type Peers struct {
	index, count, ranksEach int
	received                atomic.Int64

	mutex    sync.Mutex
	handlers map[string]handler
	// waiting has the calls that lack their reply, by number. Numbers are never reused.
	waiting  map[uint64]chan<- message
	lastCall uint64
	// session is nil until calls can first travel.
	session *session
}

// session is a time in which calls travel.
type session struct {
	ctx      context.Context
	send     func(message)
	handling sync.WaitGroup
}

// NewPeers returns the end of one of count processes, each of which has ranksEach ranks.
func NewPeers(index, count, ranksEach int) *Peers {
	return &Peers{index: index, count: count, ranksEach: ranksEach, handlers: map[string]handler{}, waiting: map[uint64]chan<- message{}}
}

// Loopback returns the ends of processes that are always connected, for tests. Their calls are encoded as real ones are.
func Loopback(processes, ranksEach int) []*Peers {
	all := make([]*Peers, processes)
	for index := range all {
		all[index] = NewPeers(index, processes, ranksEach)
		all[index].session = &session{ctx: context.Background(), send: func(m message) { all[m.to()].deliver(all[m.to()].session, m) }}
	}
	return all
}

// Index returns this process's number, from 0.
func (p *Peers) Index() int { return p.index }

// Count returns the number of processes.
func (p *Peers) Count() int { return p.count }

// Of returns the process that has a rank.
func (p *Peers) Of(rank int) int { return rank / p.ranksEach }

// Checkpoint returns a function that forgets the methods registered from now on, and so frees what their handlers refer to.
func (p *Peers) Checkpoint() (restore func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	kept := maps.Clone(p.handlers)
	return func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.handlers = maps.Clone(kept)
	}
}

// Received returns the bytes of all requests and replies that other processes have sent to this one.
func (p *Peers) Received() int64 { return p.received.Load() }

// deliver takes a message that has reached its process. Each request gets a goroutine, since its handler may make calls.
func (p *Peers) deliver(s *session, m message) {
	p.received.Add(int64(len(m)))
	if !m.isReply() {
		s.handling.Go(func() { s.send(p.answer(s.ctx, m)) })
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if caller, waits := p.waiting[m.call()]; waits {
		caller <- m
		delete(p.waiting, m.call())
	}
}
