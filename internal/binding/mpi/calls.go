//go:build cgo && linux

package mpi

/*
#include <sched.h>
#define DECLARATIONS "calls.h"
#define SYMBOLS mpi_symbols
#include "../dl/bind.h"

typedef struct { const char *name, *symbol; intptr_t open_mpi, mpich; } mpi_value;
#define HANDLE(name, symbol, mpich) {#name, #symbol, 0, mpich},
#define NUMBER(name, open_mpi, mpich) {#name, NULL, open_mpi, mpich},
static inline mpi_value value_at(int index) {
  static const mpi_value values[] = {
#include "values.h"
      {NULL, NULL, 0, 0}};
  return values[index];
}

// MPI_IN_PLACE is no address, so Go must not hold it as a pointer.
static inline dl_status allreduce_in_place(uintptr_t marker, void *data, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  return MPI_Allreduce((void *)marker, data, count, type, op, comm);
}

// Gives way to other processes, of which there may be more than cores.
static inline dl_status test_for_a_while(MPI_Request *request, int tries, int *done) {
  MPI_Status unread;
  dl_status status = MPI_Test(request, done, &unread);
  while (!*done && status.code == MPI_SUCCESS && --tries > 0) {
    if (tries % 16 == 0) sched_yield();
    status = MPI_Test(request, done, &unread);
  }
  return status;
}
*/
import "C"

import (
	"cmp"
	"context"
	"errors"
	"unsafe"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/binding/dl"
	"github.com/matmul/matmul/internal/binding/poll"
)

// library makes single MPI calls on one communicator.
type library struct {
	values     map[string]C.uintptr_t
	comm, byte C.uintptr_t
}

type request = C.MPI_Request

var (
	// A type that is not here is still reduced, by messages.
	typeNames = map[gpu.Scalar]string{
		gpu.Int8: "MPI_INT8_T", gpu.Uint8: "MPI_UINT8_T", gpu.Int32: "MPI_INT32_T", gpu.Uint32: "MPI_UINT32_T",
		gpu.Int64: "MPI_INT64_T", gpu.Uint64: "MPI_UINT64_T", gpu.Float32: "MPI_FLOAT", gpu.Float64: "MPI_DOUBLE",
	}
	opNames = map[gpu.Op]string{gpu.Sum: "MPI_SUM", gpu.Product: "MPI_PROD", gpu.Max: "MPI_MAX", gpu.Min: "MPI_MIN"}
)

func load(spec dl.Spec) (*library, error) {
	if _, err := dl.Load(spec, unsafe.Pointer(C.mpi_symbols())); err != nil {
		return nil, err
	}
	l := &library{values: map[string]C.uintptr_t{}}
	isOpenMPI := dl.Address(C.GoString(C.value_at(0).symbol)) != 0
	for index := C.int(0); C.value_at(index).name != nil; index++ {
		switch v := C.value_at(index); {
		case !isOpenMPI:
			l.values[C.GoString(v.name)] = C.uintptr_t(v.mpich)
		case v.symbol == nil:
			l.values[C.GoString(v.name)] = C.uintptr_t(v.open_mpi)
		default:
			l.values[C.GoString(v.name)] = C.uintptr_t(dl.Address(C.GoString(v.symbol)))
		}
	}
	l.comm, l.byte = l.values["MPI_COMM_WORLD"], l.values["MPI_BYTE"]
	return l, nil
}

func (l *library) check(status C.dl_status) error {
	return dl.Check(int(status.code), func() (string, string) {
		text := make([]C.char, l.values["MPI_MAX_ERROR_STRING"]+1)
		C.MPI_Error_string(status.code, &text[0], new(C.int))
		return C.GoString(status.call), C.GoString(&text[0])
	})
}

func (l *library) version() string {
	text := make([]C.char, l.values["MPI_MAX_LIBRARY_VERSION_STRING"]+1)
	C.MPI_Get_library_version(&text[0], new(C.int))
	return C.GoString(&text[0])
}

func (l *library) init() (int, int, error) {
	var provided C.int
	if err := l.check(C.MPI_Init_thread(nil, nil, C.MPI_THREAD_MULTIPLE, &provided)); err != nil {
		return 0, 0, err
	}
	if provided < C.MPI_THREAD_MULTIPLE {
		return 0, 0, errors.New("this MPI lacks MPI_THREAD_MULTIPLE; use a build with thread support")
	}
	if err := l.check(C.MPI_Comm_set_errhandler(l.comm, l.values["MPI_ERRORS_RETURN"])); err != nil {
		return 0, 0, err
	}
	return l.place()
}

