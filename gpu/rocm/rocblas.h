// What we use of rocblas/rocblas.h. internal/binding/dl/bind.h explains the entries.

TYPE(rocblas_status, unsigned)
TYPE(rocblas_operation, unsigned)
TYPE(rocblas_datatype, unsigned)
TYPE(rocblas_gemm_algo, unsigned)
TYPE(rocblas_math_mode, unsigned)
TYPE(rocblas_atomics_mode, unsigned)
TYPE(rocblas_int, int32_t)
TYPE(rocblas_stride, int64_t)
TYPE(rocblas_handle, struct _rocblas_handle *)
TYPE(hipStream_t, struct ihipStream_t *)

CONSTANT(rocblas_status_success, 0)
CONSTANT(rocblas_operation_none, 111)
CONSTANT(rocblas_operation_transpose, 112)
CONSTANT(rocblas_datatype_f16_r, 150)
CONSTANT(rocblas_datatype_f32_r, 151)
CONSTANT(rocblas_datatype_f64_r, 152)
CONSTANT(rocblas_datatype_i8_r, 160)
CONSTANT(rocblas_datatype_i32_r, 162)
CONSTANT(rocblas_datatype_bf16_r, 168)
CONSTANT(rocblas_gemm_algo_standard, 0)
CONSTANT(rocblas_default_math, 0)
CONSTANT(rocblas_xf32_xdl_math_op, 1)
CONSTANT(rocblas_atomics_not_allowed, 0)

TEXT(rocblas_status_to_string, (rocblas_status status), (status))
CALL(rocblas_status, rocblas_get_version_string, (char *text, size_t size), (text, size))
CALL(rocblas_status, rocblas_create_handle, (rocblas_handle *h), (h))
CALL(rocblas_status, rocblas_destroy_handle, (rocblas_handle h), (h))
CALL(rocblas_status, rocblas_set_stream, (rocblas_handle h, hipStream_t s), (h, s))
CALL(rocblas_status, rocblas_set_atomics_mode, (rocblas_handle h, rocblas_atomics_mode mode), (h, mode))
CALL(rocblas_status, rocblas_set_math_mode, (rocblas_handle h, rocblas_math_mode mode), (h, mode))
CALL(rocblas_status, rocblas_get_math_mode, (rocblas_handle h, rocblas_math_mode *mode), (h, mode))

#define GEMM_PARAMETERS(size)                                                                      \
  (rocblas_handle h, rocblas_operation op_a, rocblas_operation op_b, size m, size n, size k,       \
   const void *alpha, const void *a, rocblas_datatype a_type, size lda, const void *b,             \
   rocblas_datatype b_type, size ldb, const void *beta, const void *c, rocblas_datatype c_type,    \
   size ldc, void *d, rocblas_datatype d_type, size ldd, rocblas_datatype compute,                 \
   rocblas_gemm_algo algorithm, int32_t solution, uint32_t flags)
#define GEMM_ARGUMENTS                                                                             \
  (h, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, d, d_type, \
   ldd, compute, algorithm, solution, flags)
CALL(rocblas_status, rocblas_gemm_ex, GEMM_PARAMETERS(rocblas_int), GEMM_ARGUMENTS)
// Since ROCm 6.3.
OPTIONAL(rocblas_status, rocblas_gemm_ex_64, GEMM_PARAMETERS(int64_t), GEMM_ARGUMENTS)
CALL(rocblas_status, rocblas_gemm_strided_batched_ex,
     (rocblas_handle h, rocblas_operation op_a, rocblas_operation op_b, rocblas_int m, rocblas_int n, rocblas_int k,
      const void *alpha, const void *a, rocblas_datatype a_type, rocblas_int lda, rocblas_stride a_step,
      const void *b, rocblas_datatype b_type, rocblas_int ldb, rocblas_stride b_step, const void *beta,
      const void *c, rocblas_datatype c_type, rocblas_int ldc, rocblas_stride c_step,
      void *d, rocblas_datatype d_type, rocblas_int ldd, rocblas_stride d_step, rocblas_int batch,
      rocblas_datatype compute, rocblas_gemm_algo algorithm, int32_t solution, uint32_t flags),
     (h, op_a, op_b, m, n, k, alpha, a, a_type, lda, a_step, b, b_type, ldb, b_step, beta, c, c_type, ldc, c_step,
      d, d_type, ldd, d_step, batch, compute, algorithm, solution, flags))
