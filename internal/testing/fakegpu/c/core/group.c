// Groups of calls, which belong to the thread that started them.

#include "comm.h"

static _Thread_local struct {
  int depth;
  Status error;
  Part *first, *last;
} group;

Status group_start(void) {
  group.depth++;
  return OK;
}

bool group_is_open(void) { return group.depth > 0; }

void *group_comm(void) { return group.first ? group.first->request.comm : NULL; }

Status group_fail(Status status) {
  if (group.depth > 0 && status != OK && status != PENDING) group.error = status;
  return status;
}

static Status check(Part *part) {
  Comm *comm = part->request.comm;
  TRY(comm_require_ready(comm));
  TRY(object_live(part->request.stream, "stream"));
  if (((Object *)part->request.stream)->device != comm->object.device) return misuse("the stream belongs to another device");
  if (group.first && group.first->request.comm != comm) return misuse("the fake library takes one communicator in a group");
  part->capture = *stream_capture(part->request.stream);
  if (group.first && group.first->capture != part->capture) return misuse("a group's calls must all be in one capture, or in none");
  if (group.last && group.last->request.collective == &collective_broadcast && part->request.collective == &collective_broadcast) {
    ledger_add("note", "grouped broadcasts", comm->object.device, 1); // right, but NCCL has only a ring for them
  }
  TRY(call_launches());
  return part->request.collective->locate(part, comm->rank, comm->clique->size, comm->object.device);
}

Status group_add(Request request) {
  if (!request.collective->move) call_joins(request.peer, request.peer);
  Part part = {.request = request, .corrupt = call_corrupts(), .slow = call_slows()};
  TRY(check(&part));
  TRY(connect_for(request.comm, &part));
  group_start(); // a call on its own is a group of one
  Part *kept = memcpy(zeroed(sizeof part), &part, sizeof part);
  *(group.first ? &group.last->next : &group.first) = kept;
  group.last = kept;
  return group_end();
}

Status group_end(void) {
  if (group.depth == 0) return misuse("the thread is in no group");
  if (--group.depth > 0) return OK;
  Status error = group.error;
  Part *parts = group.first;
  memset(&group, 0, sizeof group);
  if (error != OK || !parts) return error;
  Comm *comm = parts->request.comm;
  TRY(comm_require_ready(comm));
  TRY(messages_check(parts));
  comm->unqueued = parts;
  comm->offered = comm->needed;
  return comm_begin(comm, LAUNCHING);
}
