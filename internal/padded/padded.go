// Package padded gathers any parts of a buffer by an AllGather that takes only equal ones side by side, as NCCL's does.
// A broadcast from each rank would take any, but runs only on a ring, never through an NVSwitch's multicast.
package padded

import (
	"fmt"
	"slices"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/intmath"
)

const (
	// slotGrain aligns the slots, as NCCL's fastest copies need.
	slotGrain = 16
	// maxScratch is the size beyond which an AllGather gets little faster.
	maxScratch = 256 << 20
)

// Needed is false if the parts are of one size and make up the whole.
func Needed(whole gpu.Buffer, parts []gpu.Buffer) bool {
	return slices.ContainsFunc(parts, func(part gpu.Buffer) bool { return part.Len()*len(parts) != whole.Len() })
}

// Scratch returns the most scratch that [AllGather] gains by, given the bytes of the largest part.
func Scratch(ranks, largest int) int { return ranks * wholeGrains(min(largest, maxScratch/ranks)) }

// Largest returns the bytes of the largest part.
func Largest(parts []gpu.Buffer) (bytes int) {
	for _, part := range parts {
		bytes = max(bytes, part.Len())
	}
	return bytes
}

// AllGather copies the rank's part into its slot of scratch, has gather fill the other slots, and copies those to their
// parts. The scratch is of one size on all ranks. Parts that don't fit into it go in several rounds.
func AllGather(s *gpu.Stream, rank int, parts []gpu.Buffer, scratch gpu.Buffer, gather func(all, own gpu.Buffer) error) error {
	largest, round := Largest(parts), scratch.Len()/len(parts)/slotGrain*slotGrain
	if round == 0 && largest > 0 {
		return fmt.Errorf("the scratch buffer has %d bytes, but %d are needed", scratch.Len(), Scratch(len(parts), 1))
	}
	for done := 0; done < largest; done += round {
		size := min(round, wholeGrains(largest-done))
		slot := func(of int) gpu.Buffer { return scratch.Slice(of*size, (of+1)*size) }
		piece := func(of int) (inPart, inSlot gpu.Buffer) {
			part := parts[of]
			inPart = part.Slice(min(done, part.Len()), min(done+size, part.Len()))
			return inPart, slot(of).Slice(0, inPart.Len())
		}
		inPart, inSlot := piece(rank)
		s.Copy(inSlot, inPart)
		if err := gather(scratch.Slice(0, size*len(parts)), slot(rank)); err != nil {
			return err
		}
		for peer := range parts {
			if peer != rank {
				s.Copy(piece(peer))
			}
		}
	}
	return nil
}

func wholeGrains(bytes int) int { return intmath.RoundUp(bytes, slotGrain) }
