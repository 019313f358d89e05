// Scenarios of nvidia.c: NCCL's memory, registrations and windows.

static void *enroll(Rig r, size_t size) {
  void *handle;
  WORKS(cuCtxSetCurrent(r.context));
  WORKS(ncclCommRegister(r.comm, at(r, 0), size, &handle));
  return handle;
}

// share replaces the rig's memory with NCCL's.
static void share(Rig *r) {
  void *memory;
  WORKS(cuCtxSetCurrent(r->context));
  WORKS(cuMemFree_v2(r->memory));
  WORKS(ncclMemAlloc(&memory, SIZE));
  r->memory = (uintptr_t)memory;
}

static ncclWindow_t windows[2];

static ncclResult_t step_window(Rig *r, int rank) {
  WORKS(cuCtxSetCurrent(r->context));
  return ncclCommWindowRegister(r->comm, at(*r, 0), SIZE / 2, &windows[rank], NCCL_WIN_COLL_SYMMETRIC);
}

static void register_windows(void) {
  share(&left), share(&right);
  CHECK(step_window(&left, 0) == ncclInProgress && settle(left) == ncclInProgress && !windows[0]);
  queued(right, step_window(&right, 1));
  CHECK(settle(left) == ncclSuccess && windows[0]);
}

SCENARIO(a_blocking_window_waits_for_all_ranks) {
  join_blocking();
  share(&left), share(&right);
  meet(step_window);
  WORKS(ncclCommWindowDeregister(right.comm, windows[1]));
  WORKS(ncclMemFree(at(right, 0)));
}

SCENARIO(abort_releases_registrations) {
  WORKS(join(1));
  register_windows();
  enroll(left, SIZE);
  WORKS(ncclCommAbort(left.comm));
  WORKS(ncclMemFree(at(left, 0)));
}

SCENARIO(only_calls_within_a_registration_count) {
  WORKS(join(1));
  void *handle = enroll(left, SIZE / 2);
  for (int rank = 0; rank < 2; rank++) {
    Rig r = rank ? right : left;
    queued(r, broadcast(r, SIZE / 2));
    queued(r, broadcast(r, SIZE));
    queued(r, step_rightwards(&r, rank));
  }
  CHECK(finishes(left));
  WORKS(ncclCommDeregister(left.comm, handle));
  queued(left, broadcast(left, SIZE / 2));
}

SCENARIO(free_registered_memory) {
  WORKS(join(1));
  enroll(right, SIZE);
  FAILS(cuMemFree_v2(right.memory));
}

SCENARIO(free_nccls_memory) {
  Rig r = new_rig(0);
  share(&r);
  FAILS(cuMemFree_v2(r.memory));
}

SCENARIO(window_of_plain_memory) {
  WORKS(join(1));
  CHECK(step_window(&right, 1) == ncclInvalidUsage);
}

SCENARIO(misaligned_window) {
  WORKS(join(1));
  share(&right);
  right.memory += sizeof(float);
  CHECK(step_window(&right, 1) == ncclInvalidUsage);
}

SCENARIO(window_in_a_group) {
  WORKS(join(1));
  share(&right);
  WORKS(ncclGroupStart());
  CHECK(step_window(&right, 1) == ncclInvalidUsage);
}

SCENARIO(deregister_in_use) {
  WORKS(join(1));
  void *handle = enroll(left, SIZE);
  launch(left);
  FAILS(ncclCommDeregister(left.comm, handle));
}

SCENARIO(deregister_from_another_rank) {
  WORKS(join(1));
  FAILS(ncclCommDeregister(right.comm, enroll(left, SIZE)));
}
