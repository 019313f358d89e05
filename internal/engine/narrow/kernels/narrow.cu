// dst[i] = src[i], rounded from f32 to 16 bits, for CUDA and HIP. It works on the
// bits, since the vendors' conversions differ from package dtype's in their NaNs.

typedef unsigned long long u64;

struct Arguments {
  unsigned short *dst;
  const unsigned *src;
  u64 count;
};

const unsigned INFINITE = 0x7f800000;

// shorten drops the lowest bits, to nearest with ties to even.
static __device__ unsigned shorten(unsigned bits, int dropped) { return (bits + (1u << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped; }

// A format rounds a number that has no sign.
struct Half {
  static __device__ unsigned round(unsigned bits) {
    if (bits > INFINITE) return 0x7e00 | (bits >> 13 & 0x3ff);
    if (bits >= (127 + 16) << 23) return 0x7c00;
    if (bits >= (127 - 14) << 23) return shorten(bits - ((127 - 15) << 23), 13);
    return __float_as_uint(__uint_as_float(bits) + 0.5f) - __float_as_uint(0.5f);  // above 0.5, floats are as far apart as subnormal halves
  }
};

struct Brain {
  static __device__ unsigned round(unsigned bits) { return bits > INFINITE ? bits >> 16 | 0x40 : shorten(bits, 16); }
};

template <typename Format>
__device__ unsigned short convert(unsigned bits) {
  return (bits >> 16 & 0x8000) | Format::round(bits & 0x7fffffff);
}

// Moves four numbers at a time where both arrays allow it, and single ones for the rest.
template <typename Format>
__device__ void narrow(const Arguments &args) {
  struct alignas(16) Wide {
    unsigned lane[4];
  };
  struct alignas(8) Narrow {
    unsigned short lane[4];
  };
  const u64 first = (u64)blockIdx.x * blockDim.x + threadIdx.x, stride = (u64)gridDim.x * blockDim.x;
  const u64 packs = (u64)args.dst % sizeof(Narrow) || (u64)args.src % sizeof(Wide) ? 0 : args.count / 4;

  for (u64 i = first; i < packs; i += stride) {
    const Wide in = ((const Wide *)args.src)[i];
    Narrow out;
#pragma unroll
    for (int lane = 0; lane < 4; lane++) out.lane[lane] = convert<Format>(in.lane[lane]);
    ((Narrow *)args.dst)[i] = out;
  }
  for (u64 i = packs * 4 + first; i < args.count; i += stride) args.dst[i] = convert<Format>(args.src[i]);
}

extern "C" __global__ void narrow_f16(Arguments args) { narrow<Half>(args); }
extern "C" __global__ void narrow_bf16(Arguments args) { narrow<Brain>(args); }
