// What we use of nccl.h and rccl.h. internal/binding/dl/bind.h explains the entries.

#if !defined(DL_CHECKING)
TYPE(nccl_stream, void *)
#elif defined(__HIP_PLATFORM_AMD__)
typedef hipStream_t nccl_stream;
#else
typedef cudaStream_t nccl_stream;
#endif

TYPE(ncclResult_t, unsigned)
TYPE(ncclDataType_t, unsigned)
TYPE(ncclRedOp_t, unsigned)
TYPE(ncclComm_t, struct ncclComm *)
STRUCT(ncclUniqueId, { char internal[128]; })

CONSTANT(ncclSuccess, 0)
CONSTANT(ncclInt8, 0)
CONSTANT(ncclUint8, 1)
CONSTANT(ncclInt32, 2)
CONSTANT(ncclUint32, 3)
CONSTANT(ncclInt64, 4)
CONSTANT(ncclUint64, 5)
CONSTANT(ncclFloat16, 6)
CONSTANT(ncclFloat32, 7)
CONSTANT(ncclFloat64, 8)
CONSTANT(ncclBfloat16, 9)
CONSTANT(ncclSum, 0)
CONSTANT(ncclProd, 1)
CONSTANT(ncclMax, 2)
CONSTANT(ncclMin, 3)
CONSTANT(ncclAvg, 4)

TEXT(ncclGetErrorString, (ncclResult_t status), (status))
TEXT(ncclGetLastError, (ncclComm_t comm), (comm))
CALL(ncclResult_t, ncclGetVersion, (int *version), (version))
CALL(ncclResult_t, ncclGetUniqueId, (ncclUniqueId *id), (id))
CALL(ncclResult_t, ncclCommGetAsyncError, (ncclComm_t comm, ncclResult_t *state), (comm, state))
CALL(ncclResult_t, ncclCommAbort, (ncclComm_t comm), (comm))
CALL(ncclResult_t, ncclCommDestroy, (ncclComm_t comm), (comm))
CALL(ncclResult_t, ncclGroupStart, (void), ())
CALL(ncclResult_t, ncclGroupEnd, (void), ())
CALL(ncclResult_t, ncclBroadcast,
     (const void *src, void *dst, size_t count, ncclDataType_t type, int root, ncclComm_t comm, nccl_stream s),
     (src, dst, count, type, root, comm, s))
CALL(ncclResult_t, ncclAllGather,
     (const void *src, void *dst, size_t count, ncclDataType_t type, ncclComm_t comm, nccl_stream s),
     (src, dst, count, type, comm, s))
CALL(ncclResult_t, ncclAllReduce,
     (const void *src, void *dst, size_t count, ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm, nccl_stream s),
     (src, dst, count, type, op, comm, s))
CALL(ncclResult_t, ncclReduceScatter,
     (const void *src, void *dst, size_t count, ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm, nccl_stream s),
     (src, dst, count, type, op, comm, s))
CALL(ncclResult_t, ncclReduce,
     (const void *src, void *dst, size_t count, ncclDataType_t type, ncclRedOp_t op, int root, ncclComm_t comm, nccl_stream s),
     (src, dst, count, type, op, root, comm, s))
CALL(ncclResult_t, ncclSend, (const void *src, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, nccl_stream s),
     (src, count, type, peer, comm, s))
CALL(ncclResult_t, ncclRecv, (void *dst, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, nccl_stream s),
     (dst, count, type, peer, comm, s))

// Communicators that don't block came with API 2.14. Debian 13's rccl.h is older,
// so the rest is not held to that one.
#if !defined(DL_CHECKING) || NCCL_VERSION_CODE >= 21400

