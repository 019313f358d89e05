// The life of a non-blocking communicator. What NCCL does in the background
// happens here in a poll, and never in the first.

#include <stdio.h>

#include "comm.h"

static Clique *cliques;

static void write_id(char id[128], const Clique *clique) {
  memset(id, 0, 128);
  snprintf(id, 64, "%p", (const void *)clique);
  memcpy(id + 64, id, 64); // so that an id cut short matches none
}

Status comm_new_id(char id[128]) {
  Clique *clique = zeroed(sizeof *clique);
  clique->next = cliques;
  write_id(id, cliques = clique);
  return OK;
}

static Clique *find_clique(const char id[128]) {
  char own[128];
  for (Clique *clique = cliques; clique; clique = clique->next) {
    write_id(own, clique);
    if (!memcmp(own, id, sizeof own)) return clique;
  }
  return NULL;
}

Status comm_begin(Comm *comm, int stage) {
  comm->stage = stage;
  comm->polled = false;
  return PENDING;
}

Status comm_create(void **handle, int size, const char id[128], int rank) {
  TRY(device_require());
  TRY(REQUIRE(rank >= 0 && rank < size && size <= MAX_DEVICES, OK));
  Clique *clique = find_clique(id);
  if (!clique) return misuse("the id is unknown");
  if ((clique->size && clique->size != size) || clique->members[rank]) return misuse("the ranks disagree on who they are");
  for (int other = 0; other < size; other++) {
    if (comm_device(clique->members[other]) == device_current()) clique->error = misuse("two ranks are on one GPU");
  }
  comm_check_quiet();
  Comm *comm = *handle = clique->members[rank] = object_new("communicator", sizeof *comm);
  comm->clique = clique;
  comm->rank = rank;
  comm->upcoming = &clique->rounds;
  clique->size = size;
  clique->joined++;
  return comm_begin(comm, STARTING);
}

int comm_device(void *comm) { return comm ? ((Comm *)comm)->object.device : NONE; }

static Status error_of(const Comm *comm) { return health[comm->object.device].cut_off ? FAULT : comm->clique->error; }

Status comm_require_ready(Comm *comm) {
  TRY(object_live(comm, "communicator"));
  TRY(error_of(comm));
  return comm->stage == READY ? OK : misuse("the communicator is finalized, or was not polled to success");
}

static bool all_finalize(const Clique *clique) {
  for (int rank = 0; rank < clique->size; rank++) {
    if (clique->members[rank]->stage < FINALIZING) return false;
  }
  return true;
}

static void proceed(Comm *comm) {
  if (comm->stage == STARTING && comm->clique->joined == comm->clique->size) comm->stage = READY;
  if (comm->stage == FINALIZING && all_finalize(comm->clique)) comm->stage = FINALIZED;
  if (comm->stage == LAUNCHING) {
    for (; comm->unqueued; comm->unqueued = comm->unqueued->next) round_join(comm, comm->unqueued);
    comm->stage = READY;
  }
}

Status comm_poll(void *handle, Status *state) {
  TRY(object_live(handle, "communicator"));
  Comm *comm = handle;
  if (error_of(comm) != OK) return ANSWER(state, error_of(comm));
  if (comm->polled) proceed(comm);
  comm->polled = true;
  return ANSWER(state, comm->stage == READY || comm->stage == FINALIZED ? OK : PENDING);
}

Status comm_finalize(void *handle) {
  Comm *comm = handle;
  TRY(comm_require_ready(comm));
  if (comm->finished < comm->launched) return misuse("the communicator's collectives were not waited for");
  return comm_begin(comm, FINALIZING);
}

Status comm_destroy(void *comm) {
  TRY(object_live(comm, "communicator"));
  if (((Comm *)comm)->stage != FINALIZED) return misuse("the communicator is not finalized, so this may block");
  object_release(comm);
  return OK;
}

Status comm_abort(void *comm) {
  TRY(object_live(comm, "communicator"));
  object_release(comm);
  return OK;
}

void comm_check_quiet(void) {
  for (Clique *clique = cliques; clique; clique = clique->next) {
    uint64_t most = 0, fewest = UINT64_MAX;
    for (int rank = 0; rank < clique->size && clique->joined == clique->size; rank++) {
      Comm *comm = clique->members[rank];
      if (!comm->object.released && comm->launched > most) most = comm->launched;
      if (comm->launched < fewest) fewest = comm->launched;
    }
    if (most > fewest) misuse("a collective is in flight that not all ranks have joined, which can deadlock");
  }
}
