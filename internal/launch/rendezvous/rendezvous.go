// Package rendezvous connects a job's processes over TCP where there is no MPI, for the few messages that must pass
// before NCCL can start. Process 0 listens only until the others have connected, and answers their messages.
package rendezvous

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"
)

// Job describes the processes that want to meet.
type Job struct {
	// Address is the "host:port" of process 0.
	Address string
	// Key is the same in all processes of the job, and in no others. It is never sent.
	Key string
	// Index is this process's, of Count.
	Index, Count int
}

// Link is one process's connections. One goroutine at a time may use it.
type Link struct {
	job Job
	// peers has a connection to each other process in process 0, and one to process 0 elsewhere. The rest are nil.
	peers    []net.Conn
	watching atomic.Bool
}

// retryInterval is the pause after a connection or a port was refused.
const retryInterval = 50 * time.Millisecond

// Open connects this process, and tries until ctx ends. Process 0 also waits for all the others.
func Open(ctx context.Context, job Job) (*Link, error) {
	l := &Link{job: job, peers: make([]net.Conn, job.Count)}
	connect := l.dial
	if job.Index == 0 {
		connect = l.accept
	}
	if err := connect(ctx); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Ask sends a message to process 0, and returns the answer that it makes of all processes' messages. Passing on the
// messages themselves would have it send the square of their number. After an error the link can only be closed.
func (l *Link) Ask(ctx context.Context, message []byte, answer func(all [][]byte) []byte) ([]byte, error) {
	defer context.AfterFunc(ctx, l.Close)()
	lost := func(process int, err error) error {
		if cause := context.Cause(ctx); cause != nil {
			return fmt.Errorf("waiting for process %d: %w", process, cause)
		}
		return fmt.Errorf("process %d has left the rendezvous, as its own message may explain: %w", process, err)
	}
	if l.job.Index != 0 {
		if _, err := l.peers[0].Write(encode(message)); err != nil {
			return nil, lost(0, err)
		}
		reply, err := decode(l.peers[0])
		if err != nil {
			return nil, lost(0, err)
		}
		return reply, nil
	}

	all := [][]byte{message}
	for process := 1; process < l.job.Count; process++ {
		theirs, err := decode(l.peers[process])
		if err != nil {
			return nil, lost(process, err)
		}
		all = append(all, theirs)
	}
	reply := answer(all)
	for process := 1; process < l.job.Count; process++ {
		if _, err := l.peers[process].Write(encode(reply)); err != nil {
			return nil, lost(process, err)
		}
	}
	return reply, nil
}

// Watch takes the place of further calls of [Link.Ask]. Until the link is closed, it calls failed with what a peer gives to [Link.Fail].
func (l *Link) Watch(failed func(error)) {
	l.watching.Store(true)
	for _, peer := range l.peers {
		if peer == nil {
			continue
		}
		go func() {
			if reason, err := decode(peer); err == nil { // a peer that succeeds just closes
				failed(errors.New(string(reason)))
			}
		}()
	}
}

// Fail tells this process's peers why it gives up. Process 0 must pass on what it hears, by failing too.
// Before [Link.Watch] it does nothing, since closing then ends the peers' wait.
func (l *Link) Fail(reason error) {
	for _, peer := range l.peers {
		if peer != nil && l.watching.Load() {
			_, _ = peer.Write(encode([]byte(reason.Error()))) // a peer that misses it times out
		}
	}
}

// Close ends the connections. A process that still waits for this one gets an error.
func (l *Link) Close() {
	for _, peer := range l.peers {
		if peer != nil {
			discard(peer)
		}
	}
}

// discard closes a socket. Whether its last bytes arrived is for the reader to notice.
func discard(socket io.Closer) { _ = socket.Close() }

// pause waits before another try, and reports whether there is time for one.
func pause(ctx context.Context) bool {
	select {
	case <-time.After(retryInterval):
		return true
	case <-ctx.Done():
		return false
	}
}
