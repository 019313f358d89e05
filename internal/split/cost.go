package split

import (
	"math"

	"github.com/matmul/matmul/gpu"
)

const (
	hopper = "sm_90"
	// maxSize keeps counts and the coordinates of bulk copies within 32 bits.
	maxSize = math.MaxInt32 / 2
	// minHostSide is the least m and n that the CPU splits. It gains nothing at any
	// size, and splits to show the method's error.
	minHostSide = 16
)

// Pays reports whether a product of these sizes is offered to the guard; if not,
// native f32 runs at no extra cost. Whatever pays also pays with larger sizes,
// up to 2³⁰.
func Pays(info gpu.Info, route Route, m, n, k int) bool {
	switch {
	case min(m, n, k) < 1 || max(m, n, k) > maxSize:
		return false
	case route != Auto:
		return true
	case k < MinTerms:
		return false
	case info.Host:
		return min(m, n) >= minHostSide
	}
	return true
}

// fuses reports whether the fused kernel or its twin multiplies the halves.
func fuses(info gpu.Info, route Route) bool {
	return info.Architecture == hopper && route != Vendor || info.Host && route == Always
}
