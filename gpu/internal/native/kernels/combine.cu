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

template <typename Format>
__device__ typename Format::Stored apply(const Arguments &args, typename Format::Stored a, typename Format::Stored b) {
  typename Format::Value x = Format::load(a), y = Format::load(b);
  switch (args.op) {
    case SUM: return Format::store(x + y);
    case PRODUCT: return Format::store(x * y);
    case MAX: return x > y || x != x ? a : b;  // NaN wins from either side
    case MIN: return x < y || x != x ? a : b;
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
