// Adds several arrays in their order, and writes the sum once. It may replace one of them. For CUDA and HIP.

typedef unsigned long long u64;

// As in fanin.go.
struct Arguments {
  void *dst;
  const void *src[64];
  // The first quads·4 of the count numbers are aligned for 16-byte loads.
  u64 sources, quads, count;
};

template <typename T>
struct alignas(16) Quad {
  T a, b, c, d;
};

template <typename T>
__device__ void add(const Arguments &args) {
  const u64 first = (u64)blockIdx.x * blockDim.x + threadIdx.x, step = (u64)gridDim.x * blockDim.x;
  const unsigned sources = args.sources;
  for (u64 i = first; i < args.quads; i += step) {
    // A local Quad would take shared memory on AMD GPUs.
    const Quad<T> *term = (const Quad<T> *)args.src[0] + i;
    T a = term->a, b = term->b, c = term->c, d = term->d;
#pragma unroll 4
    for (unsigned source = 1; source < sources; source++) {
      term = (const Quad<T> *)args.src[source] + i;
      a += term->a, b += term->b, c += term->c, d += term->d;
    }
    ((Quad<T> *)args.dst)[i] = Quad<T>{a, b, c, d};
  }
  for (u64 i = 4 * args.quads + first; i < args.count; i += step) {
    T sum = ((const T *)args.src[0])[i];
#pragma unroll 4
    for (unsigned source = 1; source < sources; source++) sum += ((const T *)args.src[source])[i];
    ((T *)args.dst)[i] = sum;
  }
}

extern "C" __global__ void fan_in_f32(Arguments args) { add<float>(args); }
extern "C" __global__ void fan_in_f64(Arguments args) { add<double>(args); }
extern "C" __global__ void fan_in_i32(Arguments args) { add<unsigned>(args); }  // which wraps around
