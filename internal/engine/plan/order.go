package plan

import (
	"slices"

	"github.com/matmul/matmul/internal/grid"
)

// marks has, for each stream, how many of a rank's operations reach up to the last one of some set. 0 is none.
type marks [Streams]int

// access is a use of memory that later operations may have to wait for.
type access struct {
	extent grid.Span
	mark   int
	stream Stream
	writes bool
}

// hazards remembers who used each slot.
type hazards struct {
	count int
	// lastInPlace is the last product that wrote straight into C.
	lastInPlace int
	accesses    [slots][]access
}

// add returns the last operation of each stream that op conflicts with: one of
// the two writes what the other reads or writes.
func (h *hazards) add(op *Op) (conflicts marks) {
	h.count++
	use := func(tile Tile, writes bool) {
		if tile.InPlace || tile.Elements() == 0 {
			return // only one stream touches a tile in place, until it is gathered
		}
		own := access{tile.Extent(), h.count, op.Kind.Stream(), writes}
		h.accesses[tile.Slot] = append(slices.DeleteFunc(h.accesses[tile.Slot], func(earlier access) bool {
			if (writes || earlier.writes) && earlier.extent.Overlaps(own.extent) && earlier.mark != own.mark {
				conflicts[earlier.stream] = max(conflicts[earlier.stream], earlier.mark)
			}
			// Whoever conflicts with it from now on conflicts with op, which follows it.
			return own.extent.Covers(earlier.extent) && (writes || !earlier.writes && earlier.stream == own.stream)
		}), own)
	}
	use(op.A, false)
	use(op.B, false)
	use(op.From, false)
	use(op.Tile, true)
	switch {
	case op.Kind == Multiply && op.Tile.InPlace:
		h.lastInPlace = h.count
	case op.Kind == GatherRows && op.Tile.Len() > 0:
		conflicts[Products] = h.lastInPlace // which finished the panel
	}
	return conflicts
}

// order turns conflicts into waits.
type order struct {
	hazards
	serial bool
	last   marks
	// follows has, for each mark, all that has ended once that operation has.
	follows []marks
}

func newOrder(serial bool) *order {
	return &order{serial: serial, follows: make([]marks, 1)}
}

// add returns the indices of the operations that op must wait for, less those
// that its own stream or its other waits have waited for already.
func (o *order) add(op *Op) (waits []int) {
	stream, needed := op.Kind.Stream(), o.hazards.add(op)
	if o.serial {
		needed = o.last
	}
	known := o.follows[o.last[stream]]
	byAge := needed[:]
	slices.Sort(byAge)
	for _, mark := range slices.Backward(byAge) {
		if mark == 0 || known.includes(o.follows[mark]) {
			continue
		}
		waits = append(waits, mark-1)
		for each, theirs := range o.follows[mark] {
			known[each] = max(known[each], theirs)
		}
	}
	known[stream], o.last[stream] = o.count, o.count
	o.follows = append(o.follows, known)
	return waits
}

func (m marks) includes(other marks) bool {
	for stream, mark := range other {
		if m[stream] < mark {
			return false
		}
	}
	return true
}
