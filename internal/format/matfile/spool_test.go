package matfile

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/matmul/matmul/internal/format/loss"
	"github.com/matmul/matmul/internal/grid"
)

func TestSpooledEntriesAddUpOverManySweeps(t *testing.T) {
	const n, entries = 200, 3000
	usual := maxWaiting
	maxWaiting = 70
	t.Cleanup(func() { maxWaiting = usual })
	random, lines := rand.New(rand.NewPCG(1, 1)), []string{fmt.Sprint(n, n, entries)}
	for range entries { // few columns, so that positions repeat
		lines = append(lines, fmt.Sprint(random.IntN(n-5)+6, random.IntN(5)+1, random.NormFloat64()))
	}
	for _, typ := range allTypes {
		content := mtx("coordinate real skew-symmetric", lines...)
		want, _ := read(t, content, typ)
		a, blocks, err := open(t, save(t, content)).Blocks(t.Context(), typ)
		must(t, err)
		got := make([]byte, len(want.Bytes()))
		must(t, NewDecoder(typ, new(loss.Tally)).Decode(got, a, grid.Whole(n, n), blocks))
		if !bytes.Equal(got, want.Bytes()) {
			t.Errorf("%v: the spooled matrix differs", typ)
		}
	}
}
