// Scenarios of nvidia.c: NCCL's sends and receives.

static ncclResult_t send_float(Rig r, int index, int to) { return ncclSend(at(r, index), 1, ncclFloat32, to, r.comm, r.stream); }

static ncclResult_t receive_float(Rig r, int index, int from) { return ncclRecv(at(r, index), 1, ncclFloat32, from, r.comm, r.stream); }

// swap sends float 0 and receives the one at index, as a group.
static ncclResult_t swap(Rig r, int index, int peer) {
  WORKS(ncclGroupStart());
  WORKS(send_float(r, 0, peer));
  WORKS(receive_float(r, index, peer));
  return ncclGroupEnd();
}

SCENARIO(a_send_holds_its_stream) {
  WORKS(join(1));
  queued(left, send_float(left, 0, 1));
  CHECK(!finishes(left));
  queued(right, receive_float(right, 0, 0));
  CHECK(finishes(left));
}

SCENARIO(messages_match_in_order) {
  WORKS(join(1));
  upload(left, (float[]){1, 2}, 8);
  queued(right, receive_float(right, 1, 0));
  queued(right, receive_float(right, 0, 0));
  queued(left, send_float(left, 0, 1));
  queued(left, send_float(left, 1, 1));
  CHECK(!memcmp(fetch(right), (float[]){2, 1}, 8));
}

SCENARIO(only_a_group_crosses_messages) {
  WORKS(join(1));
  upload(left, (float[]){1}, 4);
  upload(right, (float[]){2}, 4);
  queued(left, swap(left, 1, 1));
  queued(right, swap(right, 1, 0));
  CHECK(fetch(left)[1] == 2 && fetch(right)[1] == 1);

  queued(left, send_float(left, 0, 1));
  queued(left, receive_float(left, 1, 1));
  queued(right, send_float(right, 0, 0));
  queued(right, receive_float(right, 1, 0));
  CHECK(!finishes(left) && !finishes(right));
}

SCENARIO(a_rank_sends_to_itself) {
  WORKS(join(1));
  upload(left, (float[]){7}, 4);
  queued(left, swap(left, 1, 0));
  CHECK(fetch(left)[1] == 7);
}

SCENARIO(a_group_repeats_and_skips_messages) {
  WORKS(join(1));
  for (int rank = 0; rank < 2; rank++) {
    Rig r = rank ? right : left;
    upload(r, (float[]){1 + 10 * rank, 2 + 10 * rank}, 8);
    WORKS(ncclGroupStart());
    for (int peer = 0; peer < 4; peer++) {
      WORKS(send_float(r, rank, peer % 2));
      WORKS(receive_float(r, peer % 2, peer % 2));
    }
    queued(r, ncclGroupEnd());
  }
  CHECK(!memcmp(fetch(left), (float[]){1, 12}, 8) && !memcmp(fetch(right), (float[]){1, 12}, 8));
}

SCENARIO(two_peers_into_one_place) {
  WORKS(join(1));
  WORKS(ncclGroupStart());
  WORKS(swap(left, 1, 0));
  WORKS(swap(left, 1, 1));
  CHECK(ncclGroupEnd() == ncclInvalidUsage);
}

SCENARIO(unequal_message) {
  WORKS(join(1));
  queued(left, send_float(left, 0, 1));
  clashes(right, ncclRecv(at(right, 0), 2, ncclFloat32, 0, right.comm, right.stream));
}

SCENARIO(lone_send_to_self) {
  WORKS(join(1));
  CHECK(send_float(left, 0, 0) == ncclInvalidUsage);
}

SCENARIO(receive_over_a_send) {
  WORKS(join(1));
  CHECK(swap(left, 0, 1) == ncclInvalidUsage);
}

SCENARIO(allocate_while_sending) {
  WORKS(join(1));
  queued(left, send_float(left, 0, 1));
  WORKS(cuMemAlloc_v2(&(CUdeviceptr){0}, SIZE));
  queued(right, receive_float(right, 0, 0));
  WORKS(cuMemAlloc_v2(&(CUdeviceptr){0}, SIZE));
}
