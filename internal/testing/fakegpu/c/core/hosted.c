// Kernels that run from their own source, compiled for the CPU. An image holds the whole compiled library,
// so that it still works when it comes from matmul's cache, and no temporary file outlives a call.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "module.h"

static FILE *open_temporary(char **path) {
  FILE *file = asprintf(path, "%s/fakegpuXXXXXX", temporary_folder()) < 0 ? NULL : fdopen(mkstemp(*path), "w+");
  if (!file) fatal("can't make a temporary file for kernels; check TMPDIR");
  return file;
}

// read_all closes the file, and returns its contents followed by a NUL.
static Bytes read_all(FILE *file) {
  if (!file || fseek(file, 0, SEEK_END)) fatal("can't read the kernel compiler's output");
  size_t size = (size_t)ftell(file);
  char *data = zeroed(size + 1);
  rewind(file);
  size = fread(data, 1, size, file);
  fclose(file);
  return (Bytes){data, size};
}

static bool run_compiler(char *output, FILE *source, FILE *log) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, fileno(source), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, fileno(log), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, fileno(log), STDERR_FILENO);
  pid_t child;
  int status, error = posix_spawnp(&child, kernel_compiler(), &files, NULL, (char *[]){(char *)kernel_compiler(), output, NULL}, environ);
  posix_spawn_file_actions_destroy(&files);
  if (error) fprintf(log, "the fake GPUs can't start their kernel compiler, %s: %s", kernel_compiler(), strerror(error));
  return !error && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

Status hosted_compile(Bytes *library, char **log, const char *source, const char *kernels) {
  FILE *input = tmpfile(), *messages = tmpfile();
  if (!input || !messages) fatal("can't make a temporary file for kernels");
  fprintf(input, "%s\n", source);
  for (const char *name = kernels; *name; name = strchr(name, ' ') + 1) fprintf(input, "FAKE_ENTRY(%.*s)\n", (int)strcspn(name, " "), name);
  fflush(input);
  rewind(input);
  char *path;
  fclose(open_temporary(&path));
  bool compiled = run_compiler(path, input, messages);
  fclose(input);
  *log = read_all(messages).data;
  if (compiled) *library = read_all(fopen(path, "r"));
  unlink(path);
  free(path);
  return compiled ? OK : UNSUPPORTED;
}

void *hosted_load(const char *library, size_t size) {
  char *path;
  FILE *file = open_temporary(&path);
  bool written = fwrite(library, 1, size, file) == size && fclose(file) == 0;
  void *code = written ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
  unlink(path);
  free(path);
  if (!code) fatal(written ? dlerror() : "can't write a temporary file for kernels; check TMPDIR");
  return code;
}

typedef struct {
  Work work;
  const Entry *entry;
  int device;
  unsigned blocks, threads;
  const void *arguments[];
} Grid;

static bool run_grid(Work *work) {
  Grid *grid = (Grid *)work;
  memory_expose(grid->device);
  grid->entry->run(grid->arguments, grid->blocks, grid->threads);
  return true;
}

// hold_memory assumes that the kernel uses every allocation that a word of its arguments points into.
static void hold_memory(Grid *grid) {
  int held = 0;
  for (size_t i = 0; i < grid->entry->arguments_size / sizeof(void *) && held < MAX_SPANS; i++) {
    Place place;
    if (memory_locate(&place, grid->arguments[i]) != OK) continue;
    memory_find(&grid->work.spans[held++], place.start, place.size, place.on_host ? HOST : place.device);
  }
}

Work *hosted_work(void *code, const char *kernel, Launch launch) {
  char symbol[256];
  snprintf(symbol, sizeof symbol, "fake_%s", kernel);
  const Entry *entry = dlsym(code, symbol);
  if (!entry) fatal(dlerror());
  Grid *grid = zeroed(sizeof *grid + entry->arguments_size);
  *grid = (Grid){{.run = run_grid, .size = sizeof *grid + entry->arguments_size}, entry, device_current(), launch.grid[0], launch.block[0]};
  memcpy(grid->arguments, launch.parameters[0], entry->arguments_size);
  hold_memory(grid);
  return &grid->work;
}
