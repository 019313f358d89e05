// The review: a profile of each line, a judgement on each element, and the lists of
// rejected lines. profile.go and review.go have the CPU kernels, and the reasons.

constexpr int STRIPE = 16, STRIPES = SIDE / STRIPE, TILES = 8, CLASSES = 16, OWN_CLASSES = CLASSES / STRIPES;
constexpr int PLACE_BITS = 5, LOSS_UNITS = 128, FAINT = 32, MIN_WITNESS = 16;
constexpr u32 PLACE_MASK = (1 << PLACE_BITS) - 1;
static_assert(STRIPES * SIDE == THREADS && TILES * STRIPE / OWN_CLASSES <= 1 << PLACE_BITS, "see split_profile");

enum Precision : u32 { EIGHT_BITS, ONE_HALF, TWO_HALVES };

struct Profile {
  u64 tops[CLASSES], mass, lost;
  u32 reach, end, not_least, top_class, faint, precision, rejected, padding;
};

struct Side {
  Operand operand;
  Profile *profiles;
  u64 *masks;
  u32 *list;
  i64 most;
};

struct ReviewArguments {
  Side a, b;
  Verdict *verdict;
  int min_terms, min_terms_if_exact;
  float max_spare, quantum;
};

// Rounds 0 ≤ x < 2²³ to the nearest integer, faster than a conversion does.
__device__ inline u32 nearest(float x) { return __float_as_uint(x + power_of_two(FRACTION_BITS)) - __float_as_uint(power_of_two(FRACTION_BITS)); }

// A block takes TILES tiles along k, and a thread one stripe of one line in each.
extern "C" __global__ void __launch_bounds__(THREADS) split_profile(ReviewArguments args) {
  __shared__ Tile tile;
  const int k = args.a.operand.k;
  const u32 spans = (k + TILES * SIDE - 1) / (TILES * SIDE), groups_of_a = (args.a.operand.lines + SIDE - 1) / SIDE, group = blockIdx.x / spans;
  const Side side = group < groups_of_a ? args.a : args.b;
  const int first_line = (group < groups_of_a ? group : group - groups_of_a) * SIDE, first_entry = blockIdx.x % spans * TILES * SIDE;
  const int row = threadIdx.x % SIDE, stripe = threadIdx.x / SIDE, line = first_line + row;
  const bool inside = line < side.operand.lines;
  const Tally tally = side.operand.tallies[inside ? line : 0];
  const float scale = tally.scale(), small = args.quantum * power_of_two(FRACTION_BITS), units = LOSS_UNITS / args.quantum;

  u32 tops[OWN_CLASSES] = {}, mass = 0, lost = 0, faint = 0, reach = 0, end = 0, least = ~0u;
  bool beyond_eight_bits = false, beyond_half = false;
  for (int step = 0; step < TILES && first_entry + step * SIDE < k; step++) {
    __syncthreads();  // the last tile may still be unread
    load_tile(tile, side.operand, first_line, first_entry + step * SIDE);
    const int from = first_entry + step * SIDE + stripe * STRIPE;
    u32 mask = 0;
#pragma unroll
    for (int i = 0; i < STRIPE; i++) {
      const float entry = tile[row][stripe * STRIPE + i], x = fabsf(entry * scale);
      const u32 bits = __float_as_uint(x);
      if (from + i < k) least = min(least, bits);
      tops[i % OWN_CLASSES] = max(tops[i % OWN_CLASSES], (bits & ~PLACE_MASK) | (step * (STRIPE / OWN_CLASSES) + i / OWN_CLASSES));
      const bool nonzero = entry != 0, inexact = nonzero & ((bits << (32 - FRACTION_BITS + 10) != 0) | (x < power_of_two(-14)));
      mask |= (u32)nonzero << i, mass += nearest(x), faint += nonzero & (x < FAINT);
      beyond_half |= inexact, beyond_eight_bits |= x + power_of_two(30) - power_of_two(30) != x;
      lost += (inexact & (x < small)) ? nearest(fminf(x, args.quantum) * units) + 1 : 0;
    }
    mass += __popc(mask);
    if (mask != 0) reach = max(reach, (u32)(k - from)), end = min(from + STRIPE, k);
    if (inside) ((unsigned short *)&side.masks[from / SIDE * side.operand.lines + line])[stripe] = mask;
  }
  if (!inside) return;

  Profile &profile = side.profiles[line];
  atomicMax(&profile.not_least, ~least);
  if (end == 0) return;
  atomicMax(&profile.reach, reach), atomicMax(&profile.end, end);
  atomicMax(&profile.precision, (u32)(beyond_half ? TWO_HALVES : beyond_eight_bits ? ONE_HALF : EIGHT_BITS));
  atomicAdd(&profile.mass, (u64)mass);
  if (faint != 0) atomicAdd(&profile.faint, faint);
  if (lost != 0) atomicAdd(&profile.lost, (u64)lost);
  const u32 largest = __float_as_uint(__uint_as_float(tally.largest) * scale) & ~PLACE_MASK;
#pragma unroll
  for (int i = 0; i < OWN_CLASSES; i++) {
    const u32 bits = tops[i] & ~PLACE_MASK, place = tops[i] & PLACE_MASK, own_class = stripe * OWN_CLASSES + i;
    const u32 t = first_entry + place / (STRIPE / OWN_CLASSES) * SIDE + stripe * STRIPE + place % (STRIPE / OWN_CLASSES) * OWN_CLASSES + i;
    if (bits != 0) atomicMax(&profile.tops[own_class], (u64)bits << 32 | t);
    if (bits == largest) atomicMax(&profile.top_class, own_class);
  }
}

