// The arithmetic of a product.

#include "product.h"

static size_t offset_of(Operand operand, int64_t row, int64_t column) {
  return (size_t)(operand.transposed ? row * operand.stride + column : column * operand.stride + row) * type_size(operand.type);
}

// unpack returns op(operand) in column-major order without gaps.
static double *unpack(const char *bytes, Operand operand, int64_t rows, int64_t columns, Rounding rounding) {
  double *values = zeroed((size_t)(rows * columns) * sizeof *values);
  for (int64_t j = 0; j < columns; j++) {
    for (int64_t i = 0; i < rows; i++) values[j * rows + i] = number_load(bytes + offset_of(operand, i, j), operand.type, rounding);
  }
  return values;
}

#if defined(__x86_64__) && defined(__GLIBC__)
__attribute__((target_clones("avx512f", "avx2", "default"))) // the same bits, several times as fast
#endif
static void accumulate(double *restrict sums, const double *restrict column, double factor, int64_t count, Type compute) {
  if (compute == F64) {
    for (int64_t i = 0; i < count; i++) sums[i] += column[i] * factor;
  } else {
    for (int64_t i = 0; i < count; i++) sums[i] = (float)(sums[i] + column[i] * factor);
  }
}

// triggers_flaw says whether the last element is of the kind that a corrupting device gets wrong.
static bool triggers_flaw(Gemm g, const double *a, const double *b) {
  int64_t terms = 0, fractions = 0;
  for (int64_t p = 0; p < g.k; p++) {
    double term = a[p * g.m + g.m - 1] * b[(g.n - 1) * g.k + p];
    terms += term != 0;
    fractions += term != (double)(int64_t)term;
  }
  return flaw_is("sums") ? terms > 1 : !flaw_is("fractions") || fractions > 1;
}

static void store_column(const Product *product, int64_t j, const double *sums) {
  Gemm g = product->gemm;
  const Span *spans = product->work.spans;
  for (int64_t i = 0; i < g.m; i++) {
    double value = product->alpha * sums[i];
    if (product->beta != 0) value += product->beta * number_load(spans[C].bytes + offset_of(g.c, i, j), g.c.type, EXACT);
    number_store(spans[D].bytes + offset_of(g.d, i, j), g.d.type, value);
  }
}

bool product_run(Work *work) {
  Product *product = (Product *)work;
  Gemm g = product->gemm;
  double *a = unpack(work->spans[A].bytes, g.a, g.m, g.k, g.rounding);
  double *b = unpack(work->spans[B].bytes, g.b, g.k, g.n, g.rounding);
  enum { BAND = 16 }; // columns that share each pass over A
  for (int64_t first = 0; first < g.n; first += BAND) {
    int64_t width = g.n - first < BAND ? g.n - first : BAND;
    double *sums = zeroed((size_t)(g.m * width) * sizeof *sums);
    for (int64_t p = 0; p < g.k; p++) {
      for (int64_t j = 0; j < width; j++) accumulate(sums + j * g.m, a + p * g.m, b[(first + j) * g.k + p], g.m, g.compute);
    }
    for (int64_t j = 0; j < width; j++) store_column(product, first + j, sums + j * g.m);
    free(sums);
  }
  if (work->corrupt && triggers_flaw(g, a, b)) work->spans[D].bytes[offset_of(g.d, g.m - 1, g.n - 1)] ^= 1; // far less than rounding
  free(a);
  free(b);
  return true;
}

// Sums wrap around, as a GPU's do.
bool product_run_int8(Work *work) {
  Product *product = (Product *)work;
  Gemm g = product->gemm;
  const int64_t *steps = product->batch.steps;
  for (int64_t at = 0; at < product->batch.count; at++) {
    const int8_t *a = (const int8_t *)work->spans[A].bytes + at * steps[A], *b = (const int8_t *)work->spans[B].bytes + at * steps[B];
    uint32_t *d = (uint32_t *)work->spans[D].bytes + at * steps[D];
    for (int64_t j = 0; j < g.n; j++) {
      for (int64_t i = 0; i < g.m; i++) {
        uint32_t sum = 0;
        for (int64_t p = 0; p < g.k; p++) sum += (uint32_t)(a[i * g.a.stride + p] * b[j * g.b.stride + p]);
        d[j * g.d.stride + i] = sum;
      }
    }
  }
  if (work->corrupt) work->spans[D].bytes[0] ^= 1;
  return true;
}
