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

func (p parts) each() []gpu.Buffer {
	buffers := make([]gpu.Buffer, p.count())
	for rank := range buffers {
		buffers[rank] = p.of(rank)
	}
	return buffers
}

func (p parts) equal() bool {
	return !slices.ContainsFunc(p.each(), func(part gpu.Buffer) bool { return part.Len() != p.of(0).Len() })
}

// split cuts whole into count parts of whole elements, as equal as can be, the longer ones first.
func split(whole gpu.Buffer, count, elementSize int) parts {
	elements, bounds := whole.Len()/elementSize, make([]int, count+1)
	for at := range bounds {
		bounds[at] = (at*(elements/count) + min(at, elements%count)) * elementSize
	}
	return parts{whole, bounds}
}

// split cuts data for a reduction that needs room for one part in scratch.
func (r Reduction) split(data gpu.Buffer, count int, scratch gpu.Buffer) (parts, error) {
	if err := r.check(data); err != nil {
		return parts{}, err
	}
	p := split(data, count, r.Type.Size())
	return p, r.checkWithScratch(data, scratch, p.of(0).Len())
}

func (r Reduction) checkWithScratch(data, scratch gpu.Buffer, needed int) error {
	if scratch.Len() < needed {
		return fmt.Errorf("the scratch buffer has %d bytes, but %d are needed", scratch.Len(), needed)
	}
	return r.check(data)
}
