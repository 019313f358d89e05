// What every entry point does first and last: locking, counting and fault injection.

#define _DEFAULT_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "internal.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// The call that holds the lock.
static struct {
  const char *name;
  int device;
  Verdict verdict;
} call;

bool call_enter(const char *name, int device) {
  pthread_mutex_lock(&lock);
  ledger_add("call", name, device, 1);
  call.name = name;
  call.device = device;
  call.verdict = fault_judge(name, device);
  if (call.verdict == HANG) {
    memory_expose(NONE);
    pthread_mutex_unlock(&lock);
    for (;;) pause();
  }
  return call.verdict != REFUSE;
}

Status call_leave(Status status) {
  memory_expose(NONE);
  pthread_mutex_unlock(&lock);
  return status;
}

void call_pause(void) {
  __typeof__(call) own = call;
  memory_expose(NONE);
  pthread_mutex_unlock(&lock);
  usleep(100);
  pthread_mutex_lock(&lock);
  call = own;
}

void call_note(const char *name) {
  pthread_mutex_lock(&lock);
  ledger_add("note", name, NONE, 1);
  pthread_mutex_unlock(&lock);
}

bool call_corrupts(void) { return call.verdict == PROCEED_CORRUPTLY; }

bool call_slows(void) { return call.verdict == PROCEED_SLOWLY; }

void call_joins(int device, int other) {
  if (fault_spares(device, other)) call.verdict = PROCEED;
}

bool call_stalls(void) { return call.verdict == PROCEED_AND_STALL; }

Status misuse(const char *what) {
  char text[256];
  snprintf(text, sizeof text, "%s: %s", call.name, what);
  ledger_add("violation", text, call.device, 1);
  return MISUSE;
}

int *last_error(void) {
  static _Thread_local int code;
  return &code;
}

Status call_launches(void) { return *last_error() ? misuse("an earlier HIP error was left on the thread") : OK; }

const char *status_text(Status status) {
  static const char *const texts[STATUSES] = {
      [OK] = "no error",
      [PENDING] = "not ready",
      [ALREADY_ENABLED] = "peer access is already enabled",
      [NO_DEVICE] = "no device",
      [NO_MEMORY] = "out of memory",
      [MISUSE] = "invalid use of the fake library",
      [FAULT] = "simulated fault",
      [UNKNOWN_ADDRESS] = "unknown address",
      [UNSUPPORTED] = "not supported",
      [NO_LIBRARY] = "a library is missing",
  };
  return status < STATUSES ? texts[status] : "unknown status";
}
