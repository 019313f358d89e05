package split

import (
	"math"
	"math/bits"
	"sync"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/device/onhost"
	"github.com/matmul/matmul/internal/intmath"
)

const (
	// minTermsIfExact replaces MinTerms where one line's high halves are exact, so that a term is off by at most 2u.
	minTermsIfExact = 16
	// minWitness keeps an element's largest term well above what matrix units drop beside a subnormal half.
	// kernels/review.cu repeats it.
	minWitness = 16
	// maxSpare is a quarter of what the check allows 2¹⁶ terms. Beyond them its limit grows more slowly.
	maxSpare = 1 << 14

	// examineRows is the rows that a block of split_examine takes.
	examineRows = 32
)

// side is an operand with its part of the review's memory.
type side struct {
	operand
	profiles gpu.Buffer
	// masks has a bit for each nonzero entry: first every line's first word, then every line's second, and so on.
	masks gpu.Buffer
	// list has the rejected lines in order, and room for most of them.
	list gpu.Buffer
	most int
}

func (p *product) sides() (sides [2]side) {
	profiles, masks, lists := p.profiles, p.masks, p.lists
	take := func(from *gpu.Buffer, size int) (part gpu.Buffer) {
		part, *from = from.Slice(0, size), from.Slice(size, from.Len())
		return part
	}
	for at, o := range [2]operand{p.a, p.b} {
		most := maxRejects(o.lines, o.k)
		sides[at] = side{o, take(&profiles, profileBytes*o.lines), take(&masks, maskBytes*intmath.CeilDiv(o.k, tileSide)*o.lines), take(&lists, 4*most), most}
	}
	return sides
}

// sideArguments is the kernels' struct Side.
type sideArguments struct {
	operand               operandArguments
	profiles, masks, list kernel.Address
	most                  int64
}

// reviewArguments is the kernels' struct ReviewArguments.
type reviewArguments struct {
	sides                     [2]sideArguments
	verdict                   kernel.Address
	minTerms, minTermsIfExact int32
	maxSpare, quantum         float32
}

// review rejects a line of each element that halves may not serve. Unless that makes too many, it turns the verdict to Done.
func (p *product) review() {
	sides := p.sides()
	arguments := reviewArguments{
		verdict: addressOf(p.verdict), minTerms: MinTerms, minTermsIfExact: minTermsIfExact, maxSpare: maxSpare, quantum: p.quantum(),
	}
	for at, s := range sides {
		arguments.sides[at] = sideArguments{s.arguments(), addressOf(s.profiles), addressOf(s.masks), addressOf(s.list), int64(s.most)}
	}
	p.profileLines(sides, kernel.Bytes(&arguments))
	p.stream.Launch(kernel.Launch{
		Kernel: examineKernel, Blocks: intmath.CeilDiv(p.a.lines, examineRows) * intmath.CeilDiv(p.b.lines, blockThreads), Threads: blockThreads,
		Arguments: kernel.Bytes(&arguments),
		OnHost:    func(proceed func() bool) { p.examineOnHost(sides, proceed) },
	})
	p.stream.Launch(kernel.Launch{
		Kernel: listKernel, Blocks: len(sides), Threads: guardThreads, Arguments: kernel.Bytes(&arguments),
		OnHost: func(func() bool) {
			if v := p.verdictOnHost(); !v.tooMany(sides) {
				v.outcome, v.rejects = uint32(Done), [2]rejects{sides[0].listOnHost(), sides[1].listOnHost()}
			}
		},
	})
}

func (v *verdict) tooMany(sides [2]side) bool {
	return int(v.rejects[0].count) > sides[0].most || int(v.rejects[1].count) > sides[1].most
}

func (p *product) examineOnHost(sides [2]side, proceed func() bool) {
	var mutex sync.Mutex
	v, rows, columns, quantum := p.verdictOnHost(), sides[0].linesOnHost(), sides[1].linesOnHost(), p.quantum()
	hopeful := func() bool {
		mutex.Lock()
		defer mutex.Unlock()
		return !v.tooMany(sides) && proceed()
	}
	onhost.For(len(rows), lineGrain, hopeful, func() func(int) {
		return func(i int) {
			for j := range columns {
				pair := [2]*line{&rows[i], &columns[j]}
				outcome := examine(pair[0], pair[1], quantum)
				if outcome == Done {
					continue
				}
				// The thinner line is likelier to fail with other partners too.
				blamed := 0
				if outcome == Sparse && pair[1].nonzeros < pair[0].nonzeros || outcome == Wide && pair[1].mass < pair[0].mass {
					blamed = 1
				}
				mutex.Lock()
				own := pair[blamed].profile
				if own.rejected == uint32(Done) {
					v.rejects[blamed].count++
				}
				own.rejected, v.reason = max(own.rejected, uint32(outcome)), max(v.reason, uint32(outcome))
				mutex.Unlock()
			}
		}
	})
}

