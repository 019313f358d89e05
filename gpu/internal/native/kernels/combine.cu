// dst[i] = a[i] op b[i], for CUDA and HIP. It includes nothing, since the
// run-time compilers come without headers.

typedef unsigned long long u64;

// As in package driver.
enum { SUM, PRODUCT, MAX, MIN, QUOTIENT };

struct Arguments {
  void *dst;
  const void *a, *b;
  u64 count;
  int op, divisor;
};

// A format says how its numbers are stored, and in what type they are combined.
template <typename S, typename V = S>
struct Plain {
  typedef S Stored;
  typedef V Value;
  static __device__ Value load(Stored x) { return x; }
  static __device__ Stored store(Value x) { return (Stored)x; }
};

#ifdef __HIP__
typedef Plain<_Float16, float> Half;
#else
struct Half {
  typedef unsigned short Stored;
  typedef float Value;
  static __device__ float load(Stored bits) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
  static __device__ Stored store(float x) {
    Stored bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
  }
};
#endif

struct Brain {
  typedef unsigned short Stored;
  typedef float Value;
  static __device__ float load(Stored bits) { return __uint_as_float((unsigned)bits << 16); }
  static __device__ Stored store(float x) {
    unsigned bits = __float_as_uint(x);
    return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

// An 8-bit float, stored as package dtype does: what is too large, Inf included,
// becomes the largest finite value, and every NaN becomes 0x7f.
template <unsigned fractionBits, unsigned lastFinite>
struct Float8 {
  typedef unsigned char Stored;
  typedef float Value;
  // How far a float's fraction is longer, and its exponent field for the smallest normal value.
  static const unsigned shift = 23 - fractionBits, minExponent = 129 - (64 >> fractionBits);

  static __device__ unsigned widen(unsigned normal) { return (normal << shift) + ((minExponent - 1) << 23); }
  // The last place of this float is worth one step of the format at that exponent.
  static __device__ unsigned anchor(unsigned exponent) { return (exponent + shift) << 23; }

  static __device__ float load(Stored bits) {
    const unsigned magnitude = bits & 0x7f, fraction = bits & ((1 << fractionBits) - 1), zero = anchor(minExponent);
    unsigned wide = widen(magnitude);
    if (magnitude == fraction) wide = __float_as_uint(__uint_as_float(zero + fraction) - __uint_as_float(zero));
    if (magnitude > lastFinite) wide = fraction ? 0x7fc00000 : 0x7f800000;
    return __uint_as_float((bits & 0x80u) << 24 | wide);
  }
  static __device__ Stored store(float x) {
    const unsigned bits = __float_as_uint(x), largest = widen(lastFinite);
    const unsigned magnitude = (bits & 0x7fffffff) < largest ? bits & 0x7fffffff : largest;
    const unsigned exponent = magnitude >> 23 > minExponent ? magnitude >> 23 : minExponent, zero = anchor(exponent);
    const unsigned steps = __float_as_uint(__uint_as_float(zero) + __uint_as_float(magnitude)) - zero;
    return x != x ? 0x7f : (bits >> 24 & 0x80) | (((exponent - minExponent) << fractionBits) + steps);
  }
};

// Whether x > y, where 0 is above -0, as it is for Go's max and min.
template <typename Integer>
__device__ bool above(Integer x, Integer y) { return x > y; }
__device__ bool above(float x, float y) { return x == y ? __float_as_int(x) > __float_as_int(y) : x > y; }
__device__ bool above(double x, double y) { return x == y ? __double_as_longlong(x) > __double_as_longlong(y) : x > y; }

template <typename Format>
__device__ typename Format::Stored apply(const Arguments &args, typename Format::Stored a, typename Format::Stored b) {
  typename Format::Value x = Format::load(a), y = Format::load(b);
  switch (args.op) {
    case SUM: return Format::store(x + y);
    case PRODUCT: return Format::store(x * y);
    case MAX: return Format::store(above(x, y) || x != x ? x : y);  // NaN wins from either side
    case MIN: return Format::store(above(y, x) || x != x ? x : y);
    default: return Format::store(x / args.divisor);
  }
}

// Moves 16 bytes at a time where all three arrays allow it, and single numbers for the rest.
template <typename Format>
__device__ void combine(const Arguments &args) {
  typedef typename Format::Stored Stored;
  const int width = 16 / sizeof(Stored);
  struct alignas(16) Pack {
    Stored lane[16 / sizeof(Stored)];
  };
  const u64 first = (u64)blockIdx.x * blockDim.x + threadIdx.x, stride = (u64)gridDim.x * blockDim.x;
  const u64 packs = ((u64)args.dst | (u64)args.a | (u64)args.b) % 16 ? 0 : args.count / width;

  for (u64 i = first; i < packs; i += stride) {
    Pack a = ((const Pack *)args.a)[i], b = ((const Pack *)args.b)[i];
#pragma unroll
    for (int lane = 0; lane < width; lane++) a.lane[lane] = apply<Format>(args, a.lane[lane], b.lane[lane]);
    ((Pack *)args.dst)[i] = a;
  }
  for (u64 i = packs * width + first; i < args.count; i += stride)
    ((Stored *)args.dst)[i] = apply<Format>(args, ((const Stored *)args.a)[i], ((const Stored *)args.b)[i]);
}

#define KERNEL(name, ...) \
  extern "C" __global__ void combine_##name(Arguments args) { combine<__VA_ARGS__>(args); }

KERNEL(i8, Plain<signed char, int>)
KERNEL(u8, Plain<unsigned char, int>)
KERNEL(i32, Plain<int>)
KERNEL(u32, Plain<unsigned>)
KERNEL(i64, Plain<long long>)
KERNEL(u64, Plain<u64>)
KERNEL(f16, Half)
KERNEL(f32, Plain<float>)
KERNEL(f64, Plain<double>)
KERNEL(bf16, Brain)
KERNEL(f8e4m3, Float8<3, 0x7e>)
KERNEL(f8e5m2, Float8<2, 0x7b>)
