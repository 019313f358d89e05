package launch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/matmul/matmul/internal/units"
)

// Failure is the error of a job that one of its ranks has ended.
type Failure struct {
	// Ranks are to blame. There are none if it can't be told which are.
	Ranks []int
	// Stalled says that the timeout passed, rather than that a call failed.
	Stalled bool
	Err     error
}

func (f *Failure) Error() string { return f.Err.Error() }

// Unwrap returns Err.
func (f *Failure) Unwrap() error { return f.Err }

// reason is why a rank is suspected of stalling the job. Greater values are stronger evidence.
type reason int

const (
	waiting reason = iota + 1 // for other ranks, or finished; the least advanced are suspected
	stuck                     // though it waits for no other rank
	silent                    // its process doesn't answer
	cutOff                    // likewise, but the fault may as well be on this side of the network
)

// suspects is the ranks with the strongest reason.
type suspects struct {
	Reason reason
	// Advance is how far a waiting rank has got: twice the collectives it has begun, plus 1 if it has finished.
	Advance uint64
	Ranks   []int
}

func suspectsAmong(ranks []*Rank) (all suspects) {
	for _, r := range ranks {
		calls, waits := r.activity()
		own := suspects{Reason: waiting, Advance: 2 * calls, Ranks: []int{r.number}}
		switch {
		case !r.running.Load():
			own.Advance++
		case !waits:
			own.Reason, own.Advance = stuck, 0
		}
		all = all.merge(own)
	}
	return all
}

// merge returns the stronger suspects, or both if they are equal. It may reuse the memory of s, and leaves the ranks unsorted.
func (s suspects) merge(other suspects) suspects {
	switch cmp.Or(cmp.Compare(s.Reason, other.Reason), cmp.Compare(other.Advance, s.Advance)) {
	case -1:
		other.Ranks = slices.Clone(other.Ranks)
		return other
	case 0:
		s.Ranks = append(s.Ranks, other.Ranks...)
	}
	return s
}

// timeout returns the error for a stalled job, which names the suspects.
func (w *World) timeout(waited time.Duration) error {
	var s suspects
	if w.heartbeat != nil {
		s = w.heartbeat.suspects()
	} else {
		s = suspectsAmong(w.ranks)
	}
	return w.stalledBy(s, waited)
}

func (w *World) stalledBy(s suspects, waited time.Duration) *Failure {
	failure, who := &Failure{Stalled: true}, w.describe(s.Ranks...)
	switch {
	case s.Reason == cutOff:
		failure.Err = fmt.Errorf("timeout: %s has lost contact with %s, and can't tell whether the fault is its own link, the network or the other side",
			hostname(), units.Ranges("rank", s.Ranks))
	case s.Reason == silent:
		failure.Ranks = s.Ranks
		failure.Err = fmt.Errorf("timeout: %s stopped answering: a process was killed or stopped, or its host is cut off", who)
	case s.Reason != stuck && w.process.Count > 1 && w.heartbeat == nil, s.Ranks == nil:
		failure.Err = fmt.Errorf("timeout: process %d waited %v for another, which may have been killed, stopped or never started",
			w.process.Index, waited)
	case s.Reason == waiting && w.spansHosts():
		// Behind a broken link, the rank that is furthest behind may be any that waits for data.
		failure.Err = fmt.Errorf("timeout: every process answers, but no data moved for %v; can't tell which link or GPU is at fault; furthest behind: %s",
			waited, who)
	default:
		failure.Ranks = s.Ranks
		failure.Err = fmt.Errorf("timeout: %s made no progress for %v; if the work is just slow, raise -timeout", who, waited)
	}
	return failure
}

// describe names any ranks of the job as well as is known.
func (w *World) describe(ranks ...int) string {
	names := units.Ranges("rank", ranks)
	if len(ranks) == 0 || len(w.places) <= slices.Max(ranks) {
		return names
	}
	first := w.places[ranks[0]]
	switch {
	case len(ranks) == 1:
		return nameRank(first.Rank, w.shownHost(first.Host), first.Info.UUID)
	case w.process.Count > 1 && !slices.ContainsFunc(ranks, func(rank int) bool { return w.places[rank].Host != first.Host }):
		return names + " on " + first.Host
	}
	return names
}

func (w *World) spansHosts() bool {
	return slices.ContainsFunc(w.places, func(p Place) bool { return p.Host != w.places[0].Host })
}

// shownHost leaves the host out where there is only one process.
func (w *World) shownHost(host string) string {
	if w.process.Count == 1 {
		return ""
	}
	return host
}

func nameRank(rank int, host, uuid string) string {
	name := fmt.Sprintf("rank %d", rank)
	if host != "" {
		name += " on " + host
	}
	if uuid != "" {
		name += " (" + uuid + ")"
	}
	return name
}

func progressOf(ranks []*Rank) (sum uint64) {
	for _, r := range ranks {
		if device := r.Device(); device != nil {
			sum += device.Progress()
		}
		calls, _ := r.activity()
		sum += calls
	}
	return sum
}

func (r *Rank) activity() (calls uint64, waiting bool) {
	if comm := r.Comm(); comm != nil {
		return comm.Activity()
	}
	return 0, r.joining.Load()
}
