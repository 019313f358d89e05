package launch

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/binding/mpi"
	"github.com/matmul/matmul/internal/launch/rpc"
	"github.com/matmul/matmul/internal/testing/gputest"
)

func TestTheHandshakeGrowsLinearly(t *testing.T) {
	gputest.GrowsLinearly(t, func(ranks int) func() {
		greetings := make([][]byte, ranks)
		for rank := range greetings {
			place := Place{Rank: rank, Process: rank, Host: fmt.Sprint("node", rank/8), Index: rank % 8, Info: gpu.Info{UUID: fmt.Sprint("GPU-", rank)}}
			greetings[rank], _ = json.Marshal(greeting{Settings: map[string]string{"-gpus": "1"}, Devices: 8, Places: []Place{place}})
		}
		return func() {
			w := &World{config: Config{Partition: true}}
			// Every process is sent the answer, so it must not grow at all.
			if answer := w.answerGreetings(greetings); len(w.places) != ranks || !w.overview().SpansHosts || len(answer) > 200 {
				t.Errorf("learned %d places, and answered %s", len(w.places), answer)
			}
		}
	})
}

// firstProcess is an MPI world that only knows its own number.
type firstProcess struct{ mpi.World }

func (firstProcess) Rank() int { return 0 }

func TestTheHeartbeatGrowsLinearly(t *testing.T) {
	gputest.GrowsLinearly(t, func(ranks int) func() {
		h := &heartbeat{world: firstProcess{}, config: Config{Timeout: time.Hour}, heard: make([]heard, ranks), listened: time.Now()}
		for process := range h.heard {
			h.heard[process].Suspects = suspects{Reason: waiting, Ranks: []int{process}}
		}
		return func() {
			if got := len(h.suspects().Ranks); got != ranks-1 {
				t.Errorf("%d of %d ranks are suspects", got, ranks)
			}
		}
	})
}

func TestCallingEveryProcessGrowsLinearly(t *testing.T) {
	gputest.GrowsLinearly(t, func(ranks int) func() {
		var first *rpc.Method[int, int]
		for index, peers := range rpc.Loopback(ranks, 1) {
			if method := rpc.Register(peers, "index", func(context.Context, int) (int, error) { return index, nil }); index == 0 {
				first = method
			}
		}
		return func() {
			for process := range ranks {
				if got, err := first.Call(t.Context(), process, 0); got != process {
					t.Errorf("process %d answered %d: %v", process, got, err)
				}
			}
			router := rpc.NewPeers(0, ranks, 1).Route(t.Context())
			defer router.Close()
			if 1<<router.Links() != ranks {
				t.Errorf("%d processes have %d links", ranks, router.Links())
			}
		}
	})
}
