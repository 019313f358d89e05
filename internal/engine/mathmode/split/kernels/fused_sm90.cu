// The three products of the halves in one kernel, for Hopper.
//
// A block makes a tile of C. One warpgroup keeps bulk copies of A's halves and of
// B's f32 entries flowing into shared memory. Two others take 64 columns each, split
// B in registers and multiply. wgmma takes only its left operand from registers, so
// they work on the transpose, Cᵀ = Bᵀ·Aᵀ.

constexpr int ROWS = 256, COLUMNS = 128;  // the tile
constexpr int STEP = 16;                  // terms in one wgmma
constexpr int RUN = 64;                   // terms that the matrix units add, truncating, before f32 takes over
constexpr int STAGES = 2;                 // runs in shared memory
constexpr int WARP = 32, WARPGROUP = 128, MULTIPLIERS = 2;
// Registers hold the tile's totals, but a run's sums for only a slab of its rows.
constexpr int SLAB = 128, SLABS = ROWS / SLAB, SUMS = SLAB * (COLUMNS / MULTIPLIERS) / WARPGROUP;
enum Half { LOW, HIGH, HALVES };

// Bulk copies land in rows of 128 bytes, with the eight 16-byte units of row r in the order u ^ r % 8.
constexpr int SWIZZLE = 128, SWIZZLE_PERIOD = 8 * SWIZZLE, BOX_COLUMNS = SWIZZLE / sizeof(float);

typedef unsigned short SlabOfA[HALVES][SLAB][RUN];
typedef float RunOfB[COLUMNS / BOX_COLUMNS][RUN][BOX_COLUMNS];

struct Barriers {
  u64 filled, emptied;
};

// Each slab and each run of B has its own barriers, so that it is refilled as soon as it is used.
struct Shared {
  SlabOfA a[STAGES][SLABS];
  RunOfB b[STAGES];
  Barriers a_barriers[STAGES][SLABS], b_barriers[STAGES];
  u64 turns[MULTIPLIERS];
  float row_unscales[ROWS];
};

static_assert(sizeof(Shared) <= sizeof(Shared::a) + sizeof(Shared::b) + 2048, "see fusedShared in fused.go");

struct FusedArguments {
  TensorMap halves_a, entries_b;
  Operand a, b;
  Result c;
  const Verdict *verdict;
};

// Only Hopper can run what follows.

__device__ inline void arrive(u64 &barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address_of(&barrier)) : "memory");
}

#define EIGHT(d, i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), "+f"(d[i + 6]), "+f"(d[i + 7])
#define ALL(d) EIGHT(d, 0), EIGHT(d, 8), EIGHT(d, 16), EIGHT(d, 24), EIGHT(d, 32), EIGHT(d, 40), EIGHT(d, 48), EIGHT(d, 56)

// Starts sums (+)= b·aᵀ for a step of a slab, whose address is given in units of 16 bytes.
__device__ inline void multiply_step(float (&sums)[SUMS], const u32 (&b)[4], u32 a, bool accumulate) {
  constexpr u32 LAYOUT = 1u << 30 | SWIZZLE_PERIOD / 16;  // the swizzle, and the distance between groups of 8 rows
  asm volatile(
      "{ .reg .pred accumulate; .reg .b64 a;\n"
      "setp.ne.b32 accumulate, %70, 0; mov.b64 a, {%68, %69};\n"
      "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
      "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
      "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
      "}, {%64, %65, %66, %67}, a, accumulate, 1, 1, 0; }"
      : ALL(sums)
      : "r"(b[0]), "r"(b[1]), "r"(b[2]), "r"(b[3]), "r"(a), "n"(LAYOUT), "r"((int)accumulate));
}

// A thread's share of a run of B. wgmma gives lane 4g + q the rows g and g + 8 of its
// warp's 16, which stand here for the neighbouring columns 2g and 2g + 1, and of
// each step the terms 2q, 2q + 1, 2q + 8 and 2q + 9.
struct Fragments {
  u32 high[RUN / STEP][4], low[RUN / STEP][4];

