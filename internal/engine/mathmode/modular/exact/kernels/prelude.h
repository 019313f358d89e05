// What the kernels of package exact share, for CUDA and HIP. Go puts it before
// each of them, and declares the same structs.

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned u32;
typedef unsigned char u8;

enum { THREADS = 256, MAX_MODULI = 32, STRASSEN_PRODUCTS = 7 };

// A thread that rebuilds reads RUN neighbouring bytes of a plane. B's lines are shuffled within each
// BAND, so that those are columns BAND / RUN apart, and neighbouring threads store neighbouring elements.
enum { RUN = 4, BAND = 32 };

template <typename T> struct Format;
template <> struct Format<float> {
  typedef u32 Bits;
  enum { PRECISION = 24, MIN_UNIT = -149, MAX_FIELD = 255, BIAS = 127, SUM_LIMBS = 4 };
};
template <> struct Format<double> {
  typedef u64 Bits;
  enum { PRECISION = 53, MIN_UNIT = -1074, MAX_FIELD = 2047, BIAS = 1023, SUM_LIMBS = 6 };
};

template <typename To, typename From> __device__ inline To bit_cast(From from) {
  To to;
#ifdef __HIP__
  __builtin_memcpy(&to, &from, sizeof to);
#else
  memcpy(&to, &from, sizeof to);
#endif
  return to;
}

// Returns the biased exponent.
template <typename T> __device__ inline int field_of(T x) {
  return bit_cast<typename Format<T>::Bits>(x) >> (Format<T>::PRECISION - 1) & Format<T>::MAX_FIELD;
}

#if defined(__HIP__) || __CUDA_ARCH__ < 610
// Adds the products of two words' bytes to a sum.
__device__ inline u32 dot_bytes(u32 a, u32 b, u32 sum) {
#if defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
  return __builtin_amdgcn_udot4(a, b, sum, false);
#else
  for (int at = 0; at < 32; at += 8) sum += (a >> at & 255) * (b >> at & 255);
  return sum;
#endif
}
// Adds the two bytes in one half of a word, times two factors of 16 bits, to a sum.
__device__ inline u32 dot_half(u32 word, int half, u32 factors, u32 sum) {
  return sum + (word >> 16 * half & 255) * (factors & 0xffff) + (word >> (16 * half + 8) & 255) * (factors >> 16);
}
__device__ inline u32 low_bytes(u32 a, u32 b, u32 c, u32 d) { return (a & 255) | (b & 255) << 8 | (c & 255) << 16 | d << 24; }
#else
__device__ inline u32 dot_bytes(u32 a, u32 b, u32 sum) {
  asm("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}
__device__ inline u32 dot_half(u32 word, int half, u32 factors, u32 sum) {
  if (half == 0)
    asm("dp2a.lo.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(factors), "r"(word));
  else
    asm("dp2a.hi.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(factors), "r"(word));
  return sum;
}
__device__ inline u32 low_bytes(u32 a, u32 b, u32 c, u32 d) { return __byte_perm(__byte_perm(a, b, 0x40), __byte_perm(c, d, 0x40), 0x5410); }
#endif

#ifdef __HIP__
__device__ inline int leading_zeros(u64 x) { return __builtin_clzll(x); }
// Converting a number that doesn't fit is undefined.
template <typename T> __device__ inline i64 to_integer(T x) { return fabs(x) < (T)0x1p62 ? (i64)rint(x) : 0; }
// A product that the compiler can't fuse with a sum.
template <typename T> __device__ inline T rounded_product(T a, T b) {
  T product = a * b;
#ifdef __AMDGCN__
  asm("" : "+v"(product));
#endif
  return product;
}
#else
__device__ inline int leading_zeros(u64 x) { return __clzll(x); }
__device__ inline i64 to_integer(float x) { return __float2ll_rn(x); }
__device__ inline i64 to_integer(double x) { return __double2ll_rn(x); }
__device__ inline float rounded_product(float a, float b) { return __fmul_rn(a, b); }
__device__ inline double rounded_product(double a, double b) { return __dmul_rn(a, b); }
#endif

