package train

import (
	"context"
	"math"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/device/onhost"
	"github.com/matmul/matmul/internal/host/parallel"
	"github.com/matmul/matmul/internal/intmath"
)

// The CPU kernels. Each reads memory in the same order as its GPU kernel.

type score struct{ slope, loss float32 }

func scoreOf(margin, sign float32) score {
	agreement := float64(sign * margin)
	e := math.Exp(-math.Abs(agreement))
	if agreement >= 0 {
		return score{-sign * float32(e/(1+e)), float32(math.Log1p(e))}
	}
	return score{-sign * float32(1/(1+e)), float32(math.Log1p(e) - agreement)}
}

func (t task) row(i int) []float32 { return onhost.View[float32](t.x)[i*t.width:][:t.width] }

func (t task) column(j int) []float32 { return onhost.View[float32](t.x)[j*t.rows:][:t.rows] }

func (t task) partial(band int) []float32 {
	return onhost.View[float32](t.partials)[band*(t.width+pack):][:t.width+pack]
}

func (t task) band(band int) span { return share(t.rows, t.bands, band) }

func (t task) score(i int, dot float64) score {
	return scoreOf(float32(dot)+onhost.View[float32](t.weights)[t.width], onhost.View[float32](t.signs)[i])
}

// grid is the CPU's kernel launch: it spreads count items, each of cost elements, over the cores.
func grid(count, cost int, proceed func() bool, work func(item int)) {
	each := func(from, to int) {
		for item := from; item < to && proceed(); item++ {
			work(item)
		}
	}
	const worthACore = 1 << 16
	if grain := intmath.CeilDiv(worthACore, max(cost, 1)); count > grain {
		_ = parallel.For(context.Background(), count, grain, func() func(from, to int) { return each }) // nothing ends it
	} else {
		each(0, count)
	}
}

// dot adds only 8 terms at a time in float32, to limit rounding error.
func dot(a, b []float32) (total float64) {
	for ; len(a) >= 8; a, b = a[8:], b[8:] {
		a, b := a[:8], b[:8]
		total += float64((a[0]*b[0] + a[1]*b[1] + (a[2]*b[2] + a[3]*b[3])) + (a[4]*b[4] + a[5]*b[5] + (a[6]*b[6] + a[7]*b[7])))
	}
	for j := range a {
		total += float64(a[j] * b[j])
	}
	return total
}

// addScaled adds factor·x to sum. Their length is a multiple of pack.
func addScaled(sum []float32, factor float32, x []float32) {
	for ; len(x) >= pack; sum, x = sum[pack:], x[pack:] {
		sum, x := sum[:pack], x[:pack]
		sum[0], sum[1], sum[2], sum[3] = sum[0]+factor*x[0], sum[1]+factor*x[1], sum[2]+factor*x[2], sum[3]+factor*x[3]
	}
}

// sumScores writes the last pack of a band's vector, if the task includes it.
func (t task) sumScores(band int, rows span) {
	if t.elements.to <= t.width {
		return
	}
	var slopes, losses float64
	for _, s := range onhost.View[score](t.scores)[rows.from:rows.to] {
		slopes, losses = slopes+float64(s.slope), losses+float64(s.loss)
	}
	copy(t.partial(band)[t.width:], []float32{float32(slopes), float32(losses), 0, 0})
}

func (t task) plainForward(proceed func() bool) {
	weights := onhost.View[float32](t.weights)
	grid(t.rows, t.width, proceed, func(i int) {
		margin := 0.0
		for j, x := range t.row(i) {
			margin += float64(x * weights[j])
		}
		onhost.View[score](t.scores)[i] = t.score(i, margin)
	})
}

func (t task) plainBackward(proceed func() bool) {
	x, scores := onhost.View[float32](t.x), onhost.View[score](t.scores)[:t.rows]
	grid(t.width, t.rows, proceed, func(j int) {
		sum := 0.0
		for i, s := range scores {
			sum += float64(s.slope * x[i*t.width+j])
		}
		t.partial(0)[j] = float32(sum)
	})
	t.sumScores(0, span{0, t.rows})
}

