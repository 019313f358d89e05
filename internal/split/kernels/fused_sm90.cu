// The three products of the halves in one kernel, for Hopper.
//
// A block makes a tile of C. One warpgroup keeps bulk copies of A's halves and of
// B's f32 entries flowing into shared memory. Two others take 64 columns each, halve
// B in registers and multiply. wgmma takes only its left operand from registers, so
// they work on the transpose, Cᵀ = Bᵀ·Aᵀ.

#ifndef RUN_STAGES
#define RUN_STAGES 2
#endif
#ifndef TURNS
#define TURNS 1
#endif
#ifndef BAND
#define BAND 8
#endif

constexpr int ROWS = 256, COLUMNS = 128;  // the tile
constexpr int STEP = 16;                  // terms in one wgmma
constexpr int STAGE = 32, STAGES = 4;     // terms in a stage of the pipeline
constexpr int RUN = STAGE * RUN_STAGES;   // terms that the matrix units add, truncating, before f32 takes over
constexpr int WARPGROUP = 128, MULTIPLIERS = 2;
// Registers hold the tile's totals, but a run's sums for only a slab of its rows.
constexpr int SLAB = 128, SLABS = ROWS / SLAB, SUMS = SLAB * (COLUMNS / MULTIPLIERS) / WARPGROUP;

// Bulk copies land in rows of 128 bytes, with the eight 16-byte units of row r in the order u ^ r % 8.
constexpr int SWIZZLE = 128, SWIZZLE_PERIOD = 8 * SWIZZLE, BOX_COLUMNS = SWIZZLE / sizeof(float);

struct Stage {
  unsigned short a[ROWS][2][STAGE];  // low halves, then high ones
  float b[COLUMNS / BOX_COLUMNS][STAGE][BOX_COLUMNS];
};

struct Shared {
  Stage stages[STAGES];
  u64 filled[STAGES], emptied[STAGES], turns[MULTIPLIERS];
  float row_unscales[ROWS];
};

struct alignas(64) TensorMap {
  u64 opaque[16];
};

struct FusedArguments {
  TensorMap halves_a, entries_b;
  Operand a, b;
  Result c;
  const u32 *verdict;
};

__device__ inline u32 address_of(const void *shared) { return (u32)__cvta_generic_to_shared(shared); }

__device__ inline void init_barrier(u64 &barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address_of(&barrier)), "r"(arrivals) : "memory");
}

__device__ inline void arrive(u64 &barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address_of(&barrier)) : "memory");
}

__device__ inline void arrive_expecting(u64 &barrier, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address_of(&barrier)), "r"(bytes) : "memory");
}

__device__ inline void await(u64 &barrier, u32 parity) {
  asm volatile(
      "{ .reg .pred done;\n"
      "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
      "@!done bra again; }" ::"r"(address_of(&barrier)), "r"(parity) : "memory");
}

__device__ inline void copy_box(void *dst, const TensorMap &map, int column, int row, u64 &barrier) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
               ::"r"(address_of(dst)), "l"(&map), "r"(column), "r"(row), "r"(address_of(&barrier)) : "memory");
}

// The multipliers take turns at the matrix units, so that one adds and halves while the other multiplies.
__device__ inline void await_turn(int multiplier) {
  if (TURNS == 1) asm volatile("bar.sync %0, %1;" ::"r"(1 + multiplier), "n"(MULTIPLIERS * WARPGROUP) : "memory");
}

__device__ inline void pass_turn(int multiplier) {
  if (TURNS == 1) asm volatile("bar.arrive %0, %1;" ::"r"(2 - multiplier), "n"(MULTIPLIERS * WARPGROUP) : "memory");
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

  __device__ void load(const Stage &stage, int first_step, int column, const float (&scales)[2]) {
    const int box = column / BOX_COLUMNS, unit = column % BOX_COLUMNS / 4, term = threadIdx.x % 4 * 2;
    const float *even = &stage.b[box][term][(unit ^ term) * 4 + column % 4];
    const float *odd = &stage.b[box][term + 1][(unit ^ (term + 1)) * 4 + column % 4];
#pragma unroll
    for (int eighth = 0; eighth < STAGE / 8; eighth++) {
      const float2 first = *(const float2 *)(even + eighth * 8 * BOX_COLUMNS), second = *(const float2 *)(odd + eighth * 8 * BOX_COLUMNS);
      const int step = first_step + eighth / 2, at = eighth % 2 * 2;
      halve(first.x * scales[0], second.x * scales[0], high[step][at], low[step][at]);
      halve(first.y * scales[1], second.y * scales[1], high[step][at + 1], low[step][at + 1]);
    }
  }

  // Keeps the compiler from putting off the halving until between the wgmmas, which would stall them.
  __device__ void settle() {
#pragma unroll
    for (int i = 0; i < RUN / STEP * 4; i++) asm volatile("" : "+r"(high[i / 4][i % 4]), "+r"(low[i / 4][i % 4]));
  }
};

