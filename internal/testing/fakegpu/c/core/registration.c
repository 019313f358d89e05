// Buffers that a program has registered with a communicator. A window is one that all ranks register together.

#include "comm.h"

enum { WINDOW_ALIGNMENT = 4096 };

struct Registration {
  Object object;
  Span span;
  Registration *next;
};

static const char *kind_of(bool window) { return window ? "window" : "buffer registration"; }

static Status find(Span *span, Comm *comm, const void *address, size_t size) {
  TRY(comm_require_ready(comm));
  TRY(object_own(comm, "communicator"));
  return REQUIRE(size > 0, memory_find(span, address, size, comm->object.device));
}

static Registration *add(Comm *comm, Span span, bool window) {
  Registration *added = object_new(kind_of(window), sizeof *added);
  *added = (Registration){added->object, span, comm->registrations};
  memory_register(span, 1);
  return comm->registrations = added;
}

Status comm_register(void *comm, const void *address, size_t size, void **handle) {
  Span span;
  TRY(find(&span, comm, address, size));
  return ANSWER(handle, add(comm, span, false));
}

Status comm_register_window(void *handle, const void *address, size_t size, void **window) {
  Comm *comm = handle;
  Span span;
  TRY(find(&span, comm, address, size));
  if (group_is_open()) return misuse("the fake library takes no window in a group");
  if (!memory_is_shareable(span)) return misuse("a window needs memory from ncclMemAlloc");
  if ((uintptr_t)address % WINDOW_ALIGNMENT) return misuse("the window is misaligned");
  comm_check_deadlock();
  *window = NULL;
  comm->window.handle = window;
  comm->window.latest = add(comm, span, true);
  comm->window.count++;
  return comm_begin(comm, REGISTERING);
}

void window_proceed(Comm *comm) {
  for (int rank = 0; rank < comm->clique->size; rank++) {
    if (comm->clique->comms[rank]->window.count < comm->window.count) return;
  }
  *comm->window.handle = comm->window.latest;
  comm->stage = READY;
}

static void drop(Registration **link) {
  memory_register((*link)->span, -1);
  object_release(*link);
  *link = (*link)->next;
}

Status comm_deregister(void *handle, void *registration, bool window) {
  Comm *comm = handle;
  TRY(comm_require_usable(comm));
  TRY(object_live(registration, kind_of(window)));
  Registration **link = &comm->registrations;
  while (*link && *link != registration) link = &(*link)->next;
  if (!*link) return misuse("the buffer is registered with another communicator");
  if (comm->unfinished > 0 && memory_is_held((*link)->span)) return misuse("queued work still uses the memory");
  drop(link);
  return OK;
}

void deregister_all(Comm *comm) {
  while (comm->registrations) drop(&comm->registrations);
}

static bool covers(const Comm *comm, Span span) {
  for (const Registration *r = comm->registrations; r; r = r->next) {
    if (r->span.block == span.block && r->span.bytes <= span.bytes && span.bytes + span.size <= r->span.bytes + r->span.size) return true;
  }
  return !span.block; // which the call doesn't use
}

bool is_registered(const Part *part) { return covers(part->request.comm, part->src) && covers(part->request.comm, part->dst); }
