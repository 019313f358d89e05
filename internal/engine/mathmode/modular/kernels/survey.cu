// The survey of the operands' lines. survey.go and tally.go have the CPU kernels, and the reasons.

constexpr int THREADS = 256, BYTES_IN_FLIGHT = 64;  // for each thread
constexpr int HASHED_BITS = 20;

struct Operand {
  const void *entries;
  Tally *tallies;
  i64 lines, k, line_step, entry_step;
  i64 sharers, span;  // threads to a line, and entries to a part
};

struct SurveyArguments {
  Operand a, b;
  i64 blocks_of_a;
};

// Each format gives the high word of a magnitude, and the trailing zeros of a normal number's significand.
struct F32 {
  typedef u32 Bits;
  static constexpr int FRACTION_BITS = 23, HIGH_FRACTION_BITS = 23;
  static __device__ u32 high(Bits x) { return x & 0x7fffffff; }
  static __device__ int trailing(Bits x) { return trailing_zeros(x | 1 << FRACTION_BITS); }
};

struct F64 {
  typedef u64 Bits;
  static constexpr int FRACTION_BITS = 52, HIGH_FRACTION_BITS = 20;
  static __device__ u32 high(Bits x) { return (u32)(x >> 32) & 0x7fffffff; }
  static __device__ int trailing(Bits x) {
    const bool in_low = (u32)x != 0;
    return trailing_zeros(in_low ? (u32)x : high(x) | 1 << HIGH_FRACTION_BITS) + (in_low ? 0 : 32);
  }
};

// A column of this table is a thread's tally. The row after the bins takes the entries below them, and is never read.
enum { COUNTS = BINS + 1, NONZEROS = COUNTS + BUCKETS, LOGS, BOWS, FINENESS, ROWS };
typedef u32 Table[ROWS][THREADS];

__device__ inline u32 bucket_of(u32 fraction) {
  constexpr u32 GOLDEN = 0x9e3779b1;
  const u32 mixed = fraction * GOLDEN;
  return (mixed ^ mixed >> 15) * GOLDEN >> (32 - BUCKET_BITS);
}

// A thread's tally, whose bins and buckets are in the table.
struct Share {
  Table &table;
  int top, lowest;
  u32 nonzeros, logs, bows;

  __device__ void raise(int exponent) {
    if (exponent <= top) return;
    const int rise = exponent - top;
    for (int bin = BINS - 1; bin >= 0; bin--) table[bin][threadIdx.x] = bin >= rise ? table[bin - rise][threadIdx.x] : 0;
    top = exponent;
  }

  // The key is an exponent of at most top, followed by the head of a fraction.
  template <typename F>
  __device__ void add(u32 key, typename F::Bits x) {
    const u32 head = key % HEAD_ONE, above = HEAD_ONE + head + 1;
    table[min(top - (int)(key >> HEAD_BITS), (int)BINS)][threadIdx.x] += above * above;
    nonzeros++, logs += key, bows += head * (HEAD_ONE - head);
    lowest = min(lowest, (int)(key >> HEAD_BITS) - F::FRACTION_BITS + F::trailing(x));
    table[COUNTS + bucket_of((F::high(x) >> (F::HIGH_FRACTION_BITS - HASHED_BITS)) % (1 << HASHED_BITS))][threadIdx.x]++;
  }

  template <typename F>
  __device__ static u32 key_of(u32 high) { return (high >> (F::HIGH_FRACTION_BITS - HEAD_BITS)) + (SUBNORMAL_ROOM << HEAD_BITS); }

  template <typename F>
  __device__ void add_any(typename F::Bits x) {
    x = x << 1 >> 1;
    if (x == 0) return;
    const int shift = max(leading_zeros(x) - (63 - F::FRACTION_BITS), 0);  // which makes a subnormal number normal
    x <<= shift;
    const u32 key = key_of<F>(F::high(x)) - (shift << HEAD_BITS);
    raise(key >> HEAD_BITS);
    add<F>(key, x);
  }

