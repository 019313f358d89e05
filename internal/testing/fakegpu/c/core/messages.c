// Matches the sends and receives between two ranks by their order. Nothing is
// buffered, so each holds its stream until the other end has arrived.

#include "comm.h"

typedef struct {
  Work work;
  Comm *comm;
  Message *message;
} Posting;

static Status locate(Part *part, int rank, int ranks, int device) {
  (void)rank;
  Request r = part->request;
  TRY(REQUIRE(r.peer >= 0 && r.peer < ranks, OK));
  return r.collective == &collective_send ? memory_find(&part->src, r.src, r.size, device) : memory_find(&part->dst, r.dst, r.size, device);
}

const Collective collective_send = {.locate = locate}, collective_receive = {.locate = locate};

bool is_message(const Part *part) { return !part->request.collective->move; }

static int end_of(const Part *part) { return part->request.collective == &collective_send ? SENDER : RECEIVER; }

static bool is_to_self(const Part *part) { return part->request.peer == ((Comm *)part->request.comm)->rank; }

// is_skipped says that a receive is from the rank itself, and that the send which it matches is from the same place.
static bool is_skipped(const Part *receive, const Part *group) {
  if (!is_to_self(receive)) return false;
  int earlier = 0;
  for (const Part *part = group; part != receive; part = part->next) {
    earlier += part->request.collective == &collective_receive && is_to_self(part);
  }
  for (const Part *part = group; part; part = part->next) {
    if (part->request.collective == &collective_send && is_to_self(part) && earlier-- == 0) return part->request.src == receive->request.dst;
  }
  return false;
}

// overwrites allows a receive to be repeated, since one peer's messages arrive in order.
static bool overwrites(const Part *receive, const Part *other) {
  Request r = receive->request, o = other->request;
  if (end_of(other) == RECEIVER && r.peer == o.peer && r.dst == o.dst && r.size == o.size) return false;
  return ranges_overlap(r.dst, r.size, end_of(other) == SENDER ? o.src : o.dst, o.size);
}

Status messages_check(const Part *group) {
  int to_self[2] = {0};
  for (const Part *part = group; part; part = part->next) {
    if (!is_message(part)) continue;
    to_self[end_of(part)] += is_to_self(part);
    if (end_of(part) == SENDER || is_skipped(part, group)) continue;
    for (const Part *other = group; other; other = other->next) {
      if (is_message(other) && overwrites(part, other)) return misuse("a receive overlaps another message of its group");
    }
  }
  return to_self[SENDER] == to_self[RECEIVER] ? OK : misuse("a message to the rank itself needs both ends in one group");
}

static bool arrives(const Part *part) { return part && comm_is_reachable(part->request.comm) && mark_reach(part->before); }

static bool run_posting(Work *work) {
  Comm *comm = ((Posting *)work)->comm;
  Message *message = ((Posting *)work)->message;
  if (!message->moved && !comm->object.released) {
    const Part *send = message->ends[SENDER], *receive = message->ends[RECEIVER];
    if (!arrives(send) || !arrives(receive) || comm->clique->error != OK) return false;
    // Advancing the other end's stream may already have run this message.
    if (!message->moved && receive->dst.bytes != send->src.bytes) {
      link_transfer(receive->dst.bytes, send->src.bytes, send->request.size, send->corrupt || receive->corrupt);
    }
    message->moved = true;
  }
  comm->unfinished--;
  return true;
}

void message_post(Comm *comm, Part *part) {
  Request r = part->request;
  int end = end_of(part);
  Channel *channel = end == SENDER ? &comm->clique->channels[comm->rank][r.peer] : &comm->clique->channels[r.peer][comm->rank];
  Message **link = channel->latest[end] ? &channel->latest[end]->next : &channel->first;
  if (!*link) *link = zeroed(sizeof **link);
  Message *message = channel->latest[end] = *link;
  message->ends[end] = part;
  const Part *other = message->ends[!end];
  if (other && (other->request.size != r.size || other->request.type != r.type)) {
    comm->clique->error = misuse("a send and its receive disagree on the count or type");
  }
  Posting *posting = zeroed(sizeof *posting);
  *posting = (Posting){{.run = run_posting, .spans = {part->src, part->dst}, .slow = part->slow}, comm, message};
  stream_push(r.stream, &posting->work);
}

bool channel_waits(const Channel *channel, int end) { return channel->latest[end] && !channel->latest[end]->ends[!end]; }
