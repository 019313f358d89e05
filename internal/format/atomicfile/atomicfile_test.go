package atomicfile

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func text(content string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantFiles compares everything in a folder with the given names and contents.
func wantFiles(t *testing.T, folder string, want map[string]string) {
	t.Helper()
	entries, err := os.ReadDir(folder)
	must(t, err)
	got := map[string]string{}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		must(t, err)
		got[entry.Name()] = string(content)
	}
	if !maps.Equal(got, want) {
		t.Errorf("the folder holds %.40q, want %.40q", got, want)
	}
}

func TestWriteCreatesAndReplaces(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, Check("out"))
	wantFiles(t, ".", nil)
	must(t, Write(t.Context(), "out", text("the first")))
	must(t, Check("out"))
	wantFiles(t, ".", map[string]string{"out": "the first"})
	must(t, Write(t.Context(), "out", text("second")))
	wantFiles(t, ".", map[string]string{"out": "second"})
}

func TestAFailedWriteKeepsTheEarlierFile(t *testing.T) {
	cause := errors.New("stopped")
	for _, name := range []string{"error", "cancelled midway", "cancelled at the end"} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			must(t, os.WriteFile("out", []byte("earlier"), 0o644))
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			err := Write(ctx, "out", func(w io.Writer) error {
				_, err := w.Write(make([]byte, 1<<20))
				must(t, err)
				if name == "error" {
					return cause
				}
				cancel(cause)
				if name == "cancelled midway" {
					if _, err := w.Write(make([]byte, 1<<20)); err == nil {
						t.Error("the writer went on after the context ended")
					}
				}
				return nil
			})
			if !errors.Is(err, cause) {
				t.Errorf("got %v, want %v", err, cause)
			}
			wantFiles(t, ".", map[string]string{"out": "earlier"})
		})
	}
}

func TestUnwritablePathsAreRefusedByName(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("locked", []byte("earlier"), 0o444))
	for path, want := range map[string]string{
		"":           "the name is empty",
		".":          "it is a directory",
		"locked":     "read-only",
		"locked/out": "",
		"absent/out": "folder absent",
		"absent/":    "folder absent",
	} {
		for _, err := range []error{Check(path), Write(t.Context(), path, text("new"))} {
			if err == nil || !strings.HasPrefix(err.Error(), "can't write "+path+": ") ||
				!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), ".tmp") {
				t.Errorf("%q: got %v, want %q", path, err, want)
			}
		}
	}
	wantFiles(t, ".", map[string]string{"locked": "earlier"})
}

func TestAFileAppearsOnlyByItsCommit(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("out", []byte("earlier"), 0o644))
	for _, commits := range []bool{false, true} {
		want := "earlier"
		f, err := Create("out", 4, false)
		must(t, err)
		_, err = f.WriteAt([]byte("bc"), 1)
		must(t, err)
		if f.unnamed {
			wantFiles(t, ".", map[string]string{"out": want})
		}
		if commits {
			must(t, f.Commit(t.Context()))
			want = "\x00bc\x00"
		}
		f.Discard()
		wantFiles(t, ".", map[string]string{"out": want})
	}
}
