// A checked matrix product on a stream.
#pragma once

#include "internal.h"

// The product's spans.
enum { A, B, C, D };

typedef struct {
  Work work;
  Gemm gemm;
  double alpha, beta;
  Batch batch; // of int8 products
} Product;

bool product_run(Work *work);
bool product_run_int8(Work *work);
