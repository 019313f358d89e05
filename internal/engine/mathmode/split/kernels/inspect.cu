// The survey of the operands' lines, and the guard's verdict on them. survey.go
// and guard.go have the CPU kernels, and the reasons.

constexpr int LOG_SHIFT = 16, LOG_UNITS = 1 << (FRACTION_BITS - LOG_SHIFT);
constexpr u32 MIN_NORMAL_BITS = 1 << FRACTION_BITS;
constexpr int ENTRIES_PER_THREAD = 128, THREADS_ALONG_ROW = 32, LOADS_IN_FLIGHT = 16;

struct SurveyArguments {
  Operand a, b;
  Verdict *verdict;
  i64 blocks_of_a;
};

// Neighbouring threads read neighbouring addresses: SHARERS of them share a line.
template <int SHARERS>
__device__ void survey(const Operand &operand, u32 block, Verdict *verdict) {
  constexpr int LINES = THREADS / SHARERS, SPAN = ENTRIES_PER_THREAD * SHARERS;
  const u32 groups = (operand.lines + LINES - 1) / LINES;
  const i64 line = (i64)(block % groups) * LINES + threadIdx.x / SHARERS;
  const i64 first = (i64)(block / groups) * SPAN + threadIdx.x % SHARERS;
  const i64 step = SHARERS > 1 ? SHARERS : operand.entry_step;
  const i64 remaining = line < operand.lines ? (operand.k - first + SHARERS - 1) / SHARERS : 0;
  const int count = remaining < ENTRIES_PER_THREAD ? remaining : ENTRIES_PER_THREAD;

  u32 largest = 0, nonzeros = 0, logs = 0, below_least = ~0u;
  const float *entry = operand.at(line, first);
  for (int done = 0; done < count; done += LOADS_IN_FLIGHT) {
    u32 bits[LOADS_IN_FLIGHT];
#pragma unroll
    for (int i = 0; i < LOADS_IN_FLIGHT; i++, entry += step) bits[i] = done + i < count ? __float_as_uint(*entry) : 0;
#pragma unroll
    for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
      const u32 magnitude = bits[i] & 0x7fffffff;
      largest = max(largest, magnitude);
      below_least = min(below_least, magnitude - 1);  // zero wraps around
      nonzeros += min(magnitude, 1u);
      logs += magnitude >> LOG_SHIFT;
    }
  }
  if (below_least < MIN_NORMAL_BITS - 1) atomicMax(&verdict->outcome, (u32)WIDE);

  if (SHARERS > 1) {
    __shared__ u32 shares[3][THREADS];
    shares[0][threadIdx.x] = largest, shares[1][threadIdx.x] = nonzeros, shares[2][threadIdx.x] = logs;
    __syncthreads();
    if (threadIdx.x % SHARERS != 0) return;
    for (int other = threadIdx.x + 1; other < threadIdx.x + SHARERS; other++)
      largest = max(largest, shares[0][other]), nonzeros += shares[1][other], logs += shares[2][other];
  }
  if (nonzeros == 0) return;
  Tally &tally = operand.tallies[line];
  atomicMax(&tally.largest, largest);
  atomicAdd(&tally.nonzeros, nonzeros);
  atomicAdd(&tally.logs, (u64)logs);
}

extern "C" __global__ void __launch_bounds__(THREADS) split_survey(SurveyArguments args) {
  const bool in_a = blockIdx.x < args.blocks_of_a;
  const Operand operand = in_a ? args.a : args.b;
  const u32 block = in_a ? blockIdx.x : blockIdx.x - args.blocks_of_a;
  if (operand.entry_step == 1)
    survey<THREADS_ALONG_ROW>(operand, block, args.verdict);
  else
    survey<1>(operand, block, args.verdict);
}

constexpr int GUARD_THREADS = 1024, PROBES = 32;

struct GuardArguments {
  Operand a, b;
  Verdict *verdict;
  int min_terms, max_depth, min_exponent, min_exponent_sum, max_exponent_sum;
  float max_drift, min_probed_terms;
};

// Returns the merger of all the block's values.
template <typename T>
__device__ T merge_block(T own) {
  __shared__ T values[GUARD_THREADS];
  __syncthreads();  // an earlier call's result may still be unread
  values[threadIdx.x] = own;
  for (int half = GUARD_THREADS / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) values[threadIdx.x].merge(values[threadIdx.x + half]);
  }
  __syncthreads();
  return values[0];
}

