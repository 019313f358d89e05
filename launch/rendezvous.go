package launch

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/matmul/matmul/internal/refusal"
)

// startWithoutMPI joins the processes by NCCL's own rendezvous. They can compare
// their settings only afterwards, since NCCL is all that they have to talk by.
func (w *World) startWithoutMPI(ctx context.Context) error {
	if err := w.openDevices(ctx); err != nil {
		return err
	}
	p := w.process
	switch {
	case w.backend.Name() == "cpu":
		return refusal.Newf("processes without a GPU need MPI, but %w", w.noMPI)
	case w.config.Comm == "local":
		return w.chooseComm()
	case p.Address == "":
		return refusal.Newf("the processes can't find each other: set MASTER_ADDR to rank 0's host (%w)", w.noMPI)
	}
	if err := w.checkNCCL(); err != nil {
		return err
	}
	w.config.Comm = "nccl"

	// More ranks than visible GPUs need not share: Slurm may show each task only its own.
	if p.LocalCount*len(w.ranks) > w.backend.Count() {
		shared, leave, err := w.neighboursShareGPUs(ctx)
		if err != nil {
			return err
		}
		defer leave()
		if shared {
			w.poseAsHost(p.LocalCount == p.Count)
		}
	}
	setDefault("NCCL_COMM_ID", p.Address)
	if err := w.join(ctx); err != nil {
		return fmt.Errorf("meeting the other processes at %s: %w", p.Address, err)
	}
	w.exchange = w.exchangeByRanks
	return w.introduce(ctx, func(context.Context) error { return nil })
}

// poseAsHost gets past NCCL's refusal of two ranks on one GPU. It then takes
// each process for a host of its own, and uses its network path between them.
func (w *World) poseAsHost(oneHost bool) {
	host := cmp.Or(os.Getenv("NCCL_HOSTID"), hostname())
	_ = os.Setenv("NCCL_HOSTID", fmt.Sprintf("%s-process-%d", host, w.process.Index)) // fails only for a bad name
	if oneHost {
		setDefault("NCCL_SOCKET_IFNAME", "lo")
		setDefault("NCCL_IB_DISABLE", "1")
	}
}

func setDefault(name, value string) {
	_ = os.Setenv(name, cmp.Or(os.Getenv(name), value)) // fails only for a bad name
}

// exchangeByRanks is the exchange among processes that NCCL alone joins.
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
