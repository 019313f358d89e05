// The probe of what is particular to the fake libraries of ROCm 7.

#include "../c/hip.c"
#include "../c/nccl.c"
#include "../c/rocblas.c"
#include "probe.h"

static _Alignas(4096) float host[SIZE / sizeof(float)];
static float *memory;
static hipStream_t stream;
static rocblas_handle handle;

static void set_up(void) {
  WORKS(hipSetDevice(0));
  WORKS(hipMalloc((void **)&memory, SIZE));
  WORKS(hipHostRegister(host, SIZE, hipHostRegisterPortable));
  WORKS(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, 0));
  WORKS(rocblas_create_handle(&handle));
  WORKS(rocblas_set_stream(handle, stream));
}

// multiply sets host[3] to host[0]·host[1] + host[2].
static rocblas_status multiply(void) {
  const rocblas_datatype f32 = rocblas_datatype_f32_r;
  float one = 1;
  WORKS(hipMemcpyAsync(memory, host, SIZE, hipMemcpyHostToDevice, stream));
  rocblas_status status = rocblas_gemm_ex(handle, rocblas_operation_none, rocblas_operation_none, 1, 1, 1, &one, memory, f32, 1,
                                          memory + 1, f32, 1, &one, memory + 2, f32, 1, memory + 3, f32, 1, f32,
                                          rocblas_gemm_algo_standard, 0, 0);
  WORKS(hipMemcpyAsync(host, memory, SIZE, hipMemcpyDeviceToHost, stream));
  while (hipStreamQuery(stream) == hipErrorNotReady) continue;
  return status;
}

static float in_xf32(float value) {
  set_up();
  WORKS(rocblas_set_math_mode(handle, rocblas_xf32_xdl_math_op));
  host[0] = value, host[1] = 1;
  WORKS(multiply());
  return host[3];
}

SCENARIO(d_is_apart_from_c) {
  set_up();
  host[0] = 2, host[1] = 3, host[2] = 4;
  WORKS(multiply());
  CHECK(host[2] == 4 && host[3] == 10);
}

SCENARIO(xf32_truncates) { CHECK(in_xf32(1 + 0x3p-12f) == 1); }

SCENARIO(xf32_does_not_stick) {
  rocblas_math_mode mode;
  CHECK(in_xf32(1 + 0x3p-12f) == 1 + 0x3p-12f);
  WORKS(rocblas_get_math_mode(handle, &mode));
  CHECK(mode != rocblas_xf32_xdl_math_op);
}

SCENARIO(last_error_sticks) {
  set_up();
  CHECK(hipMalloc(&(void *){0}, SIZE_MAX / 2) == hipErrorOutOfMemory);
  FAILS(multiply());
  CHECK(hipGetLastError() == hipErrorOutOfMemory);
  WORKS(multiply());
}

SCENARIO(wrong_direction) {
  set_up();
  FAILS(hipMemcpyAsync(host, memory, SIZE, hipMemcpyHostToDevice, stream));
}

SCENARIO(rows_in_the_wrong_direction) {
  set_up();
  FAILS(hipMemcpy2DAsync(host, 8, memory, 8, 4, 2, hipMemcpyHostToDevice, stream));
}

SCENARIO(no_default_device) { FAILS(hipMalloc(&(void *){0}, SIZE)); }

SCENARIO(mask_misses_a_die) {
  set_up();
  FAILS(hipExtStreamCreateWithCUMask(&stream, 10, (uint32_t[10]){0x7f}));
}

SCENARIO(mask_beyond_the_gpu) {
  set_up();
  FAILS(hipExtStreamCreateWithCUMask(&stream, 10, (uint32_t[10]){[9] = 0x1ffff}));
}

// square_e4m3 multiplies two ranks' copies of an 8-bit float.
static uint8_t square_e4m3(uint8_t bits) {
  ncclUniqueId id;
  ncclComm_t comms[2];
  ncclResult_t state;
  void *arrays[2];
  hipStream_t streams[2];
  WORKS(ncclGetUniqueId(&id));
  for (int rank = 0; rank < 2; rank++) {
    WORKS(hipSetDevice(rank));
    WORKS(hipMalloc(&arrays[rank], 1));
    WORKS(hipStreamCreateWithPriority(&streams[rank], hipStreamNonBlocking, 0));
    WORKS(hipMemsetAsync(arrays[rank], bits, 1, streams[rank]));
    ncclCommInitRankConfig(&comms[rank], 2, id, rank, &(ncclConfig_t){sizeof(ncclConfig_t), CONFIG_MAGIC, NON_BLOCKING_SINCE, 0});
  }
  for (int rank = 0; rank < 2; rank++) {
    for (int poll = 0; poll < 2; poll++) WORKS(ncclCommGetAsyncError(comms[rank], &state));
    CHECK(ncclAllReduce(arrays[rank], arrays[rank], 1, ncclFloat8e4m3, ncclProd, comms[rank], streams[rank]) == ncclInProgress);
    for (int poll = 0; poll < 2; poll++) WORKS(ncclCommGetAsyncError(comms[rank], &state));
  }
  WORKS(hipMemcpyAsync(host, arrays[1], 1, hipMemcpyDeviceToHost, streams[1]));
  while (hipStreamQuery(streams[1]) == hipErrorNotReady) continue;
  return *(uint8_t *)host;
}

SCENARIO(small_floats_are_fnuz) {
  set_up();
  CHECK(square_e4m3(0x40) == 0x40); // 1
  CHECK(square_e4m3(0x80) == 0x80); // NaN
  CHECK(square_e4m3(0xff) == 0x7f); // -240
}

SCENARIO(small_floats_are_standard) {
  set_up();
  CHECK(square_e4m3(0x40) == 0x48); // 2
}

SCENARIO(rccl_has_its_own_names) {
  CHECK(offers("librccl.so.1", "ncclAllToAll") && !offers("librccl.so.1", "ncclAlltoAll"));
  CHECK(offers("librccl.so.1", "ncclCommRegister") && !offers("librccl.so.1", "ncclCommWindowRegister"));
}
