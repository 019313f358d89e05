// libcuda.so.1. RELEASE is CUDA's major version.

#include <stdio.h>
#include <string.h>

#include "front.h"

TYPE(CUresult, unsigned);
TYPE(CUdevice, int);
TYPE(CUdevice_attribute, unsigned);
TYPE(CUdeviceptr, unsigned long long);
TYPE(CUcontext, struct CUctx_st *);
TYPE(CUstream, struct CUstream_st *);
TYPE(CUevent, struct CUevent_st *);
TYPE(CUmodule, struct CUmod_st *);
TYPE(CUfunction, struct CUfunc_st *);
BYTES(CUuuid, bytes, 16);

VALUE(CUDA_SUCCESS, 0);
VALUE(CUDA_ERROR_INVALID_VALUE, 1);
VALUE(CUDA_ERROR_OUT_OF_MEMORY, 2);
VALUE(CUDA_ERROR_NOT_INITIALIZED, 3);
VALUE(CUDA_ERROR_NO_DEVICE, 100);
VALUE(CUDA_ERROR_NOT_READY, 600);
VALUE(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, 704);
VALUE(CUDA_ERROR_LAUNCH_FAILED, 719);
VALUE(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13);
VALUE(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16);
VALUE(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75);
VALUE(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76);
VALUE(CU_MEMHOSTREGISTER_PORTABLE, 0x01);
VALUE(CU_STREAM_NON_BLOCKING, 0x1);
VALUE(CU_EVENT_DISABLE_TIMING, 0x2);

static const unsigned cuda_codes[STATUSES] = {
    [OK] = CUDA_SUCCESS,
    [PENDING] = CUDA_ERROR_NOT_READY,
    [ALREADY_ENABLED] = CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED,
    [NO_DEVICE] = CUDA_ERROR_NO_DEVICE,
    [NO_MEMORY] = CUDA_ERROR_OUT_OF_MEMORY,
    [MISUSE] = CUDA_ERROR_INVALID_VALUE,
    [FAULT] = CUDA_ERROR_LAUNCH_FAILED,
};

static _Atomic bool initialized;

#define CUDA(device, action) (initialized ? cuda_codes[CALL(device, action)] : CUDA_ERROR_NOT_INITIALIZED)
#define CUDA_DEVICE(device, action) CUDA(device, REQUIRE(device_exists(device), action))
// CUDA_HERE acts in the current context, which its last release destroys.
#define CUDA_HERE(action) \
  CUDA(device_current(), device_current() == NONE || device_is_retained(device_current()) ? (action) : misuse("the context was released"))

static char contexts[MAX_DEVICES];

static int device_of(CUcontext context) {
  uintptr_t index = (uintptr_t)context - (uintptr_t)contexts;
  return index < MAX_DEVICES ? (int)index : NONE;
}

static void *pointer(CUdeviceptr address) { return (void *)(uintptr_t)address; }

CUresult cuInit(unsigned flags) {
  Status status = CALL(NONE, REQUIRE(flags == 0, device_count() ? OK : NO_DEVICE));
  if (status == OK) initialized = true;
  return cuda_codes[status];
}

CUresult cuDriverGetVersion(int *version) { return cuda_codes[CALL(NONE, ANSWER(version, RELEASE == 12 ? 12090 : 13000))]; }

CUresult cuGetErrorString(CUresult code, const char **text) {
  call_note(__func__);
  return cuda_codes[ANSWER(text, status_text(status_of(cuda_codes, code)))];
}

CUresult cuDeviceGetCount(int *count) { return CUDA(NONE, ANSWER(count, device_count())); }

CUresult cuDeviceGet(CUdevice *device, int index) { return CUDA_DEVICE(index, ANSWER(device, index)); }

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  return CUDA_DEVICE(device, (snprintf(name, size, "Stand-in %s", device_is_old() ? "V100" : "H100"), OK));
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
  return CUDA_DEVICE(device, (memset(uuid->bytes, 0xa0 + device, sizeof uuid->bytes), OK));
}

