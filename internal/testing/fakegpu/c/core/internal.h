// What the core's files share. All of it is used under the lock that CALL takes.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "core.h"

// TRY returns from the function unless status is OK.
#define TRY(status)                \
  do {                             \
    Status tried = (status);       \
    if (tried != OK) return tried; \
  } while (0)

// settings.c
size_t device_memory(void);
bool device_has_own_process(void);
// connection_memory is FAKE_CONNECTION_MIB, in bytes.
size_t connection_memory(void);
// kernel_compiler is FAKE_COMPILER, or else host/compile.sh beside this library.
const char *kernel_compiler(void);
const char *temporary_folder(void);
// clock_counts_work is FAKE_TICKS.
bool clock_counts_work(void);
// flaw_is says whether FAKE_FLAW is the given one.
bool flaw_is(const char *name);
// fatal ends the process over a mistake in a test's set-up.
_Noreturn void fatal(const char *why);
void *zeroed(size_t size);

// ledger.c
void ledger_add(const char *kind, const char *name, int device, int change);

// fault.c
typedef struct {
  bool lost;    // every call fails, and queued work is dropped
  bool frozen;  // queued work never runs
  bool cut_off; // its communicator has an asynchronous error
} Health;
extern Health health[MAX_DEVICES];
typedef enum { PROCEED, PROCEED_CORRUPTLY, PROCEED_SLOWLY, PROCEED_AND_STALL, REFUSE, HANG } Verdict;
Verdict fault_judge(const char *call, int device);
// fault_spares says that the fault is limited to the link to one peer, and neither of these devices is that peer.
bool fault_spares(int device, int other);

// call.c
// call_corrupts says that the data which the current call moves is to arrive damaged.
bool call_corrupts(void);
// call_slows says that the work which the current call queues is to take four ticks.
bool call_slows(void);
// call_joins tells between which devices the current call moves data, since a fault may be on another link.
void call_joins(int device, int other);
// call_stalls says that the work which the current call queues is never to end.
bool call_stalls(void);
// call_launches is the check that rocBLAS and RCCL make when they start a kernel.
Status call_launches(void);

// device.c
Status device_require(void);
// device_reaches says whether the device's kernels may use the other's memory.
bool device_reaches(int device, int other);

// object.c. Objects are never freed, so a use after release is always noticed.
typedef struct {
  const char *kind;
  int device;
  bool released;
} Object;
// object_new returns size zeroed bytes that begin with an Object of the current device.
void *object_new(const char *kind, size_t size);
Status object_live(const void *object, const char *kind);
// object_own also requires that the object belongs to the current device.
Status object_own(const void *object, const char *kind);
void object_release(void *object);

// memory.c
typedef struct Block Block;
// Span is a checked range of device or registered host memory.
typedef struct {
  Block *block;
  char *bytes;
  size_t size;
} Span;
// memory_take and memory_give_back count device memory that a library keeps for itself.
Status memory_take(int device, size_t size);
void memory_give_back(int device, size_t size);
Status memory_find(Span *span, const void *address, size_t size, int device);
// memory_find_rows is memory_find for at least one row, with pitch bytes from each to the next.
Status memory_find_rows(Span *span, Side side, size_t width, size_t height);
// memory_expose opens the addresses that the device's kernels may use, and closes the others. Each call ends with NONE.
void memory_expose(int device);
// memory_hold counts the queued work that uses a span.
void memory_hold(Span span, int change);
bool memory_is_held(Span span);
// memory_register counts a span's registrations with communicators.
void memory_register(Span span, int change);
bool memory_is_shareable(Span span);
bool ranges_overlap(const void *a, size_t a_size, const void *b, size_t b_size);

// stream.c
typedef struct Stream Stream;
// Mark is the point in a stream after its first `position` pieces of work.
typedef struct {
  Stream *stream;
  uint64_t position;
} Mark;
// Work is the start of a struct from zeroed, which the stream frees when it is done.
enum { MAX_SPANS = 20 };
typedef struct Work {
  bool (*run)(struct Work *); // false if it has to wait for something
  Span spans[MAX_SPANS];
  struct Work *next;
  size_t size; // of the whole struct; set by kernels, which graphs copy
  bool instant, slow, corrupt;
} Work;
// stream_capture is the place of the stream's capture, which is NULL while it runs its work.
typedef struct Capture Capture;
Capture **stream_capture(Stream *stream);
Mark stream_end(Stream *stream);
Mark stream_push(Stream *stream, Work *work);
// device_ticks counts the work that a device has done.
uint64_t device_ticks(int device);
// stream_drop_all empties the streams of a lost device.
void stream_drop_all(int device);
bool mark_is_reached(Mark mark);
// mark_reach runs the work before mark and what that waits for, and nothing else.
bool mark_reach(Mark mark);

// copy.c
void link_transfer(char *dst, const char *src, size_t size, bool corrupt);

// numbers.c
bool type_is_float(Type type);
double number_load(const char *bytes, Type type, Rounding rounding);
void number_store(char *bytes, Type type, double value);

// arithmetic.c. dst may be an input. op is not AVERAGE.
void numbers_combine(char *dst, const char *a, const char *b, size_t size, Type type, Op op);
void numbers_divide(char *dst, const char *src, size_t size, Type type, int divisor);

// connection.c
// connections_counted says that the program has read the device's free memory.
void connections_counted(int device);

// graph.c and launch.c. A group of NCCL's calls is a list of parts.
typedef struct Part Part;
void capture_add_group(Capture *capture, const Part *group);
// group_hold counts the graphs and executables that have a group.
void group_hold(const Part *group, int change);
Status group_replay(const Part *group, Stream *stream);

// clique.c
// call_pause lets other threads make calls for a moment.
void call_pause(void);
// comm_check_deadlock enters a violation if the current call could deadlock with a collective.
void comm_check_deadlock(void);
