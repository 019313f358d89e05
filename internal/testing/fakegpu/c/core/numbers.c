// The element types, and what matrix units do to those that are floats.

#include <math.h>

#include "internal.h"

size_t type_size(Type type) {
  static const size_t sizes[UNKNOWN_TYPE + 1] = {
      [F32] = 4, [F64] = 8, [F16] = 2, [BF16] = 2, [E4M3] = 1, [E5M2] = 1, [E4M3_FNUZ] = 1, [E5M2_FNUZ] = 1,
      [I8] = 1,  [U8] = 1,  [I32] = 4, [U32] = 4,  [I64] = 8,  [U64] = 8};
  return sizes[type];
}

bool type_is_float(Type type) { return type < I8; }

// Format is a float of 8 or 16 bits.
typedef struct {
  int fraction_bits, min_exponent; // the latter of its least normal number
  int sign, last_finite, nan;      // bits; where NaN is the sign alone, there is no -0
  bool saturates;
} Format;

static const Format formats[] = {
    [F16] = {10, -14, 0x8000, 0x7bff, 0x7fff, false}, [BF16] = {7, -126, 0x8000, 0x7f7f, 0x7fff, false},
    [E4M3] = {3, -6, 0x80, 0x7e, 0x7f, true},         [E5M2] = {2, -14, 0x80, 0x7b, 0x7f, true},
    [E4M3_FNUZ] = {3, -7, 0x80, 0x7f, 0x80, true},    [E5M2_FNUZ] = {2, -15, 0x80, 0x7f, 0x80, true}};

// two_to is far quicker than ldexp. The power must be a normal double.
static double two_to(int exponent) { return (union { uint64_t bits; double value; }){(uint64_t)(exponent + 1023) << 52}.value; }

static double widen(uint16_t bits, Format format, bool flush) {
  int magnitude = bits & ~format.sign, unit = 1 << format.fraction_bits, field = magnitude >> format.fraction_bits;
  double value;
  if (bits == format.nan) return NAN;
  if (magnitude > format.last_finite) {
    value = magnitude % unit ? NAN : INFINITY;
  } else if (field == 0) {
    value = flush ? 0 : magnitude * two_to(format.min_exponent - format.fraction_bits);
  } else {
    value = (unit | (magnitude & (unit - 1))) * two_to(format.min_exponent + field - 1 - format.fraction_bits);
  }
  return bits & format.sign ? -value : value;
}

static uint16_t narrow(double value, Format format) {
  if (isnan(value)) return format.nan;
  double magnitude = fabs(value), bits = format.last_finite + !format.saturates;
  if (isfinite(value)) {
    int exponent = magnitude < two_to(format.min_exponent) ? format.min_exponent : ilogb(magnitude);
    double steps = nearbyint(magnitude * two_to(format.fraction_bits - exponent));
    bits = fmin(bits, ((exponent - format.min_exponent) << format.fraction_bits) + steps);
  }
  bool negative = signbit(value) && (bits > 0 || format.nan != format.sign);
  return (uint16_t)((negative ? format.sign : 0) | (int)bits);
}

typedef union {
  double f64;
  float f32;
  uint32_t bits32;
  uint16_t bits16;
} Number;

// copy_number gives each memcpy a constant size, so that none is a call.
static void copy_number(void *dst, const void *src, Type type) {
  switch (type_size(type)) {
    case 8: memcpy(dst, src, 8); break;
    case 4: memcpy(dst, src, 4); break;
    case 2: memcpy(dst, src, 2); break;
    default: memcpy(dst, src, 1);
  }
}

double number_load(const char *bytes, Type type, Rounding rounding) {
  Number number = {0};
  copy_number(&number, bytes, type);
  if (type == F64) return number.f64;
  if (type != F32) return widen(number.bits16, formats[type], rounding == FLUSH_SUBNORMALS);
  if ((rounding == TF32_NEAREST || rounding == XF32_TRUNCATED) && isfinite(number.f32)) {
    number.bits32 = (number.bits32 + (rounding == TF32_NEAREST ? 0x1000 : 0)) & ~0x1fffu;
  }
  return number.f32;
}

void number_store(char *bytes, Type type, double value) {
  Number number = {.f64 = value};
  if (type == F32) number.f32 = (float)value;
  if (type != F32 && type != F64) number.bits16 = narrow(value, formats[type]);
  copy_number(bytes, &number, type);
}