struct Worst {
  i64 credit, nonzeros;
  int lowest, highest;

  __device__ void merge(const Worst &other) {
    credit = other.credit < credit ? other.credit : credit;
    nonzeros = other.nonzeros < nonzeros ? other.nonzeros : nonzeros;
    lowest = min(lowest, other.lowest), highest = max(highest, other.highest);
  }
};

__device__ Worst worst_of(const Operand &operand, int max_depth) {
  constexpr i64 PLENTY = ~0ull >> 2;
  Worst worst = {PLENTY, PLENTY, EXPONENT_BIAS, -EXPONENT_BIAS};
#pragma unroll 4
  for (i64 line = threadIdx.x; line < operand.lines; line += GUARD_THREADS) {
    const Tally tally = operand.tallies[line];
    const i64 nonzeros = tally.nonzeros, depth = nonzeros * (tally.exponent() + EXPONENT_BIAS + 1) * LOG_UNITS - (i64)tally.logs;
    if (nonzeros > 0) worst.merge({nonzeros * max_depth - depth, nonzeros, tally.exponent(), tally.exponent()});
  }
  return merge_block(worst);
}

__device__ Outcome judge(const GuardArguments &args) {
  const Worst a = worst_of(args.a, args.max_depth), b = worst_of(args.b, args.max_depth);
  if (max(a.highest, b.highest) > EXPONENT_BIAS) return NOT_FINITE;
  if (min(a.lowest, b.lowest) < args.min_exponent || a.lowest + b.lowest < args.min_exponent_sum ||
      a.highest + b.highest > args.max_exponent_sum)
    return EXTREME;
  if (a.nonzeros + b.nonzeros - args.a.k < args.min_terms) return SPARSE;
  return a.credit + b.credit < args.a.k * args.max_depth ? WIDE : DONE;
}

struct Probe {
  float lost, sum, mass, largest, terms;
  u32 lows;  // of A and of B, merged by OR

  __device__ void merge(const Probe &other) {
    lost += other.lost, sum += other.sum, mass += other.mass, largest = fmaxf(largest, other.largest), terms += other.terms, lows |= other.lows;
  }
};

__device__ Outcome probe(const GuardArguments &args, u32 index) {
  const i64 row = (u64)(index * 0xc13fa9a9u) * args.a.lines >> 32, column = (u64)(index * 0x91e10da5u) * args.b.lines >> 32;
  const float row_scale = args.a.tallies[row].scale(), column_scale = args.b.tallies[column].scale();
  Probe own = {};
#pragma unroll 4
  for (i64 t = threadIdx.x; t < args.a.k; t += GUARD_THREADS) {
    const float a = *args.a.at(row, t) * row_scale, b = *args.b.at(column, t) * column_scale;
    u32 high, low;
    split_pair(a, b, high, low);
    const float low_a = widen(low), low_b = widen(low >> 16);
    const float lost = low_a * low_b + (a - widen(high) - low_a) * b + a * (b - widen(high >> 16) - low_b);
    own.merge({lost, a * b, fabsf(a * b), fabsf(a * b), a != 0 && b != 0 ? 1.0f : 0.0f, low & 0x7fff7fff});
  }
  const Probe all = merge_block(own);
  const float drift = fminf(args.max_drift, 2 * sqrtf(all.terms)) * fmaxf(fabsf(all.sum), all.largest);
  if (all.terms >= args.min_probed_terms && fabsf(all.lost) > power_of_two(-24) * (all.mass / 2 + drift)) return BIASED;
  return all.terms > 0 && all.terms < args.min_terms && (all.lows & 0xffff) != 0 && all.lows >> 16 != 0 ? SPARSE : DONE;
}

extern "C" __global__ void __launch_bounds__(GUARD_THREADS) split_guard(GuardArguments args) {
  const Outcome outcome = blockIdx.x < PROBES ? probe(args, blockIdx.x) : judge(args);
  if (threadIdx.x > 0) return;
  if (blockIdx.x < PROBES && outcome == SPARSE)
    atomicAdd(&args.verdict->thin, 1u);
  else
    atomicMax(&args.verdict->outcome, (u32)outcome);
  if (outcome == BIASED) args.verdict->biased = 1;
}
