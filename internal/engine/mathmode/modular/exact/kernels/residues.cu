// Rounds an operand's entries to whole units, and writes their residues as int8 planes.
// A thread takes ENTRIES neighbouring entries of a line, in each quadrant if there is a Strassen step.

enum { ENTRIES = 8, MAX_BYTES = 32 };

// See residueModulus in basis.go.
struct Modulus {
  u32 low_weights, high_weights, bias;
  float inverse;
  u32 p, zero;
};

struct ResiduesArguments {
  const void *entries;
  const int *units;
  u8 *planes;
  i64 line_step, entry_step, pitch, plane_step, modulus_step;
  int lines, k;
  int plane_lines, plane_k;
  int count, is_b, wide;
  int log_across;  // a block has 2^log_across threads along k
  Modulus moduli[MAX_MODULI];
  u8 powers[MAX_MODULI][MAX_BYTES];  // of 256
};

// An integer is value · 256^bytes.
struct Integer {
  i64 value;
  int bytes;
};

// An exponent beyond the type's range is taken as the nearest within it.
template <typename T> __device__ inline T power_of_two(int exponent) {
  typedef Format<T> F;
  return bit_cast<T>((typename F::Bits)min(max(exponent + F::BIAS, 1), F::MAX_FIELD - 1) << (F::PRECISION - 1));
}

template <typename T> __device__ inline Integer to_units(T x, int unit, bool wide) {
  const int bytes = wide ? max(max(field_of(x), 1) + 1 - Format<T>::BIAS - unit - 53, 0) / 8 : 0, exponent = -unit - 8 * bytes;
  // Both products are exact, or too small to matter.
  const i64 value = to_integer(x * power_of_two<T>(exponent / 2) * power_of_two<T>(exponent - exponent / 2));
  // A line that is too wide must not overflow Strassen's sums, through which it would reach other lines' elements.
  return {(i64)((u64)value << 1) >> 1, bytes % MAX_BYTES};
}

// A thread's entries of one line. What lies outside the operand is 0.
template <typename T> struct Entries {
  T values[ENTRIES];
  int unit;

  __device__ void load(const ResiduesArguments &args, int line, int first) {
    const int left = line < args.lines ? args.k - first : 0;
    unit = left > 0 ? args.units[line] : 0;
    const T *entry = (const T *)args.entries + line * args.line_step + first * args.entry_step;
#pragma unroll
    for (int e = 0; e < ENTRIES; e++, entry += args.entry_step) values[e] = e < left ? *entry : 0;
  }
  __device__ void round(Integer (&to)[ENTRIES], bool wide) const {
#pragma unroll
    for (int e = 0; e < ENTRIES; e++) to[e] = to_units(values[e], unit, wide);
  }
};

// x is the bits of a float from 2^23 to 2^24, whose low byte is therefore that of its value. Returns a word whose
// low byte is that value modulo p, as an int8. The quotient is the nearest one, or the other of two that all but tie.
__device__ inline u32 reduce(u32 x, const Modulus &m) { return x - bit_cast<u32>(fmaf(bit_cast<float>(x), m.inverse, 0x1p23f)) * m.p; }

__device__ inline void store(const Integer (&from)[ENTRIES], const ResiduesArguments &args, u8 *to, bool wide) {
#pragma unroll 1
  for (int i = 0; i < args.count; i++, to += args.modulus_step) {
    const Modulus m = args.moduli[i];
    u32 r[ENTRIES];
#pragma unroll
    for (int e = 0; e < ENTRIES; e++) {
      const u32 low = from[e].value, high = from[e].value >> 32 ^ 1u << 31;
      r[e] = reduce(dot_bytes(low, m.low_weights, dot_bytes(high, m.high_weights, m.bias)), m);
    }
    if (wide) {
#pragma unroll
      for (int e = 0; e < ENTRIES; e++) r[e] = reduce((signed char)r[e] * args.powers[i][from[e].bytes] + m.zero, m);
    }
    *(u64 *)to = low_bytes(r[0], r[1], r[2], r[3]) | (u64)low_bytes(r[4], r[5], r[6], r[7]) << 32;
  }
}

// A thread's line and first entry. Consecutive blocks go along k.
struct Place {
  int line, first;

  __device__ Place(const ResiduesArguments &args) {
    const u32 across = 1 << args.log_across, blocks = (args.plane_k / ENTRIES + across - 1) >> args.log_across;
    line = blockIdx.x / blocks * (THREADS >> args.log_across) + (threadIdx.x >> args.log_across);
    first = (blockIdx.x % blocks * across + (threadIdx.x & (across - 1))) * ENTRIES;
  }
  __device__ bool inside(const ResiduesArguments &args) const { return line < args.plane_lines && first < args.plane_k; }
  __device__ u8 *in_plane(const ResiduesArguments &args) const {
    const int shuffled = line / BAND * BAND + line % (BAND / RUN) * RUN + line % BAND / (BAND / RUN);
    return args.planes + (i64)(args.is_b ? shuffled : line) * args.pitch + first;
  }
};

template <typename T> __device__ inline void residues(const ResiduesArguments &args) {
  const Place place(args);
  if (!place.inside(args)) return;
  Entries<T> entries;
  entries.load(args, place.line, place.first);
  Integer x[ENTRIES];
  if (args.wide) {
    entries.round(x, true);
    store(x, args, place.in_plane(args), true);
  } else {
    entries.round(x, false);
    store(x, args, place.in_plane(args), false);
  }
}

// See strassenSums in scheme.go.
template <typename T> __device__ inline void strassen_residues(const ResiduesArguments &args) {
  constexpr int SUMS[STRASSEN_PRODUCTS][4] = {{1, 0, 0, 1}, {0, 0, 1, 1}, {1, 0, 0, 0}, {0, 0, 0, 1}, {1, 1, 0, 0}, {-1, 0, 1, 0}, {0, 1, 0, -1}};
  constexpr int PLANE_FOR_B[STRASSEN_PRODUCTS] = {0, 6, 1, 4, 5, 3, 2};
  const Place place(args);
  if (!place.inside(args)) return;
  Entries<T> entries[4];
#pragma unroll
  for (int q = 0; q < 4; q++) {
    const int line_half = args.is_b ? q % 2 : q / 2, k_half = args.is_b ? q / 2 : q % 2;
    entries[q].load(args, place.line + line_half * args.plane_lines, place.first + k_half * args.plane_k);
  }
  Integer quadrants[4][ENTRIES];
#pragma unroll
  for (int q = 0; q < 4; q++) entries[q].round(quadrants[q], false);
#pragma unroll
  for (int s = 0; s < STRASSEN_PRODUCTS; s++) {
    Integer sum[ENTRIES] = {};
#pragma unroll
    for (int at = 0; at < 4 * ENTRIES; at++) sum[at / 4].value += SUMS[s][at % 4] * quadrants[at % 4][at / 4].value;
    store(sum, args, place.in_plane(args) + (args.is_b ? PLANE_FOR_B[s] : s) * args.plane_step, false);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) exact_residues_f32(ResiduesArguments args) { residues<float>(args); }
extern "C" __global__ void __launch_bounds__(THREADS) exact_residues_f64(ResiduesArguments args) { residues<double>(args); }
extern "C" __global__ void __launch_bounds__(THREADS, 2) exact_strassen_f32(ResiduesArguments args) { strassen_residues<float>(args); }
extern "C" __global__ void __launch_bounds__(THREADS, 2) exact_strassen_f64(ResiduesArguments args) { strassen_residues<double>(args); }
