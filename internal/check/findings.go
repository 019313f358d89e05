package check

import (
	"fmt"
	"math"
	"slices"

	"github.com/matmul/matmul/internal/grid"
)

// findings is the evidence that a process has about one block of C, or about one rank's partial sum of it.
type findings struct {
	suspects [2][]suspect // those that overflow come second
	// wrong are the elements that were recomputed and found wrong. wrongRows has their rows, and others that are presumably wrong.
	wrong     []element
	wrongRows []int
	diagnosis string
}

func (r *result) findingsAt(i, j int) *findings {
	first := r.firstRankAt(i, j)
	if r.findings[first] == nil {
		r.findings[first] = &findings{}
	}
	return r.findings[first]
}

// record keeps an element of C if it is wrong.
func (r *result) record(e element) {
	if e.wrong {
		r.findingsAt(e.i, e.j).markWrong(e)
	}
}

func (f *findings) markWrong(e element) {
	f.wrong, f.wrongRows = append(f.wrong, e), append(f.wrongRows, e.i)
}

// checkPrecision catches rows that are slightly off everywhere. The limit on one element must allow for the worst luck,
// which is loose enough to admit TF32; the median of many elements need not.
func (f *findings) checkPrecision(spots []element, rows grid.Span) {
	spots = slices.DeleteFunc(slices.Clone(spots), func(e element) bool { return e.usual == 0 || !finite(e.got) || !finite(e.exact) })
	if len(spots) == 0 {
		return
	}
	medianError := func(scale func(element) float64) float64 {
		ratios := make([]float64, len(spots))
		for at, e := range spots {
			ratios[at] = math.Abs(e.got-e.exact) / scale(e)
		}
		slices.Sort(ratios)
		return ratios[(len(ratios)-1)/2]
	}
	excess := medianError(func(e element) float64 { return e.usual })
	if excess <= 1 {
		return
	}
	f.wrongRows = slices.AppendSeq(f.wrongRows, indices(rows))
	if len(f.wrong) == 0 || medianError(func(e element) float64 { return e.absSum }) < 0x1p-10 {
		f.diagnosis = fmt.Sprintf("the typical error is %.1f times what f32 rounding allows, as if the product ran in TF32", excess)
	}
}

// detail gives the diagnosis, or else the first wrong element in row-major order.
func (f *findings) detail(origin [2]int) string {
	if f.diagnosis != "" {
		return f.diagnosis
	}
	return slices.MinFunc(f.wrong, func(a, b element) int { return slices.Compare([]int{a.i, a.j}, []int{b.i, b.j}) }).describe(origin)
}

// addFault names a rank in the report.
func (r *result) addFault(rank int, detail string, rows ...int) {
	fault := Fault{Rank: rank, Detail: detail}
	for _, row := range rows {
		fault.Rows = append(fault.Rows, r.Origin[0]+row)
	}
	r.report.Faults = append(r.report.Faults, fault)
}
