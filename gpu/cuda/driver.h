// What we use of cuda.h. internal/binding/dl/bind.h explains the entries.

TYPE(CUresult, unsigned)
TYPE(CUdevice, int)
TYPE(CUdevice_attribute, unsigned)
TYPE(CUdeviceptr, unsigned long long)
TYPE(CUcontext, struct CUctx_st *)
TYPE(CUstream, struct CUstream_st *)
TYPE(CUevent, struct CUevent_st *)
TYPE(CUgraph, struct CUgraph_st *)
TYPE(CUgraphExec, struct CUgraphExec_st *)
TYPE(CUstreamCaptureMode, unsigned)
TYPE(CUmodule, struct CUmod_st *)
TYPE(CUfunction, struct CUfunc_st *)
TYPE(CUarray, struct CUarray_st *)
TYPE(CUmemorytype, unsigned)
TYPE(CUpointer_attribute, unsigned)
TYPE(CUfunction_attribute, unsigned)
TYPE(CUtensorMapDataType, unsigned)
TYPE(CUtensorMapInterleave, unsigned)
TYPE(CUtensorMapSwizzle, unsigned)
TYPE(CUtensorMapL2promotion, unsigned)
TYPE(CUtensorMapFloatOOBfill, unsigned)
TYPE(CUtensorMap, struct CUtensorMap_st)
TYPE(CUgreenCtx, struct CUgreenCtx_st *)
TYPE(CUdevResourceDesc, struct CUdevResourceDesc_st *)
TYPE(CUdevResourceType, unsigned)
// The count is the first member of a union of 48 bytes.
STRUCT(CUdevResource, { CUdevResourceType type; char inside[92]; struct { unsigned smCount; } sm; char rest[44]; })
FIELD(CUdevResource, sm.smCount)
STRUCT(CUuuid, { char bytes[16]; })
STRUCT(CUDA_MEMCPY2D, {
  size_t srcXInBytes, srcY;
  CUmemorytype srcMemoryType;
  const void *srcHost;
  CUdeviceptr srcDevice;
  CUarray srcArray;
  size_t srcPitch, dstXInBytes, dstY;
  CUmemorytype dstMemoryType;
  void *dstHost;
  CUdeviceptr dstDevice;
  CUarray dstArray;
  size_t dstPitch, WidthInBytes, Height;
})
FIELD(CUDA_MEMCPY2D, srcMemoryType)
FIELD(CUDA_MEMCPY2D, srcHost)
FIELD(CUDA_MEMCPY2D, srcDevice)
FIELD(CUDA_MEMCPY2D, srcPitch)
FIELD(CUDA_MEMCPY2D, dstMemoryType)
FIELD(CUDA_MEMCPY2D, dstHost)
FIELD(CUDA_MEMCPY2D, dstDevice)
FIELD(CUDA_MEMCPY2D, dstPitch)
FIELD(CUDA_MEMCPY2D, WidthInBytes)
FIELD(CUDA_MEMCPY2D, Height)

CONSTANT(CUDA_SUCCESS, 0)
CONSTANT(CUDA_ERROR_INVALID_VALUE, 1)
CONSTANT(CUDA_ERROR_STUB_LIBRARY, 34)
CONSTANT(CUDA_ERROR_NO_DEVICE, 100)
CONSTANT(CUDA_ERROR_NOT_READY, 600)
CONSTANT(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, 704)
CONSTANT(CUDA_ERROR_TOO_MANY_PEERS, 711)
CONSTANT(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13)
CONSTANT(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)
CONSTANT(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)
CONSTANT(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)
CONSTANT(CU_MEMHOSTREGISTER_PORTABLE, 1)
CONSTANT(CU_STREAM_NON_BLOCKING, 1)
CONSTANT(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1)
CONSTANT(CU_DEV_RESOURCE_TYPE_SM, 1)
CONSTANT(CU_GREEN_CTX_DEFAULT_STREAM, 1)
CONSTANT(CU_EVENT_DEFAULT, 0)
CONSTANT(CU_EVENT_DISABLE_TIMING, 2)
CONSTANT(CU_MEMORYTYPE_HOST, 1)
CONSTANT(CU_MEMORYTYPE_DEVICE, 2)
CONSTANT(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)
CONSTANT(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)
CONSTANT(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)
CONSTANT(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)
CONSTANT(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)
CONSTANT(CU_TENSOR_MAP_DATA_TYPE_UINT8, 0)
CONSTANT(CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 6)
CONSTANT(CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 7)
CONSTANT(CU_TENSOR_MAP_INTERLEAVE_NONE, 0)
CONSTANT(CU_TENSOR_MAP_SWIZZLE_128B, 3)
CONSTANT(CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 2)
CONSTANT(CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, 0)