struct alignas(16) Line {
  int from, to, nonzeros, holes, faint;
  float mass, lost, least;
  u32 precision;

  // Makes this line as bad as the other in each respect.
  __device__ void merge(const Line &other) {
    from = max(from, other.from), to = min(to, other.to), nonzeros = min(nonzeros, other.nonzeros), holes = max(holes, other.holes);
    faint = max(faint, other.faint), precision = max(precision, other.precision);
    mass = fmaxf(mass, other.mass), lost = fmaxf(lost, other.lost), least = fminf(least, other.least);
  }
};

// Where a line's entries are, and which is the largest.
struct alignas(16) Entries {
  int index;
  float scale;
  u64 top;
};

__device__ inline void read_line(const Side &side, int index, Line &line, Entries &entries) {
  const Tally tally = side.operand.tallies[index];
  const Profile &profile = side.profiles[index];
  const int from = side.operand.k - profile.reach, to = profile.end, nonzeros = tally.nonzeros;
  line = {from, to, nonzeros, to - from - nonzeros, (int)profile.faint,
          (float)profile.mass, (float)profile.lost * ((2 << TOP_EXPONENT) / LOSS_UNITS), __uint_as_float(~profile.not_least), profile.precision};
  entries = {index, tally.scale(), profile.tops[profile.top_class]};
}

// What two lines' profiles say of their element.
struct Pair {
  int from, to, terms, needed;
  float loss, spare;

  __device__ Pair(const ReviewArguments &args, const Line &a, const Line &b) {
    from = max(a.from, b.from), to = min(a.to, b.to), terms = to - from - a.holes - b.holes;
    needed = min(a.precision, b.precision) < TWO_HALVES ? args.min_terms_if_exact : args.min_terms;
    loss = (fminf(a.lost, b.mass) + fminf(b.lost, a.mass)) * (args.quantum * power_of_two(24));
    spare = fminf(1 + max((2 * terms - (to - from)) / 4 - 8, 0), args.max_spare);
    terms = max(terms, a.nonzeros + b.nonzeros - (int)args.a.operand.k);  // tells more only of merged lines
  }

  __device__ bool is_covered_by(float term) const { return term >= MIN_WITNESS && term * spare >= loss; }

  __device__ bool needs_witness(const Line &a, const Line &b) const {
    const float bright = max(terms, needed) - a.faint - b.faint;
    return loss > fmaxf(bright, 0) * (FAINT * FAINT) && !is_covered_by(fmaxf(a.least, b.least) * (1 << TOP_EXPONENT));
  }
};

__device__ inline float witness(u64 top, const Side &other, const Entries &partner) {
  return __uint_as_float(top >> 32) * fabsf(*other.operand.at(partner.index, (u32)top) * partner.scale);
}