// place returns the process's rank and the number of processes.
func (l *library) place() (int, int, error) {
	var rank, size C.int
	err := cmp.Or(l.check(C.MPI_Comm_rank(l.comm, &rank)), l.check(C.MPI_Comm_size(l.comm, &size)))
	return int(rank), int(size), err
}

// split returns a library whose communicator inherits the error handler. MPICH writes only the low half of the handle.
func (l *library) split(ctx context.Context, color, key int) (*library, error) {
	if color < 0 {
		color = C.MPI_UNDEFINED
	}
	handle := new(C.MPI_Comm)
	if err := l.block(ctx, func() C.dl_status { return C.MPI_Comm_split(l.comm, C.int(color), C.int(key), handle) }); err != nil {
		return nil, err
	}
	child := *l
	child.comm = *handle
	return &child, nil
}

func (l *library) free(ctx context.Context) error {
	return l.block(ctx, func() C.dl_status { return C.MPI_Comm_free(new(l.comm)) })
}

func (l *library) finalize() error { return l.check(C.MPI_Finalize()) }

func (l *library) Abort(status int) { C.MPI_Abort(l.comm, C.int(status)) }

func address(data []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(data)) }

func (l *library) anySource() int { return int(int32(l.values["MPI_ANY_SOURCE"])) }

func (l *library) begin(m Message, r *request) error {
	if m.Receive {
		return l.check(C.MPI_Irecv(address(m.Data), C.int(len(m.Data)), l.byte, C.int(m.Peer), C.int(m.Tag), l.comm, r))
	}
	return l.check(C.MPI_Isend(address(m.Data), C.int(len(m.Data)), l.byte, C.int(m.Peer), C.int(m.Tag), l.comm, r))
}

func (l *library) test(r *request, tries int) (bool, error) {
	var done C.int
	err := l.check(C.test_for_a_while(r, C.int(tries), &done))
	return done != 0, err
}

func (l *library) probe(tag int) (bool, error) {
	var found C.int
	err := l.check(C.MPI_Iprobe(C.int(l.anySource()), C.int(tag), l.comm, &found, new(C.MPI_Status)))
	return found != 0, err
}

// layout is the counts and then the offsets of each process's bytes, back to back.
type layout []C.int

func layoutOf(sizes []int) layout {
	l, offset := make(layout, 2*len(sizes)), 0
	for at, size := range sizes {
		l[at], l[len(sizes)+at], offset = C.int(size), C.int(offset), offset+size
	}
	return l
}

func (l *library) beginAllgatherv(all, own []byte, parts layout, r *request) error {
	return l.check(C.MPI_Iallgatherv(address(own), C.int(len(own)), l.byte, address(all), &parts[0], &parts[len(parts)/2], l.byte, l.comm, r))
}

// block is for MPI's blocking collectives, which are better tuned than its non-blocking ones.
func (l *library) block(ctx context.Context, call func() C.dl_status) error {
	status, err := poll.Call(ctx, call)
	return cmp.Or(err, l.check(status))
}

func (l *library) Allgatherv(ctx context.Context, all, own []byte, sizes []int) error {
	parts := layoutOf(sizes)
	return l.block(ctx, func() C.dl_status {
		return C.MPI_Allgatherv(address(own), C.int(len(own)), l.byte, address(all), &parts[0], &parts[len(parts)/2], l.byte, l.comm)
	})
}

func (l *library) Bcast(ctx context.Context, data []byte, root int) error {
	return l.block(ctx, func() C.dl_status { return C.MPI_Bcast(address(data), C.int(len(data)), l.byte, C.int(root), l.comm) })
}

func (l *library) Allreduce(ctx context.Context, dst, src []byte, t gpu.Scalar, op gpu.Op) error {
	count, datatype, operation := C.int(len(dst)/t.Size()), l.values[typeNames[t]], l.values[opNames[op]]
	return l.block(ctx, func() C.dl_status {
		if address(dst) == address(src) {
			return C.allreduce_in_place(l.values["MPI_IN_PLACE"], address(dst), count, datatype, operation, l.comm)
		}
		return C.MPI_Allreduce(address(src), address(dst), count, datatype, operation, l.comm)
	})
}

func (l *library) ReduceScatter(ctx context.Context, own, all []byte, t gpu.Scalar, op gpu.Op) error {
	count, datatype, operation := C.int(len(own)/t.Size()), l.values[typeNames[t]], l.values[opNames[op]]
	return l.block(ctx, func() C.dl_status {
		return C.MPI_Reduce_scatter_block(address(all), address(own), count, datatype, operation, l.comm)
	})
}
