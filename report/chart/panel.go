package chart

import (
	"image/color"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"ratelimit/report/result"
	"ratelimit/report/words"
)

const (
	captionHeight vg.Length = 28
	noteHeight    vg.Length = 15
)

// panel is the stacked bars of one run, or of one of its client groups.
type panel struct {
	name, note string
	run        *result.Run
	totals     result.Counts
	series     []result.Row
	expected   []int64
	queues     bool
	// limit is the sustained rate of limitKeys keys together, or 0 for no line.
	limit     float64
	limitKeys int64

	bars  []bar
	edges []float64
}

// bar is the rates between two times, in seconds.
type bar struct {
	from, to, sendingTo                   float64
	ok, limited, errors, served, expected float64
}

func newPanel(r *result.Result, run *result.Run) *panel {
	p := &panel{run: run, totals: run.Totals, series: run.Series, queues: run.Queues(), limitKeys: max(1, run.Keys.Total)}
	if run.SharedKey {
		p.limitKeys = 1
	}
	// A log's clients come and go, and its costs are not requests, so no one line is its limit.
	if r.Log == nil || (p.limitKeys == 1 && r.Log.CostField == "") {
		p.limit = float64(run.Policy.Limit) / run.Policy.WindowS * float64(p.limitKeys)
	}
	if len(run.Limits) == 1 {
		l := run.Limits[0]
		p.limitKeys = max(1, l.Keys.Total)
		p.limit = min(p.limit, float64(l.Policy.Limit)/l.Policy.WindowS*float64(p.limitKeys))
		if l.Cost != "" || l.Matched != run.Totals.Sent { // the bars are not what it counts
			p.limit = 0
		}
	}
	if v := run.Verification; v != nil && len(v.Expected) == len(run.Series) {
		p.expected = v.Expected
	}
	return p
}

// runPanels is one run's panel, and one for each of its client groups.
func runPanels(r *result.Result, run *result.Run) []*panel {
	panels := []*panel{newPanel(r, run)}
	for _, g := range run.Groups {
		panels[0].name = "all clients"
		panels = append(panels, &panel{name: g.Name, note: g.Load, run: run, totals: g.Totals, series: g.Series})
	}
	return panels
}

// noteOf adds to what sets a run apart how its groups fared.
func noteOf(run *result.Run, own string) string {
	var parts []string
	for _, g := range run.Groups {
		parts = append(parts, g.Name+" "+words.Percent(g.Totals.LimitedPct()))
	}
	if parts == nil {
		return own
	}
	return strings.TrimPrefix(own+" · rejected: "+strings.Join(parts, ", "), " · ")
}

// measure merges rows into bars, of requests per so many seconds, or with
// counted of plain counts.
func (p *panel) measure(merge int, per float64, counted bool) {
	step := float64(p.run.StepS)
	end, sendingEnd := float64(len(p.series))*step, math.Ceil(p.run.DurationS)
	peak := 0.0
	for i, row := range result.Merged(p.series, merge) {
		b := bar{from: float64(row.T), to: min(end, float64(row.T)+float64(merge)*step)}
		// The last bar may be short, and a queue's tail has no sending in it.
		if b.sendingTo = min(b.to, sendingEnd); b.sendingTo <= b.from {
			b.sendingTo = b.to
		}
		sending, serving := per/(b.sendingTo-b.from), per/(b.to-b.from)
		if counted {
			sending, serving = 1, 1
		}
		b.ok, b.limited, b.errors = float64(row.OK)*sending, float64(row.Limited)*sending, float64(row.Errors)*sending
		if peak = max(peak, b.ok); p.queues {
			b.served = float64(row.Served) * serving
		}
		if p.expected != nil {
			for _, n := range p.expected[i*merge : min(len(p.expected), (i+1)*merge)] {
				b.expected += float64(float64(n) * sending)
			}
		}
		p.bars = append(p.bars, b)
	}
	// Over long bars a queue evens out, and its line would only trace their tops.
	p.queues = p.queues && slices.ContainsFunc(p.bars, func(b bar) bool { return math.Abs(b.served-b.ok) > peak/10 })
}

// placeEdges marks a window algorithm's boundaries, unless they are too many to
// tell apart or, as on a real server, unknown.
func (p *panel) placeEdges(seconds float64, most int, log *result.Log) {
	window := p.run.Policy.WindowS
	traits := p.run.AlgorithmTraits()
	if p.run.URL != "" || (!traits.Aligned && !traits.Exact) || seconds/window > float64(most) {
		return
	}
	first := window
	if log != nil {
		first -= math.Mod(float64(log.Start.Unix()), window)
	}
	for t := first; t < seconds; t += window {
		p.edges = append(p.edges, t)
	}
}