// Starts a run for a slab. The small products go first, while truncation takes nothing that matters.
__device__ inline void start_run(float (&sums)[SUMS], const Fragments &b, const Stage *stages, int slab) {
  const u32 first = address_of(stages->a[slab * SLAB]) / 16;
  const auto a = [&](int step, int part) {
    return first + (step * STEP / STAGE * (u32)sizeof(Stage) + (part * STAGE + step * STEP % STAGE) * 2) / 16;
  };
  asm volatile("wgmma.fence.sync.aligned;" : ALL(sums)::"memory");
#pragma unroll
  for (int step = 0; step < RUN / STEP; step++) {
    multiply_step(sums, b.high[step], a(step, 0), step > 0);
    multiply_step(sums, b.low[step], a(step, 1), true);
  }
#pragma unroll
  for (int step = 0; step < RUN / STEP; step++) multiply_step(sums, b.high[step], a(step, 1), true);
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

__device__ inline void finish_run(float (&sums)[SUMS]) { asm volatile("wgmma.wait_group.sync.aligned 0;" : ALL(sums)::"memory"); }

// Blocks go through bands of tile rows, so that those running together share both operands in L2.
struct Corner {
  int row, column;

  __device__ Corner(const FusedArguments &args) {
    const int down = (args.a.lines + ROWS - 1) / ROWS, across = (args.b.lines + COLUMNS - 1) / COLUMNS;
    const int top = blockIdx.x / (BAND * across) * BAND, in_band = blockIdx.x % (BAND * across), height = min(BAND, down - top);
    row = (top + in_band % height) * ROWS, column = in_band / height * COLUMNS;
  }
};

__device__ inline int stages_of(const FusedArguments &args) { return ((int)args.a.k + RUN - 1) / RUN * RUN_STAGES; }

// Rows beyond A's last get the next piece's halves or zeros. Their sums are never stored.
__device__ inline void feed(const FusedArguments &args, Shared &shared, Corner corner) {
  for (int index = 0; index < stages_of(args); index++) {
    const int slot = index % STAGES;
    Stage &stage = shared.stages[slot];
    await(shared.emptied[slot], (index / STAGES + 1) % 2);
    arrive_expecting(shared.filled[slot], sizeof(Stage));
#pragma unroll
    for (int box = 0; box < COLUMNS / BOX_COLUMNS; box++)
      copy_box(stage.b[box], args.entries_b, corner.column + box * BOX_COLUMNS, index * STAGE, shared.filled[slot]);
    copy_box(stage.a, args.halves_a, 0, index * (int)args.a.lines + corner.row, shared.filled[slot]);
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
  const int column = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 * 2;
  float scales[2];
#pragma unroll
  for (int side = 0; side < 2; side++) scales[side] = args.b.tallies[min(corner.column + column + side, (int)args.b.lines - 1)].scale();

  float totals[SLABS][SUMS] = {}, sums[SUMS] = {};
  if (multiplier == 1) pass_turn(multiplier);
  for (int index = 0; index < stages_of(args); index += RUN_STAGES) {
    const int slot = index % STAGES;
    Fragments b;
#pragma unroll
    for (int i = 0; i < RUN_STAGES; i++) {
      await(shared.filled[slot + i], index / STAGES % 2);
      b.load(shared.stages[slot + i], i * STAGE / STEP, column, scales);
    }
    b.settle();
#pragma unroll
    for (int slab = 0; slab < SLABS; slab++) {
      await_turn(multiplier);
      if (TURNS == 2) await(shared.turns[multiplier], (slab + 1 - multiplier) % 2);
      start_run(sums, b, &shared.stages[slot], slab);
      pass_turn(multiplier);
      if (TURNS == 2 && threadIdx.x % 32 == 0) arrive(shared.turns[1 - multiplier]);
      finish_run(sums);
      if (slab == SLABS - 1 && threadIdx.x % 32 == 0)
        for (int i = 0; i < RUN_STAGES; i++) arrive(shared.emptied[slot + i]);
#pragma unroll
      for (int i = 0; i < SUMS; i++) totals[slab][i] += sums[i];
    }
  }
  if (multiplier == 0) await_turn(multiplier);  // takes the last turn that was passed
  store(args, shared, totals, corner.row, corner.column + column);
}

extern "C" __global__ void __launch_bounds__((MULTIPLIERS + 1) * WARPGROUP, 1) split_fused(const __grid_constant__ FusedArguments args) {
  extern __shared__ __align__(SWIZZLE_PERIOD) char memory[];
  Shared &shared = *(Shared *)memory;
  if (*args.verdict != DONE) return;
  const Corner corner(args);
  if (threadIdx.x < ROWS) shared.row_unscales[threadIdx.x] = args.a.tallies[min(corner.row + (int)threadIdx.x, (int)args.a.lines - 1)].unscale();
  if (threadIdx.x < STAGES) {
    init_barrier(shared.filled[threadIdx.x], 1);
    init_barrier(shared.emptied[threadIdx.x], MULTIPLIERS * WARPGROUP / 32);
    if (threadIdx.x < MULTIPLIERS) init_barrier(shared.turns[threadIdx.x], WARPGROUP / 32);
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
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
