// What we use of mpi.h. internal/binding/dl/bind.h explains the entries.
//
// One list serves both ABIs. Open MPI's handles are pointers and MPICH's are
// ints, and either travels in the same register or stack slot as a uintptr_t.

#ifdef DL_CHECKING
_Static_assert(sizeof(MPI_Comm) <= 8 && sizeof(MPI_Datatype) <= 8 && sizeof(MPI_Op) <= 8 &&
                   sizeof(MPI_Request) <= 8 && sizeof(MPI_Errhandler) <= 8,
               "a handle is wider than a uintptr_t");
_Static_assert(sizeof(MPI_Status) <= 32, "MPI_Status has grown");
#else
TYPE(MPI_Comm, uintptr_t)
TYPE(MPI_Datatype, uintptr_t)
TYPE(MPI_Op, uintptr_t)
TYPE(MPI_Request, uintptr_t)
TYPE(MPI_Errhandler, uintptr_t)
STRUCT(MPI_Status, { uint64_t unread[4]; })
#endif

CONSTANT(MPI_SUCCESS, 0)
CONSTANT(MPI_THREAD_MULTIPLE, 3)
CONSTANT(MPI_UNDEFINED, -32766)

CALL(int, MPI_Init_thread, (int *argc, char ***argv, int required, int *provided), (argc, argv, required, provided))
CALL(int, MPI_Abort, (MPI_Comm comm, int status), (comm, status))
CALL(int, MPI_Finalize, (void), ())
CALL(int, MPI_Get_library_version, (char *text, int *length), (text, length))
CALL(int, MPI_Error_string, (int code, char *text, int *length), (code, text, length))
CALL(int, MPI_Comm_set_errhandler, (MPI_Comm comm, MPI_Errhandler handler), (comm, handler))
CALL(int, MPI_Comm_rank, (MPI_Comm comm, int *rank), (comm, rank))
CALL(int, MPI_Comm_size, (MPI_Comm comm, int *size), (comm, size))
CALL(int, MPI_Comm_split, (MPI_Comm comm, int color, int key, MPI_Comm *child), (comm, color, key, child))
CALL(int, MPI_Comm_free, (MPI_Comm *comm), (comm))

CALL(int, MPI_Isend, (const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request),
     (data, count, type, to, tag, comm, request))
CALL(int, MPI_Irecv, (void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Request *request),
     (data, count, type, from, tag, comm, request))
CALL(int, MPI_Iprobe, (int from, int tag, MPI_Comm comm, int *found, MPI_Status *status), (from, tag, comm, found, status))
CALL(int, MPI_Test, (MPI_Request *request, int *done, MPI_Status *status), (request, done, status))
CALL(int, MPI_Iallgatherv,
     (const void *src, int count, MPI_Datatype src_type, void *dst, const int *counts, const int *offsets,
      MPI_Datatype dst_type, MPI_Comm comm, MPI_Request *request),
     (src, count, src_type, dst, counts, offsets, dst_type, comm, request))

CALL(int, MPI_Bcast, (void *data, int count, MPI_Datatype type, int root, MPI_Comm comm), (data, count, type, root, comm))
CALL(int, MPI_Allgatherv,
     (const void *src, int count, MPI_Datatype src_type, void *dst, const int *counts, const int *offsets,
      MPI_Datatype dst_type, MPI_Comm comm),
     (src, count, src_type, dst, counts, offsets, dst_type, comm))
CALL(int, MPI_Allreduce, (const void *src, void *dst, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
     (src, dst, count, type, op, comm))
CALL(int, MPI_Reduce_scatter_block, (const void *src, void *dst, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
     (src, dst, count, type, op, comm))

// Values that differ between the ABIs. A HANDLE is the address of a symbol in
// Open MPI and a number in MPICH; a NUMBER is one number in each.
#if !defined(DL_CHECKING)
#elif defined(OPEN_MPI)
#define HANDLE(name, symbol, mpich) _Static_assert((void *)name == (void *)&symbol, #name " is another symbol");
#define NUMBER(name, open_mpi, mpich) _Static_assert((intptr_t)name == open_mpi, #name " has another value");
#include "values.h"
#else
#define HANDLE(name, symbol, mpich) _Static_assert(name == mpich, #name " has another value");
#define NUMBER(name, open_mpi, mpich) _Static_assert((intptr_t)name == mpich, #name " has another value");
#include "values.h"
#endif
