package collbench

import "github.com/matmul/matmul/internal/inputerr"

// MaxRows bounds the sizes of a sweep, over all its cycles.
const MaxRows = 1 << 20

// SizeRange is nccl-tests' -b, -e, -i and -f, in bytes. A negative Min or Max takes the default. A Factor of 2 or more replaces Step.
type SizeRange struct{ Min, Max, Step, Factor int }

// settle fills in the defaults.
func (r *SizeRange) settle() error {
	const defaultSize = 32 << 20
	if r.Max < 0 {
		r.Max = max(r.Min, defaultSize)
	}
	if r.Min < 0 {
		r.Min = min(r.Max, defaultSize)
	}
	if r.Min > r.Max {
		return inputerr.Newf("-b %d is more than -e %d", r.Min, r.Max)
	}
	return nil
}

// list returns the sizes in ascending order.
func (r *SizeRange) list() (sizes []int, _ error) {
	if r.Factor < 2 && r.Min < r.Max && (r.Step == 0 || (r.Max-r.Min)/r.Step > MaxRows) {
		return nil, inputerr.Newf("-i %d makes too many sizes from -b to -e; use a larger step, or -f 2", r.Step)
	}
	for size, more := r.Min, true; more; size, more = r.next(size) {
		sizes = append(sizes, size)
	}
	return sizes, nil
}

// next returns the size after the given one, and whether that is still within the range.
func (r *SizeRange) next(size int) (int, bool) {
	if r.Factor >= 2 {
		return max(size*r.Factor, 1), size < r.Max && size <= r.Max/r.Factor
	}
	return size + r.Step, r.Step > 0 && size <= r.Max-r.Step
}
