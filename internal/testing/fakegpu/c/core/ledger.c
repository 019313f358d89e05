// Counters of calls, held resources, faults and violations. They live in a
// mapped file, since a Go program ends without running C's exit handlers.

#define _DEFAULT_SOURCE
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "internal.h"

// Counter is mirrored in ledger_test.go.
typedef struct {
  int64_t count;
  int32_t device;
  char kind[12];
  char name[168];
} Counter;

enum { MAX_COUNTERS = 2048 };

static Counter *open_ledger(void) {
  size_t size = MAX_COUNTERS * sizeof(Counter);
  const char *folder = getenv("FAKE_LEDGER");
  if (!folder) return zeroed(size);
  char path[4096];
  snprintf(path, sizeof path, "%s/XXXXXX", folder);
  int file = mkstemp(path);
  if (file < 0 || ftruncate(file, (off_t)size) != 0) fatal("can't make a file in FAKE_LEDGER");
  Counter *counters = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (counters == MAP_FAILED) fatal("can't map the ledger");
  close(file);
  return counters;
}

static bool counts(const Counter *counter, const char *kind, const char *name, int device) {
  return counter->device == device && !strncmp(counter->name, name, sizeof counter->name - 1) && !strcmp(counter->kind, kind);
}

static Counter *find_or_add(const char *kind, const char *name, int device) {
  static Counter *counters;
  if (!counters) counters = open_ledger();
  for (Counter *counter = counters; counter < counters + MAX_COUNTERS; counter++) {
    if (!counter->kind[0]) {
      counter->device = device;
      snprintf(counter->name, sizeof counter->name, "%s", name);
      snprintf(counter->kind, sizeof counter->kind, "%s", kind);
    }
    if (counts(counter, kind, name, device)) return counter;
  }
  fatal("the ledger is full");
}

void ledger_add(const char *kind, const char *name, int device, int change) {
  // Most names are literals, so their addresses lead to a good guess.
  enum { GUESSES = 4093 };
  static Counter *guesses[GUESSES];
  Counter **guess = &guesses[((uintptr_t)name * 32 + (uintptr_t)kind + (unsigned)device) % GUESSES];
  if (!*guess || !counts(*guess, kind, name, device)) *guess = find_or_add(kind, name, device);
  (*guess)->count += change;
}
