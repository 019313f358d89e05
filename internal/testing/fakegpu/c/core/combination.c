// The kernels of combine.cu, which are imitated so that their arguments can be checked.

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

static Type type_of(const char *kernel, size_t length) {
  static const char *const names[UNKNOWN_TYPE] = {
      [F32] = "combine_f32", [F64] = "combine_f64", [F16] = "combine_f16", [BF16] = "combine_bf16", [I8] = "combine_i8",
      [U8] = "combine_u8",   [I32] = "combine_i32", [U32] = "combine_u32", [I64] = "combine_i64",   [U64] = "combine_u64",
      [E4M3] = "combine_f8e4m3", [E5M2] = "combine_f8e5m2"};
  Type type = 0;
  while (type < UNKNOWN_TYPE && (!names[type] || strlen(names[type]) != length || strncmp(names[type], kernel, length))) type++;
  return type;
}

bool combination_exists(const char *kernel, size_t length) { return type_of(kernel, length) != UNKNOWN_TYPE; }

static Status find_array(Combination *c, int which, const void *address) {
  if ((uintptr_t)address % type_size(c->type)) return misuse("an array is misaligned");
  TRY(memory_find(&c->work.spans[which], address, c->size, device_current()));
  bool clashes = address != c->arguments.dst && ranges_overlap(address, c->size, c->arguments.dst, c->size);
  return clashes ? misuse("the buffers overlap but are not in place") : OK;
}

Status combination_work(Work **work, const char *kernel, const void *arguments) {
  Arguments args = *(const Arguments *)arguments;
  Combination c = {{.run = run_combination, .size = sizeof c}, args, type_of(kernel, strlen(kernel)), 0};
  TRY(REQUIRE(args.op >= 0 && (args.op < QUOTIENT || (args.op == QUOTIENT && args.divisor > 0)), OK));
  if (__builtin_mul_overflow(args.count, type_size(c.type), &c.size)) c.size = SIZE_MAX;
  TRY(find_array(&c, DST, args.dst));
  TRY(find_array(&c, A, args.a));
  TRY(find_array(&c, B, args.b));
  return ANSWER(work, memcpy(zeroed(sizeof c), &c, sizeof c));
}
