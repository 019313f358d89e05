package modular

import (
	"sync"
	"unsafe"

	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/device/onhost"
	"github.com/matmul/matmul/internal/intmath"
)

// The values in the mask.
const (
	usualUnits byte = iota
	exactUnits
)

const (
	// A block of the kernel that judges pairs takes tiles of pairRows by pairThreads elements.
	pairRows, pairThreads = 32, 256
	// maxPairBlocks keeps that kernel brief where it has nothing to do.
	maxPairBlocks = 1024

	verdictBytes = int(unsafe.Sizeof(verdict{}))
)

// verdict is what the host learns from the guard, and the kernels' struct Verdict.
type verdict struct {
	worstOfA, worstOfB line
	// These are logarithms of the greatest sum, in units, among the elements that take the usual units, that take the exact ones,
	// and for which the two are the same. Each is 0 if there is no such element.
	usual, exact, either int32
}

// guardArguments is the kernels' struct GuardArguments.
type guardArguments struct {
	a, b                               partsArguments
	format                             format
	lines, usual, exact, mask, verdict kernel.Address
}

// guard chooses the lines' units from their tallies, and the units of each element.
// It writes the mask only if the worst lines of A and B don't pass together.
func (x *multiplier) guard(f format, a, b parts) {
	arguments := kernel.Bytes(&guardArguments{
		a.arguments(), b.arguments(), f,
		addressOf(x.lines), addressOf(x.units[usualUnits]), addressOf(x.units[exactUnits]), addressOf(x.mask), addressOf(x.verdict),
	})
	x.stream.Fill(x.verdict, 0)
	x.stream.Launch(kernel.Launch{
		Kernel: describeKernel, Blocks: intmath.CeilDiv(a.lines, lineThreads) + intmath.CeilDiv(b.lines, lineThreads), Threads: lineThreads, Arguments: arguments,
		OnHost: func(func() bool) {
			v := &onhost.View[verdict](x.verdict)[0]
			v.worstOfA, v.worstOfB = x.describeOnHost(f, a, 0), x.describeOnHost(f, b, a.lines)
		},
	})
	x.stream.Launch(kernel.Launch{
		Kernel: judgeKernel, Blocks: min(intmath.CeilDiv(a.lines, pairRows)*intmath.CeilDiv(b.lines, pairThreads), maxPairBlocks), Threads: pairThreads,
		Arguments: arguments,
		OnHost:    func(proceed func() bool) { x.judgeOnHost(f, a.lines, b.lines, proceed) },
	})
}

// describeOnHost describes an operand's lines, which are numbered from first on.
func (x *multiplier) describeOnHost(f format, p parts, first int) (worst line) {
	lines, usual, exact := onhost.View[line](x.lines)[first:], onhost.View[int32](x.units[usualUnits])[first:], onhost.View[int32](x.units[exactUnits])[first:]
	for at := range p.lines {
		lines[at], usual[at], exact[at] = f.describe(p.merged(at))
		worst = worst.worst(lines[at])
	}
	return worst
}

func (x *multiplier) judgeOnHost(f format, m, n int, proceed func() bool) {
	v := &onhost.View[verdict](x.verdict)[0]
	if v.notFinite() || v.judge(f, v.worstOfA, v.worstOfB) == usualUnits {
		return
	}
	v.exact = 0
	var mutex sync.Mutex
	lines := onhost.View[line](x.lines)
	onhost.Each(m, proceed, func(row int) {
		var ofRow verdict
		mask := onhost.View[byte](x.mask)[row*n:]
		for column, b := range lines[m : m+n] {
			mask[column] = ofRow.judge(f, lines[row], b)
		}
		mutex.Lock()
		defer mutex.Unlock()
		v.usual, v.exact, v.either = max(v.usual, ofRow.usual), max(v.exact, ofRow.exact), max(v.either, ofRow.either)
	})
}

// judge returns the units of two lines' element, and counts its sum's size.
func (v *verdict) judge(f format, a, b line) byte {
	switch {
	case a.k == 0 || b.k == 0:
	case a.loss == 0 && b.loss == 0:
		v.either = max(v.either, int32(a.usualSize+b.usualSize))
	case f.passes(a, b):
		v.usual = max(v.usual, int32(a.usualSize+b.usualSize))
	default:
		v.exact = max(v.exact, int32(a.exactSize+b.exactSize))
		return exactUnits
	}
	return usualUnits
}

func (v *verdict) notFinite() bool { return v.worstOfA.notFinite+v.worstOfB.notFinite > 0 }
