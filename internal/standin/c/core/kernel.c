// Launches of the kernels of combine.cu, whose arithmetic is done on the CPU.

#include "module.h"

// Arguments and the numbers of its operations are the kernel's.
typedef struct {
  void *dst;
  const void *a, *b;
  uint64_t count;
  int op, divisor;
} Arguments;

static const Op ops[] = {SUM, PRODUCT, GREATEST, LEAST};
enum { QUOTIENT = 4 };

enum { DST, A, B };

typedef struct {
  Work work;
  Arguments arguments;
  Type type;
  size_t size;
} Combination;

static bool run_combination(Work *work) {
  Combination *c = (Combination *)work;
  char *dst = work->spans[DST].bytes, *a = work->spans[A].bytes, *b = work->spans[B].bytes;
  if (c->arguments.op == QUOTIENT) {
    numbers_divide(dst, a, c->size, c->type, c->arguments.divisor);
  } else {
    numbers_combine(dst, a, b, c->size, c->type, ops[c->arguments.op]);
  }
  return true;
}

static Type type_of(const Function *function) {
  static const char *const names[UNKNOWN_TYPE] = {
      [F32] = "combine_f32", [F64] = "combine_f64", [F16] = "combine_f16", [BF16] = "combine_bf16", [I8] = "combine_i8",
      [U8] = "combine_u8",   [I32] = "combine_i32", [U32] = "combine_u32", [I64] = "combine_i64",   [U64] = "combine_u64"};
  Type type = 0;
  while (type < UNKNOWN_TYPE && strcmp(names[type], function->name)) type++;
  return type;
}

static Status check_shape(const Function *function, Launch l) {
  if (l.grid[1] != 1 || l.grid[2] != 1 || l.block[1] != 1 || l.block[2] != 1) return misuse("the kernel has one dimension");
  if (l.grid[0] < 1 || l.grid[0] > INT32_MAX || l.block[0] < 1 || l.block[0] > 1024) return misuse("no GPU has such a grid");
  if (l.shared_bytes > (function->asked_for_shared ? function->shared_bytes : l.free_shared_bytes)) {
    return misuse("the kernel may not take so much shared memory");
  }
  return REQUIRE(l.parameters && l.parameters[0] && !l.extra, OK);
}

static Status find_array(Combination *c, int which, const void *address) {
  if ((uintptr_t)address % type_size(c->type)) return misuse("an array is misaligned");
  TRY(memory_find(&c->work.spans[which], address, c->size, device_current()));
  bool clashes = address != c->arguments.dst && ranges_overlap(address, c->size, c->arguments.dst, c->size);
  return clashes ? misuse("the buffers overlap but are not in place") : OK;
}

Status kernel_launch(void *handle, Launch launch) {
  TRY(object_own(handle, "function"));
  const Function *function = handle;
  TRY(object_own(function->module, "module"));
  TRY(object_own(launch.stream, "stream"));
  TRY(check_shape(function, launch));
  Arguments args = *(const Arguments *)launch.parameters[0];
  Combination c = {{.run = run_combination}, args, type_of(function), 0};
  if (c.type == UNKNOWN_TYPE) return misuse("the stand-in can't run this kernel");
  TRY(REQUIRE(args.op >= 0 && (args.op < QUOTIENT || (args.op == QUOTIENT && args.divisor > 0)), OK));
  if (__builtin_mul_overflow(args.count, type_size(c.type), &c.size)) c.size = SIZE_MAX;
  TRY(find_array(&c, DST, args.dst));
  TRY(find_array(&c, A, args.a));
  TRY(find_array(&c, B, args.b));
  module_use(function->module, stream_push(launch.stream, memcpy(zeroed(sizeof c), &c, sizeof c)));
  return OK;
}
