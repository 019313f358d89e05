// The run-time compiler, which only notes the names of a source's kernels.

#define _DEFAULT_SOURCE
#include <stdio.h>

#include "module.h"

typedef struct {
  Object object;
  char *image; // once compiled
  char source[];
} Program;

Status program_create(void **handle, const char *source) {
  TRY(device_require());
  TRY(REQUIRE(source && *source, OK));
  Program *program = object_new("program", sizeof *program + strlen(source) + 1);
  strcpy(program->source, source);
  return ANSWER(handle, program);
}

Status program_destroy(void **handle) {
  TRY(object_own(*handle, "program"));
  object_release(*handle);
  return ANSWER(handle, NULL);
}

// after returns what follows the first phrase in text, or NULL.
static const char *after(const char *text, const char *phrase) {
  const char *found = strstr(text, phrase);
  return found ? found + strlen(phrase) : NULL;
}

// list_kernels knows plain definitions, and a macro KERNEL that pastes its first argument to a prefix.
static int list_kernels(FILE *image, const char *source) {
  int count = 0;
  for (const char *name = source; (name = after(name, "extern \"C\" __global__ void "));) {
    int length = (int)strcspn(name, "(#");
    if (name[length] == '(') {
      fprintf(image, "%.*s ", length, name);
      count++;
      continue;
    }
    for (const char *suffix = name; (suffix = after(suffix, "\nKERNEL(")); count++) {
      fprintf(image, "%.*s%.*s ", length, name, (int)strcspn(suffix, ",)"), suffix);
    }
  }
  return count;
}

Status program_compile(void *handle, const char *architecture) {
  TRY(object_own(handle, "program"));
  Program *program = handle;
  if (strstr(program->source, "#include")) return misuse("the source includes a header, and the compiler has none");
  char *text;
  size_t size;
  FILE *image = open_memstream(&text, &size);
  if (!image) give_up("out of host memory");
  fprintf(image, IMAGE_START "%s ", architecture);
  int kernels = list_kernels(image, program->source);
  fclose(image);
  return kernels > 0 ? ANSWER(&program->image, text) : misuse("the source has no kernel with a C name");
}

static Status find_output(const char **text, void *handle, Output output) {
  TRY(object_own(handle, "program"));
  const Program *program = handle;
  if (output == LOG) return ANSWER(text, program->image ? "" : "the stand-in compiler's log");
  return program->image ? ANSWER(text, program->image) : misuse("the program is not compiled");
}

Status program_measure(void *program, Output output, size_t *size) {
  const char *found = "";
  TRY(find_output(&found, program, output));
  return ANSWER(size, strlen(found) + 1);
}

Status program_read(void *program, Output output, char *text) {
  const char *found = "";
  TRY(find_output(&found, program, output));
  strcpy(text, found);
  return OK;
}
