// Copies one array to several, reading it once. For CUDA and HIP.

typedef unsigned long long u64;

struct alignas(16) Pack {
  u64 low, high;
};

// As in fanout.go.
struct Arguments {
  const Pack *src;
  Pack *dst[16];
  u64 packs, targets;
};

// Each thread has four loads in flight, so that few multiprocessors keep the memory busy.
extern "C" __global__ void __launch_bounds__(1024) fan_out(Arguments args) {
  const u64 stride = (u64)gridDim.x * blockDim.x;
  for (u64 first = (u64)blockIdx.x * blockDim.x + threadIdx.x; first < args.packs; first += 4 * stride) {
    Pack packs[4];
#pragma unroll
    for (unsigned i = 0; i < 4; i++) packs[i] = args.src[first + i * stride < args.packs ? first + i * stride : first];
#pragma unroll
    for (unsigned target = 0; target < 16; target++)
#pragma unroll
      for (unsigned i = 0; i < 4; i++)
        if (target < args.targets && first + i * stride < args.packs) args.dst[target][first + i * stride] = packs[i];
  }
}
