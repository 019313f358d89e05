// The passes that change a matrix's form: into halves, into aligned rows, and from
// scaled sums into C, where a block takes one square tile; and the moving of chosen lines.

// A tile's corner. Consecutive blocks go along the second coordinate.
struct Corner {
  i64 first, second;

  __device__ Corner(i64 second_size) {
    const u32 tiles = (second_size + SIDE - 1) / SIDE;
    first = (i64)(blockIdx.x / tiles) * SIDE, second = (i64)(blockIdx.x % tiles) * SIDE;
  }
};

struct HighLowArguments {
  Operand operand;
  const Verdict *verdict;
  unsigned short *halves;
  int piece, pieces, parts, low_part;  // see packing in highlow.go
};

extern "C" __global__ void __launch_bounds__(THREADS) split_high_low(HighLowArguments args) {
  constexpr int GROUP = 8, GROUPS = SIDE / GROUP;  // halves in a store of 16 bytes
  struct alignas(16) Group {
    u32 pairs[GROUP / 2];
  };
  __shared__ Tile tile;
  if (args.verdict->outcome != DONE) return;
  const int padded = args.pieces * args.piece;
  const Corner corner(padded);
  load_tile(tile, args.operand, corner.first, corner.second);

  const int in_tile = threadIdx.x % GROUPS * GROUP, t = corner.second + in_tile;
  if (t >= padded) return;
#pragma unroll
  for (int row = threadIdx.x / GROUPS; row < SIDE; row += THREADS / GROUPS) {
    const i64 line = corner.first + row;
    if (line >= args.operand.lines) return;
    const float scale = args.operand.tallies[line].scale(), *entries = &tile[row][in_tile];
    Group high, low;
#pragma unroll
    for (int i = 0; i < GROUP / 2; i++) split_pair(entries[2 * i] * scale, entries[2 * i + 1] * scale, high.pairs[i], low.pairs[i]);
    unsigned short *record = args.halves + (t / args.piece * args.operand.lines + line) * (args.parts * args.piece);
    for (int part = 0; part < args.parts; part++) {
      Group &group = *(Group *)(record + part * args.piece + t % args.piece);
      if (part == args.low_part)
        group = low;
      else
        group = high;
    }
  }
}

struct RealignArguments {
  Operand operand;
  float *copy;
  i64 stride;
};

// Copies an operand so that its lines are the columns of a row-major matrix.
extern "C" __global__ void __launch_bounds__(THREADS) split_realign(RealignArguments args) {
  __shared__ Tile tile;
  const Corner corner(args.operand.lines);
  load_tile(tile, args.operand, corner.second, corner.first);
  const int line = threadIdx.x % SIDE;
  if (corner.second + line >= args.operand.lines) return;
  for (int t = threadIdx.x / SIDE; t < SIDE && corner.first + t < args.operand.k; t += THREADS / SIDE)
    args.copy[(corner.first + t) * args.stride + corner.second + line] = tile[line][t];
}

struct FinishArguments {
  Operand a, b;
  Result c;
  const float *sums;
};

// Undoes the lines' scales, and applies alpha and beta.
extern "C" __global__ void __launch_bounds__(THREADS) split_finish(FinishArguments args) {
  const Corner corner(args.b.lines);
  const i64 first_row = corner.first + threadIdx.x / SIDE, column = corner.second + threadIdx.x % SIDE;
  if (column >= args.b.lines) return;
  const float unscale = args.b.tallies[column].unscale();
  float products[PASSES];
#pragma unroll
  for (int i = 0; i < PASSES; i++) {
    const i64 row = first_row + i * (THREADS / SIDE);
    if (row < args.a.lines) products[i] = args.sums[row * args.b.lines + column] * (args.a.tallies[row].unscale() * unscale);
  }
#pragma unroll
  for (int i = 0; i < PASSES; i++) {
    const i64 row = first_row + i * (THREADS / SIDE);
    if (row < args.a.lines) args.c.store(args.c.at(row, column), products[i]);
  }
}

struct MoveArguments {
  Operand whole, packed;
  const u32 *list;
  const Verdict *verdict;
  i64 side, scatters;
};

// Gathers the listed lines side by side, or scatters them back. Both matrices are contiguous in the same direction.
extern "C" __global__ void __launch_bounds__(THREADS) split_move(MoveArguments args) {
  if (args.verdict->outcome != DONE) return;
  const i64 count = args.verdict->rejects[args.side].count, k = args.whole.k;
  const bool along_lines = args.whole.entry_step == 1;
  const i64 width = along_lines ? k : count;
  for (i64 index = (i64)blockIdx.x * THREADS + threadIdx.x; index < count * k; index += (i64)gridDim.x * THREADS) {
    const i64 slow = index / width, fast = index % width, place = along_lines ? slow : fast, t = along_lines ? fast : slow;
    float *in_whole = args.whole.at(args.list[place], t), *in_packed = args.packed.at(place, t);
    *(args.scatters ? in_whole : in_packed) = *(args.scatters ? in_packed : in_whole);
  }
}
