package spotcheck

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// element is one element of C, recomputed.
type element struct {
	i, j       int
	got, exact float64
	wrong      bool
	// limit is the most that rounding can have moved it.
	limit float64
	// usual is an error that f32 rounding very seldom exceeds; 0 for other types.
	usual float64
	// slack is what rounding the terms and their sum may add, over the largest partial sum.
	slack float64
	// mass is Σ|a||b|.
	mass float64
}

// digits returns enough significant digits to tell got from exact.
func (e element) digits() int {
	needed := 2 - math.Log10(math.Abs(e.got/e.exact-1))
	if needed > 6 {
		return int(min(needed, 17))
	}
	return 6
}

// judge recomputes elements. Each goroutine needs its own.
type judge struct {
	*product
	row, column, terms []float64
}

func (p *product) newJudge() *judge {
	return &judge{p, make([]float64, p.k), make([]float64, p.k), make([]float64, p.k)}
}

// try recomputes element (i, j), and records it if it is wrong.
func (j *judge) try(row, column int) element {
	j.a.Load(j.row, row, 0)
	for t := range j.column {
		j.column[t] = j.b.At(t, column)
	}
	e := j.weigh(j.c.At(row, column), 1)
	if e.i, e.j = row, column; e.wrong {
		j.shardOf(row).convict(e)
	}
	return e
}

// weigh judges got against the loaded operands, each of which was multiplied by scale.
func (j *judge) weigh(got, scale float64) element {
	e := element{got: got}
	var count, flushable, special float64
	mayFlush := false
	for t, a := range j.row {
		b := j.column[t]
		term := a * b
		small := a != 0 && math.Abs(a) < j.flushBelow || b != 0 && math.Abs(b) < j.flushBelow
		switch {
		case !finite(a) || !finite(b):
			special, term, mayFlush = special+term, 0, mayFlush || small
		case small:
			flushable += math.Abs(term)
			fallthrough
		case a != 0 && b != 0:
			count++
		}
		j.terms[t] = term
		e.mass += math.Abs(term)
	}
	scaled := func(v float64) float64 { return v * scale * scale }
	mayOverflow := e.mass*(1+j.input+j.perTerm*j.unit*(count+2)) >= scaled(j.accumulatorMax)

	if special != 0 {
		e.exact = special
		e.wrong = got != special && (!math.IsNaN(got) || !math.IsNaN(special) && !mayOverflow && !mayFlush)
		return e
	}
	if e.mass > 0x1p1020 { // float64 itself has no room left
		const shrink = 0x1p-540
		floats.Scale(shrink, j.row)
		floats.Scale(shrink, j.column)
		return j.weigh(got, shrink)
	}

	exact := mat.Dot(mat.NewVecDense(j.k, j.row), mat.NewVecDense(j.k, j.column))
	reach := reachOf(j.terms)
	limit := j.perTerm*j.unit*(count*reach+(1+math.Sqrt(count)/2)*e.mass) + j.input*e.mass
	if j.mayPassForBetterType && e.mass > 0 {
		e.usual = j.unit*(4*math.Sqrt(count)*reach+e.mass) + driftOf(j.terms, reach) + count*j.termFloor
		limit = min(limit, 64*e.usual) // beyond k = 2¹⁶ the worst luck would excuse too much
	}
	e.slack = limit / reach
	if limit += flushable + count*j.termFloor; count > 0 {
		limit += j.output*(math.Abs(exact)+limit) + j.sumFloor
	}
	e.exact, e.limit = exact/scale/scale, limit/scale/scale

	if finite(got) {
		e.wrong = math.Abs(scaled(got)-exact) > limit
	} else {
		beyondType := math.Abs(exact)+limit >= scaled(j.max) && got*exact > 0
		e.wrong = !mayOverflow && !beyondType
	}
	return e
}

// interleavings are ways in which kernels deal terms to partial sums: term t
// goes to lane (t >> shift) mod lanes.
var interleavings = [...]struct{ shift, lanes int }{{0, 8}, {0, 32}, {0, 256}, {2, 8}, {4, 8}}

// reachOf estimates the largest partial sum that a kernel forms. It is exact for
// any tree of sums over consecutive terms. Using it in place of Σ|a||b| makes the
// bound √k times tighter for data of mixed signs.
func reachOf(terms []float64) float64 {
	reach := span(terms, func(term float64) float64 { return term })
	for _, order := range interleavings {
		var sums [256]float64
		for t, term := range terms {
			lane := &sums[t>>order.shift&(order.lanes-1)]
			if *lane += term; math.Abs(*lane) > reach {
				reach = math.Abs(*lane)
			}
		}
	}
	return reach
}

// driftOf measures the bias of f32 rounding on these very terms. Adding a term
// to a larger sum rounds it to that sum's grid, whatever the sum is, so terms
// that repeat or are tiny lose the same amount each time.
func driftOf(terms []float64, reach float64) (drift float64) {
	_, exponent := math.Frexp(reach)
	for binade := range 4 {
		grid := math.Ldexp(1, exponent-24-binade)
		drift += span(terms, func(term float64) float64 { return math.RoundToEven(term/grid)*grid - term })
	}
	return drift
}

// span returns the largest magnitude of Σf(term) over any run of consecutive terms.
func span(terms []float64, f func(float64) float64) float64 {
	var sum, low, high float64
	for _, term := range terms {
		switch sum += f(term); {
		case sum < low:
			low = sum
		case sum > high:
			high = sum
		}
	}
	return high - low
}
