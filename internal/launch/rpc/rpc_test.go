package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/matmul/matmul/internal/inputerr"
)

func registerAll[Request, Reply any](all []*Peers, handle func(context.Context, *Peers, Request) (Reply, error)) []*Method[Request, Reply] {
	methods := make([]*Method[Request, Reply], len(all))
	for index, p := range all {
		methods[index] = Register(p, "test", func(ctx context.Context, request Request) (Reply, error) { return handle(ctx, p, request) })
	}
	return methods
}

// routed joins processes by their routers, and moves at most frame bytes over a link in a round. It calls each after every round.
func routed(t *testing.T, count, frame int, each func([]*Router)) []*Peers {
	all, routers := make([]*Peers, count), make([]*Router, count)
	for index := range all {
		all[index] = NewPeers(index, count, 1)
		routers[index] = all[index].Route(t.Context())
	}
	ended := make(chan struct{})
	t.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		data, firstOpen := make([]byte, frame), make([]int, count)
		for ; t.Context().Err() == nil; runtime.Gosched() {
			for index, r := range routers {
				_, firstOpen[index] = r.State()
			}
			for link := range routers[0].Links() {
				for _, r := range routers {
					if to, _ := r.Neighbours(link); link >= firstOpen[to] {
						routers[to].Write(link, data[:r.Read(link, data)])
					}
				}
			}
			each(routers)
		}
	}()
	return all
}

func TestEveryProcessReachesEveryOtherThroughNestedCalls(t *testing.T) {
	type trip struct {
		Ahead, Visited []int
		Load           []byte
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{1, 2, 3, 7, 8} {
		for _, all := range [][]*Peers{Loopback(count, 1), routed(t, count, 1+random.IntN(2*headerSize), func([]*Router) {})} {
			var methods []*Method[trip, trip]
			methods = registerAll(all, func(ctx context.Context, p *Peers, r trip) (trip, error) {
				if r.Visited = append(r.Visited, p.Index()); len(r.Ahead) == 0 {
					return r, nil
				}
				return methods[p.Index()].Call(ctx, r.Ahead[0], trip{r.Ahead[1:], r.Visited, r.Load})
			})
			var calls errgroup.Group
			for pair := range count * count {
				way := []int{pair % count, random.IntN(count), random.IntN(count)}
				load := bytes.Repeat([]byte{byte(pair)}, random.IntN(300))
				calls.Go(func() error {
					got, err := methods[pair/count].Call(t.Context(), way[0], trip{Ahead: way[1:], Load: load})
					if err == nil && (!slices.Equal(got.Visited, way) || !bytes.Equal(got.Load, load)) {
						err = fmt.Errorf("sent along %v, got %v", way, got)
					}
					return err
				})
			}
			if err := calls.Wait(); err != nil {
				t.Errorf("%d processes: %v", count, err)
			}
		}
	}
}

func TestErrorsReachTheCaller(t *testing.T) {
	all := Loopback(3, 2)
	call := registerAll(all[:2], func(_ context.Context, _ *Peers, bad bool) (*int, error) {
		if bad {
			return nil, inputerr.Newf("no such file")
		}
		return nil, errors.New("the disk is broken")
	})[0].Call
	for _, c := range []struct {
		process int
		bad     bool
		want    string
	}{{all[0].Of(3), true, "no such file"}, {1, false, "the disk is broken"}, {2, false, `no method "test"`}, {3, false, "no process 3"}} {
		if _, err := call(t.Context(), c.process, c.bad); !strings.Contains(fmt.Sprint(err), c.want) || inputerr.Is(err) != c.bad {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	type hidden struct{ _ int }
	if _, err := registerAll(all, func(context.Context, *Peers, struct{}) (hidden, error) { return hidden{}, nil })[0].Call(t.Context(), 1, struct{}{}); err == nil {
		t.Error("a reply that can't be encoded arrived")
	}
}

func TestOnlyCallsToOtherProcessesAreCounted(t *testing.T) {
	all := Loopback(2, 1)
	call := registerAll(all, func(context.Context, *Peers, []byte) (struct{}, error) { return struct{}{}, nil })[0].Call
	for process := range all {
		if _, err := call(t.Context(), process, make([]byte, 10000)); err != nil {
			t.Fatal(err)
		}
	}
	if reply, request := all[0].Received(), all[1].Received(); reply == 0 || reply > 300 || request < 10000 || request > 10300 {
		t.Errorf("counted %d bytes there and %d back", request, reply)
	}
}

func TestCallsFailOutsideASession(t *testing.T) {
	p := NewPeers(0, 2, 1)
	method := Register(p, "test", func(context.Context, int) (int, error) { return 0, nil })
	_, before := method.Call(t.Context(), 1, 0)
	router := p.Route(t.Context())
	go func() {
		<-router.Queued()
		router.Close()
	}()
	_, during := method.Call(t.Context(), 1, 0)
	_, after := method.Call(t.Context(), 1, 0)
	for _, err := range []error{before, during, after} {
		if !errors.Is(err, errNotServing) {
			t.Errorf("got %v", err)
		}
	}
}

func TestARouterHoldsLittleOfWhatOthersSend(t *testing.T) {
	const count, frame = 64, 1 << 20
	most := make(chan int, 1)
	most <- 0
	all := routed(t, count, frame, func(routers []*Router) {
		for _, r := range routers {
			r.mutex.Lock()
			held := 0
			for _, q := range r.queues {
				held += q.relayed
			}
			r.mutex.Unlock()
			most <- max(<-most, held)
		}
	})
	var calls errgroup.Group
	load := make([]byte, frame*3/2)
	for _, method := range registerAll(all, func(context.Context, *Peers, []byte) (bool, error) { return true, nil }) {
		calls.Go(func() error {
			_, err := method.Call(t.Context(), 0, load)
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		t.Fatal(err)
	}
	held := <-most
	most <- held
	if limit := maxRelayed + bits.Len(count-1)*len(load); held < len(load) || held > limit {
		t.Errorf("a router held %d bytes, and may hold %d", held, limit)
	}
}
