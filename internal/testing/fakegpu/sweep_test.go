package fakegpu

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// sweeps has every collective and algorithm, with the entry point that its data arrives by over NCCL.
var sweeps = map[string]string{
	"all_gather":             "ncclAllGather",
	"all_gather -algo ring":  "ncclRecv",
	"all_reduce":             "ncclAllReduce",
	"all_reduce -algo ring":  "ncclRecv",
	"all_reduce -algo naive": "ncclRecv",
	"broadcast -r 3":         "ncclBroadcast",
	"reduce_scatter":         "ncclReduceScatter",
	"sendrecv":               "ncclRecv",
	"reduce -r 5":            "ncclReduce",
	"gather -r 5":            "ncclGather",
	"scatter -r 3":           "ncclScatter",
}

func TestEveryCollective(t *testing.T) {
	eachStack(t, newestStacks, func(t *testing.T, s stack) {
		for words, carrier := range sweeps {
			for _, comm := range []string{"nccl", "local"} {
				t.Run(words+"/"+comm, func(t *testing.T) {
					o := s.sweep(t, words+" -b 12 -e 12K -f 32 -n 2 -w 1 -comm "+comm)
					r := o.verified()
					equal(t, "comm", r.Comm, comm)
					equal(t, "ranks", len(r.Ranks), 8)
					equal(t, "sizes", len(r.Results), 3)
					equal(t, "calls "+carrier, o.ledger.named(carrier).total() > 0, comm == "nccl")
				})
			}
		}
	})
}

func TestEveryTypeAndReduction(t *testing.T) {
	eachStack(t, newestStacks, func(t *testing.T, s stack) {
		// An average over 3 ranks is inexact.
		for _, words := range []string{"all_reduce", "reduce_scatter -gpus 3", "all_reduce -algo ring -gpus 3"} {
			t.Run(words, func(t *testing.T) {
				equal(t, "rows", len(s.sweep(t, words+" -d all -o all").verified().Results), 12*5)
			})
		}
	})
}

func (s stack) allToAll() string { return s.pick("ncclAlltoAll", "ncclAllToAll") }

func TestOlderLibrariesGetMessagesAndNotes(t *testing.T) {
	eachStack(t, newestStacks, func(t *testing.T, s stack) {
		for words, own := range map[string]string{"alltoall": s.allToAll(), "gather -r 2": "ncclGather", "scatter -r 2": "ncclScatter"} {
			recent, old := s.sweep(t, words), s.sweep(t, words+" -R 2", "FAKE_OLD_NCCL=1")
			recent.verified()
			old.notes("-R has no effect")
			equal(t, words+" by its own call", recent.ledger.named(own).total() > 0 && recent.ledger.named("ncclSend").total() == 0, true)
			equal(t, words+" by messages", old.ledger.named("ncclSend").total() > 0, true)
		}
		equal(t, "types", len(s.sweep(t, "reduce -d all", "FAKE_OLD_NCCL=1").notes("2.17.5 can't reduce 8-bit floats").Results), 10)
		s.sweep(t, "reduce -d f8e4m3", "FAKE_OLD_GPUS=1", "FAKE_ARCHITECTURE="+s.pick("sm_80", "gfx90a")).exits(2, "can't reduce 8-bit floats on").clean()
		s.sweep(t, "alltoall -d f8e4m3", "FAKE_OLD_NCCL=1").verified()
	})
}

func TestGroupsGraphsAndRegistrationsReachTheLibrary(t *testing.T) {
	eachStack(t, newestStacks, func(t *testing.T, s stack) {
		// Each of 8 ranks measures twice, and with a graph also replays its check.
		o := s.sweep(t, "all_reduce -n 2 -m 3")
		o.verified()
		equal(t, "groups", o.ledger.named("groups of collectives").total(), 8*2*2)
		for _, words := range []string{"all_gather", "sendrecv"} {
			o = s.sweep(t, words+" -n 2 -m 3 -G 5")
			o.verified()
			equal(t, "replays", o.ledger.named(s.pick("cuGraphLaunch", "hipGraphLaunch")).total(), 8*2*(5+1))
		}
		s.sweep(t, "all_reduce -G 2", fault("corrupt", "ncclAllReduce", victim, 1)).blames(victim)

		o = s.sweep(t, "reduce -R 1 -u 1")
		o.verified()
		equal(t, "calls on registered buffers", o.ledger.named("registered calls").total(), 8*2*2)
		o = s.sweep(t, "alltoall -R 2")
		o.notes(s.pick("", "-R 2 works as -R 1"))
		equal(t, "symmetric registrations", o.ledger.named(s.pick("ncclCommWindowRegister", "ncclCommRegister")).total(), 8*2)
	})
}

