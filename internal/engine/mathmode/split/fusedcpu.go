package split

import (
	"math"

	"github.com/matmul/matmul/internal/device/onhost"
	"github.com/matmul/matmul/internal/dtype"
)

// stepTerms is what one instruction of the matrix units adds before it truncates.
const stepTerms = 16

// run is the halves of consecutive entries of a line.
type run struct{ high, low [fusedRun]float64 }

// fusedOnHost is the CPU version of the fused kernel. It takes a band of columns at a time, to stay in the cache.
func (p *product) fusedOnHost(layout packing, proceed func() bool) {
	const band = 64
	runs := int(layout.pieces)
	columns, entries := make([]run, min(band, p.b.lines)*runs), make([]float32, p.b.k)
	for from := 0; from < p.b.lines && !p.refused() && proceed(); from += band {
		width := min(band, p.b.lines-from)
		for j := range width {
			p.b.load(entries, from+j)
			scale := onhost.View[tally](p.b.tallies)[from+j].scale()
			for t, entry := range entries {
				high, low := halfValues(entry * scale)
				r := &columns[j*runs+t/fusedRun]
				r.high[t%fusedRun], r.low[t%fusedRun] = float64(high), float64(low)
			}
		}
		onhost.For(p.a.lines, lineGrain, proceed, func() func(int) {
			row := make([]run, runs)
			return func(i int) {
				p.unpackRow(row, i, layout)
				for j := range width {
					var sum float32
					for r := range row {
						sum += row[r].dot(&columns[j*runs+r])
					}
					p.store(i, from+j, sum)
				}
			}
		})
	}
}

func (p *product) unpackRow(dst []run, row int, layout packing) {
	packed, values := onhost.View[uint16](p.halvesA), dtype.F16Table()
	for r := range dst {
		record := packed[layout.recordAt(r, p.a.lines, row):]
		for t := range fusedRun {
			dst[r].low[t], dst[r].high[t] = float64(values[record[t]]), float64(values[record[fusedRun+t]])
		}
	}
}

// dot adds as matrix units do, truncating at each step. The small products go first,
// where truncation takes nothing that matters.
func (r *run) dot(other *run) float32 {
	var sum float64
	var large [fusedRun / stepTerms]float64
	for step := range large {
		var lowHigh, highLow, highHigh float64
		for t := step * stepTerms; t < (step+1)*stepTerms; t++ {
			lowHigh += r.low[t] * other.high[t]
			highLow += r.high[t] * other.low[t]
			highHigh += r.high[t] * other.high[t]
		}
		sum, large[step] = truncate(truncate(sum+lowHigh)+highLow), highHigh
	}
	for _, highHigh := range large {
		sum = truncate(sum + highHigh)
	}
	return float32(sum)
}

// truncate rounds toward zero to the precision of f32.
func truncate(x float64) float64 {
	const dropped = 52 - fractionBits
	return math.Float64frombits(math.Float64bits(x) >> dropped << dropped)
}
