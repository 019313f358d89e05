// Rebuilds exact sums from their residues, and rounds them or stores them as partial sums.

// A whole number in two's complement, or a magnitude, with its lowest word first.
template <int WORDS> struct Number {
  u64 words[WORDS];

  // Leaves the magnitude, and returns whether the number was negative.
  __device__ bool take_sign() {
    const u64 sign = (i64)words[WORDS - 1] >> 63;
    u64 carry = sign & 1;
#pragma unroll
    for (int w = 0; w < WORDS; w++) {
      words[w] = (words[w] ^ sign) + carry;
      carry &= words[w] == 0;
    }
    return sign;
  }

  __device__ u64 bits_from(int bit) const {
    const int w = bit / 64, within = bit % 64;
    const u64 low = w < WORDS ? words[w] >> within : 0;
    return w + 1 < WORDS && within != 0 ? low | words[w + 1] << (64 - within) : low;
  }
};

// Returns the T nearest to x · 2^exponent.
template <typename T, int WORDS> __device__ inline T nearest(const Number<WORDS> &x, int exponent) {
  typedef Format<T> F;
  typedef typename F::Bits Bits;
  // The highest word that isn't only the sign of the one below, that one, and any bits below those.
  u64 high = x.words[0], low = 0, rest = 0, lower = 0;
  int word = 0;
#pragma unroll
  for (int w = 1; w < WORDS; w++) {
    if ((i64)x.words[w] != (i64)x.words[w - 1] >> 63) high = x.words[w], low = x.words[w - 1], rest = lower, word = w;
    lower |= x.words[w - 1];
  }
  // The leading 64 bits, of which the last stands for all that follow too.
  const int spare = leading_zeros((high ^ high << 1) | 1);
  const i64 leading = high << spare | low >> 1 >> (63 - spare) | ((low << spare | rest) != 0);
  exponent += 64 * word - spare;
  const T value = leading;
  const int field = field_of(value) + exponent;
  if (leading != 0 && field > 0 && field < F::MAX_FIELD) return bit_cast<T>(bit_cast<Bits>(value) + ((Bits)exponent << (F::PRECISION - 1)));

  const int dropped = F::MIN_UNIT - exponent;
  Bits magnitude = 0;
  if (leading != 0 && field > 0) {
    magnitude = (Bits)F::MAX_FIELD << (F::PRECISION - 1);
  } else if (leading != 0 && dropped < 64) {
    const u64 bits = leading < 0 ? 0 - (u64)leading : leading;
    magnitude = (bits + (1ull << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
  }
  return bit_cast<T>(magnitude | (Bits)(leading < 0) << (8 * sizeof(T) - 1));
}

template <typename T> __device__ inline T quiet_nan() {
  typedef Format<T> F;
  return bit_cast<T>((typename F::Bits)((2ull * F::MAX_FIELD + 1) << (F::PRECISION - 2)));
}

// Processors differ in the bits of the NaNs that they make.
template <typename T> __device__ inline T canonical(T x) { return x == x ? x : quiet_nan<T>(); }

// See sums.go.
enum { PLAIN_WORD, EXPONENT_WORD, FIRST_LIMB, LIMB_BITS = 40, RANK_BITS = 14, EXPONENT_BIAS = 1 << 13 };

template <typename T, int WORDS> __device__ inline void store_sum(double *sums, i64 at, Number<WORDS> x, int exponent) {
  double *sum = sums + at * (FIRST_LIMB + Format<T>::SUM_LIMBS);
  const bool negative = x.take_sign();
  sum[PLAIN_WORD] = 0;
  sum[EXPONENT_WORD] = (exponent + EXPONENT_BIAS) * (1 << RANK_BITS) + 1;
#pragma unroll
  for (int l = 0; l < Format<T>::SUM_LIMBS; l++) {
    const i64 limb = x.bits_from(l * LIMB_BITS) & ((1ull << LIMB_BITS) - 1);
    sum[FIRST_LIMB + l] = negative ? -limb : limb;
  }
}

enum { GROUP = 3, MAX_GROUPS = (MAX_MODULI + GROUP - 1) / GROUP, MAX_LIMBS = 8, MAX_TERMS = 8 };

// See rebuildBasis in basis.go.
struct Basis {
  u32 factors[MAX_GROUPS * GROUP][2];
  u32 products[MAX_GROUPS];
  float inverses[MAX_GROUPS];
  u32 cofactors[MAX_GROUPS][MAX_LIMBS];
  u32 minus_product[MAX_LIMBS];
  int count;
};

// The product planes whose sum is a quadrant of C, or all of it.
struct Terms {
  int count, first_is_negative;
  int planes[MAX_TERMS];
};

struct RebuildArguments {
  const u8 *planes;
  const int *row_units, *column_units;
  const u8 *mask;
  void *c;
  i64 pitch, plane_step, mask_stride, c_stride;
  i64 offsets[MAX_MODULI];  // of each modulus's planes; those beyond the count repeat the last
  double alpha, beta;
  int rows, columns;
  int plane_rows, plane_columns;
  int log_sides, wanted, partial;
  Terms terms[4];
  Basis basis;
};

// Returns the sum whose residues, modulo the products of the groups, are given.
template <int WORDS, int GROUPS> __device__ inline Number<WORDS> combine(const u32 (&residues)[GROUPS], const Basis &basis) {
  u64 limbs[2 * WORDS] = {};
  float quotient = 0.5f;
#pragma unroll
  for (int g = 0; g < GROUPS; g++) {
    quotient = fmaf((float)residues[g], basis.inverses[g], quotient);
#pragma unroll
    for (int l = 0; l < 2 * WORDS; l++) limbs[l] += (u64)residues[g] * basis.cofactors[g][l];
  }
  Number<WORDS> x = {};
  u64 carry = 0;
#pragma unroll
  for (int l = 0; l < 2 * WORDS; l++) {
    carry = (carry >> 32) + limbs[l] + (u64)(u32)quotient * basis.minus_product[l];
    x.words[l / 2] |= (u64)(u32)carry << l % 2 * 32;
  }
  return x;
}

// Rebuilds from up to MODULI moduli. A block's threads are shared among the quadrants, which read the same bytes.
template <typename T, int MODULI> __device__ inline void rebuild(const RebuildArguments &args) {
  constexpr int GROUPS = (MODULI + GROUP - 1) / GROUP, WORDS = (MODULI + 7) / 8;
  const int log_threads = 8 - 2 * args.log_sides, quadrant = threadIdx.x >> log_threads;
  const u32 run = (blockIdx.x << log_threads) + (threadIdx.x & ((1 << log_threads) - 1)), runs = args.plane_columns / RUN;
  const int plane_row = run / runs, in_row = run % runs;
  const int row = plane_row + quadrant / 2 * args.plane_rows;
  const int first = in_row / (BAND / RUN) * BAND + in_row % (BAND / RUN) + quadrant % 2 * args.plane_columns;
  if (plane_row >= args.plane_rows || row >= args.rows || first >= args.columns) return;

  int exponents[RUN];
  bool wanted[RUN];
#pragma unroll
  for (int e = 0; e < RUN; e++) {
    const int column = first + e * (BAND / RUN);
    wanted[e] = column < args.columns && (!args.mask || args.mask[row * args.mask_stride + column] == args.wanted);
    exponents[e] = args.row_units[row] + args.column_units[min(column, args.columns - 1)];
  }

  u32 residues[RUN][GROUPS] = {};
  for (int t = 0; t < args.terms[quadrant].count; t++) {
    const u8 *at = args.planes + args.terms[quadrant].planes[t] * args.plane_step + plane_row * args.pitch + in_row * RUN;
    u32 words[MODULI];
#pragma unroll
    for (int i = 0; i < MODULI; i++) words[i] = *(const u32 *)(at + args.offsets[i]);
#pragma unroll
    for (int i = 0; i < MODULI; i++) {
#pragma unroll
      for (int e = 0; e < RUN; e++) residues[e][i / GROUP] = dot_half(words[i], e / 2, args.basis.factors[i][e % 2], residues[e][i / GROUP]);
    }
    if (t == 0 && args.terms[quadrant].first_is_negative) {
#pragma unroll
      for (int i = 0; i < RUN * GROUPS; i++) residues[i % RUN][i / RUN] = GROUP * args.basis.products[i / RUN] - residues[i % RUN][i / RUN];
    }
  }

  const T alpha = args.alpha, beta = args.beta;
#pragma unroll
  for (int e = 0; e < RUN; e++) {
    if (!wanted[e]) continue;
    const Number<WORDS> x = combine<WORDS>(residues[e], args.basis);
    const i64 at = row * args.c_stride + first + e * (BAND / RUN);
    if (args.partial) {
      store_sum<T>((double *)args.c, at, x, exponents[e]);
      continue;
    }
    T *element = (T *)args.c + at, result = rounded_product(alpha, nearest<T>(x, exponents[e]));
    if (beta != 0) result += rounded_product(beta, *element);
    *element = canonical(result);
  }
}

// The usual counts are quickest with several blocks on each multiprocessor, and with room for all their loads at once.
extern "C" __global__ void __launch_bounds__(THREADS, 5) exact_rebuild_8_f32(RebuildArguments args) { rebuild<float, 8>(args); }
extern "C" __global__ void __launch_bounds__(THREADS) exact_rebuild_20_f32(RebuildArguments args) { rebuild<float, 20>(args); }
extern "C" __global__ void __launch_bounds__(THREADS, 4) exact_rebuild_15_f64(RebuildArguments args) { rebuild<double, 15>(args); }
extern "C" __global__ void __launch_bounds__(THREADS) exact_rebuild_21_f64(RebuildArguments args) { rebuild<double, 21>(args); }
extern "C" __global__ void __launch_bounds__(THREADS) exact_rebuild_32_f64(RebuildArguments args) { rebuild<double, 32>(args); }

struct RoundArguments {
  const double *sums;
  void *elements;
  i64 count;
  double alpha;
};

template <typename T> __device__ inline T sum_value(const double *sum) {
  Number<4> x = {};
  i64 carry = 0;
#pragma unroll
  for (int l = 0; l * LIMB_BITS < 256; l++) {
    const double limb = l < Format<T>::SUM_LIMBS ? sum[FIRST_LIMB + l] : 0;
    if (!(fabs(limb) <= 0x1p53)) return quiet_nan<T>();
    carry = (carry >> LIMB_BITS) + (i64)limb;
    const u64 bits = carry & ((1ull << LIMB_BITS) - 1);
    const int w = l * LIMB_BITS / 64, within = l * LIMB_BITS % 64;
    x.words[w] |= bits << within;
    if (w < 3 && within != 0) x.words[w + 1] |= bits >> (64 - within);
  }
  if (!(sum[EXPONENT_WORD] >= 0 && sum[EXPONENT_WORD] < 0x1p45)) return quiet_nan<T>();
  const u64 word = sum[EXPONENT_WORD];
  const u32 ranks = word % (1 << RANK_BITS), exponents = word >> RANK_BITS;
  const T value = nearest<T>(x, (int)(exponents / max(ranks, 1u)) - EXPONENT_BIAS);
  return sum[PLAIN_WORD] == 0 ? value : (T)(value + sum[PLAIN_WORD]);
}

template <typename T> __device__ inline void round_sums(const RoundArguments &args) {
  const i64 at = (i64)blockIdx.x * THREADS + threadIdx.x;
  if (at < args.count) ((T *)args.elements)[at] = canonical((T)args.alpha * sum_value<T>(args.sums + at * (FIRST_LIMB + Format<T>::SUM_LIMBS)));
}

extern "C" __global__ void __launch_bounds__(THREADS) exact_round_f32(RoundArguments args) { round_sums<float>(args); }
extern "C" __global__ void __launch_bounds__(THREADS) exact_round_f64(RoundArguments args) { round_sums<double>(args); }

struct PlainArguments {
  const void *elements;
  double *sums;
  i64 rows, columns, stride;
};

// A thread takes one word.
template <typename T> __device__ inline void plain_sums(const PlainArguments &args) {
  constexpr int WORDS = FIRST_LIMB + Format<T>::SUM_LIMBS;
  const u32 word = blockIdx.x * THREADS + threadIdx.x, at = word / WORDS, row = at / (u32)args.columns, column = at % (u32)args.columns;
  if (row < args.rows) args.sums[(row * args.stride + column) * WORDS + word % WORDS] = word % WORDS == PLAIN_WORD ? ((const T *)args.elements)[at] : 0;
}

extern "C" __global__ void __launch_bounds__(THREADS) exact_plain_f32(PlainArguments args) { plain_sums<float>(args); }
extern "C" __global__ void __launch_bounds__(THREADS) exact_plain_f64(PlainArguments args) { plain_sums<double>(args); }