func TestASizeBeyondMemoryIsLowered(t *testing.T) {
	t.Parallel()
	const small, huge = "FAKE_MEMORY_MIB=20", "all_gather -gpus 2 -c 0 -f 2 -e 16G "
	r := cuda13.sweep(t, huge+"-b 2M", small).exits(0).clean().report()
	equal(t, "sizes", fmt.Sprint(r.Results), "[{2097152} {4194304} {8388608}]")
	equal(t, "a note says so", strings.Contains(fmt.Sprint(r.Notes), "-e is lowered to 9437184"), true)
	cuda13.sweep(t, huge+"-b 16G", small).exits(2, "use a smaller -e and -b").clean()
	equal(t, "sizes", fmt.Sprint(cuda13.sweep(t, huge+"-b 16G -nccl-tests", small).exits(0).clean().report().Results), "[{9437184}]")
}

func TestInPlaceOfNCCLTestsRanksHaveRealGPUsAndNCCL(t *testing.T) {
	t.Parallel()
	const line = "all_reduce -nccl-tests -gpus "
	equal(t, "one rank's transport", cuda13.sweep(t, line+"1").verified().Comm, "nccl")
	cuda13.sweep(t, line+"2", "FAKE_GPUS=1").exits(2, "1 GPU is visible").clean()
	equal(t, "the second GPU", cuda13.sweep(t, line+"2", "NCCL_TESTS_DEVICE=6").verified().Ranks[1].Index, 7)
	cuda13.sweep(t, line+"2", "NCCL_TESTS_DEVICE=7").exits(2, "the visible ones are 0 to 7").clean()

	o := cuda13.sweep(t, "alltoall", "NCCL_TESTS_SPLIT=MOD 4")
	o.verified()
	equal(t, "connected senders", o.ledger.of("connected").named("send").total(), 8)
}

func TestCollectiveOverCorruptingLink(t *testing.T) {
	eachStack(t, newestStacks, func(t *testing.T, s stack) {
		for words, carrier := range sweeps {
			t.Run(words, func(t *testing.T) {
				o := s.sweep(t, words, fault("corrupt", carrier, victim, 1))
				if strings.Contains(words, "ring") { // which passes the damage on
					equal(t, "passed", o.exits(1).clean().report().Check.Passed, false)
				} else {
					o.blames(victim)
				}
			})
		}
	})
}

func TestGPUsOfOneModelShareOneCompilation(t *testing.T) {
	eachStack(t, allStacks, func(t *testing.T, s stack) {
		o := s.sweep(t, "all_reduce -algo ring")
		o.verified()
		equal(t, "compilations", o.ledger.named(s.pick("nvrtcCompileProgram", "hiprtcCompileProgram")).total(), 1)
		equal(t, "modules", o.ledger.named(s.pick("cuModuleLoadData", "hipModuleLoadData")).total(), 8)
	})
}

func TestCompilerLogIsShown(t *testing.T) {
	eachStack(t, newestStacks, func(t *testing.T, s stack) {
		compile := s.pick("nvrtcCompileProgram", "hiprtcCompileProgram")
		s.sweep(t, "all_reduce -algo ring", fault("fail", compile, noDevice, 1)).exits(3, compile, "the fake library compiler's log").clean()
	})
}

func TestOnlyOurOwnReductionsNeedACompiler(t *testing.T) {
	eachStack(t, newestStacks, func(t *testing.T, s stack) {
		skipIfInstalled(t, cuda12.compiler, s.compiler)
		environment := []string{"LD_LIBRARY_PATH=" + s.install(t, s.runtime, s.blas, s.nccl)}
		backend := "-backend " + s.backend + " "
		remedy := s.pick("install cuda-nvrtc", "install the packages hip-runtime-amd")
		for _, words := range []string{"all_reduce -algo ring", "all_reduce -algo naive", "all_reduce -comm local"} {
			sweepIn(t, environment, backend+words).exits(3, regexp.QuoteMeta(s.compiler.file), remedy).clean()
		}
		for _, words := range []string{"all_reduce -o avg", "reduce_scatter", "all_gather -algo ring"} {
			sweepIn(t, environment, backend+words).verified()
		}
		multiplyIn(t, environment, backend).verified()
		multiplyIn(t, environment, backend+"-comm local").verified()
	})
}
