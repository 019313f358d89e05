// Gorgonia multiplies matrices where gorgonia.org/cu allocated them, and checks the product with gonum.
//
// cu compiles against CUDA 12's headers, not 13's. `make check-example`, at the
// root of the repository, fetches them and builds build/examples/gorgonia.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"runtime"
	"slices"
	"unsafe"

	"github.com/matmul/matmul/gemm"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"
	"gorgonia.org/cu"
)

const m, k, n = 300, 500, 200

var primary = flag.Bool("primary", false, "allocate in the GPU's primary context, which gemm uses, and not in a new one")

func main() {
	flag.Parse()
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal("gorgonia: ", err)
	}
}

func run(ctx context.Context) (err error) {
	undo := func(f func() error) { err = errors.Join(err, f()) }

	// cu acts in the thread's current context. gemm leaves that as it is.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	release, err := enter(cu.Device(0))
	if err != nil {
		return fmt.Errorf("making a context: %w", err)
	}
	defer undo(release)

	devices, err := gemm.Open(ctx, gemm.Config{Backend: "cuda", Devices: []int{0}})
	if err != nil {
		return err
	}
	defer undo(devices.Close)

	host := [3]blas32.General{random(m, k), random(k, n), random(m, n)}
	var buffers [3]cu.DevicePtr
	var views [3]gemm.Matrix[float32]
	for i, h := range host {
		if buffers[i], err = cu.MemAlloc(size(h.Data)); err != nil {
			return fmt.Errorf("allocating: %w", err)
		}
		defer undo(func() error { return cu.MemFree(buffers[i]) })
		if err = cu.MemcpyHtoD(buffers[i], unsafe.Pointer(&h.Data[0]), size(h.Data)); err != nil {
			return fmt.Errorf("uploading: %w", err)
		}
		if views[i], err = gemm.Borrow[float32](ctx, devices, h.Rows, h.Cols, h.Stride, buffers[i].Uintptr()); err != nil {
			return err
		}
		defer undo(views[i].Close)
	}
	// MemcpyHtoD may return before the data has arrived, and gemm's streams don't wait for cu's.
	if err = cu.Synchronize(); err != nil {
		return fmt.Errorf("uploading: %w", err)
	}

	if _, err = gemm.Multiply(ctx, devices, 2, views[0], views[1], -1, views[2]); err != nil {
		return err
	}

	got := make([]float32, m*n)
	if err = cu.MemcpyDtoH(unsafe.Pointer(&got[0]), buffers[2], size(got)); err != nil {
		return fmt.Errorf("downloading: %w", err)
	}
	blas32.Gemm(blas.NoTrans, blas.NoTrans, 2, host[0], host[1], -1, host[2])
	if !slices.Equal(got, host[2].Data) {
		return errors.New("the product differs from gonum's")
	}
	fmt.Printf("C = 2·A·B − C (%d×%d×%d) in cu's buffers on %s equals gonum's\n", m, k, n, devices.Names()[0])
	return nil
}

// enter makes a context current on this thread.
func enter(device cu.Device) (release func() error, err error) {
	if !*primary {
		own, err := device.MakeContext(cu.SchedAuto)
		return own.Destroy, err
	}
	shared, err := device.RetainPrimaryCtx()
	if err != nil {
		return nil, err
	}
	return device.ReleasePrimaryCtx, cu.SetCurrentContext(shared)
}

// random returns small integers, whose products are exact in any order of summation.
func random(rows, cols int) blas32.General {
	data := make([]float32, rows*cols)
	for i := range data {
		data[i] = float32(rand.IntN(17) - 8)
	}
	return blas32.General{Rows: rows, Cols: cols, Stride: cols, Data: data}
}

func size(data []float32) int64 { return 4 * int64(len(data)) }
