// Times ScaLAPACK's PDGEMM for shards.py, which builds it and tries the grids and block sizes.
//
//   mpirun -np P*Q pdgemm M N K P Q BLOCK RUNS
//
// Process 0 prints OpenBLAS's kernel, and then the seconds of each run.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

// ScaLAPACK installs no header.
void Cblacs_get(int context, int what, int *value);
void Cblacs_gridinit(int *context, const char *order, int rows, int cols);
void Cblacs_gridinfo(int context, int *rows, int *cols, int *row, int *col);
void Cblacs_gridexit(int context);
int numroc_(const int *length, const int *block, const int *process, const int *first, const int *processes);
void descinit_(int *descriptor, const int *rows, const int *cols, const int *row_block, const int *col_block, const int *first_row,
               const int *first_col, const int *context, const int *stride, int *status);
void pdgemm_(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k, const double *alpha,
             const double *a, const int *a_row, const int *a_col, const int *a_descriptor,
             const double *b, const int *b_row, const int *b_col, const int *b_descriptor, const double *beta,
             double *c, const int *c_row, const int *c_col, const int *c_descriptor);
char *openblas_get_corename(void);

enum { DESCRIPTOR_LENGTH = 9 };
static const int zero = 0, one = 1;

static void require(int condition, const char *complaint) {
  if (condition) return;
  fprintf(stderr, "pdgemm: %s\n", complaint);
  MPI_Abort(MPI_COMM_WORLD, 2);
}

// Returns this process's part of a random matrix that is dealt out block by block, and fills in its descriptor.
static double *random_matrix(int context, int rows, int cols, int block, int *descriptor) {
  int grid_rows, grid_cols, row, col, status;
  Cblacs_gridinfo(context, &grid_rows, &grid_cols, &row, &col);
  int stride = numroc_(&rows, &block, &row, &zero, &grid_rows);
  if (stride == 0) stride = 1;
  descinit_(descriptor, &rows, &cols, &block, &block, &zero, &zero, &context, &stride, &status);
  size_t count = (size_t)stride * numroc_(&cols, &block, &col, &zero, &grid_cols);
  double *elements = calloc(count + 1, sizeof *elements);
  require(status == 0 && elements, "can't make a matrix");
  for (size_t at = 0; at < count; at++) elements[at] = 2 * drand48() - 1;
  return elements;
}

int main(int argc, char **argv) {
  int process, context;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &process);
  require(argc == 8, "the arguments are M N K P Q BLOCK RUNS");
  const int m = atoi(argv[1]), n = atoi(argv[2]), k = atoi(argv[3]), block = atoi(argv[6]), runs = atoi(argv[7]);
  Cblacs_get(-1, 0, &context);
  Cblacs_gridinit(&context, "Row", atoi(argv[4]), atoi(argv[5]));

  int of_a[DESCRIPTOR_LENGTH], of_b[DESCRIPTOR_LENGTH], of_c[DESCRIPTOR_LENGTH];
  srand48(process);
  double *a = random_matrix(context, m, k, block, of_a);
  double *b = random_matrix(context, k, n, block, of_b);
  double *c = random_matrix(context, m, n, block, of_c);

  if (process == 0) puts(openblas_get_corename());
  const double alpha = 1, beta = 0;
  for (int run = -1; run < runs; run++) {
    // The warm-up is a short product, which is enough to make the connections and OpenBLAS's buffers.
    const int depth = run < 0 && k > 2 * block ? 2 * block : k;
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    pdgemm_("N", "N", &m, &n, &depth, &alpha, a, &one, &one, of_a, b, &one, &one, of_b, &beta, c, &one, &one, of_c);
    MPI_Barrier(MPI_COMM_WORLD);
    if (process == 0 && run >= 0) printf("%g\n", MPI_Wtime() - start);
  }
  Cblacs_gridexit(context);
  return MPI_Finalize();
}
