package launch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/matmul/matmul/internal/launch/rpc"
)

// maxPause is the longest time between two rounds of [Rank.Serve].
const maxPause = 25 * time.Millisecond

// Peers returns this process's end of the remote calls.
func (w *World) Peers() *rpc.Peers { return w.peers }

// Serve is [Together] for work that makes or answers remote calls.
func Serve[T any](ctx context.Context, w *World, work func(context.Context) (T, error)) ([]T, error) {
	if w.process.Count == 1 {
		return Together(ctx, w, work)
	}
	var value T
	err := w.runOnRanks(ctx, w.config.Timeout, func(ctx context.Context, r *Rank) error {
		return r.Serve(ctx, func(ctx context.Context) (err error) {
			value, err = work(ctx)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return Together(ctx, w, func(context.Context) (T, error) { return value, nil })
}

// workError is an error that every rank of the job has got from [Rank.Serve]. No rank is to blame for it.
type workError struct{ error }

func (e workError) Unwrap() error { return e.error }

// Serve runs work once in each process, and carries remote calls until it has ended in all. Every rank calls Serve,
// and each process uses the work of its first. The work may take any time, but must end with its context.
//
// If the work fails anywhere, the others' is cancelled and all ranks get its error. They should return that to
// [World.Run], which then returns it in every process and leaves the world usable.
func (r *Rank) Serve(ctx context.Context, work func(context.Context) error) error {
	s := &server{Rank: r, lastBusy: time.Now()}
	if r == r.world.ranks[0] {
		s.start(ctx, work)
		defer func() { <-s.stop() }()
	}
	failure, err := s.rounds(ctx)
	if err == nil && r.hasRemotePeers {
		err = s.awaitStop(ctx)
	}
	if err == nil && failure != nil {
		return workError{failure}
	}
	return err
}

// server is one rank's part in a call of [Rank.Serve]. Only a process's first rank has a router and work.
type server struct {
	*Rank
	router *rpc.Router
	// result gets the work's error, which is then kept in own.
	result chan error
	own    status
	// stop cancels the work and the handlers. Its channel is closed once they have ended, or are taken to be stuck.
	stop     func() <-chan struct{}
	lastBusy time.Time
}

func (s *server) start(ctx context.Context, work func(context.Context) error) {
	ctx, cancel := context.WithCancel(ctx)
	s.router, s.result = s.world.peers.Route(ctx), make(chan error, 1)
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		s.result <- work(ctx)
	}()
	s.stop = sync.OnceValue(func() <-chan struct{} {
		cancel()
		waiting, ended := context.WithTimeout(context.Background(), gracePeriod/2)
		go func() {
			defer ended()
			<-returned
			s.router.Close()
		}()
		return waiting.Done()
	})
}

// rounds goes on until all work is done or some has failed. Each round begins with an exchange among all ranks,
// which also shows the watchdog that this is no stall, and which ranks are missing if it is one.
func (s *server) rounds(ctx context.Context) (failure, _ error) {
	for {
		all, err := s.exchange(ctx, s.await)
		if err != nil {
			return nil, err
		}
		done, busy := true, false
		for process, theirs := range all {
			switch {
			case theirs.err != nil && !s.hasRemotePeers && s.router != nil:
				return s.own.err, nil
			case theirs.err != nil:
				return attribute(theirs.err, s.world.nameOf(process), process == 0), nil
			}
			done, busy = done && theirs.done, busy || theirs.busy
		}
		if done {
			return nil, nil
		}
		if busy && s.router != nil {
			if err := s.carry(ctx, s.router, func(process int) int { return all[process].firstOpen }); err != nil {
				return nil, err
			}
			s.lastBusy = time.Now()
		}
	}
}

// await returns the process's status once it has news, or after a pause. Another process's news waits for
// that pause, which is therefore a small share of the time for which nothing has travelled.
func (s *server) await() status {
	pause := s.longestPause()
	if busy, _ := s.router.State(); busy {
		pause = 0
	} else if s.hasRemotePeers {
		pause = min(pause, time.Since(s.lastBusy)/8)
	}
	select {
	case err := <-s.result:
		s.own = status{done: true, err: err}
	case <-s.router.Queued():
	case <-time.After(pause):
	}
	s.own.busy, s.own.firstOpen = s.router.State()
	return s.own
}

func (s *server) longestPause() time.Duration { return min(maxPause, s.world.config.Timeout/8) }

// awaitStop holds all ranks until no process runs its work or a handler.
func (s *server) awaitStop(ctx context.Context) error {
	for {
		all, err := s.exchange(ctx, func() status {
			select {
			case <-s.stop():
				return status{done: true}
			case <-time.After(s.longestPause()):
				return status{}
			}
		})
		if err != nil || !slices.ContainsFunc(all, func(theirs status) bool { return !theirs.done }) {
			return err
		}
	}
}

// exchange returns the status of each process. Only its first rank calls own.
func (s *server) exchange(ctx context.Context, own func() status) ([]status, error) {
	var message []byte
	if s.router != nil {
		message = own().encode()
	}
	messages, err := s.Comm().Exchange(ctx, message)
	each := len(s.world.ranks)
	all := make([]status, len(messages)/each)
	for process := 0; process < len(all) && err == nil; process++ {
		all[process], err = decodeStatus(messages[process*each])
	}
	return all, err
}
