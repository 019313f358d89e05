// Device memory and registered host memory.

#define _GNU_SOURCE
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "internal.h"

enum { PAGE = 4096, LARGE_BLOCK = 32 << 20 };

struct Block {
  Object object;
  bool on_host;
  char *address, *bytes; // as the program knows it, and where the contents are
  size_t size;
  bool shareable;
  int holds, registrations;
  Block *next;
};

static Block *blocks;
static size_t used[MAX_DEVICES];

bool ranges_overlap(const void *a, size_t a_size, const void *b, size_t b_size) {
  return (uintptr_t)a < (uintptr_t)b + b_size && (uintptr_t)b < (uintptr_t)a + a_size;
}

static void add_block(bool on_host, char *address, char *bytes, size_t size) {
  comm_check_deadlock();
  Block *block = object_new(on_host ? "registration" : "allocation", sizeof *block);
  *block = (Block){block->object, on_host, address, bytes, size, .next = blocks};
  blocks = block;
}

static Status remove_block(Block **removed, bool on_host, bool shareable, void *address) {
  TRY(device_require());
  Block **link = &blocks;
  while (*link && ((*link)->address != address || (*link)->on_host != on_host)) link = &(*link)->next;
  Block *block = *link;
  if (!block) return misuse("no block of memory starts at the address");
  if (!on_host) TRY(object_own(block, "allocation"));
  if (block->shareable != shareable) return misuse("another library allocated the memory");
  if (block->holds > 0) return misuse("queued work still uses the memory");
  if (block->registrations > 0) return misuse("the memory is still registered with a communicator");
  comm_check_deadlock();
  *link = block->next;
  object_release(block);
  return ANSWER(removed, block);
}

Status memory_info(size_t *available, size_t *total) {
  TRY(device_require());
  connections_counted(device_current());
  *total = device_memory();
  return ANSWER(available, *total - used[device_current()]);
}

Status memory_take(int device, size_t size) {
  if (size > device_memory() - used[device]) return NO_MEMORY;
  used[device] += size;
  return OK;
}

void memory_give_back(int device, size_t size) { used[device] -= size; }

// memory_alloc hands out an address at which the host faults, as it does on a GPU's.
// It is a second mapping of the contents, so that it can be opened to kernels.
Status memory_alloc(void **address, size_t size) {
  TRY(device_require());
  TRY(REQUIRE(size > 0, OK));
  if (size > device_memory() - used[device_current()]) return NO_MEMORY;
  char *reserved = mmap(NULL, size + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reserved == MAP_FAILED) return NO_MEMORY;
  int file = memfd_create("device", MFD_CLOEXEC);
  char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (bytes == MAP_FAILED || ftruncate(file, size) || mmap(reserved, size, PROT_NONE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED) {
    fatal("can't map a device's memory");
  }
  // Simulate an addressing fault: the second MiB of a large block aliases the first.
  enum { MIB = 1 << 20 };
  if (flaw_is("addresses") && device_current() == 1 && size >= 2 * MIB &&
      (mmap(bytes + MIB, MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED ||
       mmap(reserved + MIB, MIB, PROT_NONE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED)) {
    fatal("can't map a device's memory twice");
  }
  close(file);
  add_block(false, reserved, memset(bytes, 0xff, size), size); // NaN in every type
  used[device_current()] += size;
  return ANSWER(address, reserved);
}

Status shareable_alloc(void **address, size_t size) {
  TRY(memory_alloc(address, size));
  return ANSWER(&blocks->shareable, true); // the newest
}

static Status free_block(void *address, bool shareable) {
  Block *block = NULL;
  TRY(remove_block(&block, false, shareable, address));
  used[block->object.device] -= block->size;
  munmap(block->address, block->size + PAGE);
  munmap(block->bytes, block->size);
  return OK;
}

Status memory_free(void *address) { return free_block(address, false); }

Status shareable_free(void *address) { return free_block(address, true); }

// count_by_node enters the KiB that the current device pins, by the NUMA node that their pages prefer.
static void count_by_node(uintptr_t first, uintptr_t end) {
  enum { OF_ADDRESS = 2, NODES = 1024 };
  for (uintptr_t page = first; page < end; page += PAGE) {
    unsigned long nodes[NODES / 64] = {0};
    char name[16] = "anywhere";
    if (syscall(SYS_get_mempolicy, NULL, nodes, NODES, page, OF_ADDRESS)) strcpy(name, "unknown");
    if (nodes[0]) snprintf(name, sizeof name, "node %d", __builtin_ctzl(nodes[0]));
    ledger_add("pinned", name, device_current(), PAGE / 1024);
  }
}

Status host_register(void *data, size_t size) {
  TRY(device_require());
  TRY(REQUIRE(data && size > 0, OK));
  uintptr_t first = (uintptr_t)data / PAGE * PAGE, end = ((uintptr_t)data + size + PAGE - 1) / PAGE * PAGE;
  for (Block *block = blocks; block; block = block->next) {
    if (ranges_overlap((void *)first, end - first, block->address, block->size)) {
      return misuse("a page of the memory is registered already");
    }
  }
  if (getenv("FAKE_NUMA")) count_by_node(first, end); // in the ledger
  add_block(true, data, data, size);
  return OK;
}

Status host_unregister(void *data) {
  Block *block;
  return remove_block(&block, true, false, data);
}

static Block *block_at(const void *address) {
  Block *block = blocks;
  while (block && !ranges_overlap(address, 1, block->address, block->size)) block = block->next;
  return block;
}

Status memory_locate(Place *place, const void *address) {
  TRY(device_require());
  const Block *block = block_at(address);
  return block ? ANSWER(place, ((Place){block->address, block->size, block->on_host, block->object.device})) : UNKNOWN_ADDRESS;
}

Status memory_find(Span *span, const void *address, size_t size, int device) {
  Block *block = block_at(address);
  if (!block || block->on_host != (device == HOST)) {
    return misuse(device == HOST ? "the host memory is not registered" : "the address is not device memory");
  }
  if (!block->on_host && block->object.device != device) return misuse("the memory belongs to another device");
  size_t offset = (uintptr_t)address - (uintptr_t)block->address;
  if (size > block->size - offset) return misuse("the range runs past the end of its memory");
  return ANSWER(span, ((Span){block, block->bytes + offset, size}));
}

Status memory_find_rows(Span *span, Side side, size_t width, size_t height) {
  size_t size;
  if (side.pitch < width) return misuse("a pitch is less than its rows' width");
  if (__builtin_mul_overflow(height - 1, side.pitch, &size) || __builtin_add_overflow(size, width, &size)) size = SIZE_MAX;
  return memory_find(span, side.address, size, side.device);
}

static void protect(int device, bool open) {
  for (Block *block = blocks; block; block = block->next) {
    if (!block->on_host && device_reaches(device, block->object.device)) {
      // mprotect visits every page that is mapped, so those of a large block are unmapped. The contents stay.
      if (!open && block->size >= LARGE_BLOCK) madvise(block->address, block->size, MADV_DONTNEED);
      mprotect(block->address, block->size, open ? PROT_READ | PROT_WRITE : PROT_NONE);
    }
  }
}

void memory_expose(int device) {
  static int exposed = NONE;
  if (device == exposed) return;
  if (exposed != NONE) protect(exposed, false);
  if (device != NONE) protect(device, true);
  exposed = device;
}

void memory_hold(Span span, int change) {
  if (span.block) span.block->holds += change;
}

bool memory_is_held(Span span) { return span.block->holds > 0; }

void memory_register(Span span, int change) { span.block->registrations += change; }

bool memory_is_shareable(Span span) { return span.block->shareable; }
