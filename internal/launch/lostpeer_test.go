//go:build linux

package launch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/testing/gputest"
)

// Three processes share the first GPU by the real NCCL, with no launcher that would end the others when one is lost.
// The last is killed or stopped while they join, before its first message, or among collectives.
func TestRanksOutliveALostNCCLPeer(t *testing.T) {
	gputest.Large(t)
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		if backend.Name() == "cpu" {
			t.Skip("needs NCCL")
		}
		if fate, isPeer := os.LookupEnv("MATMUL_TEST_FATE"); isPeer {
			signal, moment, _ := strings.Cut(fate, " ")
			err := asPeer(t.Context(), backend, signal, moment)
			fmt.Println("ended at", time.Now().UnixMilli(), "with", err)
			os.Exit(3) // as the command does, since a rank may be stuck in NCCL
		}
		for _, signal := range []string{"killed", "stopped"} {
			var cases sync.WaitGroup // they mostly wait
			for _, moment := range []string{"joining", "connecting", "reducing"} {
				cases.Go(func() { t.Run(signal+" "+moment, func(t *testing.T) { losePeer(t, backend, signal+" "+moment) }) })
			}
			cases.Wait()
		}
	})
}

const peers, peerTimeout, peerJoinTimeout = 3, 5 * time.Second, 20 * time.Second

func losePeer(t *testing.T, backend *gpu.Backend, fate string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	gputest.Must(t, err)
	port := listener.Addr().(*net.TCPAddr).Port - 1024 // the rendezvous adds that
	gputest.Must(t, listener.Close())
	ctx, cancel := context.WithTimeout(t.Context(), 3*peerJoinTimeout)
	var commands [peers]*exec.Cmd
	var outputs [peers]strings.Builder
	for rank := range peers {
		commands[rank] = exec.CommandContext(ctx, os.Args[0], "-test.run=^TestRanksOutliveALostNCCLPeer$")
		commands[rank].Env = append(os.Environ(), "MATMUL_TEST_FATE="+fate, "MATMUL_TEST_BACKEND="+backend.Name(), "NCCL_SOCKET_IFNAME=lo",
			"NCCL_HOSTID=", "NCCL_COMM_BLOCKING=", "NCCL_RUNTIME_CONNECT=", "MASTER_ADDR=127.0.0.1", fmt.Sprint("MASTER_PORT=", port),
			fmt.Sprint("RANK=", rank), fmt.Sprint("WORLD_SIZE=", peers), fmt.Sprint("LOCAL_WORLD_SIZE=", peers))
		commands[rank].Stdout, commands[rank].Stderr = &outputs[rank], &outputs[rank]
		gputest.Must(t, commands[rank].Start())
	}
	for rank, command := range commands {
		if rank == peers-1 {
			cancel() // which kills a stopped one
		}
		_ = command.Wait() // the status is judged below
		t.Logf("rank %d: %s", rank, &outputs[rank])
	}
	cancel()

	// A rank that is stuck in NCCL is left after one grace period, and an abort may take up another.
	limit, stage := peerTimeout+2*gracePeriod, "running: "
	if strings.HasSuffix(fate, "joining") {
		limit, stage = peerJoinTimeout+2*gracePeriod, "opening: "
	}
	lost := timeAfter(t, "lost at", outputs[peers-1].String())
	for rank, command := range commands[:peers-1] {
		output := outputs[rank].String()
		outlived := timeAfter(t, "ended at", output).Sub(lost)
		t.Logf("rank %d ended %v after the loss", rank, outlived)
		if outlived < 0 || outlived > limit || command.ProcessState.ExitCode() != 3 || !strings.Contains(output, "with "+stage) {
			t.Errorf("rank %d ended with %v; want status 3 while %swithin %v", rank, command.ProcessState, stage, limit)
		}
	}
}

// timeAfter reads the Unix milliseconds that follow a label.
func timeAfter(t *testing.T, label, output string) time.Time {
	t.Helper()
	var milliseconds int64
	_, rest, _ := strings.Cut(output, label)
	if _, err := fmt.Sscan(rest, &milliseconds); err != nil {
		t.Fatalf("a process never said %q", label)
	}
	return time.UnixMilli(milliseconds)
}

func asPeer(ctx context.Context, backend *gpu.Backend, signal, moment string) error {
	reach := func(now string) {
		if now == moment && os.Getenv("RANK") == fmt.Sprint(peers-1) {
			fmt.Println("lost at", time.Now().UnixMilli())
			_ = syscall.Kill(os.Getpid(), map[string]syscall.Signal{"killed": syscall.SIGKILL, "stopped": syscall.SIGSTOP}[signal]) // the parent judges
		}
	}
	go func() {
		for os.Getenv("NCCL_RUNTIME_CONNECT") == "" { // set just before NCCL's ID is passed on
			time.Sleep(time.Millisecond)
		}
		time.Sleep(100 * time.Millisecond)
		reach("joining")
	}()
	w, err := OpenOn(ctx, backend, Config{Virtual: true, Comm: "nccl", Timeout: peerTimeout, joinTimeout: peerJoinTimeout})
	if err != nil {
		return fmt.Errorf("opening: %w", err)
	}
	err = w.Run(ctx, func(ctx context.Context, r *Rank) error {
		out, in := r.Alloc(1024), r.Alloc(1024)
		err := r.Ready(ctx)
		reach("connecting")
		if err == nil {
			err = r.Comm().AllToAll(ctx, r.Transfer(), in.Slice(0, peers), out.Slice(0, peers))
		}
		for step := 0; err == nil; step++ {
			if step == 20 {
				reach("reducing")
			}
			if err = r.Comm().AllReduce(ctx, r.Transfer(), in, out, collective.Reduction{}); err == nil && step%8 == 0 {
				err = r.Comm().Sync(ctx, r.Transfer())
			}
		}
		return err
	})
	return fmt.Errorf("running: %w", errors.Join(err, w.Close()))
}
