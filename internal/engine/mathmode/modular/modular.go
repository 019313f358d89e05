// Package modular multiplies f64 and f32 matrices on int8 matrix units, with the same bits
// on every device. docs/dev/bounds.md has the rules and their bounds.
//
// A line is a row of A or a column of B. A product surveys the lines, and gives each two units: a usual one, and an exact
// one that loses nothing. The guard chooses between them for each element, and package exact multiplies the lines as whole
// multiples of their units. Every choice is made in integers, from an element's own two lines over all of k.
//
// Beside each GPU kernel's launch is a CPU kernel in Go, which the CPU back end runs.
package modular

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/internal/engine/mathmode/modular/exact"
	"github.com/matmul/matmul/internal/engine/mathmode/modular/planes"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/matrix"
)

// Route is the math mode. It says what multiplies the residues, which changes no bit.
type Route uint8

const (
	// Auto uses the fused kernel on Hopper, and the back end's own int8 GEMM elsewhere.
	Auto Route = iota
	// Vendor always uses the back end's own int8 GEMM.
	Vendor
)

var _ mathmode.Exact = Auto

func (r Route) on(info gpu.Info) planes.Route {
	if r == Vendor {
		return planes.BLAS
	}
	return planes.RouteFor(info)
}

// Traits implements [mathmode.Mode]. A modular product passes the ordinary check of its type.
func (Route) Traits() mathmode.Traits {
	return mathmode.Traits{
		Name: "modular", Types: []matrix.Type{matrix.F32, matrix.F64}, Emulated: true, QueuePart: queuePart, Participle: "made from residues",
	}
}

func queuePart(s *gpu.Stream, memory gpu.Buffer) int {
	g, fits := planes.Probe(memory)
	if !fits {
		return 0
	}
	s.Int8Gemm(g)
	return 2 * g.M * g.N * g.K
}

// Supports implements [mathmode.Mode].
func (Route) Supports(info gpu.Info) error { return planes.Supports(info) }

// Workspace implements [mathmode.Mode].
func (r Route) Workspace(card mathmode.Card, largest plan.Shape) int64 {
	return workspaceBytes(largest) + exact.Workspace(card.Info, r.on(card.Info), card.Type, largest)
}

// Seconds implements [mathmode.Mode], for ordinary data. The card's PartFlops is the rate of its int8 GEMM.
func (r Route) Seconds(card mathmode.Card, s plan.Shape) float64 {
	const launches = 8
	moduli := float64(moduliFor(2 * (formatOf(card.Type).usualSize + extraBits(int64(s.K))*logOne)))
	size, entries, elements := float64(card.Type.Size()), float64(s.K)*float64(s.M+s.N), float64(s.M)*float64(s.N)
	// An entry is read twice and its residues written. An element's residues are written and read, and before that its int32 sums.
	moved := entries*(2*size+moduli) + elements*(size+2*moduli)
	if r.on(card.Info) == planes.BLAS {
		moved += elements * 2 * 4 * moduli
	}
	return moduli*card.Rates.Operations(s)/cmp.Or(card.PartFlops, card.Rates.Flops) + moved/card.Rates.Memory + launches*card.Rates.Latency
}

// New implements [mathmode.Mode]. The result is a [mathmode.ExactMultiplier] for the card's type.
func (r Route) New(s *gpu.Stream, card mathmode.Card, largest plan.Shape) (mathmode.Multiplier, error) {
	x := &multiplier{stream: s, elementType: card.Type, largest: largest}
	if err := x.acquire(r.on(s.Device().Info())); err != nil {
		return nil, errors.Join(fmt.Errorf("preparing modular products: %w", err), x.Close())
	}
	return x, nil
}

// SurveyBytes implements [mathmode.Exact].
func (Route) SurveyBytes() int { return tallyBytes }

// SumWords implements [mathmode.Exact].
func (Route) SumWords(t matrix.Type) int { return exact.SumWords(t) }

// SumValue implements [mathmode.Exact].
func (Route) SumValue(words []float64) float64 { return exact.SumValue(words) }
