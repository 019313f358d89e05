// Scenarios of nvidia.c: the collectives that NCCL makes of messages.

static ncclResult_t all_to_all(Rig r, int to) { return ncclAlltoAll(at(r, 0), at(r, to), 1, ncclFloat32, r.comm, r.stream); }

SCENARIO(all_to_all_transposes) {
  WORKS(join(1));
  upload(left, (float[]){1, 2}, 8);
  upload(right, (float[]){3, 4}, 8);
  queued(left, all_to_all(left, 2));
  queued(right, all_to_all(right, 2));
  CHECK(!memcmp(fetch(left), (float[]){1, 2, 1, 3}, 16) && !memcmp(fetch(right), (float[]){3, 4, 2, 4}, 16));
}

SCENARIO(a_root_gathers_and_scatters_in_place) {
  WORKS(join(1));
  upload(left, (float[]){1, 2}, 8);
  upload(right, (float[]){3, 4}, 8);
  queued(left, ncclGather(at(left, 0), NULL, 1, ncclFloat32, 1, left.comm, left.stream));
  queued(right, ncclGather(at(right, 1), at(right, 0), 1, ncclFloat32, 1, right.comm, right.stream));
  CHECK(!memcmp(fetch(right), (float[]){1, 4}, 8));
  queued(left, ncclScatter(at(left, 0), at(left, 0), 1, ncclFloat32, 0, left.comm, left.stream));
  queued(right, ncclScatter(NULL, at(right, 0), 1, ncclFloat32, 0, right.comm, right.stream));
  CHECK(!memcmp(fetch(left), (float[]){1, 2}, 8) && !memcmp(fetch(right), (float[]){2, 4}, 8));
}

SCENARIO(all_to_all_in_place) {
  WORKS(join(1));
  CHECK(all_to_all(left, 0) == ncclInvalidUsage);
}

SCENARIO(gather_onto_a_wrong_slot) {
  WORKS(join(1));
  CHECK(ncclGather(at(left, 1), at(left, 0), 1, ncclFloat32, 0, left.comm, left.stream) == ncclInvalidUsage);
}

SCENARIO(scatter_onto_a_wrong_slot) {
  WORKS(join(1));
  CHECK(ncclScatter(at(left, 0), at(left, 1), 1, ncclFloat32, 0, left.comm, left.stream) == ncclInvalidUsage);
}

SCENARIO(nccl_has_its_own_names) {
  CHECK(offers("libnccl.so.2", "ncclAlltoAll") && !offers("libnccl.so.2", "ncclAllToAll"));
  CHECK(offers("libnccl.so.2", "ncclCommWindowRegister"));
}

SCENARIO(old_nccl_lacks_the_new_calls) {
  const char *names[] = {"ncclCommSplit",    "ncclAlltoAll",       "ncclGather",
                         "ncclScatter",      "ncclMemAlloc",       "ncclMemFree",
                         "ncclCommRegister", "ncclCommDeregister", "ncclCommWindowRegister"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) CHECK(!offers("libnccl.so.2", names[i]));
  int version;
  CHECK(offers("libnccl.so.2", "ncclReduce") && ncclGetVersion(&version) == ncclSuccess && version == 21705);
}
