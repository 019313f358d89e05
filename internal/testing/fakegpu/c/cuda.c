// libcuda.so.1. RELEASE is CUDA's major version.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/facts.h"
#include "front.h"

TYPE(CUresult, unsigned);
TYPE(CUdevice, int);
TYPE(CUdevice_attribute, unsigned);
TYPE(CUdeviceptr, unsigned long long);
TYPE(CUcontext, struct CUctx_st *);
TYPE(CUstream, struct CUstream_st *);
TYPE(CUevent, struct CUevent_st *);
TYPE(CUgraph, struct CUgraph_st *);
TYPE(CUgraphExec, struct CUgraphExec_st *);
TYPE(CUstreamCaptureMode, unsigned);
TYPE(CUmodule, struct CUmod_st *);
TYPE(CUfunction, struct CUfunc_st *);
TYPE(CUmemorytype, unsigned);
TYPE(CUpointer_attribute, unsigned);
TYPE(CUfunction_attribute, unsigned);
TYPE(CUtensorMapDataType, unsigned);
TYPE(CUtensorMapInterleave, unsigned);
TYPE(CUtensorMapSwizzle, unsigned);
TYPE(CUtensorMapL2promotion, unsigned);
TYPE(CUtensorMapFloatOOBfill, unsigned);
TYPE(CUgreenCtx, struct CUgreenCtx_st *);
TYPE(CUdevResourceDesc, struct CUdevResourceDesc_st *);
TYPE(CUdevResourceType, unsigned);
STRUCT(CUdevResource, {
  CUdevResourceType type;
  unsigned char _internal_padding[92];
  union {
    struct {
      unsigned smCount;
    } sm;
    unsigned char _oversize[48];
  };
});
FIELD(CUdevResource, _internal_padding);
FIELD(CUdevResource, sm.smCount);
BYTES(CUuuid, bytes, 16);
BYTES(CUtensorMap, opaque, 128);
STRUCT(CUDA_MEMCPY2D, {
  size_t srcXInBytes, srcY;
  CUmemorytype srcMemoryType;
  const void *srcHost;
  CUdeviceptr srcDevice;
  void *srcArray;
  size_t srcPitch;
  size_t dstXInBytes, dstY;
  CUmemorytype dstMemoryType;
  void *dstHost;
  CUdeviceptr dstDevice;
  void *dstArray;
  size_t dstPitch;
  size_t WidthInBytes, Height;
});
FIELD(CUDA_MEMCPY2D, srcXInBytes);
FIELD(CUDA_MEMCPY2D, srcY);
FIELD(CUDA_MEMCPY2D, srcMemoryType);
FIELD(CUDA_MEMCPY2D, srcHost);
FIELD(CUDA_MEMCPY2D, srcDevice);
FIELD(CUDA_MEMCPY2D, srcPitch);
FIELD(CUDA_MEMCPY2D, dstXInBytes);
FIELD(CUDA_MEMCPY2D, dstY);
FIELD(CUDA_MEMCPY2D, dstMemoryType);
FIELD(CUDA_MEMCPY2D, dstHost);
FIELD(CUDA_MEMCPY2D, dstDevice);
FIELD(CUDA_MEMCPY2D, dstPitch);
FIELD(CUDA_MEMCPY2D, WidthInBytes);
FIELD(CUDA_MEMCPY2D, Height);

