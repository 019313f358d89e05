package main

import (
	"context"
	"fmt"

	"github.com/matmul/matmul/internal/format/shardfile"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/launch/rpc"
	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/internal/workload/product"
)

// holders is the processes that hold a product's matrices: all of them if it is sharded, and otherwise rank 0's alone.
type holders struct {
	shardfile.Process
	s *invocation
}

func holdersOf(s *invocation, job product.Job) holders {
	h := holders{shardfile.Process{Peers: s.world.Peers(), Host: s.world.Places()[s.world.Ranks()[0].Number()].Host}, s}
	if job.Holders(s.world) == 1 {
		h.Peers = rpc.NewPeers(0, 1, 1)
	}
	return h
}

// each runs work in every holder. All processes call it, and get the same error.
func (h holders) each(ctx context.Context, work func(context.Context) error) (err error) {
	step := func(ctx context.Context) (none struct{}, _ error) { return none, work(ctx) }
	if h.Count() == 1 {
		_, err = launch.Lead(ctx, h.s.world, step)
	} else {
		_, err = launch.Serve(ctx, h.s.world, step)
	}
	return err
}

// detour returns a note if the processes on some hosts couldn't use a file themselves.
func detour(path string, hosts []string) []string {
	if len(hosts) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("ranks on %s don't have %s, so their blocks went through rank 0", units.Names(hosts), path)}
}
