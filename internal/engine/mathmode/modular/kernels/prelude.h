// What the kernels of package modular share, for CUDA and HIP. Go puts it before
// each of them, and declares the same structs.

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned u32;

// Neither takes 0.
#ifdef __HIP__
__device__ inline int leading_zeros(u64 x) { return __builtin_clzll(x); }
__device__ inline int trailing_zeros(u32 x) { return __builtin_ctz(x); }
#else
__device__ inline int leading_zeros(u64 x) { return __clzll(x); }
__device__ inline int trailing_zeros(u32 x) { return __ffs(x) - 1; }
#endif

constexpr int BINS = 12, HEAD_BITS = 8, HEAD_ONE = 1 << HEAD_BITS, SUBNORMAL_ROOM = 64, MAX_EXPONENT = 4096;
constexpr int BUCKET_BITS = 3, BUCKETS = 1 << BUCKET_BITS;

// What the survey learns of a line, or of a part of it. See tally.go.
struct Tally {
  u64 entries, top, fineness, nonzeros, logs, bows, squares[BINS], counts[BUCKETS];
};

// The tallies of each part of some lines.
struct Parts {
  Tally *tallies;
  i64 lines, count, stride;

  __device__ Tally merged(i64 line) const {
    Tally all = {};
#pragma unroll 4
    for (i64 part = 0; part < count; part++) all.top = max(all.top, tallies[part * stride + line].top);
    for (i64 part = 0; part < count; part++) {
      const Tally &one = tallies[part * stride + line];
      all.entries += one.entries, all.nonzeros += one.nonzeros, all.logs += one.logs, all.bows += one.bows;
      all.fineness = max(all.fineness, one.fineness);
      const int rise = all.top - one.top;
#pragma unroll
      for (int bin = 0; bin < BINS; bin++) all.squares[bin] += bin >= rise ? one.squares[bin - rise] : 0;
#pragma unroll
      for (int bucket = 0; bucket < BUCKETS; bucket++) all.counts[bucket] += one.counts[bucket];
    }
    return all;
  }
};

// A block's size in the kernels that give each line a thread.
constexpr int LINE_THREADS = 64;

