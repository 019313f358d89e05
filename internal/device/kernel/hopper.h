// Barriers in shared memory and bulk copies, for the kernels of Hopper. Go puts it after their prelude.h.

struct alignas(64) TensorMap {
  u64 opaque[16];
};

#ifdef __CUDA_ARCH__
__device__ inline u32 address_of(const void *shared) { return (u32)__cvta_generic_to_shared(shared); }

__device__ inline void init_barrier(u64 &barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address_of(&barrier)), "r"(arrivals) : "memory");
}

__device__ inline void arrive_expecting(u64 &barrier, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address_of(&barrier)), "r"(bytes) : "memory");
}

// Waits for the end of a phase with this parity. On a new barrier, parity 1 has ended.
__device__ inline void await(u64 &barrier, u32 parity) {
  asm volatile(
      "{ .reg .pred done;\n"
      "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
      "@!done bra again; }" ::"r"(address_of(&barrier)), "r"(parity) : "memory");
}

#define COPY_BOX "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"

__device__ inline void copy_box(void *dst, const TensorMap &map, int column, int row, u64 &barrier) {
  asm volatile(COPY_BOX " [%0], [%1, {%2, %3}], [%4];"
               ::"r"(address_of(dst)), "l"(&map), "r"(column), "r"(row), "r"(address_of(&barrier)) : "memory");
}
#endif

