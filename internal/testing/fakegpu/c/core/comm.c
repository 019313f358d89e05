// The life of a communicator. What NCCL does in the background for a non-blocking one happens here
// during a poll, but never the first one, so that callers have to loop. A blocking one does it inside the call.

#define _DEFAULT_SOURCE
#include <time.h>

#include "comm.h"

static int64_t now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static Status error_of(const Comm *comm) { return health[comm->object.device].cut_off ? FAULT : comm->clique->error; }

Status comm_begin(Comm *comm, int stage) {
  comm->stage = stage;
  comm->polled = false;
  if (!comm->blocking) return PENDING;
  for (; error_of(comm) == OK; call_pause()) {
    if (comm_proceed(comm)) return OK;
  }
  return error_of(comm);
}

Status comm_create(void **handle, int size, const char id[128], int rank, bool blocking) {
  TRY(device_require());
  TRY(REQUIRE(rank >= 0 && rank < size && size <= MAX_DEVICES, OK));
  Clique *clique = clique_find(id);
  if (!clique) return misuse("the id is unknown");
  if ((clique->size && clique->size != size) || clique->comms[rank]) return misuse("the ranks disagree on who they are");
  const char *host = getenv("NCCL_HOSTID");
  bool poses_as_host = host && *host;
  for (int other = 0; other < size && !poses_as_host; other++) {
    if (comm_device(clique->comms[other]) == device_current()) clique->error = misuse("two ranks are on one GPU");
  }
  comm_check_deadlock();
  Comm *comm = *handle = object_new("communicator", sizeof *comm);
  comm->blocking = blocking;
  TRY(comm_enter(comm, clique, size, rank));
  comm_visit(comm, 1);
  Status status = comm_begin(comm, STARTING);
  comm_visit(comm, -1);
  return status;
}

Status comm_enter(Comm *comm, Clique *clique, int size, int rank) {
  clique->comms[rank] = comm;
  comm->clique = clique;
  comm->rank = rank;
  const char *delay = getenv("FAKE_JOIN_MS"); // how long a communicator takes to start
  comm->ready_ms = now_ms() + (delay ? atol(delay) : 0);
  comm->upcoming = &clique->rounds;
  clique->size = size;
  clique->joined++;
  return connect_at_start(comm);
}

int comm_device(void *comm) { return comm ? ((Comm *)comm)->object.device : NONE; }

bool comm_is_blocking(void *comm) { return comm && ((Comm *)comm)->blocking; }

void comm_visit(void *comm, int change) {
  if (comm) ((Comm *)comm)->callers += change;
}

bool comm_is_reachable(const Comm *comm) {
  Health state = health[comm->object.device];
  return !comm->object.released && !state.lost && !state.frozen && !state.cut_off;
}

Status comm_require_usable(Comm *comm) {
  TRY(object_live(comm, "communicator"));
  return comm->blocking && comm->callers > 1 ? misuse("another thread is inside a call on the communicator") : OK;
}

Status comm_require_ready(Comm *comm) {
  TRY(comm_require_usable(comm));
  TRY(error_of(comm));
  return comm->stage == READY ? OK : misuse("the communicator is finalized, or was not polled to success");
}

static bool all_finalize(const Clique *clique) {
  for (int rank = 0; rank < clique->size; rank++) {
    if (clique->comms[rank]->stage < FINALIZING) return false;
  }
  return true;
}

static bool is_settled(const Comm *comm) { return comm->stage == READY || comm->stage == FINALIZED; }

bool comm_proceed(Comm *comm) {
  if (comm->stage == STARTING && comm->clique->joined == comm->clique->size && now_ms() >= comm->ready_ms) comm->stage = READY;
  // NCCL's source waits for no other rank here, though its manual says that it may.
  if (comm->stage == FINALIZING && (comm->blocking || all_finalize(comm->clique))) comm->stage = FINALIZED;
  if (comm->stage == SPLITTING) split_proceed(comm);
  if (comm->stage == REGISTERING) window_proceed(comm);
  if (comm->stage == LAUNCHING && (!comm->blocking || connections_are_met(comm))) {
    group_launch(comm, comm->unqueued);
    comm->stage = READY;
  }
  return is_settled(comm);
}

Status comm_poll(void *handle, Status *state) {
  Comm *comm = handle;
  TRY(comm_require_usable(comm));
  if (error_of(comm) != OK) return ANSWER(state, error_of(comm));
  if (comm->polled) comm_proceed(comm);
  comm->polled = true;
  return ANSWER(state, is_settled(comm) ? OK : PENDING);
}

// require_no_graph spares a lost device, whose graphs can't be destroyed.
static Status require_no_graph(const Comm *comm) {
  return comm->graphs > 0 && !health[comm->object.device].lost ? misuse("a graph still holds the communicator's calls, so this hangs") : OK;
}

Status comm_finalize(void *handle) {
  Comm *comm = handle;
  TRY(comm_require_ready(comm));
  TRY(require_no_graph(comm));
  if (comm->unfinished > 0) return misuse("the communicator's collectives were not waited for");
  return comm_begin(comm, FINALIZING);
}

static bool all_have_left(const Clique *clique) {
  for (int rank = 0; rank < clique->size; rank++) {
    if (clique->comms[rank]->stage < FINALIZING && !clique->comms[rank]->object.released) return false;
  }
  return true;
}

Status comm_destroy(void *handle) {
  Comm *comm = handle;
  TRY(comm_require_usable(comm));
  TRY(require_no_graph(comm));
  if (comm->stage != FINALIZED) return misuse("the communicator is not finalized, so this may block");
  // A process's last rank waits for NCCL's proxy thread, which serves other processes until they finalize or abort.
  while (device_has_own_process() && !all_have_left(comm->clique)) call_pause();
  disconnect(comm);
  object_release(comm);
  return OK;
}

Status comm_abort(void *handle) {
  Comm *comm = handle;
  TRY(comm_require_usable(comm));
  TRY(require_no_graph(comm));
  deregister_all(comm);
  if (comm->stage == SPLITTING) *comm->split.handle = comm->split.child; // for the caller to abort too
  disconnect(comm);
  object_release(comm);
  // Freeing memory waits for the GPU, and so for another communicator's collective that is stuck on it.
  // Processes that pose as hosts may be threads here, and don't wait for each other.
  while (!getenv("NCCL_HOSTID") && clique_holds_device(comm->object.device)) call_pause();
  return OK;
}
