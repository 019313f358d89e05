// Compiled code on a device.

#include "module.h"

// Use is the latest launch of a module's code on one stream.
typedef struct Use {
  Mark mark;
  struct Use *next;
} Use;

struct Module {
  Object object;
  Use *uses;
  char kernels[]; // with a space before and after each
};

static bool starts_with_word(const char *text, const char *word) {
  return !strncmp(text, word, strlen(word)) && text[strlen(word)] == ' ';
}

Status module_load(void **handle, const void *image, const char *architecture) {
  TRY(device_require());
  if (!image || strncmp(image, IMAGE_START, strlen(IMAGE_START))) return misuse("the image is not a compiler's");
  const char *words = (const char *)image + strlen(IMAGE_START);
  if (!starts_with_word(words, architecture)) return misuse("the image is for another architecture");
  comm_check_quiet();
  Module *module = object_new("module", sizeof *module + strlen(words));
  strcpy(module->kernels, words + strlen(architecture));
  return ANSWER(handle, module);
}

Status module_unload(void *handle) {
  TRY(object_own(handle, "module"));
  for (Use *use = ((Module *)handle)->uses; use; use = use->next) {
    if (!mark_is_reached(use->mark)) return misuse("queued work still uses the module");
  }
  comm_check_quiet();
  object_release(handle);
  return OK;
}

Status module_function(void **handle, void *module, const char *name) {
  TRY(object_own(module, "module"));
  const char *space = ((Module *)module)->kernels;
  while (space && !starts_with_word(space + 1, name)) space = strchr(space + 1, ' ');
  if (!space) return misuse("the module has no such kernel");
  comm_check_quiet(); // a driver that loads lazily does so now
  Function *function = zeroed(sizeof *function + strlen(name) + 1);
  function->object = (Object){.kind = "function", .device = device_current()};
  function->module = module;
  strcpy(function->name, name);
  return ANSWER(handle, function);
}

void module_use(Module *module, Mark mark) {
  Use **link = &module->uses;
  while (*link && (*link)->mark.stream != mark.stream) link = &(*link)->next;
  if (!*link) *link = zeroed(sizeof **link);
  (*link)->mark = mark;
}
