// Scenarios of nvidia.c: NCCL.

static ncclResult_t settle(Rig r) {
  ncclResult_t state;
  WORKS(ncclCommGetAsyncError(r.comm, &state));
  WORKS(ncclCommGetAsyncError(r.comm, &state));
  return state;
}

static ncclResult_t init_comm(Rig *r, ncclUniqueId id, int rank, int blocking) {
  ncclConfig_t config = {sizeof config, CONFIG_MAGIC, NON_BLOCKING_SINCE, blocking};
  WORKS(cuCtxSetCurrent(r->context));
  return ncclCommInitRankConfig(&r->comm, 2, id, rank, &config);
}

static void start_comm(Rig *r, ncclUniqueId id, int rank) { CHECK(init_comm(r, id, rank, 0) == ncclInProgress); }

static Rig left, right;

// join makes left and right the ranks of a communicator, and returns its state.
static ncclResult_t join(int right_device) {
  ncclUniqueId id;
  left = new_rig(0), right = new_rig(right_device);
  WORKS(ncclGetUniqueId(&id));
  start_comm(&left, id, 0);
  CHECK(settle(left) == ncclInProgress);
  start_comm(&right, id, 1);
  settle(right);
  return settle(left);
}

static ncclResult_t broadcast(Rig r, size_t size) {
  return ncclBroadcast(pointer(r.memory), pointer(r.memory), size, ncclUint8, 0, r.comm, r.stream);
}

// queued takes what a call on the rig's communicator returned, and polls until the call is on the stream.
static void queued(Rig r, ncclResult_t result) { CHECK(result == ncclInProgress && settle(r) == ncclSuccess); }

static void launch(Rig r) { queued(r, broadcast(r, SIZE)); }

// clashes is queued for a call that the other rank's doesn't match.
static void clashes(Rig r, ncclResult_t result) {
  CHECK(result == ncclInProgress);
  settle(r);
  CHECK(settle(left) == ncclInvalidUsage && !finishes(left));
}

SCENARIO(collectives_wait_for_a_poll_and_all_ranks) {
  WORKS(join(1));
  WORKS(cuCtxSetCurrent(left.context));
  WORKS(cuMemsetD8Async(left.memory, 0, SIZE, left.stream));
  CHECK(broadcast(right, SIZE) == ncclInProgress);
  CHECK(finishes(right));
  WORKS(settle(right));
  CHECK(!finishes(right));
  launch(left);
  CHECK(fetch(right)[0] == 0);
}

SCENARIO(abort_ends_only_the_own_work) {
  WORKS(join(1));
  launch(left);
  launch(right);
  WORKS(ncclCommAbort(left.comm));
  CHECK(finishes(left) && !finishes(right));
}

SCENARIO(finalize_waits_for_all_ranks) {
  WORKS(join(1));
  CHECK(ncclCommFinalize(left.comm) == ncclInProgress && settle(left) == ncclInProgress);
  CHECK(ncclCommFinalize(right.comm) == ncclInProgress && settle(left) == ncclSuccess);
  WORKS(ncclCommDestroy(left.comm));
}

SCENARIO(collectives_work_out_of_place) {
  WORKS(join(1));
  upload(left, (float[]){1}, 4);
  upload(right, (float[]){2}, 4);
  for (int rank = 0; rank < 2; rank++) {
    Rig r = rank ? right : left;
    queued(r, ncclBroadcast(at(r, 0), at(r, 1), 1, ncclFloat32, 1, r.comm, r.stream));
    queued(r, ncclAllGather(at(r, 0), at(r, 2), 1, ncclFloat32, r.comm, r.stream));
  }
  CHECK(!memcmp(fetch(left), (float[]){1, 2, 1, 2}, 16) && !memcmp(fetch(right), (float[]){2, 2, 1, 2}, 16));
}

static bool is_next_id(ncclUniqueId id) {
  ncclUniqueId next;
  WORKS(ncclGetUniqueId(&next));
  return !memcmp(&id, &next, sizeof id);
}

SCENARIO(an_address_gives_one_id_until_all_join) {
  ncclUniqueId id;
  left = new_rig(0), right = new_rig(1);
  WORKS(ncclGetUniqueId(&id));
  CHECK(!is_next_id(id));
  WORKS(setenv("NCCL_COMM_ID", "127.0.0.1:1", 1));
  WORKS(ncclGetUniqueId(&id));
  start_comm(&left, id, 0);
  CHECK(is_next_id(id));
  start_comm(&right, id, 1);
  CHECK(!is_next_id(id));
}

SCENARIO(hosts_of_their_own_share_a_gpu) {
  WORKS(setenv("NCCL_HOSTID", "own", 1));
  WORKS(join(0));
}

SCENARIO(duplicate_gpu) { CHECK(join(0) == ncclInvalidUsage); }

SCENARIO(unequal_counts) {
  WORKS(join(1));
  launch(left);
  clashes(right, broadcast(right, SIZE - 1));
}

SCENARIO(call_before_success) {
  WORKS(join(1));
  CHECK(broadcast(left, SIZE) == ncclInProgress);
  CHECK(broadcast(left, SIZE) == ncclInvalidUsage);
}

SCENARIO(stream_of_another_rank) {
  WORKS(join(1));
  left.stream = right.stream;
  CHECK(broadcast(left, SIZE) == ncclInvalidUsage);
}

SCENARIO(gather_from_the_wrong_place) {
  WORKS(join(1));
  CHECK(ncclAllGather(pointer(right.memory), pointer(right.memory), 8, ncclUint8, right.comm, right.stream) == ncclInvalidUsage);
}

static void *end_group_in_vain(void *unused) {
  CHECK(ncclGroupEnd() == ncclInvalidUsage);
  return unused;
}

SCENARIO(group_of_another_thread) {
  WORKS(ncclGroupStart());
  on_new_thread(end_group_in_vain);
  WORKS(ncclGroupEnd());
}

SCENARIO(destroy_unfinalized) {
  WORKS(join(1));
  FAILS(ncclCommDestroy(left.comm));
}

SCENARIO(allocate_in_flight) {
  WORKS(join(1));
  launch(left);
  WORKS(cuMemAlloc_v2(&(CUdeviceptr){0}, SIZE));
  launch(right);
  WORKS(cuMemAlloc_v2(&(CUdeviceptr){0}, SIZE));
}

SCENARIO(unregister_in_flight) {
  WORKS(join(1));
  launch(left);
  WORKS(cuMemHostUnregister(right.host));
}

SCENARIO(first_product_in_flight) {
  WORKS(join(1));
  launch(left);
  WORKS(multiply(right, CUBLAS_OP_N, 1, 1, 1, 1, CUBLAS_COMPUTE_32F));
  WORKS(multiply(right, CUBLAS_OP_N, 1, 1, 1, 1, CUBLAS_COMPUTE_32F));
}
