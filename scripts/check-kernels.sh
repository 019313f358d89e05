#!/usr/bin/env bash
# Compiles the kernels with the real NVRTC, which needs no GPU.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/vendor-files.sh
source scripts/vendor-files.sh
# shellcheck source=scripts/kernels.sh
source scripts/kernels.sh

read -ra cc <<< "${CC:-cc}"
need "${cc[0]}"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fetch nvrtc-libraries-13.0 conda_libraries cuda-nvrtc=13.0.88

"${cc[@]}" -I. scripts/compile.c -ldl -o "$scratch/compile"
for architecture in sm_80 sm_90; do
  LD_LIBRARY_PATH=$cache/nvrtc-libraries-13.0/lib \
    compiles "$scratch" "--gpu-architecture=$architecture" "$scratch/compile" libnvrtc.so.13
done
