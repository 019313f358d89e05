// What the files of the NCCL stand-in share.
#pragma once

#include "internal.h"

// Part is a rank's checked request.
typedef struct Part {
  Request request;
  Span src, dst;
  bool corrupt; // what arrives at this rank is damaged
  Mark before;  // where in its stream the collective starts
  struct Part *next;
} Part;

// Collective is all that differs between collectives.
struct Collective {
  // locate checks the arguments of rank, one of ranks, and fills in its spans.
  Status (*locate)(Part *part, int rank, int ranks, int device);
  // move does the work once every rank has arrived.
  void (*move)(const Part parts[], int ranks);
};

typedef struct Comm Comm;

// Round is one collective of all ranks.
typedef struct Round {
  Part *parts[MAX_DEVICES];
  bool moved;
  struct Round *next;
} Round;

// Clique is the communicators that share an id.
typedef struct Clique {
  int size, joined;
  Comm *members[MAX_DEVICES];
  Round *rounds; // the first
  Status error;
  struct Clique *next;
} Clique;

struct Comm {
  Object object;
  Clique *clique;
  int rank;
  enum { STARTING, READY, LAUNCHING, FINALIZING, FINALIZED } stage;
  bool polled;      // since the stage began
  Part *unqueued;   // while LAUNCHING
  Round **upcoming; // where its next collective is, or will be
  uint64_t launched, finished;
};

// comm.c
Status comm_require_ready(Comm *comm);
// comm_begin starts a stage that only polling ends.
Status comm_begin(Comm *comm, int stage);

// round.c
// round_join puts a part on its stream, as the communicator's next collective.
void round_join(Comm *comm, Part *part);
