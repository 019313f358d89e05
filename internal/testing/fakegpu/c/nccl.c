// libnccl.so.2 and librccl.so.1.

#include <stdio.h>
#include <stdlib.h>

#include "front.h"

#if !defined(VENDOR_HEADERS)
typedef void *VendorStream;
#elif defined(__HIP_PLATFORM_AMD__)
typedef hipStream_t VendorStream;
#else
typedef cudaStream_t VendorStream;
#endif

TYPE(ncclResult_t, unsigned);
TYPE(ncclDataType_t, unsigned);
TYPE(ncclRedOp_t, unsigned);
TYPE(ncclComm_t, struct ncclComm *);
BYTES(ncclUniqueId, internal, 128);

VALUE(ncclSuccess, 0);
VALUE(ncclUnhandledCudaError, 1);
VALUE(ncclSystemError, 2);
VALUE(ncclInvalidArgument, 4);
VALUE(ncclInvalidUsage, 5);
VALUE(ncclInt8, 0);
VALUE(ncclUint8, 1);
VALUE(ncclInt32, 2);
VALUE(ncclUint32, 3);
VALUE(ncclInt64, 4);
VALUE(ncclUint64, 5);
VALUE(ncclFloat16, 6);
VALUE(ncclFloat32, 7);
VALUE(ncclFloat64, 8);
VALUE(ncclBfloat16, 9);
VALUE(ncclSum, 0);
VALUE(ncclProd, 1);
VALUE(ncclMax, 2);
VALUE(ncclMin, 3);
VALUE(ncclAvg, 4);

#if defined(VENDOR_HEADERS) && NCCL_VERSION_CODE < 22400
enum { ncclFloat8e4m3 = 10, ncclFloat8e5m2 };
#else
VALUE(ncclFloat8e4m3, 10);
VALUE(ncclFloat8e5m2, 11);
#endif

// What a window points to has had several names.
#if defined(VENDOR_HEADERS) && defined(NCCL_WIN_COLL_SYMMETRIC)
VALUE(NCCL_WIN_COLL_SYMMETRIC, 1);
#else
enum { NCCL_WIN_COLL_SYMMETRIC = 1 };
typedef struct ncclWindow *ncclWindow_t;
#endif

typedef struct {
  size_t size;
  unsigned magic, version;
  int blocking;
} ConfigStart;

#define CONFIG_MAGIC 0xcafebeef
#define NON_BLOCKING_SINCE 21400

