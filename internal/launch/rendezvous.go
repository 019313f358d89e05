package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"

	"github.com/matmul/matmul/internal/binding/nccl"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch/env"
	"github.com/matmul/matmul/internal/launch/rendezvous"
)

// startWithoutMPI joins the processes by NCCL. Until that has started, a rendezvous carries their messages.
func (w *World) startWithoutMPI(ctx context.Context) error {
	if err := w.openDevices(ctx); err != nil {
		return err
	}
	p := w.process
	switch {
	case w.backend.Name() == "cpu":
		return inputerr.Newf("processes without a GPU need MPI, but %w", w.noMPI)
	case w.config.Comm == "local":
		return w.chooseComm()
	case p.Address == "":
		return inputerr.Newf("the processes can't find each other: set MASTER_ADDR to rank 0's host (%w)", w.noMPI)
	}
	if err := w.checkNCCL(); err != nil {
		return err
	}
	w.config.Comm = "nccl"

	if err := w.checkAddress(ctx); err != nil {
		return err
	}

	meeting, cancel := context.WithTimeoutCause(ctx, w.config.joinTimeout,
		fmt.Errorf("timeout: the %d processes did not meet within %v, so one may never have started", p.Count, w.config.joinTimeout))
	defer cancel()
	link, err := rendezvous.Open(meeting, rendezvous.Job{Address: p.Address, Key: p.Key, Index: p.Index, Count: p.Count})
	if err != nil {
		return fmt.Errorf("connecting to the other processes at %s: %w; MASTER_ADDR and MASTER_PORT choose the address", p.Address, err)
	}
	defer link.Close()
	job, err := w.greet(meeting, link)
	if err == nil {
		err = w.joinThrough(ctx, link, job)
	}
	if err != nil {
		return err
	}
	w.exchange = w.exchangeByRanks
	return w.handshake(ctx, func(context.Context) error { return nil })
}

// greet has process 0 alone make the handshake's checks. The others learn the places once NCCL can spread them.
func (w *World) greet(ctx context.Context, link *rendezvous.Link) (overview, error) {
	own, _ := json.Marshal(w.greeting()) // none of its fields can fail
	reply, err := link.Ask(ctx, own, w.answerGreetings)
	var answer outcome[overview]
	if err == nil {
		err = json.Unmarshal(reply, &answer)
	}
	return answer.Value, cmp.Or(err, answer.failure(w.nameOf(0), true))
}

func (w *World) answerGreetings(messages [][]byte) []byte {
	var err error
	all := make([]greeting, len(messages))
	for process := 0; process < len(all) && err == nil; process++ {
		err = json.Unmarshal(messages[process], &all[process])
	}
	if err == nil {
		err = w.learn(all)
	}
	reply, _ := json.Marshal(outcomeOf(w.overview(), err)) // as in greet
	return reply
}

// joinThrough passes NCCL's ID over the link. After that the link carries any failure, since NCCL would go on waiting for the rank.
func (w *World) joinThrough(ctx context.Context, link *rendezvous.Link, job overview) error {
	joining, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	joining = nccl.WithCourier(joining, func(ctx context.Context, message []byte) ([]byte, error) {
		first, err := link.Ask(ctx, message, func(all [][]byte) []byte { return all[0] })
		if err == nil {
			link.Watch(fail)
		}
		return first, err
	})
	err := w.join(joining, job)
	if err != nil {
		link.Fail(err)
	}
	return err
}

// checkAddress refuses loopback in a job of several hosts. On Debian and Ubuntu a host's own name resolves to it.
// That matters only in NCCL_COMM_ID, since for a name our own rendezvous listens on every interface.
func (w *World) checkAddress(ctx context.Context) error {
	p := w.process
	host, _, err := net.SplitHostPort(p.Address)
	if err != nil {
		return inputerr.Newf("the address %q for connecting to the other processes is not HOST:PORT", p.Address)
	}
	isName := net.ParseIP(host) == nil && host != "localhost"
	if p.LocalCount == 0 || p.LocalCount == p.Count || isName && os.Getenv("NCCL_COMM_ID") == "" {
		return nil
	}
	ctx, cancel := w.withTimeout(ctx, "looking up "+host)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // the rendezvous reports a name that is unknown
	if len(addresses) > 0 && addresses[0].IsLoopback() {
		return inputerr.Newf("%s is %v on %s, where other hosts can't reach it; set MASTER_ADDR to rank 0's IP address", host, addresses[0], hostname())
	}
	return nil
}

// setUniqueHostID makes NCCL treat each process as a separate host. It then allows two ranks
// on one GPU, and connects them by its network transport. A user's own ID stays as the first part.
func (w *World) setUniqueHostID(oneHost bool) {
	host := cmp.Or(os.Getenv("NCCL_HOSTID"), hostname())
	env.Override("NCCL_HOSTID", fmt.Sprintf("%s-process-%d", host, w.process.Index))
	if oneHost {
		env.Default("NCCL_SOCKET_IFNAME", "lo")
		env.Default("NCCL_IB_DISABLE", "1")
	}
}

// exchangeByRanks is World.exchange without MPI: the messages go through NCCL.
func (w *World) exchangeByRanks(ctx context.Context, message []byte) ([][]byte, error) {
	var byProcess [][]byte
	err := w.supervise(ctx, w.config.Timeout, func(ctx context.Context, r *Rank) error {
		if r != w.ranks[0] {
			_, err := r.Comm().Exchange(ctx, nil)
			return err
		}
		byRank, err := r.Comm().Exchange(ctx, message)
		for rank := 0; rank < len(byRank); rank += len(w.ranks) {
			byProcess = append(byProcess, byRank[rank])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return byProcess, nil
}
