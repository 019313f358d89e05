// What the kernels of package split share, for CUDA and HIP. Go puts it before
// each of them, and declares the same structs.

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned u32;

enum Outcome : u32 { DONE, SMALL, BIASED, WIDE, SPARSE, EXTREME, NOT_FINITE };

// The lines of one operand that run natively, and the entries [from, to) outside which they are zero.
struct Rejects {
  u32 count, from, to;
};

struct Verdict {
  u32 outcome, biased, thin, reason;
  Rejects rejects[2];
};

enum { THREADS = 256 };  // in a block, unless a kernel has its own number
constexpr int FRACTION_BITS = 23, EXPONENT_BIAS = 127;
constexpr int TOP_EXPONENT = 14;  // of a line's largest entry, once scaled

__device__ inline float power_of_two(int exponent) { return __uint_as_float((u32)(exponent + EXPONENT_BIAS) << FRACTION_BITS); }

// What the survey learns of a line: a row of A or a column of B.
struct Tally {
  u32 largest;  // the bits of a magnitude
  u32 nonzeros;
  u64 logs;

  __device__ int exponent() const { return largest == 0 ? 0 : (int)(largest >> FRACTION_BITS) - EXPONENT_BIAS; }
  __device__ float scale() const { return power_of_two(TOP_EXPONENT - exponent()); }
  __device__ float unscale() const { return power_of_two(exponent() - TOP_EXPONENT); }
};

struct Operand {
  float *entries;
  Tally *tallies;
  i64 lines, k, line_step, entry_step;

  __device__ float *at(i64 line, i64 t) const { return entries + line * line_step + t * entry_step; }
};

constexpr int SIDE = 64, PASSES = SIDE * SIDE / THREADS;

// Lines by entries. The odd pitch spreads both rows and columns over the banks.
typedef float Tile[SIDE][SIDE + 1];

// Reads along whichever way the operand is contiguous. What lies outside it is 0.
__device__ inline void load_tile(Tile &tile, const Operand &operand, i64 first_line, i64 first_entry) {
  const bool along_lines = operand.entry_step == 1;
  const int fast = threadIdx.x % SIDE, slow = threadIdx.x / SIDE;
  const int line = along_lines ? slow : fast, t = along_lines ? fast : slow;
  const int line_step = along_lines ? THREADS / SIDE : 0, t_step = THREADS / SIDE - line_step;
  const int lines_left = operand.lines - first_line, entries_left = operand.k - first_entry;
  const float *entry = operand.at(first_line + line, first_entry + t);
  const i64 step = line_step * operand.line_step + t_step * operand.entry_step;
  float values[PASSES];
#pragma unroll
  for (int i = 0; i < PASSES; i++, entry += step)
    values[i] = line + i * line_step < lines_left && t + i * t_step < entries_left ? *entry : 0;
#pragma unroll
  for (int i = 0; i < PASSES; i++) tile[line + i * line_step][t + i * t_step] = values[i];
  __syncthreads();
}

struct Result {
  float *elements;
  i64 stride;
  float alpha, beta;

  __device__ float *at(i64 row, i64 column) const { return elements + row * stride + column; }
  __device__ void store(float *element, float product) const {
    *element = beta == 0 ? alpha * product : alpha * product + beta * *element;
  }
};

// Two f16 in a word, the first in its low bits.
#ifdef __HIP__
__device__ inline u32 pack(float first, float second) {
  return __builtin_bit_cast(unsigned short, (_Float16)first) | (u32)__builtin_bit_cast(unsigned short, (_Float16)second) << 16;
}
__device__ inline float widen(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
#else
__device__ inline u32 pack(float first, float second) {
  u32 pair;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
#else
  asm("{ .reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b}; }" : "=r"(pair) : "f"(first), "f"(second));
#endif
  return pair;
}
__device__ inline float widen(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
#endif

// Cuts two scaled entries into the nearest f16, and the nearest to what that leaves.
__device__ inline void split_pair(float first, float second, u32 &high, u32 &low) {
  high = pack(first, second);
  low = pack(first - widen(high), second - widen(high >> 16));
}

