package chart

import (
	"slices"
	"strings"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"ratelimit/report/result"
	"ratelimit/report/words"
)

const (
	captionHeight      vg.Length = 28
	groupCaptionHeight vg.Length = 22
	noteHeight         vg.Length = 15
	laneGap            vg.Length = 8
)

// panel is one run: lanes on one time axis, under a caption.
type panel struct {
	name, note string
	run        *result.Run
	// lanes has the whole run's bars, those of its client groups, or both.
	lanes []*barLane
	// window may be nil.
	window *windowLane
	edges  []float64
}

// groupsOverlap reports whether any two of a run's client groups sent at once. If not, time tells them apart.
func groupsOverlap(run *result.Run) bool {
	for _, g := range run.Groups {
		for i, row := range g.Series[:min(len(g.Series), len(run.Series))] {
			if row.Sent > 0 && row.Sent < run.Series[i].Sent {
				return true
			}
		}
	}
	return false
}

// groupShares says how a run's groups fared, where there is no room to draw them.
func groupShares(run *result.Run) string {
	var parts []string
	for _, g := range run.Groups {
		parts = append(parts, g.Name+" "+words.Percent(g.Totals.LimitedPct()))
	}
	return "rejected: " + strings.Join(parts, ", ")
}

func (p *panel) height(g *grid) vg.Length {
	height := captionHeight + tickHeight
	if g.hasNotes {
		height += noteHeight
	}
	for _, l := range p.lanes {
		height += g.laneHeight(l)
		if l.group != nil {
			height += groupCaptionHeight
		}
	}
	if p.window != nil {
		height += laneGap + g.windowHeight
	}
	return height
}

func (p *panel) draw(c draw.Canvas, g *grid, spots *spotList) {
	c.Min.X += gutter
	top, subject := c.Max.Y-captionHeight, ""
	if p.name != "" {
		subject = p.name + ", "
	}
	name := bold(14)
	if len(g.panels) > 1 && p.run.Algorithm != "" {
		fill(c, algorithmColor(p.run.Algorithm), box(c.Min.X-16, top+7, c.Min.X-6, top+17))
	}
	drawCaption(part(c, c.Min.X, top+4, c.Max.X, c.Max.Y), name, p.name, p.run.Totals, p.lanes[0], g.columns > 1)
	if g.hasNotes {
		top -= noteHeight
		c.FillText(tickFace, vg.Point{X: c.Min.X, Y: top + 4}, fit(tickFace, p.note, c.Size().X))
	}

	var f frame
	begin := func(height vg.Length, y axis) {
		f = frame{Canvas: part(c, c.Min.X, top-height, c.Max.X, top), xAxis: g.x, yAxis: y, spots: spots}
		top -= height
		p.drawBehind(f, g)
	}
	for _, l := range p.lanes {
		about := subject
		if l.group != nil {
			top -= groupCaptionHeight
			label := join(" · ", l.group.Name, l.group.Load)
			drawCaption(part(c, c.Min.X, top+1, c.Max.X, c.Max.Y), face(13, ink), label, l.group.Totals, l, false)
			about += l.group.Name + ", "
		}
		begin(g.laneHeight(l), l.y)
		l.draw(f, g.time, about)
		p.drawInFront(f)
	}
	if p.window != nil {
		top -= laneGap
		begin(g.windowHeight, p.window.axis(g.topShare, g.windowHeight))
		p.window.draw(f, g.time, subject)
		// Short of the peak's label.
		below := f
		below.Max.Y = f.y(max(1, p.window.peakShare()))
		p.drawInFront(below)
		p.window.labelPeaks(f)
	}
	f.drawTicks()
}

func (p *panel) drawBehind(f frame, g *grid) {
	g.phases.shade(f)
	for _, fault := range p.run.Faults {
		if fault.Kind == result.Outage {
			f.band(faultColor, fault.StartS, fault.StopS)
		}
	}
}

func (p *panel) drawInFront(f frame) {
	for _, t := range p.edges {
		f.upright(edgeLine, t)
	}
	for _, fault := range p.run.Faults {
		if fault.Kind == result.LoseCounters {
			f.upright(lossLine, fault.StartS)
		}
	}
	f.drawBase()
}

// drawCaption writes a name and, at the right, the share rejected, with a bar of it if the totals are the lane's.
func drawCaption(c draw.Canvas, nameFace text.Style, name string, t result.Counts, l *barLane, narrow bool) {
	summary, barWidth := words.Percent(t.LimitedPct())+" rejected", vg.Length(36)
	if !narrow {
		if t.Errors > 0 {
			summary += " · " + words.Percent(result.Percent(t.Errors, t.Sent)) + " errors"
		}
		summary, barWidth = words.Count(t.OK)+" of "+words.Count(t.Sent)+" succeeded · "+summary, 80
	}
	x, y := c.Max.X-barWidth, c.Min.Y
	style := face(13, ink)
	style.XAlign = text.XRight
	if l.group != nil && l.group.Totals != t {
		// Only the groups have bars here, so theirs stand out.
		style.Color = faint
		c.FillText(style, vg.Point{X: c.Max.X, Y: y}, summary)
	} else {
		for _, outcome := range l.layers {
			if outcome.total > 0 {
				next := x + barWidth*vg.Length(within(float64(outcome.total)/float64(t.Sent)))
				fill(c, outcome.color, box(x, y+2, next, y+12))
				x = next
			}
		}
		c.FillText(style, vg.Point{X: c.Max.X - barWidth - 8, Y: y}, summary)
	}
	if name != "" {
		c.FillText(nameFace, c.Min, fit(nameFace, name, c.Size().X-barWidth-style.Width(summary)-18))
	}
}

func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), separator)
}