  template <typename F>
  __device__ void read(const typename F::Bits *entry, i64 step, int count) {
    constexpr int LOADS_IN_FLIGHT = BYTES_IN_FLIGHT / sizeof *entry;
    for (; count >= LOADS_IN_FLIGHT; count -= LOADS_IN_FLIGHT) {
      typename F::Bits x[LOADS_IN_FLIGHT];
#pragma unroll
      for (int i = 0; i < LOADS_IN_FLIGHT; i++, entry += step) x[i] = *entry;
      u32 least = ~0u, greatest = 0;
#pragma unroll
      for (int i = 0; i < LOADS_IN_FLIGHT; i++) least = min(least, F::high(x[i])), greatest = max(greatest, F::high(x[i]));
      if (least >> F::HIGH_FRACTION_BITS != 0) {
        raise(key_of<F>(greatest) >> HEAD_BITS);
#pragma unroll
        for (int i = 0; i < LOADS_IN_FLIGHT; i++) add<F>(key_of<F>(F::high(x[i])), x[i]);
      } else {
#pragma unroll
        for (int i = 0; i < LOADS_IN_FLIGHT; i++) add_any<F>(x[i]);
      }
    }
    for (; count > 0; count--, entry += step) add_any<F>(*entry);
  }
};

// A block tallies one part of a few lines. Neighbouring threads read neighbouring addresses.
template <typename F>
__device__ void survey(const SurveyArguments &args) {
  __shared__ Table table;
  __shared__ int tops[THREADS];
  const bool in_a = blockIdx.x < args.blocks_of_a;
  const Operand operand = in_a ? args.a : args.b;
  const u32 block = in_a ? blockIdx.x : blockIdx.x - args.blocks_of_a;
  const u32 sharers = operand.sharers, lines = THREADS / sharers, groups = (operand.lines + lines - 1) / lines;
  const u32 line_pitch = operand.entry_step == 1 ? sharers : 1, sharer_pitch = operand.entry_step == 1 ? 1 : lines;
  const u32 own_line = threadIdx.x / line_pitch % lines, sharer = threadIdx.x / sharer_pitch % sharers;
  const i64 first_line = (i64)(block % groups) * lines, part = block / groups;
  const u32 length = min(operand.span, operand.k - part * operand.span);

  for (int row = 0; row < NONZEROS; row++) table[row][threadIdx.x] = 0;
  tops[threadIdx.x] = 0;
  Share share = {table, 0, MAX_EXPONENT, 0, 0, 0};
  if (first_line + own_line < operand.lines) {
    const i64 first = (first_line + own_line) * operand.line_step + (part * operand.span + sharer) * operand.entry_step;
    share.read<F>((const typename F::Bits *)operand.entries + first, sharers * operand.entry_step, (length + sharers - 1 - sharer) / sharers);
  }
  __syncthreads();
  atomicMax(&tops[own_line], share.top);
  __syncthreads();
  share.raise(tops[own_line]);
  table[NONZEROS][threadIdx.x] = share.nonzeros, table[LOGS][threadIdx.x] = share.logs, table[BOWS][threadIdx.x] = share.bows;
  table[FINENESS][threadIdx.x] = MAX_EXPONENT - share.lowest;
  __syncthreads();

  for (u32 item = threadIdx.x; item < ROWS * lines; item += THREADS) {
    const u32 row = item / lines, line = item % lines;
    if (first_line + line >= operand.lines) continue;
    u64 sum = 0;
    u32 greatest = 0;
    for (u32 i = 0; i < sharers; i++) {
      const u32 value = table[row][line * line_pitch + ((i + item) & (sharers - 1)) * sharer_pitch];  // staggered over the banks
      sum += value, greatest = max(greatest, value);
    }
    Tally &tally = operand.tallies[part * operand.lines + first_line + line];
    if (row < BINS) tally.squares[row] = sum;
    if (row >= COUNTS && row < NONZEROS) tally.counts[row - COUNTS] = sum;
    if (row == NONZEROS) tally.nonzeros = sum, tally.entries = length, tally.top = tops[line];
    if (row == LOGS) tally.logs = sum;
    if (row == BOWS) tally.bows = sum;
    if (row == FINENESS) tally.fineness = greatest;
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) modular_survey_f32(SurveyArguments args) { survey<F32>(args); }
extern "C" __global__ void __launch_bounds__(THREADS) modular_survey_f64(SurveyArguments args) { survey<F64>(args); }

struct MergeArguments {
  Parts a, b;
  Tally *findings;
};

extern "C" __global__ void __launch_bounds__(LINE_THREADS) modular_merge(MergeArguments args) {
  const i64 line = (i64)blockIdx.x * LINE_THREADS + threadIdx.x;
  const bool in_a = line < args.a.lines;
  const Parts parts = in_a ? args.a : args.b;
  if (line < args.a.lines + args.b.lines) args.findings[line] = parts.merged(in_a ? line : line - args.a.lines);
}
