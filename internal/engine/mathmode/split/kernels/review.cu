// The review: a profile of each line, a judgement on each element, and the lists of
// rejected lines. profile.go and review.go have the CPU kernels, and the reasons.

constexpr int STRIPE = 16, STRIPES = SIDE / STRIPE, TILES = 8, CLASSES = 16, OWN_CLASSES = CLASSES / STRIPES;
constexpr int PLACE_BITS = 5, LOSS_UNITS = 128;
constexpr u32 PLACE_MASK = (1 << PLACE_BITS) - 1;
static_assert(STRIPES * SIDE == THREADS && TILES * STRIPE / OWN_CLASSES == 1 << PLACE_BITS, "see split_profile");

enum Precision : u32 { EIGHT_BITS, ONE_HALF, TWO_HALVES };

struct Profile {
  u64 tops[CLASSES], mass, lost;
  u32 reach, end, not_least, top_class, precision, rejected;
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
  float min_witness, max_spare, quantum, padding;
};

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

  u32 tops[OWN_CLASSES] = {}, mass = 0, lost = 0, reach = 0, end = 0, least = ~0u, precision = EIGHT_BITS;
  for (int step = 0; step < TILES && first_entry + step * SIDE < k; step++) {
    __syncthreads();  // the last tile may still be unread
    load_tile(tile, side.operand, first_line, first_entry + step * SIDE);
    const int from = first_entry + step * SIDE + stripe * STRIPE;
    u32 mask = 0;
#pragma unroll
    for (int i = 0; i < STRIPE; i++) {
      const float entry = tile[row][stripe * STRIPE + i], x = fabsf(entry * scale);
      const u32 bits = __float_as_uint(x), whole = (u32)x;
      if (from + i < k) least = min(least, bits);
      tops[i % OWN_CLASSES] = max(tops[i % OWN_CLASSES], (bits & ~PLACE_MASK) | (step * (STRIPE / OWN_CLASSES) + i / OWN_CLASSES));
      if (entry == 0) continue;
      mask |= 1 << i, mass += whole + 1;
      if ((bits & ((1 << (FRACTION_BITS - 10)) - 1)) != 0 || x < power_of_two(-14)) {
        precision = TWO_HALVES;
        if (x < small) lost += (u32)(fminf(x, args.quantum) * units) + 1;
      } else if ((float)(whole & ~127u) != x) {
        precision = max(precision, (u32)ONE_HALF);
      }
    }
    if (mask != 0) reach = max(reach, (u32)(k - from)), end = min(from + STRIPE, k);
    if (inside) ((unsigned short *)&side.masks[from / SIDE * side.operand.lines + line])[stripe] = mask;
  }
  if (!inside) return;

  Profile &profile = side.profiles[line];
  atomicMax(&profile.not_least, ~least);
  if (end == 0) return;
  atomicMax(&profile.reach, reach), atomicMax(&profile.end, end), atomicMax(&profile.precision, precision);
  atomicAdd(&profile.mass, (u64)mass);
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
  int index, from, to, nonzeros;
  float mass, lost, least, scale;
  u32 precision, top_class;
};

__device__ inline Line line_of(const Side &side, int index) {
  const Tally tally = side.operand.tallies[index];
  const Profile &profile = side.profiles[index];
  return {index, (int)(side.operand.k - profile.reach), (int)profile.end, (int)tally.nonzeros,
          (float)profile.mass, (float)profile.lost * ((2 << TOP_EXPONENT) / LOSS_UNITS), __uint_as_float(~profile.not_least), tally.scale(),
          profile.precision, profile.top_class};
}

__device__ inline float witness(const Side &side, const Line &line, const Side &other, const Line &partner, int step) {
  const u64 top = side.profiles[line.index].tops[(line.top_class + step) % CLASSES];
  return __uint_as_float(top >> 32) * fabsf(*other.operand.at(partner.index, (u32)top) * partner.scale);
}

