// What the files of the compiler and its kernels share.
#pragma once

#include "internal.h"

// An image is IMAGE_START, then the architecture and the kernels' names, each followed by a space.
#define IMAGE_START "stand-in image for "

typedef struct Module Module;

// Function is not counted in the ledger, since it goes with its module.
typedef struct Function {
  Object object;
  struct Function *next;
  Module *module;
  bool asked_for_shared;
  unsigned shared_bytes; // as last asked for
  char name[];
} Function;

// module_use says that the module's code is needed until mark is reached.
void module_use(Module *module, Mark mark);