VALUE(CUDA_SUCCESS, 0);
VALUE(CUDA_ERROR_INVALID_VALUE, 1);
VALUE(CUDA_ERROR_OUT_OF_MEMORY, 2);
VALUE(CUDA_ERROR_NOT_INITIALIZED, 3);
VALUE(CUDA_ERROR_DEVICE_UNAVAILABLE, 46);
VALUE(CUDA_ERROR_NO_DEVICE, 100);
VALUE(CUDA_ERROR_NOT_READY, 600);
VALUE(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, 704);
VALUE(CUDA_ERROR_LAUNCH_FAILED, 719);
VALUE(CUDA_ERROR_NOT_SUPPORTED, 801);
VALUE(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13);
VALUE(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16);
VALUE(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75);
VALUE(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76);
VALUE(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, 20);
VALUE(CU_DEVICE_ATTRIBUTE_ECC_ENABLED, 32);
VALUE(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 36);
VALUE(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED, 116);
VALUE(CU_DEVICE_ATTRIBUTE_MPS_ENABLED, 133);
VALUE(CU_COMPUTEMODE_DEFAULT, 0);
VALUE(CU_COMPUTEMODE_EXCLUSIVE_PROCESS, 3);
VALUE(CU_MEMHOSTREGISTER_PORTABLE, 0x01);
VALUE(CU_STREAM_NON_BLOCKING, 0x1);
VALUE(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1);
VALUE(CU_DEV_RESOURCE_TYPE_SM, 1);
VALUE(CU_GREEN_CTX_DEFAULT_STREAM, 0x1);
VALUE(CU_EVENT_DISABLE_TIMING, 0x2);
VALUE(CU_MEMORYTYPE_HOST, 0x01);
VALUE(CU_MEMORYTYPE_DEVICE, 0x02);
VALUE(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2);
VALUE(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9);
VALUE(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11);
VALUE(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12);
VALUE(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8);
VALUE(CU_TENSOR_MAP_DATA_TYPE_UINT8, 0);
VALUE(CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 6);
VALUE(CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 7);
VALUE(CU_TENSOR_MAP_INTERLEAVE_NONE, 0);
VALUE(CU_TENSOR_MAP_SWIZZLE_128B, 3);
VALUE(CU_TENSOR_MAP_L2_PROMOTION_L2_256B, 3);
VALUE(CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, 0);

static const unsigned cuda_codes[STATUSES] = {
    [OK] = CUDA_SUCCESS,
    [PENDING] = CUDA_ERROR_NOT_READY,
    [ALREADY_ENABLED] = CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED,
    [NO_DEVICE] = CUDA_ERROR_NO_DEVICE,
    [NO_MEMORY] = CUDA_ERROR_OUT_OF_MEMORY,
    [MISUSE] = CUDA_ERROR_INVALID_VALUE,
    [FAULT] = CUDA_ERROR_LAUNCH_FAILED,
    [UNKNOWN_ADDRESS] = CUDA_ERROR_INVALID_VALUE,
    [ODD_PITCH] = CUDA_ERROR_INVALID_VALUE,
    [UNSUPPORTED] = CUDA_ERROR_NOT_SUPPORTED,
};

enum { MULTIPROCESSORS = 132 };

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

// The old driver is for 12.4, which lacks cuGreenCtxStreamCreate.
static int cuda_version(void) { return RELEASE == 13 ? 13000 : getenv("FAKE_OLD_DRIVER") ? 12040 : 12090; }

CUresult cuDriverGetVersion(int *version) { return cuda_codes[CALL(NONE, ANSWER(version, cuda_version()))]; }

CUresult cuGetErrorString(CUresult code, const char **text) {
  call_note(__func__);
  return cuda_codes[ANSWER(text, status_text(status_of(cuda_codes, code)))];
}

CUresult cuDeviceGetCount(int *count) { return CUDA(NONE, ANSWER(count, device_count())); }

CUresult cuDeviceGet(CUdevice *device, int index) { return CUDA_DEVICE(index, ANSWER(device, index)); }

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  return CUDA_DEVICE(device, (snprintf(name, size, "Fake %s", device_is_old() ? "V100" : "H100"), OK));
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
  return CUDA_DEVICE(device, (memset(uuid->bytes, 0xa0 + device_card(device), sizeof uuid->bytes), OK));
}

CUresult cuDeviceGetPCIBusId(char *text, int size, CUdevice device) {
  return CUDA_DEVICE(device, (snprintf(text, size, "%04X:%02X:00.0", PCI_DOMAIN, card_bus(device_card(device))), OK));
}