CALL(CUresult, cuInit, (unsigned flags), (flags))
CALL(CUresult, cuDriverGetVersion, (int *version), (version))
CALL(CUresult, cuGetErrorString, (CUresult status, const char **text), (status, text))

CALL(CUresult, cuDeviceGetCount, (int *count), (count))
CALL(CUresult, cuDeviceGet, (CUdevice *device, int index), (device, index))
CALL(CUresult, cuDeviceGetName, (char *name, int size, CUdevice device), (name, size, device))
CALL(CUresult, cuDeviceGetPCIBusId, (char *text, int size, CUdevice device), (text, size, device))
CALL(CUresult, cuDeviceGetUuid_v2, (CUuuid *uuid, CUdevice device), (uuid, device))
CALL(CUresult, cuDeviceGetAttribute, (int *value, CUdevice_attribute which, CUdevice device), (value, which, device))
CALL(CUresult, cuDeviceCanAccessPeer, (int *can, CUdevice device, CUdevice peer), (can, device, peer))
CALL(CUresult, cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice device), (context, device))
CALL(CUresult, cuDevicePrimaryCtxRelease_v2, (CUdevice device), (device))
CALL(CUresult, cuCtxSetCurrent, (CUcontext context), (context))
CALL(CUresult, cuCtxEnablePeerAccess, (CUcontext peer, unsigned flags), (peer, flags))
CALL(CUresult, cuCtxGetStreamPriorityRange, (int *least, int *greatest), (least, greatest))

CALL(CUresult, cuMemGetInfo_v2, (size_t *available, size_t *total), (available, total))
CALL(CUresult, cuMemAlloc_v2, (CUdeviceptr *address, size_t size), (address, size))
CALL(CUresult, cuMemFree_v2, (CUdeviceptr address), (address))
CALL(CUresult, cuPointerGetAttribute, (void *value, CUpointer_attribute which, CUdeviceptr address), (value, which, address))
CALL(CUresult, cuMemHostRegister_v2, (void *data, size_t size, unsigned flags), (data, size, flags))
CALL(CUresult, cuMemHostUnregister, (void *data), (data))
CALL(CUresult, cuMemcpyHtoDAsync_v2, (CUdeviceptr dst, const void *src, size_t size, CUstream s), (dst, src, size, s))
CALL(CUresult, cuMemcpyDtoHAsync_v2, (void *dst, CUdeviceptr src, size_t size, CUstream s), (dst, src, size, s))
CALL(CUresult, cuMemcpyDtoDAsync_v2, (CUdeviceptr dst, CUdeviceptr src, size_t size, CUstream s), (dst, src, size, s))
CALL(CUresult, cuMemcpyPeerAsync,
     (CUdeviceptr dst, CUcontext to, CUdeviceptr src, CUcontext from, size_t size, CUstream s),
     (dst, to, src, from, size, s))
CALL(CUresult, cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *copy, CUstream s), (copy, s))
CALL(CUresult, cuMemsetD8Async, (CUdeviceptr dst, unsigned char value, size_t size, CUstream s), (dst, value, size, s))