func (t task) tiledForward(proceed func() bool) {
	grid(intmath.CeilDiv(t.rows, rowTile), rowTile*t.width, proceed, func(tile int) {
		for i := tile * rowTile; i < min((tile+1)*rowTile, t.rows); i++ {
			onhost.View[score](t.scores)[i] = t.score(i, dot(t.row(i), onhost.View[float32](t.weights)))
		}
	})
}

func (t task) tiledBackward(proceed func() bool) {
	const tile = tilePacks * pack
	tiles, scores := intmath.CeilDiv(t.elements.len(), tile), onhost.View[score](t.scores)
	grid(tiles*t.bands, t.rows/t.bands*min(tile, t.width), proceed, func(block int) {
		band, from := block/tiles, t.elements.from+block%tiles*tile
		rows, to := t.band(band), min(from+tile, t.elements.to, t.width)
		sum := t.partial(band)[from:to]
		clear(sum)
		for i := rows.from; i < rows.to; i++ {
			addScaled(sum, scores[i].slope, t.row(i)[from:to])
		}
		if block%tiles == 0 {
			t.sumScores(band, rows)
		}
	})
}

func (t task) columnsForward(proceed func() bool) {
	grid(intmath.CeilDiv(t.rows, blockSamples), blockSamples*t.width, proceed, func(block int) {
		var margins [blockSamples]float64
		from, to := block*blockSamples, min((block+1)*blockSamples, t.rows)
		for j, weight := range onhost.View[float32](t.weights)[:t.width] {
			for i, x := range t.column(j)[from:to] {
				margins[i] += float64(weight * x)
			}
		}
		for i := from; i < to; i++ {
			onhost.View[score](t.scores)[i] = t.score(i, margins[i-from])
		}
	})
}

func (t task) columnsBackward(proceed func() bool) {
	grid(t.bands*t.width, t.rows/t.bands, proceed, func(block int) {
		band, j := block/t.width, block%t.width
		rows, sum := t.band(band), 0.0
		scores := onhost.View[score](t.scores)[rows.from:rows.to]
		for i, x := range t.column(j)[rows.from:rows.to] {
			sum += float64(scores[i].slope * x)
		}
		t.partial(band)[j] = float32(sum)
		if j == 0 {
			t.sumScores(band, rows)
		}
	})
}

func (t task) fusedGradient(proceed func() bool) {
	grid(t.bands, t.rows/t.bands*t.width, proceed, func(band int) {
		rows, sum := t.band(band), t.partial(band)
		clear(sum)
		var slopes, losses float64
		for i := rows.from; i < rows.to && (i%64 > 0 || proceed()); i++ {
			s := t.score(i, dot(t.row(i), onhost.View[float32](t.weights)))
			addScaled(sum, s.slope, t.row(i))
			slopes, losses = slopes+float64(s.slope), losses+float64(s.loss)
		}
		sum[t.width], sum[t.width+1] = float32(slopes), float32(losses)
	})
}

func (s sum) onHost() {
	gradient := onhost.View[float32](s.gradient)
	part := gradient[s.elements.from:s.elements.to]
	if !s.continues {
		clear(part)
	}
	for band := range s.bands {
		addScaled(part, 1, s.partial(band)[s.elements.from:s.elements.to])
	}
	if s.elements.to > s.width {
		onhost.View[float64](s.loss)[0] += float64(gradient[s.width+1])
		gradient[s.width+1] = 0
	}
	if s.update.weights.Len() > 0 {
		s.update.onHost()
	}
}

func (u update) onHost() {
	gradient, weights := onhost.View[float32](u.gradient), onhost.View[float32](u.weights)
	copy(onhost.View[float32](u.previous), weights[:u.width+1])
	for j := u.elements.from; j < min(u.elements.to, u.width+1); j++ {
		slope := u.scale * gradient[j]
		if j < u.width {
			slope += u.l2 * weights[j]
		}
		weights[j] -= u.rate * slope
	}
}

func (u update) scaleOnHost(mean gpu.Buffer) {
	for j, sum := range onhost.View[float32](u.gradient)[:u.width+1] {
		onhost.View[float32](mean)[j] = u.scale * sum
	}
}
