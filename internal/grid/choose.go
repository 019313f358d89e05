package grid

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/matmul/matmul/internal/inputerr"
)

// Received returns the bytes of each matrix that a rank receives in a sharded step: its block, less its own share.
// The elements of each travel in the given number of bytes.
func (l Layout) Received(elementBytes [3]int) (bytes [3]float64) {
	for _, name := range Names {
		rows, cols, _ := name.Axes()
		share := float64(l.Size(rows)) * float64(l.Size(cols)) / float64(l.Grid.Ranks())
		bytes[name] = share * float64(l.Grid.Sharers(name)-1) * float64(elementBytes[name])
	}
	return bytes
}

// Choice is a grid as a user asks for it, before the ranks are counted. The zero value cuts the rows.
type Choice struct {
	auto bool
	// fixed is the grid unless it is zero, and then all ranks cut axis.
	fixed Grid
	axis  Axis
}

// Auto chooses the grid that moves least.
var Auto = Choice{auto: true}

// Fixed chooses g.
func Fixed(g Grid) Choice { return Choice{fixed: g} }

var axisNames = []string{M: "rows", N: "cols", K: "k"}

// String returns what [Parse] reads.
func (c Choice) String() string {
	switch {
	case c.auto:
		return "auto"
	case c.Ranks() > 0:
		return c.fixed.String()
	}
	return axisNames[c.axis]
}

// Parse reads "rows", "cols", "k", "auto", or three counts such as "2x4x1".
func Parse(text string) (Choice, error) {
	const maxCount = 1 << 20 // so that the product of three can't overflow
	text = strings.ToLower(text)
	if axis := slices.Index(axisNames, text); axis >= 0 {
		return Choice{axis: Axis(axis)}, nil
	}
	if text == "auto" {
		return Auto, nil
	}
	var g Grid
	counts := strings.Split(strings.ReplaceAll(text, "×", "x"), "x") // reports print ×
	for axis := range g {
		if len(counts) == len(g) {
			g[axis], _ = strconv.Atoi(counts[axis]) // what is no number leaves 0
		}
		if g[axis] < 1 || g[axis] > maxCount {
			return Choice{}, errors.New("use rows, cols, k, auto, or the parts of m, n and k, such as 2x4x1")
		}
	}
	return Fixed(g), nil
}

// Ranks returns how many ranks the choice needs, or 0 if any number will do.
func (c Choice) Ranks() int { return c.fixed.Ranks() }

// Cluster is what the choice of a grid depends on, besides the product's sizes.
type Cluster struct {
	// Ranks counts all, and PerHost the neighbouring ones that are on one host.
	Ranks, PerHost int
	// ElementBytes is as for [Layout.Received], and 0 for a matrix that needn't move.
	ElementBytes [3]int
	// WholeK rules out partial sums for [Auto].
	WholeK bool
}

// Layout returns the cut of an m×k matrix times a k×n one.
func (c Choice) Layout(m, n, k int, cluster Cluster) (Layout, error) {
	l := Layout{Grid: c.fixed, M: m, N: n, K: k}
	switch {
	case c.auto:
		l.Grid = cluster.best(l)
	case c.Ranks() == 0:
		l.Grid = Grid{1, 1, 1}
		l.Grid[c.axis] = cluster.Ranks
	case c.Ranks() != cluster.Ranks:
		return l, inputerr.Newf("the grid %v needs %d ranks, but there are %d; use -grid auto, or counts whose product is %[3]d", l.Grid, c.Ranks(), cluster.Ranks)
	}
	return l, nil
}

// best prefers, among grids of equal cost, the one that cuts m most, and then n.
func (c Cluster) best(l Layout) Grid {
	var best Grid
	var least []float64
	for p := c.Ranks; p >= 1; p-- {
		for q := c.Ranks / p; q >= 1 && c.Ranks%p == 0; q-- {
			l.Grid = Grid{p, q, c.Ranks / p / q}
			if l.Grid.Ranks() != c.Ranks || c.WholeK && l.Grid[K] > 1 {
				continue
			}
			if cost := c.cost(l); least == nil || slices.CompareFunc(cost, least, compareRoughly) < 0 {
				best, least = l.Grid, cost
			}
		}
	}
	return best
}

// cost lists what to keep low, in order: idle ranks, bytes, and bytes within groups that span hosts.
func (c Cluster) cost(l Layout) []float64 {
	busy := min(l.Grid[M], l.M) * min(l.Grid[N], l.N) * min(l.Grid[K], l.K)
	var all, betweenHosts float64
	for name, bytes := range l.Received(c.ElementBytes) {
		all += bytes
		if _, _, shared := Name(name).Axes(); c.PerHost%(l.Grid.stride(shared)*l.Grid[shared]) != 0 {
			betweenHosts += bytes
		}
	}
	return []float64{float64(c.Ranks - busy), all, betweenHosts}
}

// compareRoughly takes costs that differ only by rounding for equal.
func compareRoughly(a, b float64) int {
	const margin = 1 + 1e-12
	switch {
	case a*margin < b:
		return -1
	case b*margin < a:
		return 1
	}
	return 0
}
