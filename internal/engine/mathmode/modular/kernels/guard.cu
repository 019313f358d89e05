// The lines' units, and the guard's verdict on each pair of lines. logarithm.go,
// line.go and guard.go have the CPU kernels, and the reasons.

constexpr int LOG_SHIFT = 10;
constexpr i64 LOG_ONE = 1 << LOG_SHIFT, LOG_GAP = 33;

__device__ inline i64 log_of_sums(i64 logs, i64 bows) { return (logs << (LOG_SHIFT - HEAD_BITS)) + (bows >> (2 * HEAD_BITS + 2 - LOG_SHIFT)); }

__device__ inline i64 log_below(i64 x) {
  const int zeros = leading_zeros(x), head = (u64)x << zeros << 1 >> (64 - HEAD_BITS);
  return (63 - zeros) * LOG_ONE + log_of_sums(head, head * (HEAD_ONE - head));
}

__device__ inline i64 log_of_sum(int x, int y) {
  constexpr int ONE = LOG_ONE;
  const int apart = min(max(x - y, y - x), 5 * ONE / 2);
  return max(x, y) + ONE - apart * (16 * ONE - 3 * apart) / (32 * ONE);
}

constexpr i64 MANY_TERMS = 256, MANY_BINS = 7, TINY_K = 256, TINY_BITS = 11, SHORT_K = 2048, SHORT_BITS = 3;
constexpr i64 MAX_SPREAD = 10, MAX_REPEAT = 7 * LOG_ONE, MARGIN = LOG_ONE / 8, LOSS_BIAS = 4 * MAX_EXPONENT * LOG_ONE;

struct Line {
  i64 not_finite, k, zeros, height, norm, loss, usual_size, exact_size;
};

constexpr int LINE_FIELDS = sizeof(Line) / sizeof(i64);

struct Format {
  i64 fraction_bits, bias, usual_size, allowed, allowed_many, long_k, max_narrow;

  __device__ i64 allowance(i64 terms, i64 k) const {
    return log_below(terms) + (terms >= MANY_TERMS ? allowed_many : allowed) - max(log_below(k) + LOG_GAP + 1 - long_k, 0ll) / 2;
  }

  __device__ Line describe(const Tally &t, int &usual, int &exact) const {
    Line l = {};
    usual = exact = 0;
    const i64 top = t.top, lowest = MAX_EXPONENT - (i64)t.fineness, nonzeros = t.nonzeros;
    l.not_finite = top > 2 * bias - SUBNORMAL_ROOM;
    if (nonzeros == 0 || l.not_finite) return l;
    i64 squares = (4 * HEAD_ONE * HEAD_ONE * nonzeros >> 2 * BINS) + 1, filled = 0;
#pragma unroll
    for (int depth = 0; depth < BINS; depth++) squares += (t.squares[depth] >> 2 * depth) + 1, filled += t.squares[depth] != 0;
    const i64 norm = (top - HEAD_BITS) * LOG_ONE + (log_below(squares) + LOG_GAP) / 2 + 2;
    const i64 mean = log_of_sums(t.logs, t.bows) / nonzeros;
    l.k = t.entries, l.zeros = l.k - nonzeros, l.height = (top + 1) * LOG_ONE - mean, l.norm = norm - mean;

    const i64 extra = l.k < TINY_K ? TINY_BITS : l.k < SHORT_K ? SHORT_BITS : 0, terms = l.k - 2 * l.zeros;
    u64 most = 0, fewest = t.nonzeros;
#pragma unroll
    for (int bucket = 0; bucket < BUCKETS; bucket++) most = max(most, t.counts[bucket]), fewest = min(fewest, t.counts[bucket]);
    const bool repeats = 2 * log_below(most - fewest + 1) > log_below(MAX_SPREAD * nonzeros);
    const i64 repeat = min(repeats ? MAX_REPEAT : filled < MANY_BINS ? max_narrow : 0, (log_below(l.k) + LOG_GAP + 1) / 2);
    i64 unit = lowest;
    if (terms > 0) {
      const i64 fitting = (norm - usual_size + LOG_ONE - 1) >> LOG_SHIFT;
      const i64 for_zeros = (2 * l.zeros * l.height + terms - 1) / terms;
      const i64 safe = (allowance(terms, l.k) - MARGIN - repeat - LOG_ONE - for_zeros - l.norm + mean) >> LOG_SHIFT;
      unit = max(min(fitting, safe) - extra, lowest);
    }
    if (unit > lowest) l.loss = unit * LOG_ONE - mean + repeat + LOSS_BIAS;
    l.usual_size = norm - unit * LOG_ONE, l.exact_size = norm - lowest * LOG_ONE;
    usual = unit - bias, exact = lowest - bias;
    return l;
  }

