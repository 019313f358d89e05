// The device language that the portable kernels use, on the CPU. It is HIP's
// dialect for both vendors, since CUDA's needs PTX. A block's threads are
// coroutines, and each runs alone up to its next barrier: there are no warps, so
// a kernel that passes counts on neither 32 nor 64 lanes in step.

#include <math.h>
#include <setjmp.h>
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

namespace fake {

// The threads go from one to another by _longjmp, since swapcontext makes a system call.
static struct {
  jmp_buf place;
  bool started, returned;
  alignas(16) char stack[64 << 10];
} threads[1024];
static jmp_buf scheduler;
static void (*body)();
static unsigned running;

static void yield() {
  if (!_setjmp(threads[threadIdx.x].place)) _longjmp(scheduler, 1);
}

static void serve() {
  for (;;) {
    body();
    threads[threadIdx.x].returned = true;
    running--;
    yield();
  }
}

// resume runs the current thread up to its next barrier, or to its end.
static void resume() {
  auto &thread = threads[threadIdx.x];
  if (_setjmp(scheduler)) return;
  if (thread.started) _longjmp(thread.place, 1);
  thread.started = true;
  ucontext_t start;
  getcontext(&start);
  start.uc_stack.ss_sp = thread.stack, start.uc_stack.ss_size = sizeof thread.stack;
  makecontext(&start, serve, 0);
  setcontext(&start);
}

// Each round takes every thread that has not returned through one barrier.
static void run_block() {
  for (unsigned t = 0; t < blockDim.x; t++) threads[t].returned = false;
  for (running = blockDim.x; running > 0;) {
    for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++) {
      if (!threads[threadIdx.x].returned) resume();
    }
  }
}

template <auto kernel, typename Arguments>
static void run(const void *bytes, unsigned blocks, unsigned threads_of_each) {
  static Arguments arguments;
  memcpy(&arguments, bytes, sizeof arguments);
  body = [] { kernel(arguments); };
  gridDim.x = blocks, blockDim.x = threads_of_each;
  for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) run_block();
}

template <auto kernel, typename Arguments>
static constexpr Entry entry(void (*)(Arguments)) { return {sizeof(Arguments), run<kernel, Arguments>}; }

}  // namespace fake

#define FAKE_ENTRY(name) extern "C" const Entry fake_##name = fake::entry<name>(name);

static void __syncthreads() { fake::yield(); }
static float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
static unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
static int __popc(unsigned bits) { return __builtin_popcount(bits); }
static int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
static unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
template <typename T> static T min(T a, T b) { return b < a ? b : a; }
template <typename T> static T max(T a, T b) { return a < b ? b : a; }

// No other thread runs in between.
template <typename T> static T atomicAdd(T *at, T x) { T old = *at; *at = old + x; return old; }
template <typename T> static T atomicMax(T *at, T x) { T old = *at; *at = max(old, x); return old; }