// A header from before non-blocking communicators has nothing to check these against.
#if defined(VENDOR_HEADERS) && NCCL_VERSION_CODE < NON_BLOCKING_SINCE
enum { ncclInProgress = 7 };
typedef ConfigStart ncclConfig_t;
ncclResult_t ncclCommInitRankConfig(ncclComm_t *, int, ncclUniqueId, int, ncclConfig_t *), ncclCommFinalize(ncclComm_t);
#elif defined(VENDOR_HEADERS)
VALUE(ncclInProgress, 7);
VALUE(NCCL_API_MAGIC, CONFIG_MAGIC);
#define SAME_FIELD(field)                                                                        \
  _Static_assert(offsetof(ncclConfig_t, field) == offsetof(ConfigStart, field) &&                \
                     sizeof(((ncclConfig_t *)0)->field) == sizeof(((ConfigStart *)0)->field), #field " has moved")
SAME_FIELD(size);
SAME_FIELD(magic);
SAME_FIELD(version);
SAME_FIELD(blocking);
#else
VALUE(ncclInProgress, 7);
typedef ConfigStart ncclConfig_t;
#endif

// The headers declare these two with empty parentheses, which is no prototype in C11.
#ifdef VENDOR_HEADERS
TYPE(__typeof__(ncclGroupStart), __typeof__(ncclGroupEnd));
ncclResult_t ncclGroupStart(void), ncclGroupEnd(void);
#endif

static const unsigned nccl_codes[STATUSES] = {
    [OK] = ncclSuccess,
    [PENDING] = ncclInProgress,
    [NO_MEMORY] = ncclUnhandledCudaError,
    [MISUSE] = ncclInvalidUsage,
    [FAULT] = ncclSystemError,
    [UNSUPPORTED] = ncclInvalidArgument,
};

static bool is_rccl(void) { return RELEASE < 10; } // ROCm's releases are the lower ones

// is_new is false for version 2.17, which lacks the 8-bit floats and every OPTIONAL entry point.
static bool is_new(void) { return !getenv("FAKE_OLD_NCCL"); }

// OPTIONAL begins the definition of an entry point that dlsym finds only if `present` holds.
#define OPTIONAL(present, name, parameters)                                                          \
  static ncclResult_t optional_##name parameters;                                                    \
  static __typeof__(optional_##name) *find_##name(void) { return present ? optional_##name : NULL; } \
  __typeof__(optional_##name) name __attribute__((ifunc("find_" #name)));                            \
  static ncclResult_t optional_##name parameters

// ENTERED is the first half of CALL, under the name that the entry point is exported by.
#define ENTERED(device, action) (call_enter(strstr(__func__, "nccl"), device) ? (action) : FAULT)

static ncclResult_t leave_comm(void *comm, Status status) {
  comm_visit(comm, -1);
  return nccl_codes[call_leave(status)];
}

#define NCCL(device, action) nccl_codes[call_leave(ENTERED(device, action))]
// NCCL_ON is NCCL for a call on a communicator. The thread is inside it even while a fault makes it hang.
#define NCCL_ON(comm, action) (comm_visit(comm, 1), leave_comm(comm, group_fail(ENTERED(comm_device(comm), action))))
// NCCL_REQUEST takes the fields of a Request beyond those that all calls name alike.
#define NCCL_REQUEST(...) NCCL_ON(comm, nccl_add(count, type, (Request){.comm = comm, .stream = stream, __VA_ARGS__}))

// The last warning of the process. No call clears it.
static const char *_Atomic warning;

static Status unsupported(const char *why) {
  warning = why;
  return UNSUPPORTED;
}

static Status choose_float8(Request *r, bool e4m3) {
  bool reduces = r->collective == &collective_reduce || r->collective == &collective_all_reduce || r->collective == &collective_reduce_scatter;
  if (!is_new()) return unsupported("this version has no such type");
  if (reduces && !is_rccl() && nvidia_capability() < 90) return unsupported("reducing 8-bit floats needs sm_90");
  bool fnuz = is_rccl() && !strncmp(amd_architecture(comm_device(r->comm)), "gfx94", strlen("gfx94"));
  return ANSWER(&r->type, fnuz ? (e4m3 ? E4M3_FNUZ : E5M2_FNUZ) : (e4m3 ? E4M3 : E5M2));
}

static Status nccl_add(size_t count, ncclDataType_t type, Request request) {
  static const Type types[] = {
      [ncclInt8] = I8,    [ncclUint8] = U8,    [ncclInt32] = I32,   [ncclUint32] = U32,  [ncclInt64] = I64,
      [ncclUint64] = U64, [ncclFloat16] = F16, [ncclFloat32] = F32, [ncclFloat64] = F64, [ncclBfloat16] = BF16};
  if (type > ncclFloat8e5m2) return misuse("the type is unknown");
  Status status = type > ncclBfloat16 ? choose_float8(&request, type == ncclFloat8e4m3) : ANSWER(&request.type, types[type]);
  if (status != OK) return status;
  if (__builtin_mul_overflow(count, type_size(request.type), &request.size)) request.size = SIZE_MAX;
  return group_add(request);
}

static Op nccl_op(ncclRedOp_t op) {
  static const Op ops[] = {[ncclSum] = SUM, [ncclProd] = PRODUCT, [ncclMax] = GREATEST, [ncclMin] = LEAST, [ncclAvg] = AVERAGE};
  return op <= ncclAvg ? ops[op] : UNKNOWN_OP;
}

static bool old_firmware;

__attribute__((constructor)) static void read_nccl_settings(void) {
  warning = getenv("FAKE_WARNING"); // an old one, which ncclGetLastError returns
  old_firmware = getenv("FAKE_OLD_FIRMWARE"); // RCCL starts only if HIP did with HSA_NO_SCRATCH_RECLAIM=1
}

// check_firmware is RCCL's test before it makes an id or a communicator.
static Status check_firmware(void) {
  if (!old_firmware || !hip_reclaims_scratch()) return OK;
  warning = "this firmware needs HSA_NO_SCRATCH_RECLAIM=1";
  return FAULT;
}

#define ONCE_STARTED(action) (check_firmware() == OK ? (action) : FAULT)

const char *ncclGetErrorString(ncclResult_t code) {
  call_note(__func__);
  return status_text(status_of(nccl_codes, code));
}

const char *ncclGetLastError(ncclComm_t unused) {
  (void)unused;
  call_note(__func__);
  return warning ? warning : "";
}

// Like the real one, it logs to standard output.
ncclResult_t ncclGetVersion(int *version) {
  if (getenv("NCCL_DEBUG")) puts("NCCL INFO a fake library");
  return NCCL(NONE, ANSWER(version, !is_new() ? 21705 : is_rccl() ? 22705 : 22803));
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) { return NCCL(device_current(), ONCE_STARTED(comm_new_id(id->internal))); }

static bool is_valid(const ncclConfig_t *config) {
  return config && config->size >= sizeof(ConfigStart) && config->magic == CONFIG_MAGIC &&
         config->version >= NON_BLOCKING_SINCE && (config->blocking == 0 || config->blocking == 1);
}

// blocks lets NCCL_COMM_BLOCKING override what the program asks for.
static bool blocks(bool asked) {
  const char *forced = getenv("NCCL_COMM_BLOCKING");
  return forced && (!strcmp(forced, "0") || !strcmp(forced, "1")) ? *forced == '1' : asked;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int size, ncclUniqueId id, int rank, ncclConfig_t *config) {
  *comm = NULL;
  return NCCL(device_current(),
              REQUIRE(is_valid(config), ONCE_STARTED(comm_create((void **)comm, size, id.internal, rank, blocks(config->blocking)))));
}

// A child inherits a null configuration from its parent.
OPTIONAL(is_new(), ncclCommSplit, (ncclComm_t comm, int color, int key, ncclComm_t *child, ncclConfig_t *config)) {
  return NCCL_ON(comm, REQUIRE(!config || is_valid(config),
                               comm_split(comm, color, key, (void **)child, blocks(config ? config->blocking : comm_is_blocking(comm)))));
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *code) {
  Status state = OK;
  ncclResult_t result = NCCL_ON(comm, comm_poll(comm, &state));
  *code = nccl_codes[state];
  return result;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) { return NCCL_ON(comm, comm_finalize(comm)); }

ncclResult_t ncclCommDestroy(ncclComm_t comm) { return NCCL_ON(comm, comm_destroy(comm)); }

ncclResult_t ncclCommAbort(ncclComm_t comm) { return NCCL_ON(comm, comm_abort(comm)); }

OPTIONAL(is_new(), ncclMemAlloc, (void **address, size_t size)) { return NCCL(device_current(), shareable_alloc(address, size)); }

OPTIONAL(is_new(), ncclMemFree, (void *address)) { return NCCL(device_current(), shareable_free(address)); }

OPTIONAL(is_new(), ncclCommRegister, (ncclComm_t comm, void *address, size_t size, void **handle)) {
  return NCCL_ON(comm, comm_register(comm, address, size, handle));
}

OPTIONAL(is_new(), ncclCommDeregister, (ncclComm_t comm, void *handle)) { return NCCL_ON(comm, comm_deregister(comm, handle, false)); }

OPTIONAL(is_new() && !is_rccl(), ncclCommWindowRegister, (ncclComm_t comm, void *address, size_t size, ncclWindow_t *window, int flags)) {
  return NCCL_ON(comm, REQUIRE(flags == NCCL_WIN_COLL_SYMMETRIC, comm_register_window(comm, address, size, (void **)window)));
}

OPTIONAL(is_new() && !is_rccl(), ncclCommWindowDeregister, (ncclComm_t comm, ncclWindow_t window)) {
  return NCCL_ON(comm, comm_deregister(comm, window, true));
}

ncclResult_t ncclGroupStart(void) { return NCCL(device_current(), group_start()); }

// ncclGroupEnd leaves the group even when it fails.
ncclResult_t ncclGroupEnd(void) {
  void *comm = group_comm();
  comm_visit(comm, 1);
  if (!call_enter(__func__, device_current())) group_fail(FAULT);
  return leave_comm(comm, group_end());
}

ncclResult_t ncclBroadcast(const void *src, void *dst, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                           VendorStream stream) {
  return NCCL_REQUEST(.collective = &collective_broadcast, .src = src, .dst = dst, .root = root);
}

ncclResult_t ncclAllGather(const void *src, void *dst, size_t count, ncclDataType_t type, ncclComm_t comm, VendorStream stream) {
  return NCCL_REQUEST(.collective = &collective_all_gather, .src = src, .dst = dst);
}

OPTIONAL(is_new() && !is_rccl(), ncclAlltoAll,
         (const void *src, void *dst, size_t count, ncclDataType_t type, ncclComm_t comm, VendorStream stream)) {
  return NCCL_REQUEST(.collective = &collective_all_to_all, .src = src, .dst = dst);
}

OPTIONAL(is_new() && is_rccl(), ncclAllToAll,
         (const void *src, void *dst, size_t count, ncclDataType_t type, ncclComm_t comm, VendorStream stream)) {
  return NCCL_REQUEST(.collective = &collective_all_to_all, .src = src, .dst = dst);
}

OPTIONAL(is_new(), ncclGather,
         (const void *src, void *dst, size_t count, ncclDataType_t type, int root, ncclComm_t comm, VendorStream stream)) {
  return NCCL_REQUEST(.collective = &collective_gather, .src = src, .dst = dst, .root = root);
}

OPTIONAL(is_new(), ncclScatter,
         (const void *src, void *dst, size_t count, ncclDataType_t type, int root, ncclComm_t comm, VendorStream stream)) {
  return NCCL_REQUEST(.collective = &collective_scatter, .src = src, .dst = dst, .root = root);
}

ncclResult_t ncclReduce(const void *src, void *dst, size_t count, ncclDataType_t type, ncclRedOp_t op, int root, ncclComm_t comm,
                        VendorStream stream) {
  return NCCL_REQUEST(.collective = &collective_reduce, .src = src, .dst = dst, .op = nccl_op(op), .root = root);
}

ncclResult_t ncclAllReduce(const void *src, void *dst, size_t count, ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm,
                           VendorStream stream) {
  return NCCL_REQUEST(.collective = &collective_all_reduce, .src = src, .dst = dst, .op = nccl_op(op));
}

ncclResult_t ncclReduceScatter(const void *src, void *dst, size_t count, ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm,
                               VendorStream stream) {
  return NCCL_REQUEST(.collective = &collective_reduce_scatter, .src = src, .dst = dst, .op = nccl_op(op));
}

ncclResult_t ncclSend(const void *src, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, VendorStream stream) {
  return NCCL_REQUEST(.collective = &collective_send, .src = src, .peer = peer);
}

ncclResult_t ncclRecv(void *dst, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, VendorStream stream) {
  return NCCL_REQUEST(.collective = &collective_receive, .dst = dst, .peer = peer);
}
