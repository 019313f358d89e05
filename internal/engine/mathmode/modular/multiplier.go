package modular

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/engine/mathmode"
	"github.com/matmul/matmul/internal/engine/mathmode/modular/exact"
	"github.com/matmul/matmul/internal/engine/mathmode/modular/planes"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/matrix"
)

// multiplier makes modular products of one type on one stream. Like the stream, it serves one goroutine at a time.
type multiplier struct {
	stream      *gpu.Stream
	elementType matrix.Type
	largest     plan.Shape
	products    *exact.Multiplier

	memory gpu.Buffer // all the workspace
	workspace

	mailbox mathmode.Mailbox[verdict]

	// surveyErr is why Survey refused a product. Like a stream's error, it sticks.
	surveyErr error
}

var _ mathmode.ExactMultiplier = (*multiplier)(nil)

func (x *multiplier) acquire(route planes.Route) (err error) {
	d := x.stream.Device()
	if x.products, err = exact.New(x.stream, route, x.elementType, x.largest); err != nil {
		return err
	}
	for _, kernel := range kernels {
		if err := d.Load(kernel); err != nil {
			return err
		}
	}
	if x.memory, err = d.Alloc(int(min(workspaceBytes(x.largest), math.MaxInt))); err != nil {
		return err
	}
	x.carve(x.memory, x.largest)
	return x.mailbox.Open(x.stream)
}

// Gemm implements [mathmode.Multiplier]. It waits for the guard's verdict, and so for the stream's earlier work, but not for the product.
func (x *multiplier) Gemm(ctx context.Context, g gpu.Gemm) (mathmode.Outcome, error) {
	if err := x.check(g); err != nil || g.M == 0 || g.N == 0 {
		return mathmode.Outcome{}, err
	}
	a, b := x.survey(g)
	return x.multiply(ctx, exact.Product{Gemm: g}, a, b)
}

// Survey implements [mathmode.ExactMultiplier]. It doesn't use g.C. If it refuses g, GemmPart says why.
func (x *multiplier) Survey(g gpu.Gemm, findings gpu.Buffer) {
	x.surveyErr = cmp.Or(x.surveyErr, x.checkOperands(g), checkFindings(g, findings))
	if x.surveyErr == nil && g.M > 0 && g.N > 0 {
		a, b := x.survey(g)
		x.merge(a, b, findings)
	}
}

// GemmPart implements [mathmode.ExactMultiplier]. It waits as Gemm does.
func (x *multiplier) GemmPart(ctx context.Context, g gpu.Gemm, findings gpu.Buffer) (mathmode.Outcome, error) {
	if err := cmp.Or(x.surveyErr, x.check(g), checkFindings(g, findings)); err != nil || g.M == 0 || g.N == 0 {
		return mathmode.Outcome{}, err
	}
	lines := g.M + g.N
	ranks := findings.Len() / (lines * tallyBytes)
	if ranks > exact.MaxParts {
		return mathmode.Outcome{}, fmt.Errorf("modular: k is cut into %d parts, and only %d add up exactly", ranks, exact.MaxParts)
	}
	a, b := parts{findings, g.M, ranks, lines}, parts{findings.Slice(g.M*tallyBytes, findings.Len()), g.N, ranks, lines}
	return x.multiply(ctx, exact.Product{Gemm: g, Partial: true}, a, b)
}

// Round implements [mathmode.ExactMultiplier].
func (*multiplier) Round(s *gpu.Stream, t matrix.Type, dst, sums gpu.Buffer, alpha float64) {
	exact.Round(s, t, dst, sums, alpha)
}

func (x *multiplier) check(g gpu.Gemm) error {
	switch {
	case g.Type != x.elementType || g.TF32:
		return fmt.Errorf("modular: the multiplier is for plain %v products", x.elementType)
	case g.M > x.largest.M || g.N > x.largest.N || g.K > x.largest.K:
		return fmt.Errorf("modular: m = %d, n = %d, k = %d exceed the prepared %d, %d, %d", g.M, g.N, g.K, x.largest.M, x.largest.N, x.largest.K)
	}
	if err := g.Validate(x.stream.Device()); err != nil {
		return fmt.Errorf("modular: %w", err)
	}
	return nil
}

// checkOperands checks all of g but C. No memory need be as large as C, so it tries A with one column and B with one row.
func (x *multiplier) checkOperands(g gpu.Gemm) error {
	withColumn, withRow := g, g
	withColumn.N, withColumn.C = min(g.N, 1), gpu.Operand{Buffer: x.lines}
	withRow.M, withRow.C = min(g.M, 1), gpu.Operand{Buffer: x.lines}
	return cmp.Or(x.check(withColumn), x.check(withRow))
}

// checkFindings requires those of one or more ranks.
func checkFindings(g gpu.Gemm, findings gpu.Buffer) error {
	each := (g.M + g.N) * tallyBytes
	if each > 0 && (findings.Len() < each || findings.Len()%each != 0 || uintptr(findings.Address())%unsafe.Alignof(tally{}) != 0) {
		return fmt.Errorf("modular: there are %d bytes of findings, and each rank has %d, aligned to 8", findings.Len(), each)
	}
	return nil
}

// multiply queues a product whose lines have been tallied.
func (x *multiplier) multiply(ctx context.Context, p exact.Product, a, b parts) (mathmode.Outcome, error) {
	x.guard(formatOf(p.Type), a, b)
	x.mailbox.Send(x.verdict)
	v, err := x.mailbox.Receive(ctx)
	if err != nil {
		return mathmode.Outcome{}, err
	}
	passes, outcome := v.plan(p.Type)
	switch {
	case outcome.Native > 0 && p.Partial:
		return outcome, x.products.QueuePlain(p.Gemm)
	case outcome.Native > 0:
		x.stream.Gemm(p.Gemm)
	case len(passes) > 1:
		p.Mask = x.mask
	}
	for _, pass := range passes {
		units := x.units[pass.units]
		p.RowUnits, p.ColumnUnits = units, units.Slice(unitBytes*p.M, units.Len())
		p.Wanted, p.Moduli, p.Width = pass.units, pass.moduli, pass.width
		if err := x.products.Queue(p); err != nil {
			return outcome, err
		}
	}
	return outcome, x.stream.Err()
}

// Close implements [mathmode.Multiplier].
func (x *multiplier) Close() error {
	err := x.mailbox.Close()
	if x.products != nil {
		err = errors.Join(err, x.products.Close())
	}
	return errors.Join(err, x.memory.Close())
}