__device__ inline Outcome examine(const ReviewArguments &args, const Line &a, const Line &b) {
  const int from = max(a.from, b.from), to = min(a.to, b.to);
  if (from >= to || max(a.precision, b.precision) == EIGHT_BITS) return DONE;
  const int needed = min(a.precision, b.precision) < TWO_HALVES ? args.min_terms_if_exact : args.min_terms;
  int terms = to - from - (a.to - a.from - a.nonzeros) - (b.to - b.from - b.nonzeros);
  if (terms < needed) {
    if (min(a.nonzeros, b.nonzeros) < needed) return SPARSE;
    terms = 0;
    for (int word = from / SIDE; word * SIDE < to && terms < needed; word++)
      terms += __popcll(args.a.masks[word * args.a.operand.lines + a.index] & args.b.masks[word * args.b.operand.lines + b.index]);
    if (0 < terms && terms < needed) return SPARSE;
  }

  float loss = (fminf(a.lost, b.mass) + fminf(b.lost, a.mass)) * (args.quantum * power_of_two(24));
  if (loss == 0 || terms == 0) return DONE;
  const float spare = fminf(1 + max(terms / 2 - (to - from) / 4 - 8, 0), args.max_spare);
  loss = fmaxf(loss, args.min_witness * spare);
  if (fmaxf(a.least, b.least) * (1 << TOP_EXPONENT) * spare >= loss) return DONE;
  // The line of less mass has the steeper peak, so its largest entries are the likelier witnesses.
  const bool b_first = b.mass < a.mass;
  for (int step = 0; step < 2 * CLASSES; step++) {
    const float term = b_first == (step % 2 == 0) ? witness(args.b, b, args.a, a, step / 2) : witness(args.a, a, args.b, b, step / 2);
    if (term * spare >= loss) return DONE;
  }
  return WIDE;
}

__device__ inline bool too_many(const ReviewArguments &args) {
  const volatile Rejects *rejects = args.verdict->rejects;
  return rejects[0].count > args.a.most || rejects[1].count > args.b.most;
}

// A block takes a tile of C. Blocks go along diagonals, so that the first ones see every line and a hopeless product ends early.
extern "C" __global__ void __launch_bounds__(THREADS) split_examine(ReviewArguments args) {
  __shared__ Line rows[SIDE];
  __shared__ bool hopeless;
  const u32 down = (args.a.operand.lines + SIDE - 1) / SIDE, across = (args.b.operand.lines + SIDE - 1) / SIDE;
  const int top = blockIdx.x % down * SIDE, j = (blockIdx.x / down + blockIdx.x % down) % across * SIDE + threadIdx.x % SIDE;
  const int height = min(SIDE, (int)args.a.operand.lines - top);
  if ((int)threadIdx.x < height) rows[threadIdx.x] = line_of(args.a, top + threadIdx.x);
  if (threadIdx.x == SIDE) hopeless = too_many(args);
  const Line column = line_of(args.b, min(j, (int)args.b.operand.lines - 1));
  __syncthreads();
  if (hopeless || j >= args.b.operand.lines) return;

  for (int i = threadIdx.x / SIDE; i < height; i += THREADS / SIDE) {
    const Line row = rows[i];
    const Outcome outcome = examine(args, row, column);
    if (outcome == DONE) continue;
    const bool blames_b = outcome == SPARSE ? column.nonzeros < row.nonzeros : column.mass < row.mass;
    u32 *rejected = blames_b ? &args.b.profiles[j].rejected : &args.a.profiles[row.index].rejected;
    if (*rejected < outcome) {  // spares most of the atomics
      const u32 old = atomicMax(rejected, (u32)outcome);
      if (old == DONE) atomicAdd(&args.verdict->rejects[blames_b].count, 1u);
      if (old < outcome) atomicMax(&args.verdict->reason, (u32)outcome);
    }
    // Only now and then, since all threads read the same address.
    if (i % (SIDE / 2) < THREADS / SIDE && too_many(args)) return;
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