  __device__ void load(const RunOfB &b, int column, const float (&scales)[2]) {
    const int box = column / BOX_COLUMNS, unit = column % BOX_COLUMNS / 4, term = threadIdx.x % 4 * 2;
    const float *even = &b[box][term][(unit ^ term) * 4 + column % 4];
    const float *odd = &b[box][term + 1][(unit ^ (term + 1)) * 4 + column % 4];
#pragma unroll
    for (int t = 0; t < RUN; t += STEP / 2) {
      const float2 first = *(const float2 *)(even + t * BOX_COLUMNS), second = *(const float2 *)(odd + t * BOX_COLUMNS);
      const int step = t / STEP, at = t % STEP / 4;
      split_pair(first.x * scales[0], second.x * scales[0], high[step][at], low[step][at]);
      split_pair(first.y * scales[1], second.y * scales[1], high[step][at + 1], low[step][at + 1]);
    }
  }

  // Keeps the compiler from putting off the splitting until between the wgmmas, which would stall them.
  __device__ void settle() {
#pragma unroll
    for (int i = 0; i < RUN / STEP * 4; i++) asm volatile("" : "+r"(high[i / 4][i % 4]), "+r"(low[i / 4][i % 4]));
  }
};

// Starts a run for a slab. The small products go first, while truncation takes nothing that matters.
__device__ inline void start_run(float (&sums)[SUMS], const Fragments &b, const SlabOfA &slab) {
  const u32 first = address_of(slab) / 16;
  const auto a = [&](int step, Half half) { return first + (half * SLAB * RUN + step * STEP) * 2 / 16; };
  asm volatile("wgmma.fence.sync.aligned;" : ALL(sums)::"memory");
#pragma unroll
  for (int step = 0; step < RUN / STEP; step++) {
    multiply_step(sums, b.high[step], a(step, LOW), step > 0);
    multiply_step(sums, b.low[step], a(step, HIGH), true);
  }
#pragma unroll
  for (int step = 0; step < RUN / STEP; step++) multiply_step(sums, b.high[step], a(step, HIGH), true);
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

__device__ inline void finish_run(float (&sums)[SUMS]) { asm volatile("wgmma.wait_group.sync.aligned 0;" : ALL(sums)::"memory"); }

// Blocks go through bands of tile rows, so that those running together share both operands in L2.
struct Corner {
  int row, column;

  __device__ Corner(const FusedArguments &args) {
    constexpr int BAND = 8;
    const int down = (args.a.lines + ROWS - 1) / ROWS, across = (args.b.lines + COLUMNS - 1) / COLUMNS;
    const int top = blockIdx.x / (BAND * across) * BAND, in_band = blockIdx.x % (BAND * across), height = min(BAND, down - top);
    row = (top + in_band % height) * ROWS, column = in_band / height * COLUMNS;
  }
};

__device__ inline u32 runs_of(const FusedArguments &args) { return (args.a.k + RUN - 1) / RUN; }

// Rows beyond A's last get the next run's halves or zeros. Their sums are never stored.
__device__ inline void feed(const FusedArguments &args, Shared &shared, Corner corner) {
  for (u32 run = 0, runs = runs_of(args); run < runs; run++) {
    const u32 stage = run % STAGES, last_lap = (run / STAGES + 1) % 2;
    Barriers &of_b = shared.b_barriers[stage];
    await(of_b.emptied, last_lap);
    arrive_expecting(of_b.filled, sizeof(RunOfB));
#pragma unroll
    for (int box = 0; box < COLUMNS / BOX_COLUMNS; box++)
      copy_box(shared.b[stage][box], args.entries_b, corner.column + box * BOX_COLUMNS, run * RUN, of_b.filled);
#pragma unroll
    for (int slab = 0; slab < SLABS; slab++) {
      Barriers &of_a = shared.a_barriers[stage][slab];
      await(of_a.emptied, last_lap);
      arrive_expecting(of_a.filled, sizeof(SlabOfA));
      const int row = run * (int)args.a.lines + corner.row + slab * SLAB;
      for (int half = 0; half < HALVES; half++) copy_box(shared.a[stage][slab][half], args.halves_a, half * RUN, row, of_a.filled);
    }
  }
}

// Of each 8 rows, lane 4g + q holds rows 2q and 2q + 1 of its first column, then of its second.
__device__ inline void store(const FusedArguments &args, const Shared &shared, const float (&totals)[SLABS][SUMS], int top, int column) {
  const int columns_left = args.b.lines - column, own_row = threadIdx.x % 4 * 2, rows_left = args.a.lines - top - own_row;
  if (columns_left < 1) return;
  const float unscales[2] = {args.b.tallies[column].unscale(), args.b.tallies[column + (columns_left > 1)].unscale()};
  const Result c = args.c;
  const auto product = [&](int row, int side) {
    return totals[row / SLAB][row % SLAB / 8 * 4 + side * 2 + row % 2] * (shared.row_unscales[own_row + row] * unscales[side]);
  };
  const bool paired = columns_left > 1 && c.stride % 2 == 0 && (u64)c.elements % sizeof(float2) == 0;

  // Old elements are read a batch at a time, since a load can't pass a store to C.
  constexpr int BATCH = 16, BATCH_ROWS = BATCH * 4;
#pragma unroll
  for (int first = 0; first < ROWS; first += BATCH_ROWS) {
    float2 old[BATCH];
#pragma unroll
    for (int i = 0; i < BATCH; i++) {
      const int row = first + i / 2 * 8 + i % 2;
      const float *element = c.at(top + own_row + row, column);
      const bool read = c.beta != 0 && row < rows_left;
      old[i] = {read ? element[0] : 0, read && columns_left > 1 ? element[1] : 0};
    }
#pragma unroll
    for (int i = 0; i < BATCH; i++) {
      const int row = first + i / 2 * 8 + i % 2;
      float *element = c.at(top + own_row + row, column);
      const float2 value = {c.alpha * product(row, 0) + c.beta * old[i].x, c.alpha * product(row, 1) + c.beta * old[i].y};
      if (row < rows_left && paired) *(float2 *)element = value;
      if (row < rows_left && !paired) element[0] = value.x;
      if (row < rows_left && !paired && columns_left > 1) element[1] = value.y;
    }
  }
}

__device__ inline void multiply(const FusedArguments &args, Shared &shared, Corner corner, int multiplier) {
  const int lane = threadIdx.x % WARP, column = threadIdx.x / WARP * 16 + lane / 4 * 2;
  float scales[2];
#pragma unroll
  for (int side = 0; side < 2; side++) scales[side] = args.b.tallies[min(corner.column + column + side, (int)args.b.lines - 1)].scale();

  float totals[SLABS][SUMS] = {}, sums[SUMS] = {};
  for (u32 run = 0, runs = runs_of(args); run < runs; run++) {
    const u32 stage = run % STAGES, lap = run / STAGES % 2;
    Fragments b;
    await(shared.b_barriers[stage].filled, lap);
    b.load(shared.b[stage], column, scales);
    b.settle();
#pragma unroll
    for (int slab = 0; slab < SLABS; slab++) {
      Barriers &of_a = shared.a_barriers[stage][slab];
      await(of_a.filled, lap);
      // The multipliers take turns at the matrix units, so that one adds and splits while the other multiplies.
      await(shared.turns[multiplier], (slab + 1 - multiplier) % 2);
      start_run(sums, b, shared.a[stage][slab]);
      if (lane == 0) arrive(shared.turns[1 - multiplier]);
      if (slab == 0 && lane == 0) arrive(shared.b_barriers[stage].emptied);  // wgmma has had every lane's share
      finish_run(sums);
      if (lane == 0) arrive(of_a.emptied);
#pragma unroll
      for (int i = 0; i < SUMS; i++) totals[slab][i] += sums[i];
    }
  }
  store(args, shared, totals, corner.row, corner.column + column);
}

extern "C" __global__ void __launch_bounds__((MULTIPLIERS + 1) * WARPGROUP, 1) split_fused(const __grid_constant__ FusedArguments args) {
  extern __shared__ __align__(SWIZZLE_PERIOD) char memory[];
  Shared &shared = *(Shared *)memory;
  if (args.verdict->outcome != DONE) return;
  const Corner corner(args);
  if (threadIdx.x < ROWS) shared.row_unscales[threadIdx.x] = args.a.tallies[min(corner.row + (int)threadIdx.x, (int)args.a.lines - 1)].unscale();
  if (threadIdx.x == 0) {
    constexpr int WARPS = MULTIPLIERS * WARPGROUP / WARP;
    for (Barriers &of_b : shared.b_barriers) init_barrier(of_b.filled, 1), init_barrier(of_b.emptied, WARPS);
    for (auto &stage : shared.a_barriers)
      for (Barriers &of_a : stage) init_barrier(of_a.filled, 1), init_barrier(of_a.emptied, WARPS);
    for (u64 &turn : shared.turns) init_barrier(turn, WARPGROUP / WARP);
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }
  __syncthreads();

  const int warpgroup = __shfl_sync(~0u, threadIdx.x / WARPGROUP, 0);  // tells the compiler that it is uniform
  if (warpgroup == MULTIPLIERS) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
    if (threadIdx.x % WARPGROUP == 0) feed(args, shared, corner);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
    multiply(args, shared, corner, warpgroup);
  }
}
