// Package mpi binds the system's MPI library at run time, under the ABI of
// Open MPI or of MPICH. Every wait ends with its context. After that MPI is in
// no state to go on, and the process should exit.
package mpi

import (
	"context"
	"errors"
	"os"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/binding/dl"
	"github.com/matmul/matmul/internal/launch/env"
)

// MaxMessage is the most bytes in one call, whose counts have 32 bits.
const MaxMessage = 1 << 30

// ErrAbsent means that there is no MPI library.
var ErrAbsent = errors.New("MPI is absent")

// NoteSize is the most bytes of a note. It is small enough for every MPI to send at once, without the receiver's help.
const NoteSize = 1024

// World is MPI_COMM_WORLD, or a part of it. It is safe for concurrent use, but all processes
// must make their collective calls in one order.
type World interface {
	Rank() int
	Size() int
	Describe() gpu.Library

	// Transfer carries out the messages at the same time.
	Transfer(ctx context.Context, messages ...Message) error
	// Notify sends a short note without waiting. It may be lost if the sender exits at once.
	Notify(to int, note []byte) error
	// Notes returns the notes that have arrived, each padded with zeros.
	Notes() ([][]byte, error)
	// Exchange returns every process's message. It sleeps while it waits.
	Exchange(ctx context.Context, topic Topic, message []byte) ([][]byte, error)

	Bcast(ctx context.Context, data []byte, root int) error
	// Allgatherv fills all with each process's own bytes; sizes has their lengths.
	Allgatherv(ctx context.Context, all, own []byte, sizes []int) error
	// Reduces reports whether MPI can be relied on for a reduction.
	Reduces(t gpu.Scalar, op gpu.Op) bool
	// Allreduce works in place if dst is src.
	Allreduce(ctx context.Context, dst, src []byte, t gpu.Scalar, op gpu.Op) error
	ReduceScatter(ctx context.Context, own, all []byte, t gpu.Scalar, op gpu.Op) error

	// Split returns the processes of one color, in the order of their keys. A negative color gets nil.
	Split(ctx context.Context, color, key int) (World, error)

	// Abort has the launcher end all processes, this one too, with the given status.
	Abort(status int)
	// Close ends MPI for good, together with the other processes. Of a world that was split off, it frees only that.
	Close(ctx context.Context) error
}

// Topic says who an exchange is for, so that processes which are out of step notice.
type Topic byte

// The topics.
const (
	AmongRanks Topic = iota
	AmongProcesses
)

// Message is bytes to send to a process, or to receive from it.
type Message struct {
	Data      []byte
	Peer, Tag int
	Receive   bool
}

// Start loads the first of files that exists, or the one that
// MATMUL_MPI_LIBRARY names, and joins the other processes. A process can do so only once.
func Start(ctx context.Context, files []string) (World, error) {
	spec := dl.Spec{
		Name: "MPI", Files: files, Folders: dl.Under("lib", "MPI_HOME", "I_MPI_ROOT", "CONDA_PREFIX"), Global: true,
		Remedy: "load your MPI module, or set MATMUL_MPI_LIBRARY to the launcher's own libmpi",
	}
	chosen := os.Getenv("MATMUL_MPI_LIBRARY")
	if chosen != "" {
		spec.Files, spec.Folders = []string{chosen}, nil
	}
	// UCX would take SIGBUS from Go, which reports a mapped file that was cut short.
	env.Default("UCX_ERROR_SIGNALS", "")
	// It would take SIGHUP too, to turn its own log on.
	env.Default("UCX_DEBUG_SIGNO", "0")
	// Sites turn this on, and Cray MPICH then aborts a program that isn't linked to its GPU library. We pass only host memory.
	if os.Getenv("MPICH_GPU_SUPPORT_ENABLED") != "" {
		env.Override("MPICH_GPU_SUPPORT_ENABLED", "0")
	}
	world, err := start(ctx, spec)
	if _, missing := errors.AsType[*dl.MissingError](err); missing && chosen == "" {
		return nil, absent{err}
	}
	return world, err
}

type absent struct{ error }

func (absent) Unwrap() error { return ErrAbsent }
