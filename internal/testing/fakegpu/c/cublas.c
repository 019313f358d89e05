// libcublas.so.12 and .13. RELEASE is CUDA's major version.

#include "front.h"

TYPE(cublasStatus_t, unsigned);
TYPE(cublasOperation_t, unsigned);
TYPE(cublasMath_t, unsigned);
TYPE(cublasComputeType_t, unsigned);
TYPE(cublasGemmAlgo_t, int);
TYPE(cudaDataType, unsigned);
TYPE(libraryPropertyType, unsigned);
TYPE(cublasHandle_t, struct cublasContext *);
TYPE(cudaStream_t, struct CUstream_st *);

VALUE(CUBLAS_STATUS_SUCCESS, 0);
VALUE(CUBLAS_STATUS_INVALID_VALUE, 7);
VALUE(CUBLAS_STATUS_ARCH_MISMATCH, 8);
VALUE(CUBLAS_STATUS_EXECUTION_FAILED, 13);
VALUE(CUBLAS_OP_N, 0);
VALUE(CUBLAS_OP_T, 1);
VALUE(CUDA_R_32F, 0);
VALUE(CUDA_R_64F, 1);
VALUE(CUDA_R_16F, 2);
VALUE(CUDA_R_8I, 3);
VALUE(CUDA_R_32I, 10);
VALUE(CUDA_R_16BF, 14);
VALUE(CUBLAS_COMPUTE_32F, 68);
VALUE(CUBLAS_COMPUTE_64F, 70);
VALUE(CUBLAS_COMPUTE_32I, 72);
VALUE(CUBLAS_COMPUTE_32F_FAST_TF32, 77);
VALUE(CUBLAS_GEMM_DEFAULT, -1);
VALUE(CUBLAS_DEFAULT_MATH, 0);
VALUE(CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16);
VALUE(MAJOR_VERSION, 0);
VALUE(MINOR_VERSION, 1);
VALUE(PATCH_LEVEL, 2);

static const unsigned cublas_codes[STATUSES] = {
    [OK] = CUBLAS_STATUS_SUCCESS,
    [MISUSE] = CUBLAS_STATUS_INVALID_VALUE,
    [FAULT] = CUBLAS_STATUS_EXECUTION_FAILED,
    [UNSUPPORTED] = CUBLAS_STATUS_ARCH_MISMATCH,
};

#define CUBLAS(action) cublas_codes[CALL(device_current(), action)]

const char *cublasGetStatusString(cublasStatus_t code) {
  call_note(__func__);
  return status_text(status_of(cublas_codes, code));
}

cublasStatus_t cublasGetProperty(libraryPropertyType which, int *value) {
  int version[] = {[MAJOR_VERSION] = RELEASE, [MINOR_VERSION] = toolkit_release(cublas_codes, 1) % 100, [PATCH_LEVEL] = 4};
  return cublas_codes[CALL(NONE, REQUIRE(which <= PATCH_LEVEL, ANSWER(value, version[which])))];
}

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
  return CUBLAS(RELEASE >= 13 && nvidia_capability() < 75 ? UNSUPPORTED : blas_create((void **)handle, 64 << 20));
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) { return CUBLAS(blas_destroy(handle)); }

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) { return CUBLAS(blas_set_stream(handle, stream)); }

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return CUBLAS(REQUIRE(mode == CUBLAS_DEFAULT_MATH || mode == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION,
                        blas_set_mode(handle, mode)));
}

static Type cublas_type(cudaDataType type) {
  switch (type) {
    case CUDA_R_32F: return F32;
    case CUDA_R_64F: return F64;
    case CUDA_R_16F: return F16;
    case CUDA_R_16BF: return BF16;
    case CUDA_R_8I: return I8;
    case CUDA_R_32I: return I32;
    default: return UNKNOWN_TYPE;
  }
}

static Operand cublas_operand(const void *address, cudaDataType data, int64_t stride, cublasOperation_t op) {
  return (Operand){address, cublas_type(data), stride, op == CUBLAS_OP_T};
}

static Status cublas_gemm(cublasHandle_t handle, Gemm gemm, cublasComputeType_t compute) {
  bool tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  gemm.compute = compute == CUBLAS_COMPUTE_64F ? F64 : compute == CUBLAS_COMPUTE_32F || tf32 ? F32 : UNKNOWN_TYPE;
  gemm.rounding = tf32 && !device_is_old() ? TF32_NEAREST : EXACT;
  gemm.d = gemm.c;
  return blas_gemm(handle, gemm);
}

#define CUBLAS_GEMM(name, Int)                                                                                          \
  cublasStatus_t name(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, Int m, Int n, Int k,   \
                      const void *alpha, const void *a, cudaDataType a_type, Int lda, const void *b,                    \
                      cudaDataType b_type, Int ldb, const void *beta, void *c, cudaDataType c_type, Int ldc,            \
                      cublasComputeType_t compute, cublasGemmAlgo_t algo) {                                             \
    Gemm gemm = {.m = m, .n = n, .k = k, .alpha = alpha, .beta = beta, .a = cublas_operand(a, a_type, lda, transa),     \
                 .b = cublas_operand(b, b_type, ldb, transb), .c = cublas_operand(c, c_type, ldc, CUBLAS_OP_N)};        \
    return CUBLAS(REQUIRE(transa <= CUBLAS_OP_T && transb <= CUBLAS_OP_T && algo == CUBLAS_GEMM_DEFAULT,                \
                          cublas_gemm(handle, gemm, compute)));                                                         \
  }
CUBLAS_GEMM(cublasGemmEx, int)
CUBLAS_GEMM(cublasGemmEx_64, int64_t)

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k,
                                          const void *alpha, const void *a, cudaDataType a_type, int lda, long long a_step,
                                          const void *b, cudaDataType b_type, int ldb, long long b_step, const void *beta,
                                          void *c, cudaDataType c_type, int ldc, long long c_step, int count,
                                          cublasComputeType_t compute, cublasGemmAlgo_t algo) {
  Operand result = cublas_operand(c, c_type, ldc, CUBLAS_OP_N);
  Gemm gemm = {.m = m, .n = n, .k = k, .alpha = alpha, .beta = beta, .compute = compute == CUBLAS_COMPUTE_32I ? I32 : UNKNOWN_TYPE,
               .a = cublas_operand(a, a_type, lda, transa), .b = cublas_operand(b, b_type, ldb, transb), .c = result, .d = result};
  Batch batch = {count, {a_step, b_step, c_step, c_step}};
  return CUBLAS(REQUIRE(transa <= CUBLAS_OP_T && transb <= CUBLAS_OP_T && algo == CUBLAS_GEMM_DEFAULT,
                        nvidia_capability() < 61 ? UNSUPPORTED : blas_int8_gemm(handle, gemm, batch)));
}
