//go:build cgo && linux && (cuda || !rocm)

package cuda

/*
#include <stdlib.h>
#define DECLARATIONS "driver.h"
#define SYMBOLS driver_symbols
#include "../../internal/binding/dl/bind.h"
*/
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"unsafe"

	"github.com/matmul/matmul/gpu/internal/driver"
	"github.com/matmul/matmul/gpu/internal/native"
	"github.com/matmul/matmul/internal/binding/dl"
	"github.com/matmul/matmul/internal/device/kernel"
)

func check(status C.dl_status) error {
	return dl.Check(int(status.code), func() (string, string) {
		var text *C.char
		C.cuGetErrorString(C.CUresult(status.code), &text)
		return C.GoString(status.call), C.GoString(text)
	})
}

func start() ([]native.Found, driver.Library, error) {
	library := driver.Library{Name: "CUDA driver"}
	if _, err := dl.Load(dl.CUDADriver(), unsafe.Pointer(C.driver_symbols())); err != nil {
		return nil, library, err
	}
	var version C.int
	err := check(C.cuDriverGetVersion(&version))
	toolkit.Driver = dl.Release{Major: int(version / 1000), Minor: int(version % 1000 / 10)}
	go preloadBLAS(toolkit.Driver) // it takes as long as cuInit
	started := C.cuInit(0)
	library.Version = toolkit.Driver.String()
	if started.code == C.CUDA_ERROR_NO_DEVICE || started.code == C.CUDA_ERROR_STUB_LIBRARY {
		return nil, library, nil
	}
	var count C.int
	if err := cmp.Or(check(started), err, check(C.cuDeviceGetCount(&count))); err != nil {
		return nil, library, err
	}
	found := make([]native.Found, count)
	for ordinal := range found {
		capability, err := capabilityOf(ordinal)
		if err == nil {
			toolkit.Capabilities = append(toolkit.Capabilities, capability)
		}
		found[ordinal] = native.Found{Ordinal: ordinal, Err: err}
	}
	return found, library, nil
}

// capabilityOf returns 90 for sm_90. It needs no context.
func capabilityOf(ordinal int) (int, error) {
	var device C.CUdevice
	if err := check(C.cuDeviceGet(&device, C.int(ordinal))); err != nil {
		return 0, err
	}
	var major, minor C.int
	err := cmp.Or(
		check(C.cuDeviceGetAttribute(&major, C.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)),
		check(C.cuDeviceGetAttribute(&minor, C.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)))
	return int(10*major + minor), err
}

func address(p unsafe.Pointer) C.CUdeviceptr { return C.CUdeviceptr(uintptr(p)) }

// runtime is the CUDA driver API. It uses each GPU's primary context, as cuBLAS and NCCL do.
type runtime struct{}

func (runtime) Attach(ordinal int) (native.GPU, error) {
	var device C.CUdevice
	if err := check(C.cuDeviceGet(&device, C.int(ordinal))); err != nil {
		return native.GPU{}, err
	}
	var context C.CUcontext
	err := check(C.cuDevicePrimaryCtxRetain(&context, device))
	return native.GPU{Index: int(device), Context: native.Context(context)}, err
}

func (runtime) Detach(gpu native.GPU) error {
	return check(C.cuDevicePrimaryCtxRelease_v2(C.CUdevice(gpu.Index)))
}

func (runtime) Select(gpu native.GPU) error {
	return check(C.cuCtxSetCurrent(C.CUcontext(gpu.Context)))
}

