// Reduces the int32 sums that the vendor's library made.

constexpr int THREADS = 256, QUADS = 4;  // a thread takes 4 quads of sums

struct alignas(16) Quad {
  int sums[4];
};

struct ReduceArguments {
  const Quad *sums;  // rows of a multiple of 16 sums, without other gaps
  Result c;
};

extern "C" __global__ void __launch_bounds__(THREADS) planes_reduce(const ReduceArguments args) {
  const u32 across = (args.c.columns + 15) / 16 * 4, quads = across * args.c.rows, blocks = gridDim.x / args.c.planes;
  const u32 plane = blockIdx.x / blocks, first = blockIdx.x % blocks * THREADS * QUADS + threadIdx.x;
  const Modulus modulus(args.c.largest[plane]);

  // All loads come first, since none can pass a store.
  Quad loaded[QUADS];
  u32 *words[QUADS], old[QUADS];
#pragma unroll
  for (int i = 0; i < QUADS; i++) {
    const u32 quad = first + i * THREADS, row = quad / across, column = quad % across * 4;
    words[i] = nullptr;
    if (quad >= quads || column >= (u32)args.c.columns) continue;
    words[i] = (u32 *)(args.c.bytes + plane * args.c.plane + row * args.c.pitch + column);
    loaded[i] = args.sums[plane * quads + quad];
    old[i] = args.c.accumulate ? *words[i] : 0;
  }
#pragma unroll
  for (int i = 0; i < QUADS; i++) {
    if (!words[i]) continue;
    u32 word = 0;
#pragma unroll
    for (int j = 0; j < 4; j++) word |= modulus.reduce(loaded[i].sums[j] + (int)(old[i] >> 8 * j & 255)) << 8 * j;
    *words[i] = word;
  }
}
