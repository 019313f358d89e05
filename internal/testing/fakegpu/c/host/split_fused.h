// The CPU's replacement for split_fused in fused_sm90.cu, whose PTX only Hopper can run. It takes the same
// arguments and reads through the same tensor maps, so it tests the code that launches the kernel. It multiplies
// each entry's high and low halves as one sum, so its last bits are not Hopper's.

// mapped returns the element of a tensor map's matrix, or 0 outside it.
template <typename T>
static T mapped(const TensorMap &map, u64 row, u64 column) {
  const Tiling &tiling = (const Tiling &)map;
  return row < tiling.rows && column < tiling.columns ? ((const T *)((const char *)tiling.address + row * tiling.pitch))[column] : 0;
}

// A block's first thread makes the whole tile.
extern "C" __attribute__((optimize("O3"))) void split_fused(const FusedArguments args) {
  if (args.verdict->outcome != DONE || threadIdx.x > 0) return;
  const i64 across = (args.b.lines + COLUMNS - 1) / COLUMNS, top = blockIdx.x / across * ROWS, left = blockIdx.x % across * COLUMNS;
  const int rows = min<i64>(ROWS, args.a.lines - top), columns = min<i64>(COLUMNS, args.b.lines - left);
  static float totals[ROWS][COLUMNS], b[RUN][COLUMNS];
  memset(totals, 0, sizeof totals);
  for (i64 run = 0; run * RUN < args.a.k; run++) {
    for (int t = 0; t < RUN; t++) {
      for (int j = 0; j < columns; j++) {
        u32 high, low;
        split_pair(mapped<float>(args.entries_b, run * RUN + t, left + j) * args.b.tallies[left + j].scale(), 0, high, low);
        b[t][j] = widen(high) + widen(low);
      }
    }
    for (int i = 0; i < rows; i++) {
      const i64 record = run * args.a.lines + top + i;
      float sums[COLUMNS] = {};
      for (int t = 0; t < RUN; t++) {
        const float a = widen(mapped<unsigned short>(args.halves_a, record, t)) + widen(mapped<unsigned short>(args.halves_a, record, RUN + t));
        for (int j = 0; j < COLUMNS; j++) sums[j] += a * b[t][j];
      }
      for (int j = 0; j < COLUMNS; j++) totals[i][j] += sums[j];
    }
  }
  for (int i = 0; i < rows; i++) {
    for (int j = 0; j < columns; j++) {
      args.c.store(args.c.at(top + i, left + j), totals[i][j] * (args.a.tallies[top + i].unscale() * args.b.tallies[left + j].unscale()));
    }
  }
}

FAKE_ENTRY(split_fused)