func (runtime) Properties(gpu native.GPU) (native.Properties, error) {
	var (
		device                     = C.CUdevice(gpu.Index)
		name, address              [256]C.char
		uuid                       C.CUuuid
		clock, cores, major, minor C.int
	)
	err := cmp.Or(
		check(C.cuDeviceGetName(&name[0], C.int(len(name)-1), device)),
		check(C.cuDeviceGetPCIBusId(&address[0], C.int(len(address)-1), device)),
		check(C.cuDeviceGetUuid_v2(&uuid, device)),
		check(C.cuDeviceGetAttribute(&clock, C.CU_DEVICE_ATTRIBUTE_CLOCK_RATE, device)),
		check(C.cuDeviceGetAttribute(&cores, C.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device)),
		check(C.cuDeviceGetAttribute(&major, C.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)),
		check(C.cuDeviceGetAttribute(&minor, C.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)))
	id := C.GoBytes(unsafe.Pointer(&uuid), C.sizeof_CUuuid)
	architecture := fmt.Sprintf("sm_%d%d", major, minor)
	target := architecture
	if target == "sm_90" {
		target += "a" // with Hopper's own instructions
	}
	return native.Properties{
		Name: C.GoString(&name[0]), UUID: fmt.Sprintf("GPU-%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
		ClockKHz: int(clock), Cores: int(cores), Major: int(major), Minor: int(minor),
		Architecture: architecture, Target: target, PCIAddress: C.GoString(&address[0]),
	}, err
}

func (runtime) Memory() (int64, int64, error) {
	var free, total C.size_t
	err := check(C.cuMemGetInfo_v2(&free, &total))
	return int64(free), int64(total), err
}

// The calls of green contexts, for partition.go. Only this file has the binding.

type (
	resource     = C.CUdevResource
	greenContext = C.CUgreenCtx
)

// split returns at most count disjoint groups of SMs, all of one size that is at least the given one. The groups follow the
// GPU's clusters, without which many of cuBLAS's kernels can't be launched.
func split(gpu native.GPU, count, size int) ([]resource, error) {
	var all resource
	if err := check(C.cuDeviceGetDevResource(C.CUdevice(gpu.Index), &all, C.CU_DEV_RESOURCE_TYPE_SM)); err != nil {
		return nil, err
	}
	groups, made := make([]resource, count), C.uint(count)
	if err := check(C.cuDevSmResourceSplitByCount(&groups[0], &made, &all, nil, 0, C.uint(size))); err != nil {
		return nil, err
	}
	return groups[:made], nil
}

func coresOf(group resource) int { return int(group.sm.smCount) }

func newGreenContext(gpu native.GPU, group resource) (green greenContext, err error) {
	var description C.CUdevResourceDesc
	if err := check(C.cuDevResourceGenerateDesc(&description, &group, 1)); err != nil {
		return nil, err
	}
	err = check(C.cuGreenCtxCreate(&green, description, C.CUdevice(gpu.Index), C.CU_GREEN_CTX_DEFAULT_STREAM))
	return green, err
}

func contextOf(green greenContext) (native.Context, error) {
	var context C.CUcontext
	err := check(C.cuCtxFromGreenCtx(&context, green))
	return native.Context(context), err
}

func newGreenStream(green greenContext, priority int) (native.Stream, error) {
	var s C.CUstream
	err := check(C.cuGreenCtxStreamCreate(&s, green, C.CU_STREAM_NON_BLOCKING, C.int(priority)))
	return native.Stream(s), err
}

func destroyGreenContext(green greenContext) error { return check(C.cuGreenCtxDestroy(green)) }

func (runtime) Alloc(size int) (unsafe.Pointer, error) {
	var allocated C.CUdeviceptr
	err := check(C.cuMemAlloc_v2(&allocated, C.size_t(size)))
	return *(*unsafe.Pointer)(unsafe.Pointer(&allocated)), err
}

func (runtime) Free(p unsafe.Pointer) error { return check(C.cuMemFree_v2(address(p))) }

func (runtime) Locate(p unsafe.Pointer) (native.Allocation, error) {
	var (
		kind  C.CUmemorytype
		index C.int
		start C.CUdeviceptr
		size  C.size_t
	)
	err := cmp.Or(
		check(C.cuPointerGetAttribute(unsafe.Pointer(&kind), C.CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address(p))),
		check(C.cuPointerGetAttribute(unsafe.Pointer(&index), C.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address(p))),
		check(C.cuPointerGetAttribute(unsafe.Pointer(&start), C.CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, address(p))),
		check(C.cuPointerGetAttribute(unsafe.Pointer(&size), C.CU_POINTER_ATTRIBUTE_RANGE_SIZE, address(p))))
	if err == nil && kind != C.CU_MEMORYTYPE_DEVICE {
		err = errors.New("it is the host's")
	}
	return native.Allocation{Start: uintptr(start), Size: uintptr(size), GPU: int(index)}, err
}

func (runtime) Register(data []byte) error {
	return check(C.cuMemHostRegister_v2(unsafe.Pointer(&data[0]), C.size_t(len(data)), C.CU_MEMHOSTREGISTER_PORTABLE))
}

func (runtime) Unregister(data []byte) error {
	return check(C.cuMemHostUnregister(unsafe.Pointer(&data[0])))
}

func (runtime) CanReach(gpu, peer native.GPU) (bool, error) {
	var can C.int
	err := check(C.cuDeviceCanAccessPeer(&can, C.CUdevice(gpu.Index), C.CUdevice(peer.Index)))
	return can != 0, err
}

func (runtime) Reach(peer native.GPU) error {
	status := C.cuCtxEnablePeerAccess(C.CUcontext(peer.Context), 0)
	if status.code == C.CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED || status.code == C.CUDA_ERROR_TOO_MANY_PEERS {
		return nil // beyond eight PCIe peers, copies pass through the host
	}
	return check(status)
}

func (runtime) UrgentPriority() (int, error) {
	var least, greatest C.int
	err := check(C.cuCtxGetStreamPriorityRange(&least, &greatest))
	return int(greatest), err
}

func (runtime) NewStream(priority int) (native.Stream, error) {
	var s C.CUstream
	err := check(C.cuStreamCreateWithPriority(&s, C.CU_STREAM_NON_BLOCKING, C.int(priority)))
	return native.Stream(s), err
}

func (runtime) DestroyStream(s native.Stream) error {
	return check(C.cuStreamDestroy_v2(C.CUstream(s)))
}

func (runtime) Idle(s native.Stream) (bool, error) { return ready(C.cuStreamQuery(C.CUstream(s))) }

func ready(status C.dl_status) (bool, error) {
	if status.code == C.CUDA_ERROR_NOT_READY {
		return false, nil
	}
	return status.code == C.CUDA_SUCCESS, check(status)
}

func (runtime) Upload(dst unsafe.Pointer, src []byte, s native.Stream) error {
	return check(C.cuMemcpyHtoDAsync_v2(address(dst), unsafe.Pointer(&src[0]), C.size_t(len(src)), C.CUstream(s)))
}

func (runtime) Download(dst []byte, src unsafe.Pointer, s native.Stream) error {
	return check(C.cuMemcpyDtoHAsync_v2(unsafe.Pointer(&dst[0]), address(src), C.size_t(len(dst)), C.CUstream(s)))
}

func (runtime) Copy(dst, src unsafe.Pointer, size int, s native.Stream) error {
	return check(C.cuMemcpyDtoDAsync_v2(address(dst), address(src), C.size_t(size), C.CUstream(s)))
}

func (runtime) CopyPeer(dst unsafe.Pointer, to native.GPU, src unsafe.Pointer, from native.GPU, size int, s native.Stream) error {
	return check(C.cuMemcpyPeerAsync(
		address(dst), C.CUcontext(to.Context), address(src), C.CUcontext(from.Context), C.size_t(size), C.CUstream(s)))
}

func (runtime) CopyRows(c driver.RowCopy, s native.Stream) error {
	rows := C.CUDA_MEMCPY2D{
		dstMemoryType: C.CU_MEMORYTYPE_DEVICE, dstDevice: address(c.Dst), dstPitch: C.size_t(c.DstPitch),
		srcMemoryType: C.CU_MEMORYTYPE_DEVICE, srcDevice: address(c.Src), srcPitch: C.size_t(c.SrcPitch),
		WidthInBytes: C.size_t(c.Width), Height: C.size_t(c.Count),
	}
	if c.ToHost {
		rows.dstMemoryType, rows.dstHost, rows.dstDevice = C.CU_MEMORYTYPE_HOST, c.Dst, 0
	}
	if c.FromHost {
		rows.srcMemoryType, rows.srcHost, rows.srcDevice = C.CU_MEMORYTYPE_HOST, c.Src, 0
	}
	status := C.cuMemcpy2DAsync_v2(&rows, C.CUstream(s))
	if status.code == C.CUDA_ERROR_INVALID_VALUE && !c.ToHost && !c.FromHost {
		return native.ErrPitch // within a device, CUDA promises to take only the pitches of cuMemAllocPitch
	}
	return check(status)
}

func (runtime) Fill(dst unsafe.Pointer, value byte, size int, s native.Stream) error {
	return check(C.cuMemsetD8Async(address(dst), C.uchar(value), C.size_t(size), C.CUstream(s)))
}

func (runtime) NewEvent(timed bool) (native.Event, error) {
	flags := C.uint(C.CU_EVENT_DISABLE_TIMING)
	if timed {
		flags = C.CU_EVENT_DEFAULT
	}
	var e C.CUevent
	err := check(C.cuEventCreate(&e, flags))
	return native.Event(e), err
}

func (runtime) DestroyEvent(e native.Event) error { return check(C.cuEventDestroy_v2(C.CUevent(e))) }

func (runtime) Record(e native.Event, s native.Stream) error {
	return check(C.cuEventRecord(C.CUevent(e), C.CUstream(s)))
}

func (runtime) Reached(e native.Event) (bool, error) { return ready(C.cuEventQuery(C.CUevent(e))) }

func (runtime) Wait(s native.Stream, e native.Event) error {
	return check(C.cuStreamWaitEvent(C.CUstream(s), C.CUevent(e), 0))
}

func (runtime) Milliseconds(start, end native.Event) (float32, error) {
	var ms C.float
	err := check(C.cuEventElapsedTime(&ms, C.CUevent(start), C.CUevent(end)))
	return float32(ms), err
}

func (runtime) LoadModule(image []byte) (native.Module, error) {
	var module C.CUmodule
	err := check(C.cuModuleLoadData(&module, unsafe.Pointer(&image[0])))
	return native.Module(module), err
}

func (runtime) UnloadModule(m native.Module) error { return check(C.cuModuleUnload(C.CUmodule(m))) }

func (runtime) Function(m native.Module, name string) (native.Function, error) {
	var f C.CUfunction
	err := check(C.cuModuleGetFunction(&f, C.CUmodule(m), (*C.char)(dl.Text(name))))
	return native.Function(f), err
}

func (runtime) AllowShared(f native.Function, bytes int) error {
	return check(C.cuFuncSetAttribute(C.CUfunction(f), C.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, C.int(bytes)))
}

func (runtime) Launch(f native.Function, blocks, threads, shared int, parameters *unsafe.Pointer, s native.Stream) error {
	return check(C.cuLaunchKernel(C.CUfunction(f), C.uint(blocks), 1, 1, C.uint(threads), 1, 1, C.uint(shared), C.CUstream(s), parameters, nil))
}

func (runtime) TensorMap(t kernel.Tiling) (kernel.TensorMap, error) {
	aligned := C.aligned_alloc(128, 128)
	defer C.free(aligned)
	element := map[int]C.CUtensorMapDataType{
		1: C.CU_TENSOR_MAP_DATA_TYPE_UINT8, 2: C.CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 4: C.CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
	}[t.ElementSize]
	sizes, pitch := [2]C.uint64_t{C.uint64_t(t.Cols), C.uint64_t(t.Rows)}, C.uint64_t(t.Pitch)
	tile, steps := [2]C.uint32_t{C.uint32_t(t.TileCols), C.uint32_t(t.TileRows)}, [2]C.uint32_t{1, 1}
	err := check(C.cuTensorMapEncodeTiled((*C.CUtensorMap)(aligned), element, 2, t.Address, &sizes[0], &pitch, &tile[0], &steps[0],
		C.CU_TENSOR_MAP_INTERLEAVE_NONE, C.CU_TENSOR_MAP_SWIZZLE_128B, C.CU_TENSOR_MAP_L2_PROMOTION_L2_128B, C.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE))
	return *(*kernel.TensorMap)(aligned), err
}

func (runtime) BeginCapture(s native.Stream) error {
	return check(C.cuStreamBeginCapture_v2(C.CUstream(s), C.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL))
}

func (runtime) EndCapture(s native.Stream) (native.Graph, error) {
	var g C.CUgraph
	err := check(C.cuStreamEndCapture(C.CUstream(s), &g))
	return native.Graph(g), err
}

func (runtime) DestroyGraph(g native.Graph) error { return check(C.cuGraphDestroy(C.CUgraph(g))) }

func (runtime) Instantiate(g native.Graph) (native.Executable, error) {
	var e C.CUgraphExec
	err := check(C.cuGraphInstantiateWithFlags(&e, C.CUgraph(g), 0))
	return native.Executable(e), err
}

func (runtime) DestroyExecutable(e native.Executable) error {
	return check(C.cuGraphExecDestroy(C.CUgraphExec(e)))
}

func (runtime) Replay(e native.Executable, s native.Stream) error {
	return check(C.cuGraphLaunch(C.CUgraphExec(e), C.CUstream(s)))
}