// line is a tally and a profile, ready for use.
type line struct {
	profile *profile
	// holes are the zeros within the extent [from, to).
	from, to, nonzeros, holes int
	// lost is in quanta, times the largest entry that a partner can have.
	mass, lost, least, scale float32
	// Both start at this line's own.
	entries             []float32
	masks               []uint64
	entryStep, maskStep int
}

func (s side) linesOnHost() []line {
	lines := make([]line, s.lines)
	for at := range lines {
		t, own := onhost.View[tally](s.tallies)[at], &onhost.View[profile](s.profiles)[at]
		from, to := s.k-int(own.reach), int(own.end)
		lines[at] = line{
			profile: own, from: from, to: to, nonzeros: int(t.nonzeros), holes: to - from - int(t.nonzeros),
			mass: float32(own.mass), lost: float32(own.lost) * (2 << topExponent / lossUnits), least: math.Float32frombits(^own.notLeast), scale: t.scale(),
			entries: onhost.View[float32](s.entries)[at*s.lineStep:], masks: onhost.View[uint64](s.masks)[at:], entryStep: s.entryStep, maskStep: s.lines,
		}
	}
	return lines
}

// examine judges the element of two lines. docs/dev/bounds.md derives the rules.
func examine(a, b *line, quantum float32) Outcome {
	from, to := max(a.from, b.from), min(a.to, b.to)
	needed := MinTerms
	switch {
	case from >= to || max(a.profile.precision, b.profile.precision) == eightBits:
		return Done
	case min(a.profile.precision, b.profile.precision) < twoHalves:
		needed = minTermsIfExact
	}
	// Where the extents overlap, only a hole takes a term away.
	terms := to - from - a.holes - b.holes
	if terms < needed {
		if min(a.nonzeros, b.nonzeros) < needed {
			return Sparse
		}
		counted := 0
		for word := from / tileSide; word*tileSide < to && counted < needed; word++ {
			counted += bits.OnesCount64(a.masks[word*a.maskStep] & b.masks[word*b.maskStep])
		}
		if counted == 0 {
			return Done
		}
		if counted < needed {
			return Sparse
		}
	}

	// What small entries lose is at most u·loss. The check can spare u·Σ|a||b|, or u·spare times any one term.
	loss := (min(a.lost, b.mass) + min(b.lost, a.mass)) * (quantum * 0x1p24)
	spare := min(float32(1+max((2*terms-(to-from))/4-8, 0)), maxSpare)
	covers := func(term float32) bool { return term >= minWitness && term*spare >= loss }
	bright := max(max(terms, needed)-int(a.profile.faint+b.profile.faint), 0)
	if loss <= float32(bright)*(faint*faint) || covers(max(a.least, b.least)*(1<<topExponent)) {
		return Done
	}
	for class := range classes {
		if covers(b.witness(a.profile.tops[class])) || covers(a.witness(b.profile.tops[class])) {
			return Done
		}
	}
	return Wide
}

// witness returns the magnitude of the term in which the line meets one of its partner's tops.
func (l *line) witness(top uint64) float32 {
	entry := l.entries[int(uint32(top))*l.entryStep] * l.scale
	return math.Float32frombits(uint32(top>>32)) * float32(math.Abs(float64(entry)))
}

func (s side) listOnHost() rejects {
	r, profiles := rejects{from: uint32(s.k)}, onhost.View[profile](s.profiles)
	for at := range profiles {
		if own := &profiles[at]; own.rejected != uint32(Done) {
			onhost.View[uint32](s.list)[r.count] = uint32(at)
			r = rejects{r.count + 1, min(r.from, uint32(s.k)-own.reach), max(r.to, own.end)}
		}
	}
	return r
}
