#!/usr/bin/env bash
# Loads AMD's real libraries on a machine with no AMD GPU: every symbol that the
# bindings use must resolve, and matmul must pass on HIP's own "no device".
# They are ROCm 6's, or with the argument rocm7 those of ROCm 7.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need "${cc[0]}" "$go"
[[ $(uname -m) == x86_64 ]] || die "needs x86-64"
[[ ! -e /dev/kfd ]] || die "this machine has an AMD driver; run the conformance suites on it instead"

if wants_rocm7 "$@"; then
  fetch_rocm7_libraries
  rocm=rocm-7-libraries major=7 smi=librocm_smi64.so.7 rccl=$rocm rccl_lacks=nothing
else
  fetch rocm-libraries-forky debian_packages forky with-dependencies libamdhip64-dev librocblas-dev librocm-smi-dev
  fetch rccl-libraries-trixie debian_packages trixie with-dependencies librccl-dev
  rocm=rocm-libraries-forky major=6 smi=librocm_smi64.so.1
  # This RCCL is ROCm 5.4's, which predates two calls.
  rccl=rccl-libraries-trixie rccl_lacks='ncclCommInitRankConfig ncclCommFinalize ncclCommSplit'
fi

# resolves NAME LIBRARY LIST ANSWER QUESTION expects the probe to print ANSWER.
resolves() {
  local answer
  "${cc[@]}" -I. "-DDECLARATIONS=\"$3\"" "-DQUESTION=$5" scripts/resolve.c -ldl -o "$scratch/resolve"
  answer=$(within "$1" "$scratch/resolve" "$2")
  [[ $answer == "$4" ]] || die "$2: got '$answer', want '$4'"
  echo "ok  $2: $answer"
}

resolves "$rocm" "libamdhip64.so.$major" gpu/rocm/hip.h \
  'lacks nothing; hipGetDeviceCount returns 100' 'hipGetDeviceCount(&(int){0})'
resolves "$rocm" "librocblas.so.$((major - 2))" gpu/rocm/rocblas.h \
  'lacks nothing; rocblas_create_handle returns 6' 'rocblas_create_handle(&(rocblas_handle){0})'
resolves "$rocm" "libhiprtc.so.$major" gpu/rocm/hiprtc.h \
  'lacks nothing; hiprtcCreateProgram returns 0' 'hiprtcCreateProgram(&(hiprtcProgram){0}, ";", "empty.cu", 0, NULL, NULL)'
resolves "$rocm" "libamdhip64.so.$major" internal/device/inventory/hipcalls.h \
  'lacks nothing; hipDeviceGetPCIBusId returns 100' 'hipDeviceGetPCIBusId((char[16]){0}, 16, 0)'
resolves "$rocm" "$smi" internal/device/inventory/smicalls.h \
  'lacks nothing; rsmi_version_get returns 0' 'rsmi_version_get(&(rsmi_version_t){0})'
resolves "$rccl" librccl.so.1 internal/binding/nccl/calls.h \
  "lacks $rccl_lacks; ncclGetVersion returns 0" 'ncclGetVersion(&(int){0})'

"$go" build -tags rocm -o "$scratch/matmul" ./cmd/matmul
status=0
message=$(within "$rocm" "$scratch/matmul" -backend rocm -n 64 2>&1) || status=$?
[[ $status == 3 && $message =~ HIP\ $major\.[0-9]+\ finds\ none ]] ||
  die "matmul -backend rocm: want status 3 and HIP's answer, got status $status: $message"
echo "ok  matmul -backend rocm exits 3: $message"

# With a mask it starts the real ROCm SMI, to look for GPUs that are hidden.
listing=$(HIP_VISIBLE_DEVICES=0 within "$rocm" "$scratch/matmul" devices -json) || die "matmul devices failed"
[[ $listing == *'"backend": "cpu"'* && $listing == '{'*'no AMD GPU is visible'* ]] ||
  die "matmul devices: want JSON alone, with the CPU and the reason, got $listing"
echo "ok  matmul devices lists the CPU, and says what is missing"