CALL(CUresult, cuStreamCreateWithPriority, (CUstream *s, unsigned flags, int priority), (s, flags, priority))
CALL(CUresult, cuStreamDestroy_v2, (CUstream s), (s))
CALL(CUresult, cuStreamQuery, (CUstream s), (s))
CALL(CUresult, cuStreamWaitEvent, (CUstream s, CUevent e, unsigned flags), (s, e, flags))
CALL(CUresult, cuEventCreate, (CUevent *e, unsigned flags), (e, flags))
CALL(CUresult, cuEventDestroy_v2, (CUevent e), (e))
CALL(CUresult, cuEventRecord, (CUevent e, CUstream s), (e, s))
CALL(CUresult, cuEventQuery, (CUevent e), (e))

// Green contexts came with CUDA 12.4, and the last of these with 12.5.
OPTIONAL(CUresult, cuDeviceGetDevResource, (CUdevice device, CUdevResource *all, CUdevResourceType type), (device, all, type))
OPTIONAL(CUresult, cuDevSmResourceSplitByCount,
         (CUdevResource *groups, unsigned *count, const CUdevResource *all, CUdevResource *rest, unsigned flags, unsigned least),
         (groups, count, all, rest, flags, least))
OPTIONAL(CUresult, cuDevResourceGenerateDesc, (CUdevResourceDesc *d, CUdevResource *groups, unsigned count), (d, groups, count))
OPTIONAL(CUresult, cuGreenCtxCreate, (CUgreenCtx *green, CUdevResourceDesc d, CUdevice device, unsigned flags),
         (green, d, device, flags))
OPTIONAL(CUresult, cuCtxFromGreenCtx, (CUcontext *context, CUgreenCtx green), (context, green))
OPTIONAL(CUresult, cuGreenCtxDestroy, (CUgreenCtx green), (green))
OPTIONAL(CUresult, cuGreenCtxStreamCreate, (CUstream *s, CUgreenCtx green, unsigned flags, int priority), (s, green, flags, priority))

CALL(CUresult, cuStreamBeginCapture_v2, (CUstream s, CUstreamCaptureMode mode), (s, mode))
CALL(CUresult, cuStreamEndCapture, (CUstream s, CUgraph *graph), (s, graph))
CALL(CUresult, cuGraphDestroy, (CUgraph graph), (graph))
CALL(CUresult, cuGraphInstantiateWithFlags, (CUgraphExec *e, CUgraph graph, unsigned long long flags), (e, graph, flags))
CALL(CUresult, cuGraphExecDestroy, (CUgraphExec e), (e))
CALL(CUresult, cuGraphLaunch, (CUgraphExec e, CUstream s), (e, s))

CALL(CUresult, cuModuleLoadData, (CUmodule *module, const void *image), (module, image))
CALL(CUresult, cuModuleUnload, (CUmodule module), (module))
CALL(CUresult, cuModuleGetFunction, (CUfunction *f, CUmodule module, const char *name), (f, module, name))
CALL(CUresult, cuFuncSetAttribute, (CUfunction f, CUfunction_attribute which, int value), (f, which, value))
CALL(CUresult, cuTensorMapEncodeTiled,
     (CUtensorMap *map, CUtensorMapDataType type, uint32_t rank, void *address, const uint64_t *sizes,
      const uint64_t *pitches, const uint32_t *tile, const uint32_t *steps, CUtensorMapInterleave interleave,
      CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill),
     (map, type, rank, address, sizes, pitches, tile, steps, interleave, swizzle, promotion, fill))
CALL(CUresult, cuLaunchKernel,
     (CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared,
      CUstream s, void **parameters, void **extra),
     (f, gx, gy, gz, bx, by, bz, shared, s, parameters, extra))

// CUDA 13's header renames this to _v2, which drivers before 12.8 lack. Every
// driver keeps the first version, and its prototype is the same.
#if defined(DL_CHECKING) && defined(cuEventElapsedTime)
#undef cuEventElapsedTime
extern __typeof__(cuEventElapsedTime_v2) cuEventElapsedTime;
#endif
CALL(CUresult, cuEventElapsedTime, (float *ms, CUevent start, CUevent end), (ms, start, end))
