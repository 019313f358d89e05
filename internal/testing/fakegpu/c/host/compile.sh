#!/bin/sh
# compile.sh OUTPUT compiles the kernel source on standard input into a shared library for the CPU.

export PATH # the shell's default, if the caller has none: the compiler needs it to find its own parts
cxx=${CXX:-c++}
if ! command -v "${cxx%% *}" > /dev/null; then
  echo "fake GPUs need a C++17 compiler to run this command's kernels, and $cxx was not found; install g++, or set CXX" >&2
  exit 1
fi

# Dynamic shared memory becomes an array as large as any GPU's. A Hopper kernel, from the comment that
# only Hopper can run the rest, is replaced by the header of its name. A fortified _longjmp would refuse to change stacks.
sed -E -e 's/extern __shared__(.*)\[\]/__shared__\1[227 << 10]/' \
  -e '/^\/\/ Only Hopper can run/,/^FAKE_ENTRY/{' -e '/^FAKE_ENTRY/!d' -e 's/^FAKE_ENTRY\((.*)\)/#include "\1.h"/' -e '}' |
  $cxx -std=c++17 -O1 -w -fPIC -shared -fno-strict-aliasing -ffp-contract=off -U_FORTIFY_SOURCE \
    -I "$(dirname "$0")" -include device.h -x c++ - -o "$1"
