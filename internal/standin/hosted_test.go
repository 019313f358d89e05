package standin

import (
	"os"
	"slices"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/devcode"
	"github.com/matmul/matmul/internal/gputest"
)

// hosted returns the variables with which kernels run from their source. It skips
// the test where they can't, unless MATMUL_TEST_CXX is set.
func hosted(t *testing.T, more ...string) []string {
	t.Helper()
	variables, err := hosting()
	if err != nil && os.Getenv("MATMUL_TEST_CXX") == "" {
		t.Skip(err)
	}
	must(t, err)
	return slices.Concat(variables, more, []string{"TMPDIR=" + t.TempDir()})
}

func TestSuitesWithKernelsOfTheirOwn(t *testing.T) {
	eachStack(t, newestStacks, func(t *testing.T, s stack) {
		o := execute(t, s.environment(t, hosted(t, "MATMUL_TEST_BACKEND="+s.backend)...), suite(t, "gpu"), "-test.run="+ownKernels)
		launches := o.exits(0).clean().ledger.named(s.pick("cuLaunchKernel", "hipModuleLaunchKernel"))
		equal(t, "kernels ran", launches.total() > 0, true)
	})
}

func TestUnknownKernelsDoNotLoadWithoutACompiler(t *testing.T) {
	if !restarted() {
		eachStack(t, newestStacks, func(t *testing.T, s stack) { s.restart(t).exits(0).clean() })
		return
	}
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		source := &devcode.Source{Name: "other", Text: `extern "C" __global__ void other(int) {}`}
		gputest.Fails(t, gputest.NewRig(t, backend, 0).Device.Load(devcode.Kernel{Source: source, Name: "other"}), "without STANDIN_COMPILER")
	})
}
