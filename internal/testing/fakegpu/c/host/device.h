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

// Threads go from one to another by a jump, since swapcontext makes a system call. The compiler's own is the fastest.
#if defined(__x86_64__) && !defined(__clang__)
#define FAKE_SAVE(place) __builtin_setjmp((void **)(place))
#define FAKE_JUMP(place) __builtin_longjmp((void **)(place), 1)
#else
#define FAKE_SAVE(place) _setjmp(place)
#define FAKE_JUMP(place) _longjmp(place, 1)
#endif

namespace fake {

// A fiber is a stack on which threads run one after another, so only a thread that waits at a barrier needs one to itself.
static struct Fiber {
  alignas(16) char stack[64 << 10];
  bool started;
  jmp_buf place;
} fibers[1024], caller, *current;
static void (*body)();
static unsigned begun; // threads of the block

// Each round takes every thread that has not returned through one barrier. The next round overwrites the turns that are over.
static Fiber *turns[1024];
static unsigned turns_taken, turns_in_round, waiters;

static Fiber *next() {
  if (begun < blockDim.x) return &fibers[waiters];
  if (turns_taken == turns_in_round) turns_in_round = waiters, turns_taken = waiters = 0;
  return turns_in_round > 0 ? turns[turns_taken++] : &caller;
}

static void serve();

__attribute__((noinline)) static void start_current() {
  current->started = true;
  ucontext_t start;
  getcontext(&start);
  start.uc_stack.ss_sp = current->stack, start.uc_stack.ss_size = sizeof current->stack;
  makecontext(&start, serve, 0);
  setcontext(&start);
}

// The compiler's jump may not be in the function that saves a place.
__attribute__((noinline)) static void go_to_next() {
  current = next();
  if (!current->started) start_current();
  FAKE_JUMP(current->place);
}

// yield stays out of line, so that saving a place doesn't spoil a kernel's optimisation.
__attribute__((noinline)) static void yield() {
  if (!FAKE_SAVE(current->place)) go_to_next();
}

static void wait_at_barrier() {
  unsigned thread = threadIdx.x;
  turns[waiters++] = current;
  yield();
  threadIdx.x = thread;
}

static void serve() {
  for (;; yield()) {
    while (begun < blockDim.x) {
      threadIdx.x = begun++;
      body();
    }
  }
}

static void run_block() {
  begun = 0, current = &caller, caller.started = true;
  yield();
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

static void __syncthreads() { fake::wait_at_barrier(); }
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
