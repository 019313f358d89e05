// The CPU's replacement for planes_fused in fused_sm90.cu, whose PTX only Hopper can run. It takes the same arguments,
// goes through the same tiles and reads through the same tensor maps, so it tests the code that launches the kernel.

#include <assert.h>

// copy_rows does what bulk copies of ROWS × RUN bytes do, without the swizzle.
static void copy_rows(char (*dst)[RUN], int count, const TensorMap &map, u64 column, u64 row) {
  const Tiling &tiling = (const Tiling &)map;
  assert(tiling.element == 1 && tiling.tile_rows == ROWS && tiling.tile_columns == RUN);
  memset(dst, 0, count * RUN);
  for (int i = 0; i < count && row + i < tiling.rows && column < tiling.columns; i++) {
    memcpy(dst[i], (const char *)tiling.address + (row + i) * tiling.pitch + column, min<u64>(RUN, tiling.columns - column));
  }
}

// A block's first thread makes all its tiles. Like Hopper, it writes whole strips of 16 bytes.
extern "C" __attribute__((optimize("O3"))) void planes_fused(const FusedArguments args) {
  assert(gridDim.x % CLUSTER == 0 && blockDim.x == (MULTIPLIERS + 1) * WARPGROUP);
  if (threadIdx.x > 0) return;
  static Stage stage;
  static u32 sums[ROWS][SIDE];
  static Tile tiles[1 << 10];
  const Result &c = args.c;
  int count = 0;
  assert(args.share <= sizeof tiles / sizeof *tiles);
  each_tile(args, [&](Tile tile) { tiles[count++] = tile; });
  for (const Tile *tile = tiles; tile < tiles + count; tile++) {
    const int rows = min(ROWS, c.rows - tile->row), columns = min(SIDE, (c.columns - tile->column + 15) / 16 * 16);
    if (rows <= 0) continue;
    memset(sums, 0, rows * sizeof *sums);
    for (int run = 0; run < args.runs; run++) {
      copy_rows(stage.a, rows, args.a, run * RUN, tile->plane * args.a_rows + tile->row);
      copy_rows(stage.b, columns, args.b, run * RUN, tile->plane * args.b_rows + tile->column);
      for (int i = 0; i < rows; i++) {
        for (int j = 0; j < columns; j++) {
          int sum = 0;
          for (int t = 0; t < RUN; t++) sum += (signed char)stage.a[i][t] * (signed char)stage.b[j][t];
          sums[i][j] += sum;
        }
      }
    }
    const Modulus modulus(c.largest[tile->plane]);
    for (int i = 0; i < rows; i++) {
      unsigned char *row = c.bytes + tile->plane * c.plane + (tile->row + i) * c.pitch + tile->column;
      for (int j = 0; j < columns; j++) row[j] = modulus.reduce(sums[i][j] + (c.accumulate ? row[j] : 0));
    }
  }
}

FAKE_ENTRY(planes_fused)