CUresult cuDeviceTotalMem_v2(size_t *size, CUdevice device) { return CUDA_DEVICE(device, ANSWER(size, card_memory())); }

static Status cuda_attribute(int *value, CUdevice_attribute which, CUdevice device) {
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: return ANSWER(value, 1980000);
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return ANSWER(value, MULTIPROCESSORS);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return ANSWER(value, nvidia_capability() / 10);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return ANSWER(value, nvidia_capability() % 10);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE: return ANSWER(value, card_is_taken(device_card(device)) ? CU_COMPUTEMODE_EXCLUSIVE_PROCESS : CU_COMPUTEMODE_DEFAULT);
    case CU_DEVICE_ATTRIBUTE_ECC_ENABLED: return ANSWER(value, 1);
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return ANSWER(value, 2619000);
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED: return ANSWER(value, 1);
    case CU_DEVICE_ATTRIBUTE_MPS_ENABLED: return ANSWER(value, card_uses_mps());
    default: return misuse("the attribute is unknown");
  }
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) {
  return CUDA_DEVICE(device, cuda_attribute(value, which, device));
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
  return CUDA_DEVICE(device, REQUIRE(device_exists(peer), ANSWER(can, card_reaches(device_card(device), device_card(peer)))));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  if (card_is_taken(device_card(device))) return CUDA_ERROR_DEVICE_UNAVAILABLE;
  return CUDA_DEVICE(device, (*context = (CUcontext)&contexts[device], device_retain(device)));
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) { return CUDA(device, device_release(device)); }

CUresult cuCtxSetCurrent(CUcontext context) {
  void *green = device_of(context) == NONE ? context : NULL;
  int device = green ? green_device(green) : device_of(context);
  return CUDA(device, REQUIRE(device_is_retained(device), green_select(green, device)));
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return CUDA_HERE(REQUIRE(flags == 0, device_enable_peer(device_of(peer))));
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) {
  return CUDA_HERE(REQUIRE(device_current() != NONE, (*least = 0, ANSWER(greatest, TOP_PRIORITY))));
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total) { return CUDA_HERE(memory_info(available, total)); }

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
  void *allocated = NULL;
  CUresult code = CUDA_HERE(memory_alloc(&allocated, size));
  *address = (uintptr_t)allocated;
  return code;
}

CUresult cuMemFree_v2(CUdeviceptr address) { return CUDA_HERE(memory_free(pointer(address))); }