__device__ inline Outcome examine(const ReviewArguments &args, const Line &a, const Entries &row, const Line &b, const Entries &column) {
  const Pair pair(args, a, b);
  if (pair.from >= pair.to || max(a.precision, b.precision) == EIGHT_BITS) return DONE;
  if (pair.terms < pair.needed) {
    if (min(a.nonzeros, b.nonzeros) < pair.needed) return SPARSE;
    int terms = 0;
    for (int word = pair.from / SIDE; word * SIDE < pair.to && terms < pair.needed; word++)
      terms += __popcll(args.a.masks[word * args.a.operand.lines + row.index] & args.b.masks[word * args.b.operand.lines + column.index]);
    if (terms < pair.needed) return terms == 0 ? DONE : SPARSE;
  }
  if (!pair.needs_witness(a, b)) return DONE;
  constexpr int AT_ONCE = 4;  // so that their loads overlap
  for (int first = 0; first < CLASSES; first += AT_ONCE) {
    float term = 0;
#pragma unroll
    for (int i = first; i < first + AT_ONCE; i++) {
      term = fmaxf(term, witness(args.a.profiles[row.index].tops[i], args.b, column));
      term = fmaxf(term, witness(args.b.profiles[column.index].tops[i], args.a, row));
    }
    if (pair.is_covered_by(term)) return DONE;
  }
  return WIDE;
}

// Neighbouring rows, which a column meets all at once.
constexpr int GROUP = 16, GROUPS = 2;
constexpr u32 WHOLE_GROUP = (1 << GROUP) - 1;

// Returns a bit for each row of a group that may meet the column in too few terms.
__device__ inline u32 count_terms(const ReviewArguments &args, int first_row, int column, const Pair &pair) {
  int terms[GROUP] = {}, fewest = 0;
  for (int word = pair.from / SIDE; word * SIDE < pair.to && fewest < pair.needed; word++) {
    const u64 *rows = args.a.masks + word * args.a.operand.lines + first_row, mask = args.b.masks[word * args.b.operand.lines + column];
    fewest = pair.needed;
#pragma unroll
    for (int i = 0; i < GROUP; i++) {
      const u64 both = rows[i] & mask;
      terms[i] += __popc((u32)both | (u32)(both >> 32));  // misses a few, in half the time
      fewest = min(fewest, terms[i]);
    }
  }
  u32 doubts = 0;
#pragma unroll
  for (int i = 0; i < GROUP; i++) doubts |= (u32)(terms[i] < pair.needed) << i;
  return doubts;
}

// A shortcut, which applies examine's rules to the worst of a group's rows. It returns a bit for each row that it can't clear.
__device__ inline u32 screen(const ReviewArguments &args, const Line &worst, const Line *lines, const Entries *rows, const Line &b, const Entries &column) {
  if (max(worst.precision, b.precision) == EIGHT_BITS) return 0;
  const Pair pair(args, worst, b);
  if (min(worst.nonzeros, b.nonzeros) < pair.needed) return WHOLE_GROUP;
  u32 doubts = pair.terms < pair.needed ? count_terms(args, rows[0].index, column.index, pair) : 0;
  if (!pair.needs_witness(worst, b)) return doubts;
  // The line of less mass has the steeper peak, so its largest entry is the likelier witness.
  float terms[GROUP];
  if (b.mass < worst.mass) {
#pragma unroll
    for (int i = 0; i < GROUP; i++) {
      terms[i] = lines[i].least * (1 << TOP_EXPONENT);  // spares most of these loads, which are scattered
      if (!pair.is_covered_by(terms[i])) terms[i] = witness(column.top, args.a, rows[i]);
    }
  } else {
#pragma unroll
    for (int i = 0; i < GROUP; i++) terms[i] = witness(rows[i].top, args.b, column);
  }
#pragma unroll
  for (int i = 0; i < GROUP; i++) doubts |= (u32)!pair.is_covered_by(terms[i]) << i;
  return doubts;
}

__device__ inline bool too_many(const ReviewArguments &args) {
  const volatile Rejects *rejects = args.verdict->rejects;
  return rejects[0].count > args.a.most || rejects[1].count > args.b.most;
}

__device__ inline void reject(const ReviewArguments &args, bool in_b, int line, Outcome outcome) {
  u32 *rejected = &(in_b ? args.b.profiles : args.a.profiles)[line].rejected;
  if (*rejected >= outcome) return;  // spares most of the atomics
  const u32 old = atomicMax(rejected, (u32)outcome);
  if (old == DONE) atomicAdd(&args.verdict->rejects[in_b].count, 1u);
  if (old < outcome) atomicMax(&args.verdict->reason, (u32)outcome);
}

