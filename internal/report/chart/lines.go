package chart

import (
	"cmp"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"

	"github.com/matmul/matmul/internal/intmath"
)

// MaxSeries is how many measured series can be told apart.
const MaxSeries = 8

// Lines is a chart of one quantity against another.
type Lines struct {
	X, Y   Axis
	Series []Series
	// Alarm is what the legend calls the points that are Bad.
	Alarm string
}

// Add appends a point to the series of that name, which it starts if there is none.
func (l *Lines) Add(name string, point Point) {
	at := slices.IndexFunc(l.Series, func(s Series) bool { return s.Name == name })
	if at < 0 {
		at, l.Series = len(l.Series), append(l.Series, Series{Name: name})
	}
	l.Series[at].Points = append(l.Series[at].Points, point)
}

// Series is one line. Its points ascend in X.
type Series struct {
	Name   string
	Points []Point
	// Reference draws a pale band, for what was not measured. It still shows where a line lies on it.
	Reference bool
	// Bad draws the line thick, and in the colour of alarm. Its name should say why.
	Bad bool
	// Scattered draws the points without a line.
	Scattered bool
}

// Point is one measurement. If an axis has no place for it, as for NaN, it leaves a gap and is counted under the chart.
type Point struct {
	X, Y float64
	// Name, unless empty, stands for the series' in the point's tip.
	Name string
	// Bad marks the point with a cross.
	Bad bool
}

type linesView struct {
	X, Y           Axis
	XTicks, YTicks []tick
	Series         []seriesView
	Crosses        []marker
	Alarm          string
	Omitted        int
}

type seriesView struct {
	Name, Class, Path, Shape string
	Markers                  []marker
}

type marker struct {
	X, Y percent
	Tip  string
}

// shapes are a circle, a square, a triangle and a diamond. Later series have them hollow.
var shapes = []string{"M-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0", "M-3-3h6v6h-6z", "M0-4 4 3h-8z", "M0-4.5 4 0 0 4.5-4 0z"}

// HTML draws the chart.
func (l Lines) HTML() (template.HTML, error) {
	view := linesView{X: l.X, Y: l.Y, Alarm: l.Alarm}
	low, high := Point{X: math.Inf(1), Y: math.Inf(1)}, Point{X: math.Inf(-1), Y: math.Inf(-1)}
	for _, series := range l.Series {
		for _, p := range series.Points {
			if !l.holds(p) {
				view.Omitted++
				continue
			}
			low.X, low.Y, high.X, high.Y = min(low.X, p.X), min(low.Y, p.Y), max(high.X, p.X), max(high.Y, p.Y)
		}
	}
	if low.X > high.X {
		return render("nothing", view.Omitted)
	}
	f := frame{l, newRuler(l.X.Scale, low.X, high.X, false), newRuler(l.Y.Scale, low.Y, high.Y, true)}
	view.XTicks, view.YTicks = f.x.ticks(), f.y.ticks()
	for at := range view.YTicks {
		view.YTicks[at].At = 100 - view.YTicks[at].At
	}
	for at, series := range l.Series {
		view.Series, view.Crosses = append(view.Series, f.draw(series, at)), append(view.Crosses, f.crosses(series)...)
	}
	return render("lines", view)
}

func (l Lines) holds(p Point) bool { return l.X.Scale.holds(p.X) && l.Y.Scale.holds(p.Y) }

// frame is a chart whose axes are settled.
type frame struct {
	Lines
	x, y ruler
}

func (f frame) draw(series Series, index int) seriesView {
	view := seriesView{Name: series.Name, Class: fmt.Sprint("s", index%MaxSeries), Shape: shapes[index%len(shapes)]}
	var (
		path  strings.Builder
		shown []Point
	)
	command := "M"
	for _, p := range f.thin(series.Points) {
		if !f.holds(p) {
			command = "M"
			continue
		}
		fmt.Fprintf(&path, "%s%v %v", command, f.x.at(p.X), 100-f.y.at(p.Y))
		if command == "M" {
			path.WriteString("h0") // shows a point that has no neighbour
		}
		command, shown = "L", append(shown, p)
	}
	switch view.Path = path.String(); {
	case series.Reference:
		view.Class, view.Shape = "reference", ""
		return view
	case series.Scattered:
		view.Class += " scattered"
		for _, p := range shown {
			view.Markers = append(view.Markers, f.mark(series, p))
		}
		return view
	case series.Bad:
		view.Class += " alarm"
	}
	// A long line has only the few markers that tell it from the others, which have theirs elsewhere.
	const maxMarkers, fewMarkers = 40, 6
	stride := 1
	if len(shown)*max(len(f.Series)/2, 1) > maxMarkers {
		stride = max(len(shown)/fewMarkers, 1)
	}
	for at := index * stride / len(f.Series); at < len(shown); at += stride {
		view.Markers = append(view.Markers, f.mark(series, shown[at]))
	}
	return view
}

func (f frame) mark(series Series, p Point) marker {
	tip := fmt.Sprintf("%s at %s", number(p.Y), f.x.label(p.X))
	if name := cmp.Or(p.Name, series.Name); name != "" {
		tip = name + ": " + tip
	}
	return marker{f.x.at(p.X), 100 - f.y.at(p.Y), tip}
}

// crosses marks the bad points, except those that another cross would cover.
func (f frame) crosses(series Series) (markers []marker) {
	for _, p := range series.Points {
		if p.Bad && f.holds(p) && (markers == nil || f.x.at(p.X)-markers[len(markers)-1].X >= 1) {
			markers = append(markers, f.mark(series, p))
		}
	}
	return markers
}

// thin keeps the lowest and the highest of each run of points, so that no spike is lost.
func (f frame) thin(points []Point) (kept []Point) {
	const maxRuns = 200
	if len(points) <= 2*maxRuns {
		return points
	}
	byY := func(a, b Point) int { return cmp.Compare(a.Y, b.Y) }
	for run := range slices.Chunk(points, intmath.CeilDiv(len(points), maxRuns)) {
		held := slices.DeleteFunc(slices.Clone(run), func(p Point) bool { return !f.holds(p) })
		if len(held) == 0 {
			kept = append(kept, run[0])
			continue
		}
		first, second := slices.MinFunc(held, byY), slices.MaxFunc(held, byY)
		if first.X > second.X {
			first, second = second, first
		}
		kept = append(kept, first, second)
	}
	return append(kept, points[len(points)-1])
}