static Status cuda_pointer_attribute(void *value, CUpointer_attribute which, CUdeviceptr address) {
  Place place;
  Status status = memory_locate(&place, pointer(address));
  if (status != OK) return status;
  switch (which) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: return ANSWER((unsigned *)value, place.on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return ANSWER((int *)value, place.device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return ANSWER((CUdeviceptr *)value, (uintptr_t)place.start);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return ANSWER((size_t *)value, place.size);
    default: return misuse("the attribute is unknown");
  }
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute which, CUdeviceptr address) {
  return CUDA_HERE(cuda_pointer_attribute(value, which, address));
}

CUresult cuMemHostRegister_v2(void *data, size_t size, unsigned flags) {
  return CUDA_HERE(REQUIRE(flags == CU_MEMHOSTREGISTER_PORTABLE, host_register(data, size)));
}

CUresult cuMemHostUnregister(void *data) { return CUDA_HERE(host_unregister(data)); }

CUresult cuMemcpyHtoD_v2(CUdeviceptr dst, const void *src, size_t size) { return CUDA_HERE(pageable_upload(pointer(dst), src, size)); }

CUresult cuMemcpyDtoH_v2(void *dst, CUdeviceptr src, size_t size) { return CUDA_HERE(pageable_download(dst, pointer(src), size)); }

// Any other stream is polled, so that a wait can be cancelled.
CUresult cuStreamSynchronize(CUstream stream) { return CUDA_HERE(REQUIRE(stream == NULL && device_current() != NONE, OK)); }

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

// cuda_side reads only the address that goes with the type. With any other type there is none.
static Side cuda_side(CUmemorytype type, const void *host, CUdeviceptr device, size_t pitch) {
  if (type == CU_MEMORYTYPE_HOST) return (Side){host, HOST, pitch};
  return (Side){type == CU_MEMORYTYPE_DEVICE ? pointer(device) : NULL, device_current(), pitch};
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *c, CUstream stream) {
  Side dst = cuda_side(c->dstMemoryType, c->dstHost, c->dstDevice, c->dstPitch);
  Side src = cuda_side(c->srcMemoryType, c->srcHost, c->srcDevice, c->srcPitch);
  bool from_corners = !c->srcXInBytes && !c->srcY && !c->dstXInBytes && !c->dstY;
  // Within a device, CUDA may refuse any pitch that cuMemAllocPitch wouldn't give.
  bool refused = dst.device != HOST && src.device != HOST && (dst.pitch | src.pitch) % 2;
  return CUDA_HERE(REQUIRE(from_corners, refused ? ODD_PITCH : rows_queue(dst, src, c->WidthInBytes, c->Height, stream)));
}

CUresult cuMemsetD8Async(CUdeviceptr dst, unsigned char value, size_t size, CUstream stream) {
  return CUDA_HERE(fill_queue(pointer(dst), value, size, stream));
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
  return CUDA_HERE(REQUIRE(flags == CU_STREAM_NON_BLOCKING && priority <= 0, stream_create((void **)stream)));
}

// Group is what a resource keeps in its padding, and what a description points to.
typedef struct {
  int device;
  Units units;
} Group;

static Group cuda_group(const CUdevResource *resource) {
  Group group;
  return *(Group *)memcpy(&group, resource->_internal_padding, sizeof group);
}

static CUdevResource cuda_resource(Group group) {
  CUdevResource resource = {.type = CU_DEV_RESOURCE_TYPE_SM, .sm.smCount = group.units.count};
  memcpy(resource._internal_padding, &group, sizeof group);
  return resource;
}

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource *all, CUdevResourceType type) {
  return CUDA_DEVICE(device, REQUIRE(type == CU_DEV_RESOURCE_TYPE_SM, ANSWER(all, cuda_resource((Group){device, {0, MULTIPROCESSORS}}))));
}

// cuda_split gives what an H200 was seen to: sizes round up to 8, and only 15 groups can be that small.
static Status cuda_split(CUdevResource *groups, unsigned *count, Group all, unsigned least) {
  if (all.units.count != MULTIPROCESSORS) return misuse("a group can't be split again");
  unsigned grain = nvidia_capability() < 90 ? 2 : 8, size = least ? (least + grain - 1) / grain * grain : grain;
  unsigned most = grain == 8 && size == 8 ? 15 : MULTIPROCESSORS / size;
  if (*count > most) *count = most;
  for (unsigned at = 0; at < *count; at++) groups[at] = cuda_resource((Group){all.device, {at * size, size}});
  return OK;
}

CUresult cuDevSmResourceSplitByCount(CUdevResource *groups, unsigned *count, const CUdevResource *all, CUdevResource *rest,
                                     unsigned flags, unsigned least) {
  bool valid = all->type == CU_DEV_RESOURCE_TYPE_SM && groups && !rest && least <= all->sm.smCount && flags == 0;
  return CUDA(cuda_group(all).device, REQUIRE(valid, cuda_split(groups, count, cuda_group(all), least)));
}

// The driver has no call that frees a description.
CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *description, CUdevResource *groups, unsigned count) {
  Group *group = malloc(sizeof *group);
  *group = cuda_group(groups);
  return CUDA(group->device, REQUIRE(count == 1 && groups->type == CU_DEV_RESOURCE_TYPE_SM, ANSWER(description, (CUdevResourceDesc)group)));
}

