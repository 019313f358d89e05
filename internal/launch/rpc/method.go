package rpc

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"

	"github.com/matmul/matmul/internal/inputerr"
)

var errNotServing = errors.New("calls travel only while the processes serve")

// Method is a function that every process has registered.
type Method[Request, Reply any] struct {
	peers  *Peers
	name   string
	handle func(context.Context, Request) (Reply, error)
}

// handler decodes a request, and returns the reply.
type handler func(ctx context.Context, request *gob.Decoder, back address) (message, error)

// Register lets other processes call handle by its name, in place of any earlier function of that name.
// Calls run at the same time, each on its own goroutine, and must end with their context.
//
// Request and Reply travel by encoding/gob, so only exported fields arrive, and an empty slice arrives as nil.
// A []byte is by far the fastest to encode.
func Register[Request, Reply any](p *Peers, name string, handle func(context.Context, Request) (Reply, error)) *Method[Request, Reply] {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.handlers[name] = func(ctx context.Context, decoder *gob.Decoder, back address) (message, error) {
		request, err := decode[Request](decoder)
		if err != nil {
			return nil, err
		}
		reply, err := handle(ctx, request)
		if err != nil {
			return nil, err
		}
		return encode(back, label{}, reply)
	}
	return &Method[Request, Reply]{p, name, handle}
}

// Call runs the method in a process, and waits for its reply or its error, which keeps its text and whether it is bad input.
// Any goroutine may call, also a handler. Within the own process nothing is copied, so both sides share the values' memory.
//
// The memory in transit is that of the calls under way, so a caller with much to send makes only a few calls at a time.
func (m *Method[Request, Reply]) Call(ctx context.Context, process int, request Request) (reply Reply, _ error) {
	p := m.peers
	switch {
	case ctx.Err() != nil:
		return reply, context.Cause(ctx)
	case process == p.index:
		return m.handle(ctx, request)
	case process < 0 || process >= p.count:
		return reply, fmt.Errorf("calling %s: there is no process %d", m.name, process)
	}
	answer, err := p.ask(ctx, process, func(a address) (message, error) { return encode(a, label{Method: m.name}, request) })
	if err != nil {
		return reply, fmt.Errorf("calling %s: %w", m.name, err)
	}
	_, decoder, err := answer.open()
	if err != nil {
		return reply, err
	}
	return decode[Reply](decoder)
}

// ask sends a request, and waits for the reply.
func (p *Peers) ask(ctx context.Context, process int, request func(address) (message, error)) (message, error) {
	replies := make(chan message, 1)
	p.mutex.Lock()
	p.lastCall++
	s, call := p.session, p.lastCall
	p.waiting[call] = replies
	p.mutex.Unlock()
	defer func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		delete(p.waiting, call)
	}()

	if s == nil {
		return nil, errNotServing
	}
	m, err := request(address{call: call, from: p.index, to: process})
	if err != nil {
		return nil, err
	}
	s.send(m)
	select {
	case reply := <-replies:
		return reply, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-s.ctx.Done():
		return nil, context.Cause(s.ctx)
	}
}

// answer returns the reply to a request.
func (p *Peers) answer(ctx context.Context, request message) message {
	reply, err := p.dispatch(ctx, request)
	if err != nil {
		failure := label{Failed: true, BadInput: inputerr.Is(err), Error: err.Error()}
		reply, _ = encode(request.replyAddress(), failure, false) // neither can fail to encode
	}
	return reply
}

func (p *Peers) dispatch(ctx context.Context, request message) (message, error) {
	l, decoder, err := request.open()
	if err != nil {
		return nil, err
	}
	p.mutex.Lock()
	handle := p.handlers[l.Method]
	p.mutex.Unlock()
	if handle == nil {
		return nil, fmt.Errorf("process %d has no method %q", p.index, l.Method)
	}
	return handle(ctx, decoder, request.replyAddress())
}