// A block takes GROUPS groups of rows, and each of its threads a column.
extern "C" __global__ void __launch_bounds__(THREADS) split_examine(ReviewArguments args) {
  constexpr int ROWS = GROUPS * GROUP;
  __shared__ Line lines[ROWS], worst[GROUPS];
  __shared__ Entries rows[ROWS];
  __shared__ u32 thin[GROUPS];  // rows that are left out of worst, which they would spoil
  __shared__ bool hopeless;
  // Blocks that run together share the lines in which their loads are scattered: A's, unless B is transposed.
  const u32 down = (args.a.operand.lines + ROWS - 1) / ROWS, across = gridDim.x / down;
  const bool downward = args.b.operand.entry_step == 1;
  const int top = (downward ? blockIdx.x % down : blockIdx.x / across) * ROWS, height = min(ROWS, (int)args.a.operand.lines - top);
  const int j = (downward ? blockIdx.x / down : blockIdx.x % across) * THREADS + threadIdx.x;
  if ((int)threadIdx.x < height) read_line(args.a, top + threadIdx.x, lines[threadIdx.x], rows[threadIdx.x]);
  if (threadIdx.x == THREADS - 1) hopeless = too_many(args);
  Line b;
  Entries column;
  read_line(args.b, min(j, (int)args.b.operand.lines - 1), b, column);
  __syncthreads();
  if ((int)threadIdx.x < height / GROUP) {
    const int k = args.a.operand.k;
    Line merged = {0, k, k, 0, 0, 0, 0, 2 << TOP_EXPONENT, EIGHT_BITS};
    u32 left_out = 0;
#pragma unroll
    for (int i = 0; i < GROUP; i++) {
      const Line &a = lines[threadIdx.x * GROUP + i];
      if (a.precision == TWO_HALVES ? a.nonzeros < args.min_terms : a.nonzeros == 0)
        left_out |= 1 << i;
      else
        merged.merge(a);
    }
    worst[threadIdx.x] = merged, thin[threadIdx.x] = left_out;
  }
  __syncthreads();
  if (hopeless || j >= args.b.operand.lines) return;

  for (int first = 0, failures = 0; first < height; first += GROUP) {
    const u32 doubts = first + GROUP > height ? (1 << (height - first)) - 1
                                              : thin[first / GROUP] | screen(args, worst[first / GROUP], lines + first, rows + first, b, column);
    for (u32 left = doubts; left != 0; left &= left - 1) {
      const int i = first + __popc(~left & (left - 1));
      const Outcome outcome = examine(args, lines[i], rows[i], b, column);
      if (outcome == DONE) continue;
      const bool in_b = outcome == SPARSE ? b.nonzeros < lines[i].nonzeros : b.mass < lines[i].mass;
      reject(args, in_b, in_b ? j : top + i, outcome);
      // Only now and then, since all threads read the same address.
      if (failures++ % 8 == 0 && too_many(args)) return;
    }
  }
}

constexpr int LIST_THREADS = 1024;

// Block 0 lists A's rejects and block 1 lists B's. Each thread takes consecutive lines, so the list is in order.
extern "C" __global__ void __launch_bounds__(LIST_THREADS) split_list(ReviewArguments args) {
  __shared__ u32 counts[LIST_THREADS], reach, end;
  if (too_many(args)) return;
  const Side side = blockIdx.x == 0 ? args.a : args.b;
  const int each = (side.operand.lines + LIST_THREADS - 1) / LIST_THREADS, first = threadIdx.x * each, last = min(first + each, (int)side.operand.lines);
  u32 own = 0;
  for (int line = first; line < last; line++) own += side.profiles[line].rejected != DONE;
  counts[threadIdx.x] = own;
  if (threadIdx.x == 0) reach = end = 0;
  for (u32 gap = 1; gap < LIST_THREADS; gap *= 2) {  // sums up to each thread
    __syncthreads();
    const u32 before = threadIdx.x >= gap ? counts[threadIdx.x - gap] : 0;
    __syncthreads();
    counts[threadIdx.x] += before;
  }
  for (u32 line = first, place = counts[threadIdx.x] - own; place < counts[threadIdx.x]; line++) {
    const Profile &profile = side.profiles[line];
    if (profile.rejected == DONE) continue;
    side.list[place++] = line;
    atomicMax(&reach, profile.reach), atomicMax(&end, profile.end);
  }
  __syncthreads();
  if (threadIdx.x > 0) return;
  Rejects &rejects = args.verdict->rejects[blockIdx.x];
  rejects.from = side.operand.k - reach, rejects.to = end;
  args.verdict->outcome = DONE;
}
