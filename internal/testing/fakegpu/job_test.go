package fakegpu

import (
	"fmt"
	"strings"
	"testing"
)

func TestEightGPUs(t *testing.T) {
	libraries := map[stack]string{
		cuda12: "[{CUDA driver 12.9} {cuBLAS 12.1.4} {NCCL 2.28.3}]",
		cuda13: "[{CUDA driver 13.0} {cuBLAS 13.1.4} {NCCL 2.28.3}]",
		rocm6:  "[{HIP 6.2} {rocBLAS 4.2.0.fake} {RCCL 2.27.5}]",
		rocm7:  "[{HIP 7.2} {rocBLAS 5.2.0.fake} {RCCL 2.27.5}]",
	}
	eachStack(t, allStacks, func(t *testing.T, s stack) {
		for _, dtype := range []string{"f32", "f64", "f16", "bf16"} {
			t.Run(dtype, func(t *testing.T) {
				o := s.multiply(t, "-gpus 8 -m 96 -n 80 -k 112 -dtype "+dtype)
				r := o.verified()
				equal(t, "job", fmt.Sprintln(r.Backend, r.Comm, r.Dtype, r.Math), fmt.Sprintln(s.backend, "nccl", dtype, "ieee"))
				equal(t, "libraries", fmt.Sprint(r.Libraries), libraries[s])
				equal(t, "ranks", len(r.Ranks), 8)
				equal(t, "the last UUID", r.Ranks[7].UUID, s.pick("GPU-a7a7a7a7-a7a7-a7a7-a7a7-a7a7a7a7a7a7", "GPU-7777777777777777"))
				for number, rank := range r.Ranks {
					equal(t, "device", rank.Device, s.pick("Fake H100", "Fake MI300X"))
					equal(t, "virtual", rank.Virtual, false)
					equal(t, "communicators", o.ledger.named("ncclCommInitRankConfig").on(number).total(), 1)
				}
			})
		}
	})
}

func TestShards(t *testing.T) {
	eachStack(t, newestStacks, func(t *testing.T, s stack) {
		for flags, want := range map[string]string{
			"-gpus 8 -m 61 -n 33 -k 7": "[8 8 8 8 8 7 7 7]",
			"-gpus 8 -m 3":             "[1 1 1 0 0 0 0 0]",
			"-gpus 8 -n 1":             "[1 0 0 0 0 0 0 0]",
			"-gpus 3 -m 5120 -n 8":     "[1707 1707 1706]",
			"-gpus 1":                  "[64]",
		} {
			for _, comm := range []string{"nccl", "local"} {
				t.Run(flags+" "+comm, func(t *testing.T) {
					o := s.multiply(t, flags+" -comm "+comm)
					var rows []int
					for _, rank := range o.verified().Ranks {
						rows = append(rows, rank.Rows)
					}
					equal(t, "rows", fmt.Sprint(rows), want)
					equal(t, "grouped broadcasts", o.ledger.named("grouped broadcasts").total(), 0)
					usedNCCL := len(o.ledger.where(func(e entry) bool { return strings.HasPrefix(e.name, "nccl") })) > 0
					equal(t, "NCCL was called", usedNCCL, comm == "nccl")
				})
			}
		}
	})
}

// C and a rank's share of A and B take 17,664 bytes, and the padded shards another 16,896 if they can.
func TestPaddingKeepsToTheMemoryLimit(t *testing.T) {
	eachStack(t, newestStacks, func(t *testing.T, s stack) {
		const job = "-gpus 3 -m 64 -n 64 -k 3"
		ample, short := s.multiply(t, job), s.multiply(t, job+" -mem 24KiB")
		equal(t, "bytes with ample memory", ample.verified().DeviceBytes, 17664+16896)
		equal(t, "bytes within the limit", short.verified().DeviceBytes, 24<<10/8*7)
		equal(t, "tiled", short.report().Tiled, false)
		equal(t, "more rounds", short.ledger.named("ncclAllGather").total() > ample.ledger.named("ncclAllGather").total(), true)
	})
}

func TestTF32OnlyWhereTheGPUHasIt(t *testing.T) {
	eachStack(t, allStacks, func(t *testing.T, s stack) {
		for _, c := range []struct{ asked, oldGPUs, ran string }{{"tf32", "0", "tf32"}, {"tf32", "1", "ieee"}, {"ieee", "0", "ieee"}} {
			r := s.multiply(t, "-math "+c.asked, "FAKE_OLD_GPUS="+c.oldGPUs).verified()
			equal(t, "math", r.Math, c.ran)
			equal(t, "the inputs were rounded", r.Check.RelativeError > 1e-5, c.ran == "tf32")
		}
	})
}

func TestSevenGPUs(t *testing.T) {
	eachStack(t, newestStacks, func(t *testing.T, s stack) {
		s.multiply(t, "-gpus 8", "FAKE_GPUS=7").exits(2, "7 GPUs", "-virtual").clean()
		s.multiply(t, "-gpus 8 -virtual -comm nccl", "FAKE_GPUS=7").exits(2, "-comm local").clean()

		r := s.multiply(t, "-gpus 8 -virtual -m 61", "FAKE_GPUS=7").verified()
		equal(t, "comm", r.Comm, "local")
		equal(t, "ranks", len(r.Ranks), 8)
		for number, rank := range r.Ranks {
			equal(t, "GPU", rank.Index, number%7)
			equal(t, "virtual", rank.Virtual, number%7 == 0)
		}
	})
}

func TestTooLittleMemory(t *testing.T) {
	eachStack(t, newestStacks, func(t *testing.T, s stack) {
		o := s.multiply(t, "", "FAKE_MEMORY_MIB=100").exits(2, `need .* of device memory for each rank.s tiles`, "smaller -n").clean()
		equal(t, "uploads", o.ledger.named(s.pick("cuMemcpyHtoDAsync_v2", "hipMemcpyAsync")).total(), 0)
	})
}

func TestInjectedFaults(t *testing.T) {
	eachStack(t, newestStacks, func(t *testing.T, s stack) {
		s.multiply(t, "-inject flip:5").blames(5)
		s.multiply(t, "-inject nan:0").blames(0)
		s.multiply(t, "-inject hang:3 -timeout 2s").exits(3, namesRank(3), "timeout").clean()

		slow := s.multiply(t, "-inject slow:2")
		slow.verified()
		products := slow.ledger.named(s.pick("cublasGemmEx", "rocblas_gemm_ex"))
		equal(t, "extra products in two runs", products.on(2).total()-products.on(1).total(), 4)
	})
}
