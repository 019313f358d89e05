//go:build cgo && linux

package nccl

/*
#include <stdlib.h>
#define DECLARATIONS "calls.h"
#define SYMBOLS nccl_symbols
#include "../dl/bind.h"
*/
import "C"

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/binding/dl"
	"github.com/matmul/matmul/internal/binding/poll"
	"github.com/matmul/matmul/internal/dtype"
)

// check treats ncclInProgress as success; comm.settle waits for the outcome.
func check(status C.dl_status) error {
	if status.code == C.ncclInProgress {
		return nil
	}
	err := dl.Check(int(status.code), func() (string, string) {
		return C.GoString(status.call), C.GoString(C.ncclGetErrorString(C.ncclResult_t(status.code)))
	})
	if err == nil {
		return nil
	}
	// NCCL keeps one text for the whole process. Every warning replaces it, and nothing clears it.
	if warning := strings.TrimSpace(C.GoString(C.ncclGetLastError(nil))); warning != "" {
		return fmt.Errorf("%w; the last warning, which may be older: %s", err, warning)
	}
	return err
}

type library gpu.Library

func load(spec dl.Spec) (Library, error) {
	if _, err := dl.Load(spec, unsafe.Pointer(C.nccl_symbols())); err != nil {
		return nil, err
	}
	var version C.int
	err := check(C.ncclGetVersion(&version))
	return library{Name: spec.Name, Version: fmt.Sprintf("%d.%d.%d", version/10000, version/100%100, version%100)}, err
}

func (l library) Describe() gpu.Library { return gpu.Library(l) }

func (library) NewID(device *gpu.Device) (id ID, err error) {
	err = device.Bind(func() error { return check(C.ncclGetUniqueId((*C.ncclUniqueId)(unsafe.Pointer(&id)))) })
	return id, err
}

// Join makes a non-blocking communicator, since only that kind can be aborted while it waits for a rank that will never
// come.
func (library) Join(ctx context.Context, device *gpu.Device, id ID, rank, size int) (Comm, error) {
	c := newComm(device)
	err := c.do(func() error {
		config := C.ncclConfig_t{
			size: C.sizeof_ncclConfig_t, magic: C.NCCL_API_MAGIC, version: 21400,
			blocking: 0, cgaClusterSize: C.NCCL_CONFIG_UNDEF_INT,
		}
		uniqueID := *(*C.ncclUniqueId)(unsafe.Pointer(&id))
		return c.settle(ctx, C.ncclCommInitRankConfig(c.handle, C.int(size), uniqueID, C.int(rank), &config))
	})
	if err != nil {
		return nil, errors.Join(err, c.Abort())
	}
	return c, nil
}

type comm struct {
	device *gpu.Device
	thread thread
	// handle is in C memory, since NCCL's start-up thread may write it. It is nil once freed.
	handle *C.ncclComm_t
	// latest names the last operation, for the message of a failure that shows up later.
	latest *C.char
	// unfinished is the child of a split that failed. NCCL may write its handle until the parent is aborted.
	unfinished *comm
}

func newComm(device *gpu.Device) *comm {
	return &comm{device: device, thread: newThread(), handle: (*C.ncclComm_t)(C.calloc(1, C.sizeof_ncclComm_t))}
}

// Split passes no configuration, so the child is non-blocking like its parent. It is the parent that reports the
// progress, and the child has no handle until the end.
func (c *comm) Split(ctx context.Context, color, key int) (Comm, error) {
	child := newComm(c.device)
	err := c.do(func() error {
		status := C.ncclCommSplit(*c.handle, C.int(color), C.int(key), child.handle, nil)
		if status.code == C.DL_ABSENT {
			return errors.ErrUnsupported
		}
		c.unfinished, child.latest = child, status.call
		if err := c.settle(ctx, status); err != nil {
			return err
		}
		return poll.Until(ctx, func() (bool, error) {
			if atomic.LoadPointer((*unsafe.Pointer)(unsafe.Pointer(child.handle))) == nil {
				_, err := c.settled()
				return false, err
			}
			return child.settled()
		})
	})
	if err == nil {
		c.unfinished = nil
		return child, nil
	}
	if c.unfinished != child {
		err = errors.Join(err, child.Abort())
	}
	return nil, err
}

func (c *comm) do(f func() error) error {
	if c.handle == nil {
		return errors.New("the communicator is closed")
	}
	return c.thread.do(func() error { return c.device.Bind(f) })
}

// settle waits for the background part of a call. Until then its kernels may
// not be on the stream, and no other call but an abort is allowed.
func (c *comm) settle(ctx context.Context, status C.dl_status) error {
	c.latest = status.call
	if err := check(status); err != nil {
		return err
	}
	return poll.Until(ctx, c.settled)
}

func (c *comm) settled() (bool, error) {
	var state C.ncclResult_t
	if err := check(C.ncclCommGetAsyncError(*c.handle, &state)); err != nil {
		return false, err
	}
	return state == C.ncclSuccess, check(C.dl_status{code: C.int(state), call: c.latest})
}

