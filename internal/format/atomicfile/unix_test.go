//go:build unix

package atomicfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func wantMode(t *testing.T, path string, mask, want fs.FileMode) {
	t.Helper()
	info, err := os.Lstat(path)
	must(t, err)
	if got := info.Mode() & mask; got != want {
		t.Errorf("%s has mode %v, want %v", path, got, want)
	}
}

func TestNewFilesFollowTheUmaskAndOldOnesKeepTheirMode(t *testing.T) {
	t.Chdir(t.TempDir())
	defer unix.Umask(unix.Umask(0o027))
	must(t, Write(t.Context(), "out", text("first")))
	wantMode(t, "out", fs.ModePerm, 0o640)
	must(t, os.Chmod("out", 0o606))
	must(t, Write(t.Context(), "out", text("second")))
	wantMode(t, "out", fs.ModePerm, 0o606)
}

func TestWriteGoesThroughLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.MkdirAll("real/deep", 0o755))
	must(t, os.Mkdir("real/data", 0o755))
	must(t, os.Symlink("real/deep", "short"))
	must(t, os.Symlink("../data/out", "short/link"))
	must(t, os.Symlink("short/link", "link"))
	for _, content := range []string{"while the link dangles", "once it doesn't"} {
		must(t, Write(t.Context(), "link", text(content)))
		wantFiles(t, "real/data", map[string]string{"out": content})
		wantMode(t, "link", fs.ModeType, fs.ModeSymlink)
	}
	must(t, os.Symlink("loop", "loop"))
	if err := Check("loop"); !errors.Is(err, unix.ELOOP) {
		t.Errorf("a link to itself gave %v", err)
	}
}

func TestTheLongestNameCanBeWritten(t *testing.T) {
	t.Chdir(t.TempDir())
	name := strings.Repeat("n", 255)
	must(t, Write(t.Context(), name, text("data")))
	wantFiles(t, ".", map[string]string{name: "data"})
}

func TestAPipeReceivesTheDataAndStaysAPipe(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, unix.Mkfifo("pipe", 0o644))
	must(t, Check("pipe"))
	written := make(chan error)
	go func() { written <- Write(t.Context(), "pipe", text("data")) }()
	got, err := os.ReadFile("pipe")
	must(t, errors.Join(err, <-written))
	if string(got) != "data" {
		t.Errorf("read %q", got)
	}
	wantMode(t, "pipe", fs.ModeType, fs.ModeNamedPipe)
}

func TestCancellingEndsAWaitForAPipe(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("Go can't interrupt a write to a named pipe on macOS")
	}
	t.Chdir(t.TempDir())
	must(t, unix.Mkfifo("pipe", 0o644))
	wantTimeout := func(reader string) {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		err := Write(ctx, "pipe", func(w io.Writer) error {
			_, err := w.Write(make([]byte, 8<<20))
			return err
		})
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("with %s reader: got %v", reader, err)
		}
	}
	wantTimeout("no")
	reader, err := os.OpenFile("pipe", os.O_RDONLY|unix.O_NONBLOCK, 0)
	must(t, err)
	wantTimeout("a stalled")
	must(t, reader.Close())
}

func TestADescriptorIsReplacedOnlyIfNothingIsLost(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux's descriptors are links")
	}
	t.Chdir(t.TempDir())
	folder := t.TempDir()
	must(t, os.WriteFile(folder+"/log", []byte("earlier"), 0o644))
	for _, name := range []string{"log", "empty"} {
		file, err := os.OpenFile(folder+"/"+name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
		must(t, err)
		must(t, os.Symlink(fmt.Sprint("/dev/fd/", file.Fd()), name))
		if err := Write(t.Context(), name, text("new")); (err == nil) != (name == "empty") {
			t.Errorf("%s: got %v", name, err)
		}
		if Check(name) == nil { // the empty one has been replaced, so the descriptor's file has no name
			t.Errorf("%s can be written again", name)
		}
		must(t, file.Close())
	}
	wantFiles(t, folder, map[string]string{"log": "earlier", "empty": "new"})
}

func TestADescriptorThatWouldOverwriteIsReplaced(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux's descriptors are links")
	}
	folder := t.TempDir()
	for name, position := range map[string]int64{"old": 0, "log": int64(len("earlier"))} {
		must(t, os.WriteFile(folder+"/"+name, []byte("earlier"), 0o644))
		file, err := os.OpenFile(folder+"/"+name, os.O_RDWR, 0)
		must(t, err)
		_, err = file.Seek(position, io.SeekStart)
		must(t, err)
		if err := Write(t.Context(), fmt.Sprint("/dev/fd/", file.Fd()), text("new")); (err == nil) != (name == "old") {
			t.Errorf("%s: got %v", name, err)
		}
		must(t, file.Close())
	}
	wantFiles(t, folder, map[string]string{"log": "earlier", "old": "new"})
}
