package launch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/binding/nccl"
	"github.com/matmul/matmul/internal/frame"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch/env"
	"github.com/matmul/matmul/internal/testing/gputest"
)

// asProcesses plays the first `started` of a torchrun job's processes as goroutines, and returns their errors.
func asProcesses(t *testing.T, backend *gpu.Backend, count, started int, config func(process int) Config, use func(*World) error) []error {
	t.Helper()
	for _, name := range []string{"NCCL_COMM_ID", "NCCL_HOSTID", "NCCL_IB_DISABLE"} {
		t.Setenv(name, "")
	}
	t.Setenv("NCCL_SOCKET_IFNAME", "lo")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	gputest.Must(t, err)
	address := listener.Addr().String()
	gputest.Must(t, listener.Close())
	errs := make([]error, started)
	var processes sync.WaitGroup
	for index := range started {
		processes.Go(func() {
			process := env.Process{Launcher: "torchrun", Index: index, Count: count, LocalIndex: index, LocalCount: count, Address: address}
			world, err := openAs(t.Context(), process, backend, config(index))
			errs[index] = err
			if err == nil {
				errs[index] = errors.Join(use(world), world.Close())
			}
		})
	}
	processes.Wait()
	return errs
}

func expectAll(t *testing.T, errs []error, refused bool, want string) {
	t.Helper()
	for process, err := range errs {
		if inputerr.Is(err) != refused || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("process %d: got %v, want %q", process, err, want)
		}
	}
}

func onFakeGPUs(t *testing.T, test func(*testing.T, *gpu.Backend)) {
	t.Helper()
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		if backend.Count() < 8 || os.Getenv("MATMUL_TEST_LARGE") != "" {
			t.Skip("needs the fake libraries: real NCCL reads its variables once in a process")
		}
		test(t, backend)
	})
}

func TestProcessesMeetByNCCLAlone(t *testing.T) {
	onFakeGPUs(t, func(t *testing.T, backend *gpu.Backend) {
		long := strings.Repeat("more than a slot ", 1000)
		errs := asProcesses(t, backend, 4, 4, func(int) Config { return Config{Ranks: 2} }, func(w *World) error {
			for rank, place := range w.Places() {
				if place.Rank != rank || place.Index != rank || place.Virtual || w.Comm() != "nccl" {
					return fmt.Errorf("%+v by %s", place, w.Comm())
				}
			}
			if got, err := Lead(t.Context(), w, func(context.Context) (string, error) { return long, nil }); got != long {
				return fmt.Errorf("got %d bytes: %w", len(got), err)
			}
			_, err := Lead(t.Context(), w, func(context.Context) (int, error) { return 0, inputerr.Newf("bad input") })
			return err
		})
		expectAll(t, errs, true, "bad input")
		if id := os.Getenv("NCCL_COMM_ID"); id != "" {
			t.Errorf("NCCL_COMM_ID=%s would override NCCL_SOCKET_IFNAME", id)
		}

		errs = asProcesses(t, backend, 3, 3, func(process int) Config {
			return Config{Settings: map[string]string{"-n": fmt.Sprint(100 + process/2)}}
		}, nil)
		expectAll(t, errs, true, "rank 2 was started with other settings: -n is 101 there and 100 on rank 0")
	})
}

func TestProcessesWithoutMPINoticeASharedGPU(t *testing.T) {
	onFakeGPUs(t, func(t *testing.T, backend *gpu.Backend) {
		errs := asProcesses(t, backend, 9, 9, func(int) Config { return Config{Virtual: true} }, func(w *World) error {
			return fmt.Errorf("virtual %v %v %v", w.Places()[0].Virtual, w.Places()[1].Virtual, w.Places()[8].Virtual)
		})
		expectAll(t, errs, false, "virtual true false true")
		expectAll(t, asProcesses(t, backend, 9, 9, func(int) Config { return Config{} }, nil), true, "add -virtual")
	})
}

func TestAProcessThatNeverStartsEndsTheOthers(t *testing.T) {
	onFakeGPUs(t, func(t *testing.T, backend *gpu.Backend) {
		config := func(int) Config { return Config{Timeout: 2 * time.Second} }
		errs := asProcesses(t, backend, 3, 2, config, nil)
		expectAll(t, errs[:1], false, "never have started: no word from the launcher's rank 2")
		expectAll(t, errs[1:], false, "process 0")
	})
}

func TestJoiningGetsMinutesUnlessATimeoutIsGiven(t *testing.T) {
	for given, want := range map[time.Duration]time.Duration{0: 5 * time.Minute, time.Second: time.Second} {
		if c, _ := (Config{Timeout: given}).withDefaults(); c.joinTimeout != want {
			t.Errorf("with the timeout %v, joining gets %v", given, c.joinTimeout)
		}
	}
	onFakeGPUs(t, func(t *testing.T, backend *gpu.Backend) {
		t.Setenv("FAKE_JOIN_MS", "1500")
		world, err := OpenOn(t.Context(), backend, Config{Ranks: 2, Timeout: time.Second, joinTimeout: time.Minute})
		gputest.Must(t, err)
		gputest.Must(t, world.Close())
		t.Setenv(nccl.Blocking, "0") // or the ranks would stay in NCCL while other tests run
		_, err = OpenOn(t.Context(), backend, Config{Ranks: 2, Timeout: 300 * time.Millisecond})
		gputest.Fails(t, err, "timeout")
	})
}

func TestProcessesOnTheCPUNeedMPI(t *testing.T) {
	expectAll(t, asProcesses(t, cpu.Open(), 2, 1, func(int) Config { return Config{} }, nil), true, "without a GPU need MPI")
}

func TestLoopbackIsNoAddressForSeveralHosts(t *testing.T) {
	for localCount, refused := range map[int]bool{2: true, 4: false} {
		w := &World{config: Config{Timeout: time.Second}, process: env.Process{Count: 4, LocalCount: localCount, Address: "127.0.1.1:1"}}
		if err := w.checkAddress(t.Context()); inputerr.Is(err) != refused {
			t.Errorf("%d of 4 processes on this host: got %v", localCount, err)
		}
	}
}

func TestARiskyMPIIsTriedWhereThereIsNoGPU(t *testing.T) {
	process := env.Process{Launcher: "Slurm", Count: 2, MPI: []string{"libusual.so"}, RiskyMPI: []string{"librisky.so"}}
	_, err := openAs(t.Context(), process, cpu.Open(), Config{})
	gputest.Fails(t, err, "librisky.so")
}

// Each round is a kernel that waits for every process, which takes long where they share a GPU in time slices.
func TestAUsualOutcomeFitsTheFirstRoundOfAnExchange(t *testing.T) {
	const firstRound = 64 - frame.Header
	if message, err := json.Marshal(outcomeOf(int64(math.MaxInt64), nil)); err != nil || len(message) > firstRound {
		t.Errorf("%s has %d bytes: %v", message, len(message), err)
	}
}