func (p *panel) draw(c draw.Canvas, g *grid) {
	head := captionHeight
	if g.hasNotes {
		head += noteHeight
	}
	axes := newPlot(g.x, g.y)
	axes.Add(plotter(func(data draw.Canvas, x, y func(float64) vg.Length) {
		p.drawCaption(data.Min.X, data.Max.X, c, g.columns > 1)
		p.drawData(data, g, x, y)
	}))
	axes.Draw(draw.Crop(c, 0, 0, 2, -head))
}

// drawCaption writes the name and, at the right, the share of 429s with a bar of it.
func (p *panel) drawCaption(left, right vg.Length, c draw.Canvas, narrow bool) {
	y, t := c.Max.Y-captionHeight+5, p.totals
	summary, barWidth := words.Percent(t.LimitedPct())+" rejected", vg.Length(36)
	if !narrow {
		if t.Errors > 0 {
			summary += " · " + words.Percent(result.Percent(t.Errors, t.Sent)) + " errors"
		}
		summary, barWidth = words.Count(t.OK)+" of "+words.Count(t.Sent)+" succeeded · "+summary, 80
	}
	x := right - barWidth
	for i, n := range []int64{t.OK, t.Limited, t.Errors} {
		if n > 0 {
			next := x + barWidth*vg.Length(n)/vg.Length(t.Sent)
			fill(c, stackColors[i], box(x, y+2, next, y+12))
			x = next
		}
	}
	style := face(13, ink)
	style.XAlign = text.XRight
	c.FillText(style, vg.Point{X: right - barWidth - 8, Y: y}, summary)
	if p.name != "" {
		name := bold(14)
		c.FillText(name, vg.Point{X: left, Y: y}, fit(name, p.name, right-left-barWidth-style.Width(summary)-18))
	}
	if p.note != "" {
		note := face(12, faint)
		c.FillText(note, vg.Point{X: left, Y: y - noteHeight}, fit(note, p.note, right-left))
	}
}

var stackColors = []color.Color{okColor, limitedColor, errorColor}

func (p *panel) drawData(c draw.Canvas, g *grid, x, y func(float64) vg.Length) {
	for _, f := range p.run.Faults {
		if f.Kind == result.Outage {
			fill(c, faultColor, box(x(f.StartS), c.Min.Y, x(f.StopS), c.Max.Y))
		}
	}
	for _, tick := range g.y.ticks[1:] {
		c.StrokeLine2(gridLine, c.Min.X, y(tick.Value), c.Max.X, y(tick.Value))
	}
	p.drawBars(c, x, y)
	if g.y.broken > 0 {
		var zigzag []vg.Point
		for at, up := c.Min.X-4, vg.Length(2); at <= c.Max.X+4; at, up = at+6, -up {
			zigzag = append(zigzag, vg.Point{X: at, Y: y(g.y.broken) + up})
		}
		c.StrokeLines(draw.LineStyle{Color: white, Width: 4}, zigzag)
	}

	upright := func(style draw.LineStyle, t float64) { c.StrokeLine2(style, x(t), c.Min.Y, x(t), c.Max.Y) }
	for _, t := range p.edges {
		upright(edgeLine, t)
	}
	for _, f := range p.run.Faults {
		if f.Kind == result.LoseCounters {
			upright(lossLine, f.StartS)
		}
	}
	steps := func(style draw.LineStyle, rate func(bar) float64) {
		var points []vg.Point
		for _, b := range p.bars {
			points = append(points, vg.Point{X: x(b.from), Y: y(rate(b))}, vg.Point{X: x(b.to), Y: y(rate(b))})
		}
		strokeOver(c, style, slices.Compact(points))
	}
	if p.queues {
		steps(servedLine, func(b bar) float64 { return b.served })
	}
	if p.expected != nil {
		steps(expectedLine, func(b bar) float64 { return b.expected })
	}
	if p.limit > 0 {
		strokeOver(c, limitLine, []vg.Point{{X: c.Min.X, Y: y(p.limit)}, {X: c.Max.X, Y: y(p.limit)}})
	}
}

// drawBars fills one path for each colour, which is many times quicker than one for each bar.
func (p *panel) drawBars(c draw.Canvas, x, y func(float64) vg.Length) {
	// On whole pixels, so that thin bars neither blur nor beat against the pixel grid.
	snap := func(l vg.Length) vg.Length { return vg.Length(math.Round(float64(l)*2) / 2) }
	paths := make([]vg.Path, len(stackColors))
	for _, b := range p.bars {
		left, right, below := snap(x(b.from)), snap(x(b.sendingTo)), 0.0
		if first := p.bars[0]; x(first.to)-x(first.from) >= 5 {
			gap := snap(min(6, (right-left)/12))
			left, right = left+gap, right-gap
		}
		for i, rate := range []float64{b.ok, b.limited, b.errors} {
			if rate > 0 {
				paths[i] = append(paths[i], box(left, y(below), right, y(below+rate))...)
				below += rate
			}
		}
	}
	for i, path := range paths {
		fill(c, stackColors[i], path)
	}
}
