//go:build linux

package main

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/matmul/matmul/internal/testing/gputest"
)

func expectFiles(t *testing.T, want ...string) {
	t.Helper()
	if files, err := filepath.Glob("*"); !slices.Equal(files, want) {
		t.Errorf("the folder has %v, want %v: %v", files, want, err)
	}
}

func TestShardedFilesUnderMPI(t *testing.T) {
	gputest.EachMPI(t, func(t *testing.T, l gputest.Launcher) {
		const matmulK = "matmul _cpu_ -transa -grid k -sharded -runs 0 "
		inFolder(t, operandFiles)
		gputest.Must(t, os.WriteFile("other.npy", []byte(npy("False", "(2, 3)", 1, 2, 3, 4, 5, 7)), 0o600))
		finish(mpirun(t, l, "-n 1 "+matmulK+"-a f.npy -b x.csv -o c.csv : -n 1 "+matmulK)).expect(t, 0, "PASSED", "don't have f.npy")
		if got := read(t, "c.csv"); got != gramOfX {
			t.Errorf("got %q", got)
		}
		finish(mpirun(t, l, "-n 1 "+matmulK+"-a x.npy -b x.npy -o c.npy : -n 1 "+matmulK+"-a other.npy")).expect(t, 2, "x.npy: ranks on", "a different file")

		const lone = " -b m.safetensors:x.weight -transb -m 9 -runs 0 -o "
		matmul(t, lone+"alone.safetensors").expect(t, 0)
		finish(mpirun(t, l, "-n 2 matmul _cpu_ -sharded"+lone+"two.safetensors")).expect(t, 0, "PASSED")
		if read(t, "alone.safetensors") != read(t, "two.safetensors") {
			t.Error("the tensor depends on the processes")
		}

		inFolder(t, nil)
		const generated = " -m 101 -n 70 -k 1 -dtype bf16 -transb -runs 0 "
		matmul(t, "-o alone.npy"+generated).expect(t, 0)
		finish(mpirun(t, l, "-n 2 matmul _cpu_ -gpus 2 -grid 2x2x1 -sharded -o four.npy"+generated)).expect(t, 0, "PASSED", "wrote four.npy")
		finish(mpirun(t, l, "-n 2 matmul _cpu_ -sharded -inject nan:1 -o four.npy"+generated)).expect(t, 1, "no output file was written")
		if expectFiles(t, "alone.npy", "four.npy"); read(t, "alone.npy") != read(t, "four.npy") {
			t.Error("the file depends on the processes")
		}
	})
}

func TestSIGTERMRemovesASharedOutput(t *testing.T) {
	gputest.EachMPI(t, func(t *testing.T, l gputest.Launcher) {
		inFolder(t, nil)
		command := mpirun(t, l, "-n 2 matmul _cpu_ -n 50 -sharded -runs 1000000000 -o c.npy")
		gputest.Must(t, command.Start())
		reserved := func() bool {
			files, _ := filepath.Glob(".*.tmp")
			return slices.ContainsFunc(files, func(name string) bool {
				info, err := os.Stat(name)
				return err == nil && info.Size() > 0
			})
		}
		for begun := time.Now(); !reserved(); time.Sleep(10 * time.Millisecond) {
			if time.Since(begun) > 50*time.Second {
				t.Fatal("no room was reserved")
			}
		}
		gputest.Must(t, command.Process.Signal(syscall.SIGTERM))
		_ = command.Wait() // launchers differ in their status
		expectFiles(t)
	})
}
