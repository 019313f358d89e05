package check

import "gonum.org/v1/gonum/floats"

// maxSetAside is how many elements of a strip may be set aside. Each costs the others one checksum.
const maxSetAside = maxSums / 2

// residual is by how much a strip's checksums are off, as a vector. An element moves it only along the direction of its
// weights. So what is left without that direction still tests the others, whatever the element holds.
type residual struct {
	off [maxSums]float64
	// removed[:count] are directions of length 1, at right angles to each other and to off.
	removed [maxSetAside][maxSums]float64
	count   int
}

func (r *residual) length() float64 { return floats.Norm(r.off[:], 2) }

// setAside removes the direction of a column of the strip, and returns how far the residual went that way.
func (r *residual) setAside(x *probe, column int) float64 {
	direction := r.removed[r.count][:]
	for s := range x.sums {
		direction[s] = x.weights[s*x.width+column]
	}
	for earlier := range r.count {
		remove(direction, r.removed[earlier][:])
	}
	floats.Scale(1/floats.Norm(direction, 2), direction)
	r.count++
	return remove(r.off[:], direction)
}

// remove takes from v its part along a direction of length 1, and returns that part.
func remove(v, direction []float64) float64 {
	along := floats.Dot(v, direction)
	floats.AddScaled(v, -along, direction)
	return along
}
