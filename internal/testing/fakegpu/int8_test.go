package fakegpu

import (
	"os"
	"strings"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine/mathmode/modular/planes"
	"github.com/matmul/matmul/internal/testing/gputest"
)

func TestInt8ProductFails(t *testing.T) {
	if !restarted() {
		eachStack(t, newestStacks, func(t *testing.T, s stack) {
			s.restart(t, fault("fail", s.pick("cublasGemmStridedBatchedEx", "rocblas_gemm_strided_batched_ex"), 0, 1)).exits(0).clean()
		})
		return
	}
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		r := gputest.NewRig(t, backend, 0)
		g, _ := planes.Probe(r.Alloc(4096))
		r.Refuses(strings.Split(os.Getenv("FAKE_FAULT"), ":")[1], func(s *gpu.Stream) { s.Int8Gemm(g) })
	})
}