static Status cuda_attribute(int *value, CUdevice_attribute which) {
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: return ANSWER(value, 1980000);
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return ANSWER(value, 132);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return ANSWER(value, device_is_old() ? 7 : 9);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return ANSWER(value, 0);
    default: return misuse("the attribute is unknown");
  }
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) {
  return CUDA_DEVICE(device, cuda_attribute(value, which));
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
  return CUDA_DEVICE(device, REQUIRE(device_exists(peer), ANSWER(can, peer != device)));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  return CUDA_DEVICE(device, (*context = (CUcontext)&contexts[device], device_retain(device)));
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) { return CUDA(device, device_release(device)); }

CUresult cuCtxSetCurrent(CUcontext context) {
  int device = device_of(context);
  return CUDA(device, REQUIRE(device_is_retained(device), device_select(device)));
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return CUDA_HERE(REQUIRE(flags == 0, device_enable_peer(device_of(peer))));
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) {
  return CUDA_HERE(REQUIRE(device_current() != NONE, (*least = 0, ANSWER(greatest, MOST_URGENT))));
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total) { return CUDA_HERE(memory_info(available, total)); }

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
  void *allocated = NULL;
  CUresult code = CUDA_HERE(memory_alloc(&allocated, size));
  *address = (uintptr_t)allocated;
  return code;
}

CUresult cuMemFree_v2(CUdeviceptr address) { return CUDA_HERE(memory_free(pointer(address))); }

CUresult cuMemHostRegister_v2(void *data, size_t size, unsigned flags) {
  return CUDA_HERE(REQUIRE(flags == CU_MEMHOSTREGISTER_PORTABLE, host_register(data, size)));
}

CUresult cuMemHostUnregister(void *data) { return CUDA_HERE(host_unregister(data)); }

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr dst, const void *src, size_t size, CUstream stream) {
  return CUDA_HERE(copy_queue(pointer(dst), device_current(), src, HOST, size, stream));
}

CUresult cuMemcpyDtoHAsync_v2(void *dst, CUdeviceptr src, size_t size, CUstream stream) {
  return CUDA_HERE(copy_queue(dst, HOST, pointer(src), device_current(), size, stream));
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr dst, CUdeviceptr src, size_t size, CUstream stream) {
  return CUDA_HERE(copy_queue(pointer(dst), device_current(), pointer(src), device_current(), size, stream));
}

CUresult cuMemcpyPeerAsync(CUdeviceptr dst, CUcontext to, CUdeviceptr src, CUcontext from, size_t size, CUstream stream) {
  return CUDA_HERE(copy_queue(pointer(dst), device_of(to), pointer(src), device_of(from), size, stream));
}

CUresult cuMemsetD8Async(CUdeviceptr dst, unsigned char value, size_t size, CUstream stream) {
  return CUDA_HERE(fill_queue(pointer(dst), value, size, stream));
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
  return CUDA_HERE(REQUIRE(flags == CU_STREAM_NON_BLOCKING && priority <= 0, stream_create((void **)stream)));
}

CUresult cuStreamDestroy_v2(CUstream stream) { return CUDA_HERE(stream_destroy(stream)); }

CUresult cuStreamQuery(CUstream stream) { return CUDA_HERE(stream_query(stream)); }

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return CUDA_HERE(REQUIRE(flags == 0, event_wait(event, stream)));
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  return CUDA_HERE(REQUIRE(flags == 0 || flags == CU_EVENT_DISABLE_TIMING, event_create((void **)event, flags == 0)));
}

CUresult cuEventDestroy_v2(CUevent event) { return CUDA_HERE(event_destroy(event)); }

CUresult cuEventRecord(CUevent event, CUstream stream) { return CUDA_HERE(event_record(event, stream)); }

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  return CUDA_HERE(module_load((void **)module, image, nvidia_architecture()));
}

CUresult cuModuleUnload(CUmodule module) { return CUDA_HERE(module_unload(module)); }

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  return CUDA_HERE(module_function((void **)function, module, name));
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                        unsigned shared, CUstream stream, void **parameters, void **extra) {
  Launch launch = {{gx, gy, gz}, {bx, by, bz}, shared, stream, parameters, extra};
  return CUDA_HERE(kernel_launch(function, launch));
}

// CUDA 13's header declares only the second version, but its driver has both.
#ifdef cuEventElapsedTime
#undef cuEventElapsedTime
__typeof__(cuEventElapsedTime_v2) cuEventElapsedTime;
#endif
CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end) { return CUDA_HERE(event_elapsed(ms, start, end)); }