// ncclConfig_t grows with each version, and its size and version fields tell
// the library how much a caller knows. We pass its first fields.
#define CONFIG_PREFIX { size_t size; unsigned magic; unsigned version; int blocking; int cgaClusterSize; }
#ifdef DL_CHECKING
struct config_prefix CONFIG_PREFIX;
#define SAME_FIELD(field)                                                                       \
  _Static_assert(offsetof(ncclConfig_t, field) == offsetof(struct config_prefix, field) &&      \
                     sizeof(((ncclConfig_t *)0)->field) == sizeof(((struct config_prefix *)0)->field), \
                 "ncclConfig_t." #field " has moved");
SAME_FIELD(size) SAME_FIELD(magic) SAME_FIELD(version) SAME_FIELD(blocking) SAME_FIELD(cgaClusterSize)
#else
STRUCT(ncclConfig_t, CONFIG_PREFIX)
#endif

CONSTANT(ncclInProgress, 7)
CONSTANT(NCCL_API_MAGIC, 0xcafebeef)
CONSTANT(NCCL_CONFIG_UNDEF_INT, -2147483647 - 1)
CALL(ncclResult_t, ncclCommInitRankConfig, (ncclComm_t *comm, int size, ncclUniqueId id, int rank, ncclConfig_t *config),
     (comm, size, id, rank, config))
CALL(ncclResult_t, ncclCommFinalize, (ncclComm_t comm), (comm))

// Since API 2.18.
OPTIONAL(ncclResult_t, ncclCommSplit, (ncclComm_t comm, int color, int key, ncclComm_t *child, ncclConfig_t *config),
         (comm, color, key, child, config))

// Since API 2.19.
OPTIONAL(ncclResult_t, ncclMemAlloc, (void **address, size_t size), (address, size))
OPTIONAL(ncclResult_t, ncclMemFree, (void *address), (address))
OPTIONAL(ncclResult_t, ncclCommRegister, (ncclComm_t comm, void *address, size_t size, void **handle), (comm, address, size, handle))
OPTIONAL(ncclResult_t, ncclCommDeregister, (ncclComm_t comm, void *handle), (comm, handle))

// Since NCCL 2.24 and RCCL 2.20.
CONSTANT(ncclFloat8e4m3, 10)
CONSTANT(ncclFloat8e5m2, 11)

// Since API 2.27. The window's struct has been renamed since, so its type is not checked.
#ifndef DL_CHECKING
TYPE(ncclWindow_t, struct ncclWindow *)
#endif
CONSTANT(NCCL_WIN_COLL_SYMMETRIC, 1)
OPTIONAL(ncclResult_t, ncclCommWindowRegister, (ncclComm_t comm, void *address, size_t size, ncclWindow_t *window, int flags),
         (comm, address, size, window, flags))
OPTIONAL(ncclResult_t, ncclCommWindowDeregister, (ncclComm_t comm, ncclWindow_t window), (comm, window))

// NCCL has these since 2.28. RCCL has had them since 2.7, with its own spelling of the last.
OPTIONAL(ncclResult_t, ncclGather,
         (const void *src, void *dst, size_t count, ncclDataType_t type, int root, ncclComm_t comm, nccl_stream s),
         (src, dst, count, type, root, comm, s))
OPTIONAL(ncclResult_t, ncclScatter,
         (const void *src, void *dst, size_t count, ncclDataType_t type, int root, ncclComm_t comm, nccl_stream s),
         (src, dst, count, type, root, comm, s))
#if !defined(DL_CHECKING) || !defined(__HIP_PLATFORM_AMD__)
OPTIONAL(ncclResult_t, ncclAlltoAll, (const void *src, void *dst, size_t count, ncclDataType_t type, ncclComm_t comm, nccl_stream s),
         (src, dst, count, type, comm, s))
#endif
#if !defined(DL_CHECKING) || defined(__HIP_PLATFORM_AMD__)
OPTIONAL(ncclResult_t, ncclAllToAll, (const void *src, void *dst, size_t count, ncclDataType_t type, ncclComm_t comm, nccl_stream s),
         (src, dst, count, type, comm, s))
#endif

#endif
