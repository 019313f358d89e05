// The products of all planes and their reduction in one kernel, for Hopper.
//
// In each block one thread keeps bulk copies flowing into a ring of stages, and two
// warpgroups multiply 64 rows each. While they reduce a tile, the ring fills for the next.
// The GPU's power limits the speed, so traffic counts: two blocks form a cluster that makes
// a square of C, and each fetches half of the square's rows of B for both.

constexpr int WARP = 32, WARPGROUP = 128, MULTIPLIERS = 2, CLUSTER = 2;
constexpr int SIDE = 256, ROWS = SIDE / CLUSTER;  // a cluster's square, and a block's tile of ROWS × SIDE
constexpr int STEP = 32;                          // terms in one wgmma
constexpr int RUN = 128;                          // terms in a stage: a row of the swizzle
constexpr int STAGES = 4;
constexpr int SUMS = ROWS * SIDE / (MULTIPLIERS * WARPGROUP);

struct Stage {
  char a[ROWS][RUN], b[SIDE][RUN];
};

struct Shared {
  Stage stages[STAGES];
  u64 filled[STAGES], emptied[STAGES];
};

static_assert(sizeof(Shared) == STAGES * ((ROWS + SIDE) * RUN + 16), "see fusedShared in fused.go");

struct FusedArguments {
  TensorMap a, b;  // with the planes one under another
  Result c;
  int a_rows, b_rows;  // from one plane to the next
  int runs;
  u32 wave, share;  // how many clusters run at once, and how many squares each makes
};

struct Tile {
  int plane, row, column;
};

// Clusters that run together take neighbouring squares in a band of rows, so that they share both operands in L2.
template <typename Work>
__device__ inline void each_tile(const FusedArguments &args, Work work) {
  constexpr u32 BAND = 8;
  const u32 down = (args.c.rows + SIDE - 1) / SIDE, across = (args.c.columns + SIDE - 1) / SIDE;
  const u32 cluster = blockIdx.x / CLUSTER, first = cluster / args.wave * args.wave * args.share;
  const u32 end = min(first + args.wave * args.share, down * across * args.c.planes);
  for (u32 square = first + cluster % args.wave; square < end; square += args.wave) {
    const u32 in_plane = square % (down * across), top = in_plane / (BAND * across) * BAND, in_band = in_plane % (BAND * across);
    const u32 height = min(BAND, down - top), row = (top + in_band % height) * SIDE + blockIdx.x % CLUSTER * ROWS;
    work(Tile{int(square / (down * across)), int(row), int(in_band / height * SIDE)});
  }
}

// Only Hopper can run what follows.

// Arrives at the barrier that a block of the cluster has in the same place.
__device__ inline void arrive_in(u32 block, u64 &barrier) {
  asm volatile("{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [there]; }"
               ::"r"(address_of(&barrier)), "r"(block) : "memory");
}

