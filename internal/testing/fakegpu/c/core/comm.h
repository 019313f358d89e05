// What the files of the fake NCCL share.
#pragma once

#include "internal.h"

// Part is a rank's checked request.
struct Part {
  Request request;
  Span src, dst;
  bool corrupt; // what arrives at this rank is damaged
  bool slow;
  Mark before;  // where in its stream it starts
  Capture *capture; // of its stream, when it was called
  Part *next;
};

// Collective is all that differs between collectives.
struct Collective {
  // locate checks the arguments of rank, one of ranks, and fills in its spans.
  Status (*locate)(Part *part, int rank, int ranks, int device);
  // move does the work once every rank has arrived. A send or receive has none.
  void (*move)(const Part parts[], int ranks);
  // links is set if NCCL makes the collective of messages. It says whether one rank sends to another.
  bool (*links)(int from, int to, int root);
};

typedef struct Comm Comm;
typedef struct Registration Registration;

// Round is one collective of all ranks.
typedef struct Round {
  Part *parts[MAX_DEVICES];
  bool moved;
  struct Round *next;
} Round;

// Message is a send and the receive that matches it.
typedef struct Message {
  Part *ends[2];
  bool moved;
  struct Message *next;
} Message;

enum { SENDER, RECEIVER };

// Channel is the messages from one rank to another.
typedef struct {
  Message *first, *latest[2]; // of each end
} Channel;

// Clique is the communicators that share an id.
typedef struct Clique {
  int size, joined;
  Comm *comms[MAX_DEVICES];
  Round *rounds; // the first
  Channel channels[MAX_DEVICES][MAX_DEVICES]; // by sender and receiver
  char address[256]; // NCCL_COMM_ID, if that made the id
  Status error;
  int splitting; // ranks that wait for the others to call ncclCommSplit
  struct Clique *next;
} Clique;

// Connections is a rank's side of its connections.
typedef struct {
  bool tree, ring, peer[2][MAX_DEVICES]; // the last by this rank's end, and the peer
} Connections;

struct Comm {
  Object object;
  bool blocking;
  _Atomic int callers; // threads inside a call on it
  Clique *clique;
  int rank;
  enum { STARTING, READY, LAUNCHING, SPLITTING, REGISTERING, FINALIZING, FINALIZED } stage;
  int64_t ready_ms; // when starting can end
  bool polled;      // since the stage began
  Part *unqueued;   // while LAUNCHING
  struct { Comm *child; void **handle; int color, key; } split; // while SPLITTING
  struct { Registration *latest; void **handle; int count; } window;
  Registration *registrations;
  int graphs;       // and executables, that hold its calls
  Round **upcoming; // where its next collective is, or will be
  uint64_t launched;   // collectives
  uint64_t unfinished; // collectives, sends and receives
  Connections needed, offered; // the other ranks learn of the first when a group ends
  int connections;
};

// clique.c
Clique *clique_new(void);
Clique *clique_find(const char id[128]);
// clique_holds_device says that a collective or message waits on the device for a rank that has not launched it. NONE is any device.
bool clique_holds_device(int device);

// comm.c
// comm_is_reachable says that other ranks can still move data to and from this one.
bool comm_is_reachable(const Comm *comm);
// comm_require_usable refuses a released communicator, and a blocking one that another thread is inside.
Status comm_require_usable(Comm *comm);
Status comm_require_ready(Comm *comm);
// comm_begin starts a stage. A blocking communicator waits for its end, and any other has to be polled.
Status comm_begin(Comm *comm, int stage);
// comm_proceed ends the stage if it can, and says whether none is left in progress.
bool comm_proceed(Comm *comm);

// comm_enter makes a communicator a rank of a clique.
Status comm_enter(Comm *comm, Clique *clique, int size, int rank);

// split.c
// split_proceed is the background work of a parent.
void split_proceed(Comm *parent);

// registration.c
// window_proceed is the background work of registering a window.
void window_proceed(Comm *comm);
void deregister_all(Comm *comm);
// is_registered says that all the memory which a part uses is registered with its communicator.
bool is_registered(const Part *part);

// group.c and launch.c
bool group_is_open(void);
void group_launch(Comm *comm, Part *group);

// connection.c
// connect_at_start makes the collectives' connections, if NCCL_RUNTIME_CONNECT is 0.
Status connect_at_start(Comm *comm);
// connect_for makes the connections that a part needs, unless they are there.
Status connect_for(Comm *comm, const Part *part);
// connections_are_met says that the other ranks have offered their side of all that this one has.
bool connections_are_met(const Comm *comm);
void disconnect(Comm *comm);

// round.c
// round_join puts a part on its stream, as the communicator's next collective.
void round_join(Comm *comm, Part *part);

// collectives.c
// in_place_or_apart allows the one overlap that NCCL does: part at the given offset in whole.
Status in_place_or_apart(const void *part, size_t size, const void *whole, size_t whole_size, size_t offset);

// messages.c
bool is_message(const Part *part);
// messages_check refuses a group whose sends and receives don't go together.
Status messages_check(const Part *group);
// message_post puts a send or receive on its stream. It may start once part->before is reached.
void message_post(Comm *comm, Part *part);
// channel_waits says that an end has posted a message which the other has not.
bool channel_waits(const Channel *channel, int end);