CUresult cuGreenCtxCreate(CUgreenCtx *green, CUdevResourceDesc description, CUdevice device, unsigned flags) {
  const Group *group = (const Group *)description;
  return CUDA_DEVICE(device, REQUIRE(group->device == device && flags == CU_GREEN_CTX_DEFAULT_STREAM,
                                     green_create((void **)green, device, group->units)));
}

CUresult cuCtxFromGreenCtx(CUcontext *context, CUgreenCtx green) { return CUDA(green_device(green), ANSWER(context, (CUcontext)green)); }

CUresult cuGreenCtxDestroy(CUgreenCtx green) { return CUDA(green_device(green), green_destroy(green)); }

CUresult cuGreenCtxStreamCreate(CUstream *stream, CUgreenCtx green, unsigned flags, int priority) {
  return CUDA_HERE(REQUIRE(cuda_version() >= 12050 && flags == CU_STREAM_NON_BLOCKING && priority <= 0,
                           green_stream_create((void **)stream, green)));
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

CUresult cuEventQuery(CUevent event) { return CUDA_HERE(event_query(event)); }

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  return CUDA_HERE(module_load((void **)module, image, nvidia_architecture()));
}

CUresult cuModuleUnload(CUmodule module) { return CUDA_HERE(module_unload(module)); }

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  return CUDA_HERE(module_function((void **)function, module, name));
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value) {
  int most = (device_is_old() ? 96 : 227) << 10;
  return CUDA_HERE(REQUIRE(which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value >= 0,
                           value > most ? misuse("the GPU has less shared memory") : function_allow_shared(function, value)));
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, uint32_t rank, void *address, const uint64_t *sizes,
                                const uint64_t *pitches, const uint32_t *tile, const uint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill fill) {
  uint64_t element = type == CU_TENSOR_MAP_DATA_TYPE_UINT8 ? 1 : type == CU_TENSOR_MAP_DATA_TYPE_FLOAT16 ? 2 :
                     type == CU_TENSOR_MAP_DATA_TYPE_FLOAT32 ? 4 : 0;
  bool plain_matrix = element && rank == 2 && steps[0] == 1 && steps[1] == 1 && interleave == CU_TENSOR_MAP_INTERLEAVE_NONE &&
                      swizzle == CU_TENSOR_MAP_SWIZZLE_128B && promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B &&
                      fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
  if (nvidia_capability() < 90) return CUDA_HERE(UNSUPPORTED);
  if (!plain_matrix || (uintptr_t)map % 64) return CUDA_HERE(misuse("the map is misaligned, or not of a plain matrix"));
  Tiling tiling = {address, element, sizes[0], sizes[1], pitches[0], tile[0], tile[1]};
  memcpy(memset(map, 0, sizeof *map), &tiling, sizeof tiling);
  return CUDA_HERE(tiling_check(tiling));
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                        unsigned shared, CUstream stream, void **parameters, void **extra) {
  Launch launch = {{gx, gy, gz}, {bx, by, bz}, shared, stream, parameters, extra, .free_shared_bytes = 48 << 10};
  return CUDA_HERE(kernel_launch(function, launch));
}

// CUDA 13's header declares only the second version, but its driver has both.
#ifdef cuEventElapsedTime
#undef cuEventElapsedTime
__typeof__(cuEventElapsedTime_v2) cuEventElapsedTime;
#endif
CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end) { return CUDA_HERE(event_elapsed(ms, start, end)); }

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  return CUDA_HERE(REQUIRE(mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, capture_begin(stream)));
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) { return CUDA_HERE(capture_end((void **)graph, stream)); }

CUresult cuGraphDestroy(CUgraph graph) { return CUDA_HERE(graph_destroy(graph)); }

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
  return CUDA_HERE(REQUIRE(flags == 0, executable_create((void **)executable, graph)));
}

CUresult cuGraphExecDestroy(CUgraphExec executable) { return CUDA_HERE(executable_destroy(executable)); }

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) { return CUDA_HERE(executable_launch(executable, stream)); }
