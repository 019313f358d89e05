// ncclCommSplit. The parent reports the progress, and the child's handle is written late.

#include "comm.h"

// form_children gives the children of each color a clique.
static void form_children(Clique *parents) {
  Clique *cliques[MAX_DEVICES]; // by the parent's rank
  for (int rank = 0; rank < parents->size; rank++) {
    const Comm *own = parents->comms[rank];
    int size = 0, before = 0, first = rank;
    for (int other = 0; other < parents->size; other++) {
      const Comm *peer = parents->comms[other];
      if (peer->split.color != own->split.color) continue;
      if (size++ == 0) first = other;
      before += peer->split.key < own->split.key || (peer->split.key == own->split.key && other < rank);
    }
    cliques[rank] = first == rank ? clique_new() : cliques[first];
    Status status = comm_enter(own->split.child, cliques[rank], size, before);
    if (status != OK) parents->error = status;
  }
}

Status comm_split(void *handle, int color, int key, void **child, bool blocking) {
  Comm *parent = handle;
  TRY(comm_require_ready(parent));
  TRY(object_own(parent, "communicator"));
  TRY(REQUIRE(color >= 0, OK));
  if (parent->unfinished > 0) return misuse("the communicator's collectives were not waited for");
  comm_check_deadlock();
  *child = NULL;
  parent->split.child = object_new("communicator", sizeof(Comm));
  parent->split.child->blocking = blocking;
  parent->split.handle = child;
  parent->split.color = color;
  parent->split.key = key;
  if (++parent->clique->splitting == parent->clique->size) {
    parent->clique->splitting = 0;
    form_children(parent->clique);
  }
  return comm_begin(parent, SPLITTING);
}

void split_proceed(Comm *parent) {
  Comm *child = parent->split.child;
  if (!child->clique) return;
  if ((parent->blocking || child->blocking) && !comm_proceed(child)) return; // nobody will poll it
  if (*parent->split.handle) parent->stage = READY;
  *parent->split.handle = child;
}
