// Scenarios of nvidia.c: NCCL's reductions.

static ncclResult_t all_reduce(Rig r, ncclDataType_t type, ncclRedOp_t op) {
  return ncclAllReduce(at(r, 0), at(r, 0), 1, type, op, r.comm, r.stream);
}

static uint8_t reduce_bytes(uint8_t a, uint8_t b, ncclDataType_t type, ncclRedOp_t op) {
  upload(left, &a, 1);
  upload(right, &b, 1);
  queued(left, all_reduce(left, type, op));
  queued(right, all_reduce(right, type, op));
  CHECK(!memcmp(fetch(left), fetch(right), 1));
  return *(uint8_t *)left.host;
}

SCENARIO(reductions_know_signs_and_wrap) {
  WORKS(join(1));
  CHECK(reduce_bytes(200, 100, ncclUint8, ncclSum) == 44);
  CHECK(reduce_bytes(20, 13, ncclUint8, ncclProd) == 4);
  CHECK(reduce_bytes(200, 100, ncclUint8, ncclMax) == 200);
  CHECK(reduce_bytes(200, 100, ncclInt8, ncclMax) == 100);
  CHECK(reduce_bytes(200, 100, ncclInt8, ncclMin) == 200);
  CHECK((int8_t)reduce_bytes(-4, 1, ncclInt8, ncclAvg) == -1);
}

SCENARIO(small_floats_round_and_saturate) {
  WORKS(join(1));
  CHECK(reduce_bytes(0x58, 0x38, ncclFloat8e4m3, ncclSum) == 0x58); // 16 + 1 is a tie
  CHECK(reduce_bytes(0x59, 0x38, ncclFloat8e4m3, ncclSum) == 0x5a); // and so is 18 + 1
  CHECK(reduce_bytes(0x7e, 0x7e, ncclFloat8e4m3, ncclSum) == 0x7e);
  CHECK(reduce_bytes(0xfb, 0x7b, ncclFloat8e5m2, ncclProd) == 0xfb);
  CHECK(reduce_bytes(0x7d, 0x3c, ncclFloat8e5m2, ncclSum) == 0x7f);
  CHECK(reduce_bytes(0x80, 0x80, ncclFloat8e4m3, ncclSum) == 0x80);
}

// A third is 0.3125 in E5M2. Dividing would round 7/3 up to 2.5, but 7 · 0.3125 rounds down to 2.
SCENARIO(small_floats_average_by_a_rounded_factor) {
  enum { RANKS = 3, SEVEN = 0x47, SIX = 0x46 };
  Rig rigs[RANKS];
  ncclUniqueId id;
  ncclConfig_t config = {sizeof config, CONFIG_MAGIC, NON_BLOCKING_SINCE, 0};
  WORKS(ncclGetUniqueId(&id));
  for (int rank = 0; rank < RANKS; rank++) {
    rigs[rank] = new_rig(rank);
    upload(rigs[rank], (uint8_t[]){SEVEN}, 1);
    CHECK(ncclCommInitRankConfig(&rigs[rank].comm, RANKS, id, rank, &config) == ncclInProgress);
  }
  for (int rank = 0; rank < RANKS; rank++) {
    WORKS(settle(rigs[rank]));
    queued(rigs[rank], all_reduce(rigs[rank], ncclFloat8e5m2, ncclAvg));
  }
  CHECK(*(uint8_t *)fetch(rigs[0]) == SIX);
}

SCENARIO(small_floats_only_move) {
  WORKS(join(1));
  CHECK(all_reduce(left, ncclFloat8e4m3, ncclSum) == ncclInvalidArgument);
  queued(left, ncclBroadcast(at(left, 0), at(left, 0), 1, ncclFloat8e4m3, 0, left.comm, left.stream));
}

SCENARIO(small_floats_are_unknown) {
  WORKS(join(1));
  CHECK(ncclBroadcast(at(left, 0), at(left, 0), 1, ncclFloat8e5m2, 0, left.comm, left.stream) == ncclInvalidArgument);
}

static ncclResult_t scatter(Rig r, int to, size_t count) {
  return ncclReduceScatter(at(r, 0), at(r, to), count, ncclFloat32, ncclAvg, r.comm, r.stream);
}

SCENARIO(an_average_is_scattered_in_place) {
  WORKS(join(1));
  upload(left, (float[]){1, 10}, 8);
  upload(right, (float[]){2, 20}, 8);
  queued(left, scatter(left, 0, 1));
  queued(right, scatter(right, 1, 1));
  CHECK(!memcmp(fetch(left), (float[]){1.5f, 10}, 8) && !memcmp(fetch(right), (float[]){2, 15}, 8));
}

SCENARIO(only_the_root_gets_a_reduction) {
  WORKS(join(1));
  upload(left, (float[]){1, 0}, 8);
  upload(right, (float[]){2, 0}, 8);
  queued(left, ncclReduce(at(left, 0), NULL, 1, ncclFloat32, ncclSum, 1, left.comm, left.stream));
  queued(right, ncclReduce(at(right, 0), at(right, 1), 1, ncclFloat32, ncclSum, 1, right.comm, right.stream));
  CHECK(!memcmp(fetch(left), (float[]){1, 0}, 8) && !memcmp(fetch(right), (float[]){2, 3}, 8));
}

SCENARIO(a_group_reduces_one_buffer_twice) {
  WORKS(join(1));
  for (int rank = 0; rank < 2; rank++) {
    Rig r = rank ? right : left;
    upload(r, (float[]){1 + rank}, 4);
    WORKS(ncclGroupStart());
    WORKS(all_reduce(r, ncclFloat32, ncclSum));
    WORKS(all_reduce(r, ncclFloat32, ncclSum));
    queued(r, ncclGroupEnd());
  }
  CHECK(fetch(left)[0] == 6 && fetch(right)[0] == 6);
}

SCENARIO(unequal_types) {
  WORKS(join(1));
  queued(left, all_reduce(left, ncclFloat32, ncclSum));
  clashes(right, all_reduce(right, ncclInt32, ncclSum));
}

SCENARIO(unequal_operations) {
  WORKS(join(1));
  queued(left, all_reduce(left, ncclFloat32, ncclSum));
  clashes(right, all_reduce(right, ncclFloat32, ncclAvg));
}

SCENARIO(reduce_onto_a_shifted_input) {
  WORKS(join(1));
  CHECK(ncclAllReduce(at(left, 0), at(left, 1), 2, ncclFloat32, ncclSum, left.comm, left.stream) == ncclInvalidUsage);
}

SCENARIO(scatter_to_the_wrong_place) {
  WORKS(join(1));
  CHECK(scatter(right, 0, 1) == ncclInvalidUsage);
}

SCENARIO(scatter_from_too_little) {
  WORKS(join(1));
  CHECK(scatter(left, 0, SIZE / sizeof(float)) == ncclInvalidUsage);
}
