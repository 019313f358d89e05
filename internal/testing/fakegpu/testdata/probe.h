// A probe is a program that uses and misuses the fake libraries on purpose. It runs
// the scenario named on its command line, and the Go test reads the ledger.
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : (printf("%s:%d: %s\n", __FILE__, __LINE__, #condition), exit(1)))
#define WORKS(call) CHECK((call) == 0)
#define FAILS(call) CHECK((call) != 0)

// SCENARIO defines a function that main finds by its name.
#define SCENARIO(name) __attribute__((visibility("default"))) void scenario_##name(void)

enum { SIZE = 64 };

// offers says whether dlsym finds an entry point in one of the libraries.
static inline bool offers(const char *file, const char *name) {
  void *library = dlopen(file, RTLD_LAZY);
  CHECK(library);
  return dlsym(library, name);
}