  __device__ bool passes(const Line &a, const Line &b) const {
    const i64 terms = a.k - a.zeros - b.zeros;
    if (terms <= 0) return false;
    const i64 lost = a.loss == 0 ? b.loss + a.norm : b.loss == 0 ? a.loss + b.norm : log_of_sum(a.loss + b.norm, b.loss + a.norm);
    return (allowance(terms, a.k) + LOSS_BIAS - lost) * terms >= a.zeros * b.height + b.zeros * a.height;
  }
};

enum Units : unsigned char { USUAL_UNITS, EXACT_UNITS };

struct Sizes {
  int usual, exact, either;

  __device__ Units judge(const Format &format, const Line &a, const Line &b) {
    if (a.k == 0 || b.k == 0) return USUAL_UNITS;
    const bool lossless = a.loss == 0 && b.loss == 0, passes = lossless || format.passes(a, b);
    const int size = passes ? a.usual_size + b.usual_size : a.exact_size + b.exact_size;
    either = max(either, lossless ? size : 0), usual = max(usual, passes && !lossless ? size : 0), exact = max(exact, passes ? 0 : size);
    return passes ? USUAL_UNITS : EXACT_UNITS;
  }

  __device__ void raise(Sizes &all) const {
    if (usual > 0) atomicMax(&all.usual, usual);
    if (exact > 0) atomicMax(&all.exact, exact);
    if (either > 0) atomicMax(&all.either, either);
  }
};

struct Verdict {
  Line worst_of_a, worst_of_b;
  Sizes sizes;
};

struct GuardArguments {
  Parts a, b;
  Format format;
  Line *lines;
  int *usual, *exact;
  Units *mask;
  Verdict *verdict;
};

extern "C" __global__ void __launch_bounds__(LINE_THREADS) modular_describe(GuardArguments args) {
  __shared__ Line lines[LINE_THREADS];
  const u32 blocks_of_a = (args.a.lines + LINE_THREADS - 1) / LINE_THREADS;
  const bool in_a = blockIdx.x < blocks_of_a;
  const Parts parts = in_a ? args.a : args.b;
  const i64 line = (i64)(in_a ? blockIdx.x : blockIdx.x - blocks_of_a) * LINE_THREADS + threadIdx.x, at = in_a ? line : args.a.lines + line;
  Line own = {};
  if (line < parts.lines) args.lines[at] = own = args.format.describe(parts.merged(line), args.usual[at], args.exact[at]);
  lines[threadIdx.x] = own;
  __syncthreads();
  if (threadIdx.x >= LINE_FIELDS) return;
  i64 worst = 0;
  for (int other = 0; other < LINE_THREADS; other++) worst = max(worst, ((const i64 *)&lines[other])[threadIdx.x]);
  atomicMax((u64 *)(in_a ? &args.verdict->worst_of_a : &args.verdict->worst_of_b) + threadIdx.x, (u64)worst);
}

constexpr int PAIR_ROWS = 32, PAIR_THREADS = 256;

extern "C" __global__ void __launch_bounds__(PAIR_THREADS) modular_judge(GuardArguments args) {
  __shared__ Sizes of_block;
  Verdict &verdict = *args.verdict;
  if (verdict.worst_of_a.not_finite || verdict.worst_of_b.not_finite) return;
  Sizes sizes = {};
  if (sizes.judge(args.format, verdict.worst_of_a, verdict.worst_of_b) == USUAL_UNITS) {
    if (blockIdx.x == 0 && threadIdx.x == 0) verdict.sizes = sizes;
    return;
  }
  sizes = {};
  if (threadIdx.x == 0) of_block = sizes;
  const i64 m = args.a.lines, n = args.b.lines, across = (n + PAIR_THREADS - 1) / PAIR_THREADS;
  for (i64 tile = blockIdx.x; tile / across * PAIR_ROWS < m; tile += gridDim.x) {
    const i64 first = tile / across * PAIR_ROWS, end = min(first + PAIR_ROWS, m), column = tile % across * PAIR_THREADS + threadIdx.x;
    if (column >= n) continue;
    const Line b = args.lines[m + column];
    for (i64 row = first; row < end; row++) {
      const Line a = args.lines[row];
      args.mask[row * n + column] = sizes.judge(args.format, a, b);
    }
  }
  __syncthreads();
  sizes.raise(of_block);
  __syncthreads();
  if (threadIdx.x == 0) of_block.raise(verdict.sizes);
}
