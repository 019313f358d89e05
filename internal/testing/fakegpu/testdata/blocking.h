// Scenarios of nvidia.c: blocking communicators. Each step is a call that either rank can make.

typedef ncclResult_t Step(Rig *r, int rank);

static pthread_t left_thread;
static _Atomic bool left_waits, left_returned;

static void *step_left(void *step) {
  WORKS(cuCtxSetCurrent(left.context));
  WORKS(((Step *)step)(&left, 0));
  left_returned = true;
  return NULL;
}

// usleep takes the C library's place, since a call that waits for another rank sleeps between its tries.
int usleep(useconds_t microseconds) {
  if (pthread_equal(pthread_self(), left_thread)) left_waits = true;
  return nanosleep(&(struct timespec){0, 1000L * microseconds}, NULL);
}

// blocks_left leaves a thread inside left's step.
static void blocks_left(Step *step) {
  left_waits = left_returned = false;
  WORKS(pthread_create(&left_thread, NULL, step_left, (void *)step));
  while (!left_waits && !left_returned) usleep(100);
  CHECK(!left_returned);
}

// meet requires that left's step returns only once right has made its own.
static void meet(Step *step) {
  blocks_left(step);
  WORKS(cuCtxSetCurrent(right.context));
  WORKS(step(&right, 1));
  WORKS(pthread_join(left_thread, NULL));
}

// pass requires that neither rank's step waits for the other's.
static void pass(Step *step) {
  WORKS(step(&left, 0));
  WORKS(step(&right, 1));
}

static ncclUniqueId blocking_id;
static int asks_to_block = 1;

static ncclResult_t step_init(Rig *r, int rank) { return init_comm(r, blocking_id, rank, asks_to_block); }
static ncclResult_t step_split(Rig *r, int rank) { return ncclCommSplit(r->comm, 0, rank, &r->comm, NULL); }
static ncclResult_t step_broadcast(Rig *r, int rank) { return (void)rank, broadcast(*r, SIZE); }
static ncclResult_t step_all_to_all(Rig *r, int rank) { return (void)rank, all_to_all(*r, 2); }
static ncclResult_t step_rightwards(Rig *r, int rank) { return rank ? receive_float(*r, 0, 0) : send_float(*r, 0, 1); }
static ncclResult_t step_leftwards(Rig *r, int rank) { return rank ? send_float(*r, 0, 0) : receive_float(*r, 0, 1); }
static ncclResult_t step_swap(Rig *r, int rank) { return swap(*r, 1, !rank); }

static ncclResult_t step_close(Rig *r, int rank) {
  if (rank) WORKS(ncclCommFinalize(r->comm));
  return ncclCommDestroy(r->comm);
}

static void prepare_blocking(void) {
  left = new_rig(0), right = new_rig(1);
  WORKS(ncclGetUniqueId(&blocking_id));
}

static void join_blocking(void) {
  prepare_blocking();
  meet(step_init);
}

SCENARIO(blocking_calls_wait_to_connect) {
  join_blocking();
  upload(left, (float[]){7}, 4);
  Step *steps[] = {step_broadcast, step_rightwards, step_leftwards};
  for (int i = 0; i < 3; i++) meet(steps[i]), pass(steps[i]);
  CHECK(fetch(right)[0] == 7 && finishes(left));
  WORKS(ncclCommFinalize(left.comm));
  WORKS(ncclCommDestroy(left.comm));
}

SCENARIO(early_connections_spare_no_message) {
  WORKS(setenv("NCCL_RUNTIME_CONNECT", "0", 1));
  join_blocking();
  pass(step_broadcast);
  meet(step_all_to_all);
  pass(step_swap);
}

SCENARIO(a_blocking_group_connects_all_at_once) {
  join_blocking();
  upload(left, (float[]){1}, 4);
  upload(right, (float[]){2}, 4);
  meet(step_swap);
  CHECK(fetch(left)[1] == 2 && fetch(right)[1] == 1);
}

SCENARIO(a_child_inherits_blocking) {
  join_blocking();
  meet(step_broadcast);
  CHECK(finishes(left) && finishes(right));
  meet(step_split);
  meet(step_broadcast);
}

SCENARIO(the_environment_decides_on_blocking) {
  WORKS(setenv("NCCL_COMM_BLOCKING", "0", 1));
  prepare_blocking();
  CHECK(step_init(&left, 0) == ncclInProgress);
  WORKS(setenv("NCCL_COMM_BLOCKING", "1", 1));
  asks_to_block = 0;
  join_blocking();
}

SCENARIO(only_destroy_waits) {
  join_blocking();
  WORKS(ncclCommFinalize(left.comm));
  meet(step_close);
}

SCENARIO(abort_a_blocked_call) {
  join_blocking();
  blocks_left(step_rightwards);
  CHECK(ncclCommAbort(left.comm) == ncclInvalidUsage);
}

SCENARIO(abort_a_blocked_start) {
  prepare_blocking();
  blocks_left(step_init);
  CHECK(ncclCommAbort(left.comm) == ncclInvalidUsage);
}

SCENARIO(poll_a_blocked_group) {
  join_blocking();
  blocks_left(step_swap);
  CHECK(ncclCommGetAsyncError(left.comm, &(ncclResult_t){0}) == ncclInvalidUsage);
}
