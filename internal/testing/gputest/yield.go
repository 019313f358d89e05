package gputest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// yieldSource makes a long run of yields sleep now and then, and MPICH yield when it polls UCX in vain.
const yieldSource = `
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

int sched_yield(void) {
  static _Thread_local unsigned yields;
  return ++yields % 32 == 0 ? usleep(200) : syscall(SYS_sched_yield);
}

unsigned ucp_worker_progress(void *worker) {
  static unsigned (*_Atomic progress)(void *);
  static _Thread_local unsigned idle;
  if (!progress) progress = (unsigned (*)(void *))dlsym(dlopen("libucp.so.0", RTLD_LAZY), "ucp_worker_progress");
  unsigned events = progress(worker);
  if (!events && ++idle % 16 == 0) sched_yield();
  return events;
}`

// restfulWaits returns the variables that keep a waiting MPI process from spinning on a core that its peer
// or another test needs. Neither MPI has a setting for that. Without a C compiler they still spin.
func restfulWaits(t *testing.T) []string {
	library := filepath.Join(t.TempDir(), "yield.so")
	compile := exec.CommandContext(t.Context(), "cc", "-shared", "-fPIC", "-x", "c", "-", "-o", library, "-ldl")
	compile.Stdin = strings.NewReader(yieldSource)
	if output, err := compile.CombinedOutput(); err != nil {
		t.Logf("MPI will spin: %v\n%s", err, output)
		return nil
	}
	return []string{"LD_PRELOAD=" + library + " " + os.Getenv("LD_PRELOAD")}
}
