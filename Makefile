# make            ./matmul with the CUDA, ROCm and CPU back ends
# make cuda, rocm ./matmul with one vendor and the CPU
# make links      all_reduce_perf and nccl-tests' other names for ./matmul, in BINDIR (default build)
# make fakes      libraries that present eight fake GPUs: put build/fakes/cuda or build/fakes/rocm on LD_LIBRARY_PATH
# make test       all tests; those that need a GPU skip where there is none
# make test-tags  the binaries of make cuda and make rocm, on fake GPUs
# make test-hosts every command across three hosts made of namespaces, with faults; needs root
# make gpu-test   the conformance suites on this machine's GPUs
# make bench      the speed targets, beside PyTorch and OpenBLAS
# make dist       the last commit as a source and a binary archive, in build/dist
#
# gpu-test and bench need no Go where `make prebuilt` has left ./matmul and build/tests.

GO ?= go
PYTHON ?= python3
GOLANGCI_LINT ?= golangci-lint
BINDIR ?= build
# The back end that gpu-test requires.
BACKEND ?= $(if $(wildcard /dev/nvidiactl),cuda,rocm)

# An unpacked archive knows its own version, and may lie in another repository.
VERSION := $(if $(wildcard .git),$(shell git describe --tags --always --abbrev=12 --dirty 2>/dev/null))
BUILD = $(GO) build -ldflags '-X main.version=$(VERSION)' -o matmul
IF_GO = $(if $(shell command -v $(GO)),$1)
# The packages whose tests run on each back end.
SUITES := $(patsubst %/,%,$(sort $(dir $(shell grep -rlw --include='*_test.go' --exclude-dir=testing gputest.Each gpu collective gemm internal))))

# NCCL listens on a socket even within one process; tests keep it on loopback.
test gpu-test bench: export NCCL_SOCKET_IFNAME = lo

.PHONY: all cuda rocm links fakes test test-tags test-hosts lint prebuilt gpu-test bench dist check-api check-headers check-kernels check-rocm-libraries check-rocm7 check-example check-install clean

all:
	$(BUILD) ./cmd/matmul

cuda rocm:
	$(BUILD) -tags $@ ./cmd/matmul

# A copy goes with the links, so that they outlast this folder. A program of the same name is not replaced.
links: $(call IF_GO,all)
	mkdir -p '$(BINDIR)'
	[ matmul -ef '$(BINDIR)/matmul' ] || install matmul '$(BINDIR)/matmul'
	cd '$(BINDIR)' && for test in all_gather all_reduce alltoall broadcast gather reduce reduce_scatter scatter sendrecv; do \
		[ matmul -ef $${test}_perf ] || ln -s matmul $${test}_perf || exit; \
	done

# The two longest packages start first. They often wait, so they come on top of one package for each core.
# Go's tools are faster with less collecting of garbage; the tests get the collector that users have. .ci/run vets.
test:
	GOGC=400 $(GO) test -p $$(($$(getconf _NPROCESSORS_ONLN) + 2)) -vet=off -exec 'env -u GOGC -u GOMEMLIMIT' $(TESTFLAGS) \
		./cmd/matmul ./internal/testing/fakegpu ./...

# Each build tag compiles most packages again.
test-tags:
	MATMUL_TEST_TAGS=1 $(GO) test -vet=off -run TestBinariesHoldOnlyTheirVendors $(TESTFLAGS) ./internal/testing/fakegpu

# These tests mostly wait, so more of them than there are cores run at once. -v shows why any are skipped.
test-hosts: all
	MATMUL_TEST_BINARY=$(CURDIR)/matmul $(GO) test -v -count 1 -parallel 8 $(TESTFLAGS) ./internal/testing/hosts

lint:
	$(GOLANGCI_LINT) run ./...

prebuilt: all
	$(GO) test -c -ldflags -s -o build/tests/ $(addprefix ./,$(SUITES)) ./gpu/cpu/internal/cpugemm ./internal/format/dataset

gpu-test: $(call IF_GO,prebuilt)
	@status=0; for suite in $(notdir $(SUITES)) cpugemm; do \
		echo "$$suite on $(BACKEND)"; \
		MATMUL_TEST_BACKEND=$(BACKEND) MATMUL_TEST_LARGE=1 build/tests/$$suite.test -test.timeout 10m $(TESTFLAGS) || status=1; \
	done; exit $$status

bench: $(call IF_GO,prebuilt)
	$(PYTHON) bench/bench.py $(BENCH)

fakes dist check-api check-headers check-kernels check-rocm-libraries check-example check-install:
	scripts/$@.sh

check-rocm7:
	scripts/check-headers.sh rocm7
	scripts/check-kernels.sh rocm7
	scripts/check-rocm-libraries.sh rocm7

clean:
	rm -rf matmul build
