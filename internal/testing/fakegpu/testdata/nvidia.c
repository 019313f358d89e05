// The probe of the fake CUDA libraries, and through them of the core. Their sources are
// included, since they have no headers.

#define _DEFAULT_SOURCE
#include <math.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "../c/cublas.c"
#include "../c/cuda.c"
#include "../c/nccl.c"
#include "../c/nvrtc.c"
#include "probe.h"

// Rig is one of everything on one GPU.
typedef struct {
  CUcontext context;
  CUstream stream;
  CUevent event;
  CUdeviceptr memory;
  float *host;
  cublasHandle_t handle;
  ncclComm_t comm;
} Rig;

// new_rig leaves its GPU current.
static Rig new_rig(int device) {
  Rig r = {.host = memset(aligned_alloc(4096, 4096), 0, 4096)};
  WORKS(cuInit(0));
  WORKS(cuDevicePrimaryCtxRetain(&r.context, device));
  WORKS(cuCtxSetCurrent(r.context));
  WORKS(cuStreamCreateWithPriority(&r.stream, CU_STREAM_NON_BLOCKING, 0));
  WORKS(cuEventCreate(&r.event, 0));
  WORKS(cuMemAlloc_v2(&r.memory, SIZE));
  WORKS(cuMemHostRegister_v2(r.host, SIZE, CU_MEMHOSTREGISTER_PORTABLE));
  WORKS(cublasCreate_v2(&r.handle));
  WORKS(cublasSetStream_v2(r.handle, r.stream));
  return r;
}

// finishes polls long enough for anything that can finish.
static bool finishes(Rig r) {
  WORKS(cuCtxSetCurrent(r.context));
  cuStreamQuery(r.stream);
  return cuStreamQuery(r.stream) == CUDA_SUCCESS;
}

static float *fetch(Rig r) {
  WORKS(cuCtxSetCurrent(r.context));
  WORKS(cuMemcpyDtoHAsync_v2(r.host, r.memory, SIZE, r.stream));
  CHECK(finishes(r));
  return r.host;
}

// upload queues the start of the rig's memory to be set to data.
static void upload(Rig r, const void *data, size_t size) {
  WORKS(cuCtxSetCurrent(r.context));
  WORKS(cuMemcpyHtoDAsync_v2(r.memory, memcpy(r.host, data, size), size, r.stream));
}

// at returns the address of a float in the rig's memory.
static void *at(Rig r, int index) { return pointer(r.memory + index * sizeof(float)); }

static void on_new_thread(void *(*run)(void *)) {
  pthread_t thread;
  WORKS(pthread_create(&thread, NULL, run, NULL));
  WORKS(pthread_join(thread, NULL));
}

#include "devices.h"
#include "rows.h"
#include "products.h"
#include "communicators.h"
#include "reductions.h"
#include "messages.h"
#include "collectives.h"
#include "blocking.h"
#include "registrations.h"
#include "kernels.h"
#include "graphs.h"
#include "partitions.h"

SCENARIO(leaks) {
  WORKS(join(1));
  load(left);
  load(right);
  register_windows();
  enroll(left, SIZE);
  enroll(right, SIZE);
}
