package collective

import (
	"fmt"
	"slices"

	"github.com/matmul/matmul/gpu"
)

// parts is a buffer cut into one part for each rank.
type parts struct {
	whole gpu.Buffer
	// bounds has the offset of each part, then the buffer's size.
	bounds []int
}

func cut(whole gpu.Buffer, sizes []int, ranks int) (parts, error) {
	bounds := make([]int, 1, len(sizes)+1)
	for rank, size := range sizes {
		bounds = append(bounds, bounds[rank]+size)
	}
	if len(sizes) != ranks || !slices.IsSorted(bounds) || bounds[ranks] != whole.Len() {
		return parts{}, fmt.Errorf("sizes %v don't cut %d bytes into %d parts", sizes, whole.Len(), ranks)
	}
	return parts{whole, bounds}, nil
}

func (p parts) of(rank int) gpu.Buffer { return p.whole.Slice(p.bounds[rank], p.bounds[rank+1]) }

func (p parts) count() int { return len(p.bounds) - 1 }

func (p parts) equal() bool {
	for rank := range p.count() {
		if p.of(rank).Len() != p.of(0).Len() {
			return false
		}
	}
	return true
}
