#!/bin/sh
# compile.sh OUTPUT compiles the kernel source on standard input into a shared library for the CPU.

export PATH # the shell's default, if the caller has none: the compiler needs it to find its own parts
cxx=${CXX:-c++}
if ! command -v "${cxx%% *}" > /dev/null; then
  echo "fake GPUs need a C++17 compiler to run this command's kernels, and $cxx was not found; install g++, or set CXX" >&2
  exit 1
fi

# Without F16C each conversion of a half is a call.
x86=
if grep -qsw f16c /proc/cpuinfo; then x86=-mf16c; fi

# Dynamic shared memory becomes an array as large as any GPU's. A Hopper kernel, from the comment that
# only Hopper can run the rest, is replaced by the header of its name.
source=$(sed -E -e 's/extern __shared__(.*)\[\]/__shared__\1[227 << 10]/' \
  -e '/^\/\/ Only Hopper can run/,/^FAKE_ENTRY/{' -e '/^FAKE_ENTRY/!d' -e 's/^FAKE_ENTRY\((.*)\)/#include "\1.h"/' -e '}')

# A fortified _longjmp would refuse to change stacks.
compile() {
  printf '%s\n' "$source" |
    $cxx -std=c++17 -O1 -w -fPIC -shared -fno-strict-aliasing -ffp-contract=off -U_FORTIFY_SOURCE $x86 \
      -I "$(dirname "$0")" -include device.h -x c++ - -o "$1"
}

if [ -z "$FAKE_COMPILED" ]; then
  compile "$1"
  exit
fi

# FAKE_COMPILED is a folder in which the processes of one test run share libraries. Only the source tells them apart.
kept=$FAKE_COMPILED/$(printf '%s' "$source" | sha256sum | cut -c -64)
if [ ! -e "$kept" ]; then
  compile "$kept.$$" && mv "$kept.$$" "$kept" || exit
fi
cp "$kept" "$1"
