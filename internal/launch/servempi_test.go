//go:build linux

package launch

import (
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/matmul/matmul/gpu/cpu"
	"github.com/matmul/matmul/internal/testing/gputest"
)

// asMPIProcess opens a world if [underMPI] has started this process, and otherwise returns nil.
func asMPIProcess(t *testing.T, timeout time.Duration) *World {
	t.Helper()
	ranks, _ := strconv.Atoi(os.Getenv("MATMUL_TEST_RANKS"))
	if ranks == 0 {
		return nil
	}
	w, err := OpenOn(t.Context(), cpu.Open(), Config{Ranks: ranks, Virtual: true, Timeout: timeout, joinTimeout: time.Minute})
	gputest.Must(t, err)
	return w
}

// underMPI runs the current test again as three processes with some ranks each, and returns what they print.
func underMPI(t *testing.T, l gputest.Launcher, ranks int) (string, error) {
	t.Helper()
	if os.Getenv("MATMUL_TEST_BACKEND") != "" {
		t.Skip("runs on the CPU alone")
	}
	self, err := os.Executable()
	gputest.Must(t, err)
	name, _, _ := strings.Cut(t.Name(), "/")
	output, err := l.Command(time.Minute, []string{"MATMUL_TEST_RANKS=" + strconv.Itoa(ranks)}, "-n", "3", self, "-test.run=^"+name+"$").CombinedOutput()
	return string(output), err
}

func TestCallsTravelByMPI(t *testing.T) {
	if w := asMPIProcess(t, time.Minute); w != nil {
		gputest.Must(t, errors.Join(callEveryone(t.Context(), w), failInTheLast(t.Context(), w), callEveryone(t.Context(), w), w.Close()))
		return
	}
	t.Parallel()
	gputest.EachMPI(t, func(t *testing.T, l gputest.Launcher) {
		for ranks := 1; ranks <= 2; ranks++ {
			if output, err := underMPI(t, l, ranks); err != nil || strings.Count(output, "PASS") != 3 {
				t.Errorf("%d ranks each: %v\n%s", ranks, err, output)
			}
		}
	})
}

func TestAProcessThatStopsWhileServingIsNamed(t *testing.T) {
	if w := asMPIProcess(t, 2*time.Second); w != nil {
		_, err := Serve(t.Context(), w, func(ctx context.Context) (int, error) {
			if w.Peers().Index() == 2 {
				return 0, syscall.Kill(os.Getpid(), syscall.SIGSTOP)
			}
			<-ctx.Done()
			return 0, nil
		})
		t.Fatal(errors.Join(err, w.Close())) // the status makes the launcher end the stopped process
	}
	t.Parallel()
	gputest.EachMPI(t, func(t *testing.T, l gputest.Launcher) {
		if output, _ := underMPI(t, l, 1); !strings.Contains(output, "timeout: rank 2 on") || !strings.Contains(output, "stopped answering") {
			t.Errorf("got %s", output)
		}
	})
}
