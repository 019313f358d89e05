// NCCL's connections. Each takes device memory when it is first used, and keeps it until the communicator is freed.

#include "comm.h"

// uncounted is the connections that each device has made since its free memory was last read.
static int uncounted[MAX_DEVICES];

static Status connect_once(Comm *comm, bool *connected, const char *name) {
  int device = comm->object.device;
  if (*connected) return OK;
  TRY(memory_take(device, connection_memory()));
  *connected = true;
  comm->connections++;
  uncounted[device]++;
  ledger_add("connected", name, device, 1);
  ledger_add("uncounted", "connection", device, 1);
  return OK;
}

// NCCL has connections for each algorithm. Here a small collective runs on a tree, and a large one on a ring.
enum { SMALL_COLLECTIVE = 256 };

Status connect_at_start(Comm *comm) {
  const char *late = getenv("NCCL_RUNTIME_CONNECT");
  if (!late || strcmp(late, "0")) return OK;
  TRY(connect_once(comm, &comm->needed.tree, "tree"));
  TRY(connect_once(comm, &comm->needed.ring, "ring"));
  return ANSWER(&comm->offered, comm->needed);
}

static Status connect_peer(Comm *comm, int end, int peer) {
  return peer == comm->rank ? OK : connect_once(comm, &comm->needed.peer[end][peer], end == SENDER ? "send" : "receive");
}

Status connect_for(Comm *comm, const Part *part) {
  Request r = part->request;
  if (is_message(part)) return connect_peer(comm, r.collective == &collective_send ? SENDER : RECEIVER, r.peer);
  if (!r.collective->links) {
    return r.size <= SMALL_COLLECTIVE ? connect_once(comm, &comm->needed.tree, "tree") : connect_once(comm, &comm->needed.ring, "ring");
  }
  for (int peer = 0; peer < comm->clique->size; peer++) {
    if (r.collective->links(comm->rank, peer, r.root)) TRY(connect_peer(comm, SENDER, peer));
    if (r.collective->links(peer, comm->rank, r.root)) TRY(connect_peer(comm, RECEIVER, peer));
  }
  return OK;
}

bool connections_are_met(const Comm *comm) {
  const Connections *own = &comm->offered;
  for (int peer = 0; peer < comm->clique->size; peer++) {
    const Connections *other = &comm->clique->comms[peer]->offered;
    if ((own->tree && !other->tree) || (own->ring && !other->ring)) return false;
    for (int end = SENDER; end <= RECEIVER; end++) {
      if (own->peer[end][peer] && !other->peer[!end][comm->rank]) return false;
    }
  }
  return true;
}

void disconnect(Comm *comm) { memory_give_back(comm->object.device, comm->connections * connection_memory()); }

void connections_counted(int device) {
  if (uncounted[device]) ledger_add("uncounted", "connection", device, -uncounted[device]);
  uncounted[device] = 0;
}
