// The conformance suite's kernel, whose result depends on every part of a launch.

struct Arguments {
  unsigned *data;
  unsigned length;
};

// Each block reverses its own run of `length` words, by way of shared memory.
extern "C" __global__ void reverse(Arguments args) {
  extern __shared__ unsigned held[];
  unsigned *run = args.data + blockIdx.x * args.length;
  for (unsigned i = threadIdx.x; i < args.length; i += blockDim.x) held[i] = run[i];
  __syncthreads();
  for (unsigned i = threadIdx.x; i < args.length; i += blockDim.x) run[i] = held[args.length - 1 - i];
}
