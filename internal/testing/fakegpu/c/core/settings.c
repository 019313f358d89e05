// The simulated machine, as the environment describes it.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>

#include "internal.h"

_Noreturn void fatal(const char *why) {
  fprintf(stderr, "fake library: %s\n", why);
  _Exit(99);
}

void *zeroed(size_t size) {
  void *memory = calloc(1, size ? size : 1);
  if (!memory) fatal("out of host memory");
  return memory;
}

static long setting(const char *name, long otherwise) {
  const char *text = getenv(name);
  return text ? atol(text) : otherwise;
}

static long gpus, memory_mib, connection_mib, old_gpus, ticks, own_processes;
static const char *architecture, *compiler, *temporary, *flaw;

// bundled_compiler returns the path of the script that is installed with this library.
static const char *bundled_compiler(void) {
  Dl_info self;
  char *library = dladdr(&gpus, &self) ? realpath(self.dli_fname, NULL) : NULL, *script;
  if (!library || asprintf(&script, "%s/host/compile.sh", dirname(library)) < 0) fatal("can't find its own folder");
  return script;
}

// Read once, since getenv races with a program that sets variables.
__attribute__((constructor)) static void read_settings(void) {
  gpus = setting("FAKE_GPUS", 8);
  // The memory is the host's, and a burn fills it, so by default the GPUs have 4 GiB between them.
  memory_mib = setting("FAKE_MEMORY_MIB", 4096 / (gpus > 0 ? gpus : 1));
  connection_mib = setting("FAKE_CONNECTION_MIB", 0); // the device memory that each of NCCL's connections takes
  old_gpus = setting("FAKE_OLD_GPUS", 0);
  // By the real clock, GPUs that wait for the same CPU would seem to differ in speed.
  ticks = setting("FAKE_TICKS", 1);
  own_processes = setting("FAKE_OWN_PROCESSES", 0); // each GPU's threads play a process of their own
  architecture = getenv("FAKE_ARCHITECTURE");
  compiler = getenv("FAKE_COMPILER"); // a script that compiles kernels
  if (!compiler) compiler = bundled_compiler();
  // "sums" or "fractions" corrupts only such elements of a product. With "addresses", two MiB of a block on GPU 1 share their cells.
  flaw = getenv("FAKE_FLAW");
  temporary = getenv("TMPDIR");
  if (gpus < 0 || gpus > MAX_DEVICES) fatal("FAKE_GPUS is out of range");
}

int working_cards(void) { return (int)gpus; }

size_t device_memory(void) { return (size_t)memory_mib << 20; }

size_t connection_memory(void) { return (size_t)connection_mib << 20; }

bool device_is_old(void) { return old_gpus; }

const char *device_architecture(const char *usual) { return architecture ? architecture : usual; }

const char *kernel_compiler(void) { return compiler; }

const char *temporary_folder(void) { return temporary ? temporary : "/tmp"; }

bool clock_counts_work(void) { return ticks; }

bool device_has_own_process(void) { return own_processes; }

bool flaw_is(const char *name) { return flaw && !strcmp(flaw, name); }

int toolkit_release(const void *address, int usual) {
  Dl_info library;
  char *file = dladdr(address, &library) ? realpath(library.dli_fname, NULL) : NULL;
  const char *version = file ? strstr(strrchr(file, '/'), ".so.") : NULL;
  int major, minor;
  int release = version && sscanf(version, ".so.%d.%d", &major, &minor) == 2 ? 100 * major + minor : usual;
  free(file);
  return release;
}

bool library_opens(const char *file) { return dlopen(file, RTLD_LAZY); }
