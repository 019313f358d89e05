package text

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/matmul/matmul/internal/format/source"
)

// collect makes both passes, with the lines that aren't empty for rows, and calls between after each.
func collect(t *testing.T, content []byte, between func()) (all []string, err error) {
	t.Helper()
	src, err := source.New(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, err
	}
	text, err := Open(src)
	if err != nil {
		return nil, err
	}
	for pass := 0; pass < 2 && err == nil; pass++ {
		all = nil
		_, err = text.Scan(t.Context(), func() Worker {
			var own []string
			return Worker{func(row int, line Line) (bool, error) {
				if len(line.Text) > 0 {
					own = append(own, fmt.Sprint(row, line.Number, string(line.Text)))
				}
				return len(line.Text) > 0, nil
			}, func() error {
				all, own = append(all, own...), nil
				return nil
			}}
		})
		between()
	}
	return all, err
}

func TestRowsAreTheSameWhereverBlocksEnd(t *testing.T) {
	defer func(size, procs int) { blockSize = size; runtime.GOMAXPROCS(procs) }(blockSize, runtime.GOMAXPROCS(5))
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"\n", "\r", "\r\n", "a", "bcdefghijklmnop", "é", "𝑦"}
	for range 300 {
		text := "x"
		for range random.IntN(60) {
			text += pieces[random.IntN(len(pieces))]
		}
		var want []string
		for at, line := range regexp.MustCompile("\r\n|\r|\n").Split(text, -1) {
			if line != "" {
				want = append(want, fmt.Sprint(len(want), at+1, line))
			}
		}
		wide, _ := binary.Append(nil, binary.BigEndian, utf16.Encode([]rune("\ufeff"+text)))
		blockSize = 1 + random.IntN(20)
		for _, content := range [][]byte{[]byte(text), wide} {
			if got, err := collect(t, content, func() {}); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%q in blocks of %d: got %q and %v", content, blockSize, got, err)
			}
		}
	}
}

func TestAChangeBetweenThePassesIsNoticed(t *testing.T) {
	content := []byte("1\n2\n")
	if _, err := collect(t, content, func() { content[0] = '3' }); !errors.Is(err, errChanged) {
		t.Errorf("got %v", err)
	}
}

func TestUTF16ThatIsCutShortIsRefused(t *testing.T) {
	if _, err := collect(t, []byte("\xff\xfe1\x002"), func() {}); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("got %v", err)
	}
}
