// The device language that the portable kernels use, on the CPU. It is HIP's
// dialect whatever the number of LANES, since CUDA's needs PTX. A block's threads
// are coroutines, and each runs alone until it has to wait for others, so a
// missing barrier gives a wrong result every time.

#include <math.h>
#include <string.h>
#include <ucontext.h>

#include "entry.h"

#define __HIP__ 1
#define __global__
#define __device__
#define __forceinline__ inline
#define __shared__ static
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;
static const int warpSize = LANES;

namespace standin {

// A Barrier waits for those of its threads that have not returned.
struct Barrier {
  unsigned members, arrived, openings;
};

static struct {
  ucontext_t context;
  bool returned;
  alignas(16) char stack[64 << 10];
} threads[1024];
static Barrier block, warps[1024 / LANES];
static ucontext_t scheduler;
static bool advanced;

static void open_if_full(Barrier &b) {
  if (b.arrived == b.members) b.arrived = 0, b.openings++;
  advanced = true;
}

static void wait(Barrier &b) {
  const unsigned before = b.openings;
  b.arrived++;
  open_if_full(b);
  while (b.openings == before) swapcontext(&threads[threadIdx.x].context, &scheduler);
}

static bool run_block(void (*body)()) {
  block = {blockDim.x};
  memset(warps, 0, sizeof warps);
  for (unsigned t = 0; t < blockDim.x; t++) {
    warps[t / LANES].members++;
    threads[t].returned = false;
    getcontext(&threads[t].context);
    threads[t].context.uc_stack = {.ss_sp = threads[t].stack, .ss_size = sizeof threads[t].stack};
    threads[t].context.uc_link = &scheduler;
    makecontext(&threads[t].context, body, 0);
  }
  for (advanced = true; advanced && block.members > 0;) {
    advanced = false;
    for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++) {
      if (!threads[threadIdx.x].returned) swapcontext(&scheduler, &threads[threadIdx.x].context);
    }
  }
  return block.members == 0;
}

static void leave(Barrier &b) {
  b.members--;
  open_if_full(b);
}

template <auto kernel, typename Arguments>
static bool run(const void *bytes, unsigned blocks, unsigned threads_of_each) {
  static Arguments arguments;
  memcpy(&arguments, bytes, sizeof arguments);
  gridDim.x = blocks, blockDim.x = threads_of_each;
  auto body = [] {
    kernel(arguments);
    threads[threadIdx.x].returned = true;
    leave(block), leave(warps[threadIdx.x / LANES]);
  };
  for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
    if (!run_block(body)) return false;
  }
  return true;
}

template <auto kernel, typename Arguments>
static constexpr Entry entry(void (*)(Arguments)) { return {sizeof(Arguments), run<kernel, Arguments>}; }

}  // namespace standin

#define STANDIN_ENTRY(name) extern "C" const Entry standin_##name = standin::entry<name>(name);

static void __syncthreads() { standin::wait(standin::block); }
static float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
static unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
template <typename T> static T min(T a, T b) { return b < a ? b : a; }
template <typename T> static T max(T a, T b) { return a < b ? b : a; }

// No other thread runs in between.
template <typename T> static T atomicAdd(T *at, T x) { T old = *at; *at = old + x; return old; }
template <typename T> static T atomicMax(T *at, T x) { T old = *at; *at = max(old, x); return old; }
