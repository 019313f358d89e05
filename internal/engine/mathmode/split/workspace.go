package split

import (
	"unsafe"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/internal/intmath"
)

const (
	verdictBytes = int(unsafe.Sizeof(verdict{}))
	tallyBytes   = 16
	// alignment is where each part of the workspace starts, as an allocation would.
	alignment = 256
)

// workspace is a multiplier's device memory.
type workspace struct {
	// findings is the verdict, then from byte alignment on a tally for each line.
	findings, verdict gpu.Buffer
	halvesA           gpu.Buffer
	// preparedB is B's halves, or for the fused kernel a copy of a B that it can't read in place.
	preparedB gpu.Buffer
	// sums is the scaled product, while chunks are added to it.
	sums gpu.Buffer
	// The rest serves the review, with A's part before B's. See [side].
	profiles, masks, lists gpu.Buffer
	patches                [2]gpu.Buffer
}

// sizes are the bytes of a workspace's parts, in their order.
type sizes [9]int64

// sizesFor returns zeros if no product within the given sizes pays.
func sizesFor(card mathmode.Card, route Route, rows, cols, terms int) sizes {
	rows, cols, terms = min(rows, maxSize), min(cols, maxSize), min(terms, maxSize)
	if !pays(card, route, rows, cols, terms) {
		return sizes{}
	}
	m, n, k := int64(rows), int64(cols), int64(terms)
	var halvesA, preparedB, sums int64
	if fuses(card.Info, route) {
		halvesA, preparedB = 2*2*m*intmath.RoundUp(k, fusedRun), 4*k*intmath.RoundUp(n, copyAlignment)
	} else {
		padded := k + int64(chunkFor(terms)) // at least what any shorter k is padded to
		halvesA, preparedB, sums = 3*2*m*padded, 3*2*n*padded, 4*m*n
	}
	mostRows, mostCols := int64(maxRejects(rows, terms)), int64(maxRejects(cols, terms))
	s := sizes{
		alignment + tallyBytes*(m+n), halvesA, preparedB, sums,
		int64(profileBytes) * (m + n), maskBytes * intmath.CeilDiv(k, tileSide) * (m + n), 4 * (mostRows + mostCols), 4 * mostRows * n, 4 * m * mostCols,
	}
	for part, size := range s {
		s[part] = intmath.RoundUp(size, alignment)
	}
	return s
}

func (s sizes) total() (sum int64) {
	for _, size := range s {
		sum += size
	}
	return sum
}

func (s sizes) carve(memory gpu.Buffer) (w workspace) {
	parts := [len(s)]*gpu.Buffer{&w.findings, &w.halvesA, &w.preparedB, &w.sums, &w.profiles, &w.masks, &w.lists, &w.patches[0], &w.patches[1]}
	for at, part := range parts {
		*part, memory = memory.Slice(0, int(s[at])), memory.Slice(int(s[at]), memory.Len())
	}
	w.verdict = w.findings.Slice(0, verdictBytes)
	return w
}
