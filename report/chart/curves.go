package chart

import (
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"ratelimit/report/result"
	"ratelimit/report/words"
)

// curves is a tuning: the share limited against the limit, a line for each run.
type curves struct {
	tuning *result.Tuning
	lines  []result.Curve
	// limitLabel and shareLabel name the axes.
	limitLabel, shareLabel string
	ticks                  int
}

func newCurves(r *result.Result) curves {
	return curves{
		tuning: r.Tuning, lines: r.Tuning.Curves, ticks: 8,
		limitLabel: "limit per " + words.Seconds(r.Runs[0].Policy.WindowS),
		shareLabel: r.Tuning.Of + " limited (square-root scale)",
	}
}

// curveStyle tells runs apart by colour, dash and mark at once. The two buckets
// always coincide, so the second is drawn thinner over the first.
func curveStyle(i int) (draw.LineStyle, draw.GlyphStyle) {
	styles := []struct {
		color  color.RGBA
		width  vg.Length
		dashes []vg.Length
		shape  draw.GlyphDrawer
		radius vg.Length
	}{
		{color.RGBA{0x56, 0xb4, 0xe9, 0xff}, 4.5, nil, draw.CircleGlyph{}, 7},
		{color.RGBA{0x1b, 0x1f, 0x60, 0xff}, 1.5, []vg.Length{3, 2}, draw.CircleGlyph{}, 3.5},
		{color.RGBA{0xd5, 0x5e, 0x00, 0xff}, 2, nil, draw.BoxGlyph{}, 5},
		{color.RGBA{0x00, 0x82, 0x5f, 0xff}, 2, []vg.Length{8, 3}, draw.PyramidGlyph{}, 6},
		{color.RGBA{0xb5, 0x57, 0x8f, 0xff}, 2, []vg.Length{8, 2, 2, 2}, draw.CircleGlyph{}, 4.5},
		{faint, 2, []vg.Length{2, 3}, draw.CrossGlyph{}, 5},
	}
	s := styles[i%len(styles)]
	return draw.LineStyle{Color: s.color, Width: s.width, Dashes: s.dashes},
		draw.GlyphStyle{Color: s.color, Shape: s.shape, Radius: s.radius}
}

func (t curves) height() vg.Length { return 380 }

func (t curves) legend() (entries []legendEntry) {
	for i, curve := range t.lines {
		line, glyph := curveStyle(i)
		entries = append(entries, legendEntry{label: curve.Run + ": " + words.Count(curve.Limit), line: line, glyph: glyph})
	}
	return append(entries, legendEntry{label: "target, " + words.Number(t.tuning.MaxPct) + "%", line: limitLine})
}

func (t curves) axes() (x, y axis) {
	limits, shares := 1.0, max(t.tuning.MaxPct, 0.01)
	for _, curve := range t.lines {
		for _, p := range curve.Points {
			limits, shares = max(limits, float64(p.Limit)), max(shares, p.LimitedPct)
		}
	}
	x, y = countAxis(limits, t.ticks), axis{max: 1.1 * shares, root: true}
	x.max, x.label = limits, t.limitLabel
	y.label = t.shareLabel
	last := math.Inf(-1)
	for _, pct := range []float64{0, 0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 25, 50, 75, 100} {
		if place := y.Normalize(0, 0, pct); place <= 1 && place-last > 0.08 {
			y.ticks, last = append(y.ticks, plot.Tick{Value: pct, Label: words.Number(pct) + "%"}), place
		}
	}
	return x, y
}

func (t curves) draw(c draw.Canvas) {
	xAxis, yAxis := t.axes()
	axes := newPlot(xAxis, yAxis)
	axes.Add(plotter(func(c draw.Canvas, x, y func(float64) vg.Length) {
		for _, tick := range yAxis.ticks {
			c.StrokeLine2(gridLine, c.Min.X, y(tick.Value), c.Max.X, y(tick.Value))
		}
		c.StrokeLine2(limitLine, c.Min.X, y(t.tuning.MaxPct), c.Max.X, y(t.tuning.MaxPct))
		for i, curve := range t.lines {
			line, glyph := curveStyle(i)
			var points []vg.Point
			var chosen vg.Point
			for _, p := range curve.Points {
				if points = append(points, vg.Point{X: x(float64(p.Limit)), Y: y(p.LimitedPct)}); p.Limit == curve.Limit {
					chosen = points[len(points)-1]
				}
			}
			c.StrokeLines(line, points)
			c.DrawGlyphNoClip(glyph, chosen)
		}
	}))
	axes.Draw(draw.Crop(labelAxes(c, xAxis.label, yAxis.label), 0, 0, 0, -8))
}
