// Rounds an operand's entries to whole units, and writes their residues as int8 planes.
// A thread takes ENTRIES neighbouring entries of a line, in each quadrant if there is a Strassen step.

enum { ENTRIES = 8, MAX_BYTES = 32, FAST_WIDTH = 62 };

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
  u64 value;  // in two's complement
  int bytes;
};

template <typename T> __device__ inline Integer to_units(typename Format<T>::Bits bits, int unit, bool wide) {
  typedef Format<T> F;
  const int field = bits >> (F::PRECISION - 1) & F::MAX_FIELD;
  const u64 mantissa = (bits & ((1ull << (F::PRECISION - 1)) - 1)) | (u64)(field != 0) << (F::PRECISION - 1);
  const int shift = max(field, 1) - 1 + F::MIN_UNIT - unit, left = max(shift, 0);
  // A line that is too wide must not overflow Strassen's sums, through which it would reach other lines' elements.
  const u64 magnitude = shift_to_nearest(mantissa, min(left - shift, 63)) << (left & (wide ? 7 : 63)) & ((1ull << FAST_WIDTH) - 1);
  return {bits >> (8 * sizeof bits - 1) ? 0 - magnitude : magnitude, left / 8 % MAX_BYTES};
}

template <typename T> __device__ inline void load(Integer (&to)[ENTRIES], const ResiduesArguments &args, int line, int first, bool wide) {
  typedef typename Format<T>::Bits Bits;
  const bool inside = line < args.lines;
  const int unit = inside ? args.units[line] : 0, left = inside ? args.k - first : 0;
  const Bits *entry = (const Bits *)args.entries + line * args.line_step + first * args.entry_step;
  Bits bits[ENTRIES];
#pragma unroll
  for (int e = 0; e < ENTRIES; e++, entry += args.entry_step) bits[e] = e < left ? *entry : 0;
#pragma unroll
  for (int e = 0; e < ENTRIES; e++) to[e] = to_units<T>(bits[e], unit, wide);
}

// Numbers from 2^23 to 2^24 are held as the bits of a float, which are the number plus FLOAT_OFFSET.
constexpr u32 FLOAT_OFFSET = 0x4b000000 - (1 << 23);

// Returns a word whose low byte is x modulo p, as an int8. The quotient is the nearest, or all but a tie with it.
__device__ inline u32 reduce(u32 x, const Modulus &m) { return x - bit_cast<u32>(fmaf(bit_cast<float>(x), m.inverse, 0x1p23f)) * m.p; }

__device__ inline void store(const Integer (&from)[ENTRIES], const ResiduesArguments &args, u8 *to, bool wide) {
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
  Integer x[ENTRIES];
  load<T>(x, args, place.line, place.first, args.wide);
  store(x, args, place.in_plane(args), args.wide);
}

// See strassenSums in scheme.go.
template <typename T> __device__ inline void strassen_residues(const ResiduesArguments &args) {
  constexpr int SUMS[STRASSEN_PRODUCTS][4] = {{1, 0, 0, 1}, {0, 0, 1, 1}, {1, 0, 0, 0}, {0, 0, 0, 1}, {1, 1, 0, 0}, {-1, 0, 1, 0}, {0, 1, 0, -1}};
  constexpr int PLANE_FOR_B[STRASSEN_PRODUCTS] = {0, 6, 1, 4, 5, 3, 2};
  const Place place(args);
  if (!place.inside(args)) return;
  Integer quadrants[4][ENTRIES];
#pragma unroll
  for (int q = 0; q < 4; q++) {
    const int line_half = args.is_b ? q % 2 : q / 2, k_half = args.is_b ? q / 2 : q % 2;
    load<T>(quadrants[q], args, place.line + line_half * args.plane_lines, place.first + k_half * args.plane_k, false);
  }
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
extern "C" __global__ void __launch_bounds__(THREADS) exact_strassen_f32(ResiduesArguments args) { strassen_residues<float>(args); }
extern "C" __global__ void __launch_bounds__(THREADS) exact_strassen_f64(ResiduesArguments args) { strassen_residues<double>(args); }
