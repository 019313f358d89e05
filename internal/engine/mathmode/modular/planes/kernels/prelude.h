// What the kernels of package planes share, for CUDA and HIP. Go puts it before
// each of them, and declares the same structs.

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned u32;

constexpr int MAX_PLANES = 256;

// Planes of residues. Each row has room for a multiple of 16 columns.
struct Result {
  unsigned char *bytes;
  i64 pitch, plane;
  int rows, columns, planes, accumulate;
  unsigned char largest[MAX_PLANES];  // each modulus less 1
};

struct Modulus {
  u32 minus_p, inverse, offset;  // offset is a multiple of p near 2³¹

  __device__ Modulus(u32 largest) : minus_p(~largest), inverse(~0u / -minus_p), offset(inverse / 2 * -minus_p) {}

  // Returns sum mod p, for a sum within about ±2³⁰. The quotient is right or 1 too small.
  __device__ u32 reduce(int sum) const {
    u32 x = (u32)sum + offset;
    x += __umulhi(x, inverse) * minus_p;
    return min(x, x + minus_p);
  }
};
