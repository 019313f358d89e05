// The simulated machine, as the environment describes it.

#include <stdio.h>

#include "internal.h"

_Noreturn void give_up(const char *why) {
  fprintf(stderr, "stand-in: %s\n", why);
  _Exit(99);
}

void *zeroed(size_t size) {
  void *memory = calloc(1, size ? size : 1);
  if (!memory) give_up("out of host memory");
  return memory;
}

static long setting(const char *name, long otherwise) {
  const char *text = getenv(name);
  return text ? atol(text) : otherwise;
}

int device_count(void) {
  long count = setting("STANDIN_GPUS", 8);
  if (count < 0 || count > MAX_DEVICES) give_up("STANDIN_GPUS is out of range");
  return (int)count;
}

size_t device_memory(void) { return (size_t)setting("STANDIN_MEMORY_MIB", 4096) << 20; }

bool device_is_old(void) { return setting("STANDIN_OLD_GPUS", 0); }