func (c *comm) Queue(ctx context.Context, stream *gpu.Stream, issue func(Calls)) error {
	return c.do(func() error {
		if err := check(C.ncclGroupStart()); err != nil {
			return err
		}
		g := group{comm: *c.handle, stream: C.nccl_stream(stream.Handle())}
		issue(&g)
		ended := C.ncclGroupEnd() // even after an error, or the thread stays in the group
		if g.err != nil {
			return g.err
		}
		if g.latest != nil && check(ended) == nil {
			ended.call = g.latest
		}
		return c.settle(ctx, ended)
	})
}

func (c *comm) Err() error {
	return c.do(func() error {
		_, err := c.settled()
		return err
	})
}

func (c *comm) Abort() error {
	return c.free(func() error { return check(C.ncclCommAbort(*c.handle)) })
}

func (c *comm) Close(ctx context.Context) error {
	if c.handle == nil {
		return nil
	}
	if err := c.do(func() error { return c.settle(ctx, C.ncclCommFinalize(*c.handle)) }); err != nil {
		return cmp.Or(err, c.Abort())
	}
	return c.free(func() error { return check(C.ncclCommDestroy(*c.handle)) })
}

// free doesn't select the device: NCCL does so itself here, and a lost GPU can't be selected.
func (c *comm) free(release func() error) (err error) {
	if c.handle == nil {
		return nil
	}
	if *c.handle != nil {
		err = c.thread.do(release)
	}
	close(c.thread)
	C.free(unsafe.Pointer(c.handle))
	c.handle = nil
	if c.unfinished != nil {
		err = errors.Join(err, c.unfinished.Abort())
	}
	return err
}

type group struct {
	comm   C.ncclComm_t
	stream C.nccl_stream
	latest *C.char
	err    error
}

func (g *group) add(call func() C.dl_status) {
	if g.err == nil {
		status := call()
		g.latest, g.err = status.call, check(status)
	}
}

func (g *group) Broadcast(dst, src gpu.Buffer, root int) {
	g.add(func() C.dl_status {
		return C.ncclBroadcast(src.Address(), dst.Address(), C.size_t(dst.Len()), C.ncclUint8, C.int(root), g.comm, g.stream)
	})
}

func (g *group) AllGather(all, own gpu.Buffer) {
	g.add(func() C.dl_status {
		return C.ncclAllGather(own.Address(), all.Address(), C.size_t(own.Len()), C.ncclUint8, g.comm, g.stream)
	})
}

// addReduction is add for a call that needs NCCL's name of r's type.
func (g *group) addReduction(r Reduction, call func(C.ncclDataType_t) C.dl_status) {
	t, err := dtype.Lookup("NCCL", types, dtype.OfScalar(r.Type))
	g.err = cmp.Or(g.err, err)
	g.add(func() C.dl_status { return call(t) })
}

func (g *group) AllReduce(dst, src gpu.Buffer, r Reduction) {
	g.addReduction(r, func(t C.ncclDataType_t) C.dl_status {
		return C.ncclAllReduce(src.Address(), dst.Address(), r.count(dst), t, r.op(), g.comm, g.stream)
	})
}

func (g *group) ReduceScatter(own, all gpu.Buffer, r Reduction) {
	g.addReduction(r, func(t C.ncclDataType_t) C.dl_status {
		return C.ncclReduceScatter(all.Address(), own.Address(), r.count(own), t, r.op(), g.comm, g.stream)
	})
}

func (g *group) Send(data gpu.Buffer, to int) {
	g.add(func() C.dl_status {
		return C.ncclSend(data.Address(), C.size_t(data.Len()), C.ncclUint8, C.int(to), g.comm, g.stream)
	})
}

func (g *group) Recv(data gpu.Buffer, from int) {
	g.add(func() C.dl_status {
		return C.ncclRecv(data.Address(), C.size_t(data.Len()), C.ncclUint8, C.int(from), g.comm, g.stream)
	})
}

var (
	types = map[*dtype.Traits]C.ncclDataType_t{
		dtype.I8: C.ncclInt8, dtype.U8: C.ncclUint8, dtype.I32: C.ncclInt32, dtype.U32: C.ncclUint32,
		dtype.I64: C.ncclInt64, dtype.U64: C.ncclUint64, dtype.F16: C.ncclFloat16, dtype.F32: C.ncclFloat32,
		dtype.F64: C.ncclFloat64, dtype.BF16: C.ncclBfloat16,
	}
	ops = [...]C.ncclRedOp_t{gpu.Sum: C.ncclSum, gpu.Product: C.ncclProd, gpu.Max: C.ncclMax, gpu.Min: C.ncclMin}
)

func (r Reduction) count(data gpu.Buffer) C.size_t { return C.size_t(data.Len() / r.Type.Size()) }

func (r Reduction) op() C.ncclRedOp_t {
	if r.Average {
		return C.ncclAvg
	}
	return ops[r.Op]
}
