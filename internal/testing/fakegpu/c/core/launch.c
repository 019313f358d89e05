// Puts a group's calls on their streams, or into the graph that those are capturing.

#include "comm.h"

// start starts all of a group's sends and receives at the same point in the stream, so that none blocks another.
static void start(Comm *comm, Part *group) {
  int collectives = 0;
  for (Part *part = group; part; part = part->next) part->before = stream_end(part->request.stream);
  for (Part *part = group; part; part = part->next) {
    (is_message(part) ? message_post : round_join)(comm, part);
    comm->unfinished++;
    collectives += !is_message(part);
    if (is_registered(part)) ledger_add("note", "registered calls", comm->object.device, 1);
  }
  if (collectives > 1) ledger_add("note", "groups of collectives", comm->object.device, 1);
}

void group_launch(Comm *comm, Part *group) {
  if (*stream_capture(group->request.stream) != group->capture) {
    comm->clique->error = misuse("a capture began or ended before the call was polled to success");
  } else if (group->capture) {
    capture_add_group(group->capture, group);
  } else {
    start(comm, group);
  }
}

void group_hold(const Part *group, int change) { ((Comm *)group->request.comm)->graphs += change; }

Status group_replay(const Part *group, Stream *stream) {
  Comm *comm = group->request.comm;
  Part *copies = NULL, **link = &copies;
  for (const Part *part = group; part; part = part->next) {
    Part *copy = *link = memcpy(zeroed(sizeof *part), part, sizeof *part);
    link = &copy->next;
    copy->request.stream = stream;
    TRY(copy->request.collective->locate(copy, comm->rank, comm->clique->size, comm->object.device)); // the memory may be gone
    ledger_add("note", "replayed calls", comm->object.device, 1);
  }
  start(comm, copies);
  return OK;
}
