#!/usr/bin/env bash
# Compiles every kernels/*.cu with the real NVRTC and the real hiprtc, which need
# no GPU, then shows on broken sources that each kind of mistake is caught. With the argument rocm7 it uses ROCm 7 alone.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need "${cc[0]}" readelf

mapfile -t files < <(find . -name '.?*' -prune -o -path '*/kernels/*.cu' -printf '%P\n' | sort)
((${#files[@]} > 0)) || die "found no kernels/*.cu"

# kernels_of FILE prints the names that the Go code may ask the file's module for:
# those on lines that begin with extern "C" __global__, and FILE_NAME for each KERNEL(NAME, ...).
kernels_of() {
  local file=${1##*/}
  sed -nE -e "s/^KERNEL\((\w+),.*/${file%.cu}_\1/p" \
    -e '/^extern "C" __global__/{s/__\w+__\(([^()]|\([^()]*\))*\)//g; s/^[^(]*\b(\w+)\(.*/\1/; p}' "$1"
}

# source_of FILE prints what the Go code gives the compiler, with the file's own line numbers.
source_of() {
  if [[ -f ${1%/*}/prelude.h ]]; then
    cat "${1%/*}/prelude.h"
  fi
  if [[ $1 == *_sm90.cu ]]; then
    cat internal/device/kernel/hopper.h
  fi
  echo "#line 1 \"$1\""
  cat "$1"
}

# compile TARGET < SOURCE > IMAGE passes the option that the Go code does.
compile() {
  case $1 in
    sm_*) LD_LIBRARY_PATH=$cache/nvrtc-libraries-13.0/lib "$scratch/nvrtc" libnvrtc.so.13 "--gpu-architecture=$1" ;;
    gfx*) within "$rocm" "$scratch/hiprtc" "$hiprtc" "--offload-arch=$1" ;;
  esac
}

# uses_shared_memory < NOTES looks in AMD's metadata, which readelf prints in hexadecimal, for a size other than 0.
uses_shared_memory() {
  local key
  key=$(printf .group_segment_fixed_size | od -An -tx1 | tr -d '\n')
  grep -E "$key ([^0].|0[^0])" > /dev/null
}

# check FILE TARGET requires that the file compiles without a warning and exports each of its kernels.
check() {
  local image=$scratch/$2.image log=$scratch/$2.log kernels kernel
  mapfile -t kernels < <(kernels_of "$1")
  ((${#kernels[@]} > 0)) || die "$1 declares no kernel"
  if ! source_of "$1" | compile "$2" > "$image" 2> "$log" || [[ -s $log ]]; then
    die "$1 for $2: $(< "$log")"
  fi
  readelf --syms --wide "$image" > "$log" 2> /dev/null
  for kernel in "${kernels[@]}"; do
    grep -Eq " FUNC +GLOBAL .* $kernel\$" "$log" || die "$1 for $2 lacks $kernel"
  done
  # AMD's compiler may move a kernel's local variables to shared memory, of which a compute unit has little.
  if [[ $2 == gfx* ]] && [[ $(source_of "$1") != *__shared__* ]] && readelf --notes --wide "$image" | uses_shared_memory; then
    die "$1 for $2 uses shared memory that its source doesn't declare"
  fi
  echo "ok      $1 for $2: ${#kernels[@]} kernels"
}

# catches TARGET COMPLAINT LINES... expects the complaint about a file of those lines.
catches() {
  local file=$scratch/$1.cu complaint
  printf '%s\n' "${@:3}" > "$file"
  if complaint=$(check "$file" "$1" 2>&1) || [[ $complaint != *"$2"* ]]; then
    die "for $1, want a complaint with '$2', got: $complaint"
  fi
  echo "caught  $2 for $1"
}

# check_all TARGETS... leaves out Hopper's own files on other targets.
check_all() {
  local file target
  for file in "${files[@]}"; do
    for target; do
      if [[ $file != *_sm90.cu || $target == sm_90a ]]; then
        check "$file" "$target"
      fi
    done
  done
  catches "$1" warning 'extern "C" __global__ void shift(int *x) { *x <<= 40; }'
  catches "$1" 'lacks absent' 'extern "C" __global__ void present(int) {}' '#if 0' 'extern "C" __global__ void absent(int) {}' '#endif'
}

nvidia() {
  fetch nvrtc-libraries-13.0 conda_libraries cuda-nvrtc=13.0.88
  "${cc[@]}" -I. scripts/compile.c -ldl -o "$scratch/nvrtc"
  check_all sm_80 sm_90a
}

# amd NAME LIBRARY MORE_TARGETS... uses the hiprtc that was fetched under that name.
amd() {
  local rocm=$1 hiprtc=$2
  "${cc[@]}" -I. -DHIPRTC scripts/compile.c -ldl -o "$scratch/hiprtc"
  check_all gfx90a:sramecc+:xnack- gfx942:sramecc+:xnack- "${@:3}"
}

if wants_rocm7 "$@"; then
  fetch_rocm7_libraries
  amd rocm-7-libraries libhiprtc.so.7 gfx950:sramecc+:xnack- gfx1201
  exit
fi

nvidia &
first=$!
{
  fetch hiprtc-forky debian_packages forky with-dependencies libhiprtc6 libamd-comgr3
  amd hiprtc-forky libhiprtc.so.6
} &
second=$!
status=0
wait "$first" || status=1
wait "$second" || status=1
exit "$status"
