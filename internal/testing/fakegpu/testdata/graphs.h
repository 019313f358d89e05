// Scenarios of nvidia.c: NCCL's calls in graphs.

static void begin_capture(Rig r) {
  WORKS(cuCtxSetCurrent(r.context));
  WORKS(cuStreamBeginCapture_v2(r.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
}

static CUgraph end_capture(Rig r) {
  CUgraph graph;
  WORKS(cuStreamEndCapture(r.stream, &graph));
  return graph;
}

static CUgraphExec instantiate(CUgraph graph) {
  CUgraphExec executable;
  WORKS(cuGraphInstantiateWithFlags(&executable, graph, 0));
  WORKS(cuGraphDestroy(graph));
  return executable;
}

static CUgraph capture_broadcast(Rig r) {
  begin_capture(r);
  launch(r);
  return end_capture(r);
}

SCENARIO(a_graph_replays_calls_among_kernels) {
  WORKS(join(1));
  CUgraphExec executables[2];
  for (int rank = 0; rank < 2; rank++) {
    Rig r = rank ? right : left;
    CUfunction function = kernel_of(load(r));
    upload(r, (float[]){1 + rank}, 4);
    begin_capture(r);
    queued(r, all_reduce(r, ncclFloat32, ncclSum));
    WORKS(square(r, function, 0, 1));
    queued(r, swap(r, 1, !rank));
    executables[rank] = instantiate(end_capture(r));
    CHECK(fetch(r)[0] == 1 + rank);
  }
  for (int rank = 0; rank < 2; rank++) {
    Rig r = rank ? right : left;
    WORKS(cuCtxSetCurrent(r.context));
    WORKS(cuGraphLaunch(executables[rank], r.stream));
    WORKS(cuGraphLaunch(executables[rank], r.stream));
    WORKS(cuGraphExecDestroy(executables[rank]));
  }
  CHECK(!memcmp(fetch(left), (float[]){324, 324}, 8) && fetch(right)[1] == 324);
  CHECK(ncclCommFinalize(left.comm) == ncclInProgress);
}

SCENARIO(finalize_under_a_graph) {
  WORKS(join(1));
  capture_broadcast(left);
  CHECK(ncclCommFinalize(left.comm) == ncclInvalidUsage);
}

SCENARIO(abort_under_an_executable) {
  WORKS(join(1));
  CUgraphExec executable = instantiate(capture_broadcast(left));
  FAILS(ncclCommAbort(left.comm));
  WORKS(cuGraphExecDestroy(executable));
  WORKS(ncclCommAbort(left.comm));
}

SCENARIO(capture_ends_before_success) {
  WORKS(join(1));
  begin_capture(left);
  CHECK(broadcast(left, SIZE) == ncclInProgress);
  end_capture(left);
  settle(left);
  CHECK(settle(left) == ncclInvalidUsage);
}

SCENARIO(group_half_captured) {
  WORKS(join(1));
  WORKS(ncclGroupStart());
  WORKS(broadcast(left, SIZE));
  begin_capture(left);
  FAILS(broadcast(left, SIZE));
}

SCENARIO(replay_onto_freed_memory) {
  WORKS(join(1));
  CUgraphExec executable = instantiate(capture_broadcast(left));
  WORKS(cuMemFree_v2(left.memory));
  FAILS(cuGraphLaunch(executable, left.stream));
}
