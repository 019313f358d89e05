// The ids by which ranks find their clique, and what is in flight among all cliques.

#include <stdio.h>

#include "comm.h"

static Clique *cliques;

static void write_id(char id[128], const Clique *clique) {
  memset(id, 0, 128);
  snprintf(id, 64, "%p", (const void *)clique);
  memcpy(id + 64, id, 64); // so that an id cut short matches none
}

// is_forming says that ranks have yet to join, and that none has given up.
static bool is_forming(const Clique *clique) {
  for (int rank = 0; rank < clique->size; rank++) {
    if (clique->comms[rank] && clique->comms[rank]->object.released) return false;
  }
  return clique->size == 0 || clique->joined < clique->size;
}

Clique *clique_new(void) {
  Clique *clique = zeroed(sizeof *clique);
  clique->next = cliques;
  return cliques = clique;
}

Status comm_new_id(char id[128]) {
  const char *address = getenv("NCCL_COMM_ID");
  Clique *clique = address && *address ? cliques : NULL;
  while (clique && (strcmp(clique->address, address) || !is_forming(clique))) clique = clique->next;
  if (!clique) {
    clique = clique_new();
    snprintf(clique->address, sizeof clique->address, "%s", address ? address : "");
  }
  write_id(id, clique);
  return OK;
}

Clique *clique_find(const char id[128]) {
  char own[128];
  for (Clique *clique = cliques; clique; clique = clique->next) {
    write_id(own, clique);
    if (!memcmp(own, id, sizeof own)) return clique;
  }
  return NULL;
}

// waits_for_a_launch says that comm has launched a collective or message that another rank has not yet matched.
static bool waits_for_a_launch(const Comm *comm) {
  const Clique *clique = comm->clique;
  for (int other = 0; other < clique->size; other++) {
    if (comm->launched > clique->comms[other]->launched || channel_waits(&clique->channels[comm->rank][other], SENDER) ||
        channel_waits(&clique->channels[other][comm->rank], RECEIVER)) {
      return true;
    }
  }
  return false;
}

bool clique_holds_device(int device) {
  for (Clique *clique = cliques; clique; clique = clique->next) {
    for (int rank = 0; rank < clique->size && clique->joined == clique->size; rank++) {
      const Comm *comm = clique->comms[rank];
      if ((device == NONE || comm->object.device == device) && !comm->object.released && waits_for_a_launch(comm)) return true;
    }
  }
  return false;
}

void comm_check_deadlock(void) {
  int held = device_has_own_process() ? device_current() : NONE;
  if (clique_holds_device(held)) misuse("a collective is in flight that not all ranks have joined, which can deadlock");
}
