// Arithmetic on arrays of any type. Integers wrap around, NaN wins a comparison, and 0 is above -0.

#include <math.h>

#include "internal.h"

static bool is_signed(Type type) { return type == I8 || type == I32 || type == I64; }

// integer_load extends the sign. Like the GPUs, it takes the low byte to come first.
static uint64_t integer_load(const char *bytes, Type type) {
  uint64_t bits = 0, sign = (uint64_t)is_signed(type) << (8 * type_size(type) - 1);
  memcpy(&bits, bytes, type_size(type));
  return (bits ^ sign) - sign;
}

static void integer_store(char *bytes, Type type, uint64_t value) { memcpy(bytes, &value, type_size(type)); }

static uint64_t combine_integers(uint64_t x, uint64_t y, Type type, Op op) {
  if (op == SUM || op == PRODUCT) return op == SUM ? x + y : x * y;
  bool greater = is_signed(type) ? (int64_t)x > (int64_t)y : x > y;
  return greater == (op == GREATEST) ? x : y;
}

static double combine_floats(double x, double y, Op op) {
  if (op == SUM || op == PRODUCT) return op == SUM ? x + y : x * y;
  if (x == y) return !signbit(x) == (op == GREATEST) ? x : y;
  return isnan(x) || (op == GREATEST ? x > y : x < y) ? x : y;
}

void numbers_combine(char *dst, const char *a, const char *b, size_t size, Type type, Op op) {
  for (size_t at = 0; at < size; at += type_size(type)) {
    if (type_is_float(type)) {
      number_store(dst + at, type, combine_floats(number_load(a + at, type, EXACT), number_load(b + at, type, EXACT), op));
    } else {
      integer_store(dst + at, type, combine_integers(integer_load(a + at, type), integer_load(b + at, type), type, op));
    }
  }
}

void numbers_divide(char *dst, const char *src, size_t size, Type type, int divisor) {
  for (size_t at = 0; at < size; at += type_size(type)) {
    if (type_is_float(type)) {
      number_store(dst + at, type, number_load(src + at, type, EXACT) / divisor);
    } else {
      uint64_t x = integer_load(src + at, type);
      integer_store(dst + at, type, is_signed(type) ? (uint64_t)((int64_t)x / divisor) : x / divisor);
    }
  }
}