__device__ inline void sync_cluster() {
  __syncwarp();
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

__device__ inline void copy_box_to_cluster(void *dst, const TensorMap &map, int column, int row, u64 &barrier) {
  asm volatile(COPY_BOX ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;"
               ::"r"(address_of(dst)), "l"(&map), "r"(column), "r"(row), "r"(address_of(&barrier)),
               "h"((unsigned short)((1 << CLUSTER) - 1)) : "memory");
}

// Terms beyond the last arrive as zeros. Rows beyond a plane's last are the next plane's, and their sums are never used.
__device__ inline void feed(const FusedArguments &args, Shared &shared) {
  const int own_rows = blockIdx.x % CLUSTER * ROWS;
  u32 count = 0;
  each_tile(args, [&](Tile tile) {
    for (int run = 0; run < args.runs; run++, count++) {
      Stage &stage = shared.stages[count % STAGES];
      u64 &filled = shared.filled[count % STAGES];
      await(shared.emptied[count % STAGES], (count / STAGES + 1) % 2);
      arrive_expecting(filled, sizeof stage);
      copy_box(stage.a, args.a, run * RUN, tile.plane * args.a_rows + tile.row, filled);
      copy_box_to_cluster(stage.b[own_rows], args.b, run * RUN, tile.plane * args.b_rows + tile.column + own_rows, filled);
    }
  });
}

#define EIGHT(d, i) "+r"(d[i]), "+r"(d[i + 1]), "+r"(d[i + 2]), "+r"(d[i + 3]), "+r"(d[i + 4]), "+r"(d[i + 5]), "+r"(d[i + 6]), "+r"(d[i + 7])
#define QUARTER(d, i) EIGHT(d, i), EIGHT(d, i + 8), EIGHT(d, i + 16), EIGHT(d, i + 24)
#define ALL(d) QUARTER(d, 0), QUARTER(d, 32), QUARTER(d, 64), QUARTER(d, 96)

// Describes rows to wgmma: the swizzle, the distance between groups of 8 rows, and the address in the block, in units of 16 bytes.
__device__ inline u64 describe(const void *rows) { return 1ull << 62 | (u64)(8 * RUN / 16) << 32 | address_of(rows) % (1 << 18) / 16; }

// Starts sums (+)= a·bᵀ for a step.
__device__ inline void multiply_step(int (&sums)[SUMS], u64 a, u64 b, bool accumulate) {
  asm volatile(
      "{ .reg .pred accumulate; setp.ne.b32 accumulate, %130, 0;\n"
      "wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
      "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
      "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, "
      "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "
      "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, "
      "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, "
      "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
      "}, %128, %129, accumulate; }"
      : ALL(sums)
      : "l"(a), "l"(b), "r"((int)accumulate));
}

// Of its warp's 16 rows, lane 4g + q has the sums of rows g and g + 8, in columns 2q and 2q + 1 of every 8.
// It writes strips of 16 bytes instead: in each of those rows, strip q of every 4.
constexpr int STRIPS = SUMS / 16;

// Returns where one of the thread's strips is, or null if that is outside C.
__device__ inline uint4 *strip_of(const Result &c, Tile tile, int strip) {
  const int row = tile.row + threadIdx.x / WARP * 16 + threadIdx.x % WARP / 4 + strip / 4 * 8;
  const int column = tile.column + strip % 4 * 64 + threadIdx.x % 4 * 16;
  return row < c.rows && column < c.columns ? (uint4 *)(c.bytes + tile.plane * c.plane + row * c.pitch + column) : nullptr;
}

// Swaps the lower lane's second word with the upper lane's first.
__device__ inline void trade(u32 &first, u32 &second, int distance) {
  const bool upper = threadIdx.x & distance;
  const u32 got = __shfl_xor_sync(~0u, upper ? first : second, distance);
  first = upper ? got : first, second = upper ? second : got;
}

__device__ inline uint4 reduce_strip(const int (&sums)[SUMS], int strip, Modulus modulus) {
  constexpr u32 LOW_HALVES = 0x5410, HIGH_HALVES = 0x7632;
  const auto pair = [&](int at) { return modulus.reduce(sums[at]) + (modulus.reduce(sums[at + 1]) << 8); };
  u32 w[4];  // first what this lane has for each of the four, then what each has for this one
#pragma unroll
  for (int q = 0; q < 4; q++) {
    const int at = strip % 4 * 32 + q * 8 + strip / 4 * 2;
    w[q] = __byte_perm(pair(at), pair(at + 4), LOW_HALVES);
  }
  trade(w[0], w[1], 1), trade(w[2], w[3], 1), trade(w[0], w[2], 2), trade(w[1], w[3], 2);
  return {__byte_perm(w[0], w[1], LOW_HALVES), __byte_perm(w[2], w[3], LOW_HALVES),
          __byte_perm(w[0], w[1], HIGH_HALVES), __byte_perm(w[2], w[3], HIGH_HALVES)};
}

__device__ inline u32 add_bytes(u32 x, u32 y, Modulus modulus) {
  u32 word = 0;
#pragma unroll
  for (int shift = 0; shift < 32; shift += 8) word |= modulus.reduce((x >> shift & 255) + (y >> shift & 255)) << shift;
  return word;
}

__device__ inline void store(const Result &c, Tile tile, const int (&sums)[SUMS]) {
  const Modulus modulus(c.largest[tile.plane]);
  if (!c.accumulate) {
#pragma unroll
    for (int strip = 0; strip < STRIPS; strip++) {
      const uint4 bytes = reduce_strip(sums, strip, modulus);
      if (uint4 *place = strip_of(c, tile, strip)) *place = bytes;
    }
    return;
  }
  // All loads come first, since none can pass a store.
  uint4 old[STRIPS] = {};
#pragma unroll
  for (int strip = 0; strip < STRIPS; strip++)
    if (const uint4 *place = strip_of(c, tile, strip)) old[strip] = *place;
#pragma unroll
  for (int strip = 0; strip < STRIPS; strip++) {
    const uint4 a = reduce_strip(sums, strip, modulus), b = old[strip];
    if (uint4 *place = strip_of(c, tile, strip))
      *place = {add_bytes(a.x, b.x, modulus), add_bytes(a.y, b.y, modulus), add_bytes(a.z, b.z, modulus), add_bytes(a.w, b.w, modulus)};
  }
}

__device__ inline void multiply(const FusedArguments &args, Shared &shared, int multiplier) {
  // Both blocks copy into a stage, so both must hear that a warp is done with it.
  const auto release = [&](u32 count) {
    if (threadIdx.x % WARP < CLUSTER) arrive_in(threadIdx.x % WARP, shared.emptied[count % STAGES]);
  };
  u32 count = 0;
  int sums[SUMS] = {};
  each_tile(args, [&](Tile tile) {
    for (int run = 0; run < args.runs; run++, count++) {
      const Stage &stage = shared.stages[count % STAGES];
      const u64 a = describe(stage.a[multiplier * ROWS / MULTIPLIERS]), b = describe(stage.b);
      await(shared.filled[count % STAGES], count / STAGES % 2);
      asm volatile("wgmma.fence.sync.aligned;" : ALL(sums)::"memory");
#pragma unroll
      for (int term = 0; term < RUN; term += STEP) multiply_step(sums, a + term / 16, b + term / 16, run > 0 || term > 0);
      asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
      if (run > 0) release(count - 1);
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" : ALL(sums)::"memory");
    release(count - 1);
    store(args.c, tile, sums);
  });
}

extern "C" __global__ void __cluster_dims__(CLUSTER, 1, 1) __launch_bounds__((MULTIPLIERS + 1) * WARPGROUP, 1) planes_fused(const __grid_constant__ FusedArguments args) {
  extern __shared__ __align__(8 * RUN) char memory[];
  Shared &shared = *(Shared *)memory;
  if (threadIdx.x == 0) {
    for (u64 &filled : shared.filled) init_barrier(filled, 1);
    for (u64 &emptied : shared.emptied) init_barrier(emptied, CLUSTER * MULTIPLIERS * WARPGROUP / WARP);
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }
  sync_cluster();

  // Neither block may end while the other can still arrive at its barriers.
  const int warpgroup = __shfl_sync(~0u, threadIdx.x / WARPGROUP, 0);  // tells the compiler that it is uniform
  if (warpgroup == MULTIPLIERS) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x % WARPGROUP == 0) feed(args, shared);
    sync_cluster();
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    multiply(args, shared, warpgroup);
    sync_cluster();
  }
}
