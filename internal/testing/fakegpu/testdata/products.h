// Scenarios of nvidia.c: products.

// multiply queues C = op(A)·B, where A starts at element 0 of the rig's memory, B at 6 and C at 12.
static cublasStatus_t multiply(Rig r, cublasOperation_t op, int m, int n, int k, int lda, cublasComputeType_t compute) {
  float one = 1, zero = 0, *a = pointer(r.memory);
  return cublasGemmEx(r.handle, op, CUBLAS_OP_N, m, n, k, &one, a, CUDA_R_32F, lda, a + 6, CUDA_R_32F, k, &zero, a + 12,
                      CUDA_R_32F, m, compute, CUBLAS_GEMM_DEFAULT);
}

static Rig rig_with(const float operands[12]) {
  Rig r = new_rig(0);
  WORKS(cuMemcpyHtoDAsync_v2(r.memory, memcpy(r.host, operands, 48), 48, r.stream));
  return r;
}

SCENARIO(products_are_column_major) {
  Rig r = rig_with((float[]){1, 2, 3, 4, 5, 6, 1, 10, 100, 0, 0, 1});
  WORKS(multiply(r, CUBLAS_OP_N, 2, 2, 3, 2, CUBLAS_COMPUTE_32F));
  WORKS(memcmp(fetch(r) + 12, (float[]){531, 642, 5, 6}, 16));
  WORKS(multiply(r, CUBLAS_OP_T, 2, 2, 3, 3, CUBLAS_COMPUTE_32F));
  WORKS(memcmp(fetch(r) + 12, (float[]){321, 654, 3, 6}, 16));
}

SCENARIO(tf32_rounds) {
  Rig r = rig_with((float[12]){1 + 0x3p-12f, [6] = 1});
  WORKS(multiply(r, CUBLAS_OP_N, 1, 1, 1, 1, CUBLAS_COMPUTE_32F));
  CHECK(fetch(r)[12] == 1 + 0x3p-12f);
  WORKS(multiply(r, CUBLAS_OP_N, 1, 1, 1, 1, CUBLAS_COMPUTE_32F_FAST_TF32));
  CHECK(fetch(r)[12] == 1 + 0x1p-10f);
}

SCENARIO(row_major_stride) { FAILS(multiply(new_rig(0), CUBLAS_OP_N, 3, 1, 2, 2, CUBLAS_COMPUTE_32F)); }

SCENARIO(matrix_too_large) { FAILS(multiply(new_rig(0), CUBLAS_OP_N, 2, 3, 2, 2, CUBLAS_COMPUTE_32F)); }

SCENARIO(wrong_compute_type) { FAILS(multiply(new_rig(0), CUBLAS_OP_N, 1, 1, 1, 1, CUBLAS_COMPUTE_64F)); }

SCENARIO(narrower_c) {
  Rig r = new_rig(0);
  float one = 1;
  FAILS(cublasGemmEx(r.handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, at(r, 0), CUDA_R_32F, 1, at(r, 1), CUDA_R_32F, 1, &one,
                     at(r, 2), CUDA_R_16F, 1, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

SCENARIO(foreign_handle) {
  Rig other = new_rig(1), r = new_rig(0);
  r.handle = other.handle;
  FAILS(multiply(r, CUBLAS_OP_N, 1, 1, 1, 1, CUBLAS_COMPUTE_32F));
}

// multiply_int8 queues a batch of products of one column and 4 terms, all within the rig's memory but for the batch's later ones.
static cublasStatus_t multiply_int8(cublasOperation_t op, int m, int ldb, int count) {
  Rig r = new_rig(0);
  int32_t one = 1, zero = 0;
  return cublasGemmStridedBatchedEx(r.handle, op, CUBLAS_OP_N, m, 1, 4, &one, at(r, 0), CUDA_R_8I, 16, 0, at(r, 0), CUDA_R_8I, ldb, 0,
                                    &zero, at(r, 12), CUDA_R_32I, 4, 1 << 20, count, CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT);
}

SCENARIO(int8_by_the_rules) { WORKS(multiply_int8(CUBLAS_OP_T, 4, 16, 1)); }

SCENARIO(int8_untransposed) { FAILS(multiply_int8(CUBLAS_OP_N, 4, 16, 1)); }

SCENARIO(int8_with_odd_rows) { FAILS(multiply_int8(CUBLAS_OP_T, 3, 16, 1)); }

SCENARIO(int8_with_an_odd_stride) { FAILS(multiply_int8(CUBLAS_OP_T, 4, 5, 1)); }

SCENARIO(int8_batch_too_large) { FAILS(multiply_int8(CUBLAS_OP_T, 4, 16, 2)); }
